"""A notebook as a block's source, and markers in a file that holds the block itself."""

import json

import pytest

from batches import block, named, run
from gradviz_core.api.cli import main
from gradviz_core.blocks.notebook import as_python
from gradviz_core.errors import GradvizError, Place
from sites import line_of

CELLS = [
    ("markdown", "# Title\n\n```autograd-graph\n:start-after: ## Model\n:end-before: ## Loss\n```"),
    ("code", "%matplotlib inline\nw = torch.ones(2, requires_grad=True)\nfirst = w.cos()"),
    ("code", "if w is not None:\n    !echo it's\ndisplay(w)"),
    ("code", "%%bash\necho $HOME"),
    ("markdown", "## Model"),
    ("code", "def f(v):\n    return v.exp()\n"),
    ("raw", "not code"),
    ("code", "%%autograd_graph --show-values\ny = f(torch.ones(1, requires_grad=True))"),
    ("markdown", "## Loss"),
    ("code", "loss = (y + first).sum()\n# broken\nloss.nothing"),
]


def notebook(cells=CELLS, indent=1, **more):
    listed = [
        {"cell_type": kind, "metadata": {"tags": tags}, "source": text.splitlines(True)}
        for kind, text, *tags in cells
    ]
    return json.dumps({"cells": listed, "metadata": {}, "nbformat": 4, **more}, indent=indent)


DAMAGED = {
    "cut": (notebook()[:200], "is not a notebook, since it is not valid JSON"),
    "empty": ("", "is not a notebook, since it is not valid JSON"),
    "list": ("[]", "is not a notebook (Expected object, got array)"),
    "source": ('{"cells": [{"cell_type": "code", "source": 3}]}', "at cells[0].source"),
    "old": ('{"worksheets": []}', "format 3 or older"),
    "julia": (notebook(metadata={"language_info": {"name": "julia"}}), "is a notebook in julia"),
    "prose": (notebook(CELLS[:1]), "has no Python code."),
}


def test_cells_markers_and_lines(tmp_path):
    (tmp_path / "a.ipynb").write_text(text := notebook())
    (tmp_path / "b.ipynb").write_text(notebook(indent=None), "utf-16")
    part = {"start_after": "## Model", "end_before": "## Loss"}
    blocks = [
        block(tmp_path, source="a.ipynb", end_before="# broken"),
        block(tmp_path, source="a.ipynb", **part),
        block(tmp_path, "y.tan()", source="b.ipynb", **part),
        block(tmp_path, source="a.ipynb"),
    ]
    whole, between, compact, failed = run(tmp_path, blocks, pictures=False).results
    assert (named(whole, "output"), "CosBackward0" in named(whole, "op")) == (["loss"], True)
    assert named(between, "op") == ["AccumulateGrad", "ExpBackward0"]
    assert between.source == f"{CELLS[5][1]}\n{CELLS[7][1]}"
    assert named(compact, "op") == ["AccumulateGrad", "ExpBackward0", "TanBackward0"]
    assert failed.problem.place == (str(tmp_path / "a.ipynb"), line_of(text, "loss.nothing"))

    (tmp_path / "a.ipynb").write_text(notebook([("markdown", "More\nprose"), *CELLS]))
    assert run(tmp_path, blocks[:2], pictures=False).summary == "0 ran, 2 from the cache, 0 failed"
    (tmp_path / "a.ipynb").write_text(text.replace("v.exp", "v.log"))
    assert "LogBackward0" in named(run(tmp_path, blocks[1:2], pictures=False).results[0], "op")


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_notebook(tmp_path, capsys, name):
    text, message = DAMAGED[name]
    (tmp_path / "a.ipynb").write_text(text)
    assert main(["draw", str(tmp_path / "a.ipynb"), "-o", str(tmp_path / "a.svg")]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        ("!nvidia-smi | grep 'a > b' 2>/dev/null\n%env\nx = %time f()", "\n\nx = f()"),
        ("for i in x:\n    !echo hi\n    %time q = 1", "for i in x:\n    pass\n    q = 1"),
        ("torch.ones?\n??torch.ones\npip install a", "\n\n"),
        ("! pip list\n!echo it's\n!pip install \\\n   a\nx", "\n\n\n\nx"),
        ("a = (5\n% 3)\nb = (1\n!= 2)\ns = '''\n!a\nwhy?\n'''", None),
        (
            "try:\n    %autoreload 2\n    s = ('%d'\n    % (1,\n    ))",
            "try:\n    pass\n    s = ('%d'\n    % (1,\n    ))",
        ),
        ("%prun f()\n!git --version\n!pip list | sort", "f()\n\n"),
        ("x = = 1", None),
    ],
)
def test_lines_that_only_ipython_reads(cell, code):
    assert as_python(cell, Place("a.ipynb", 1)) == (cell if code is None else code, {})


@pytest.mark.parametrize(
    "line",
    [
        *("%run prepare.py", "%timeit x.add_(1)", "%store -r w", "%cd -", "%env A=$b", "files = !ls"),
        *("!wget a/b", "!echo 5 > width.txt", "!pip install a && rm b", "!cat a | sh"),
    ],
)
def test_a_line_that_could_change_the_result_is_refused(line):
    with pytest.raises(GradvizError, match=r"needs IPython.*skip-execution") as refusal:
        as_python(f"x = 1\n{line}", Place("a.ipynb", 7))
    assert refusal.value.place.line == 8


@pytest.mark.parametrize("cell", ["%%writefile net.py\nn = 1", "%%bash\nls\nrm a", "%%timeit\nf()"])
def test_a_cell_that_could_change_the_result_is_refused(cell):
    with pytest.raises(GradvizError, match="needs IPython"):
        as_python(cell, Place("a.ipynb", 1))


READ = "n = int(open('width.txt').read())"
AS_IN_JUPYTER = {
    "chdir": [("code", "import os\nos.chdir('..')"), ("code", READ)],
    "cd": [("code", "%cd .."), ("code", "x = 1"), ("code", READ)],
    "an import after cd": [("code", "%cd ../other"), ("code", "from five import n")],
    "env": [("code", "%env WIDTH=5"), ("code", "import os\nn = int(os.environ.get('WIDTH', 2))")],
    "future": [("code", "from __future__ import annotations"), ("code", "n: Unknown = 5")],
    "skip": [("code", "n = 5"), ("code", "n = 2\n!rm width.txt", "skip-execution")],
    "raises": [("code", "n = 5\n1 / 0\nn = 2", "raises-exception")],
    "exits": [("code", "n = 5\nraise SystemExit(1)", "raises-exception")],
    "colab": [("code", "import sys\nn = 5\nif 'google.colab' in sys.modules:\n    !git clone a")],
}


def test_a_notebook_runs_as_in_jupyter(tmp_path):
    for name, text in {"width.txt": "5", "nb/width.txt": "2", "other/five.py": "n = 5"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    last = "torch.ones(n, requires_grad=True)"
    for name, cells in AS_IN_JUPYTER.items():
        (tmp_path / f"nb/{name}.ipynb").write_text(notebook([*cells, ("code", last)]))
    (tmp_path / "nb/exported.py").write_text(
        f"get_ipython().run_line_magic('cd', '..')\n{READ}\n"
        f"get_ipython().run_line_magic('time', 'm = 1; {last}')"
    )
    (tmp_path / "nb/refused.py").write_text(f"get_ipython().system('wget a')\n{READ}\n{last}")
    sources = [*(f"nb/{name}.ipynb" for name in AS_IN_JUPYTER), "nb/exported.py", "nb/refused.py"]
    (tmp_path / "nb/reached.ipynb").write_text(notebook([("code", "if True:\n    !wget a")]))
    sources.append("nb/reached.ipynb")
    *results, exported, reached = run(
        tmp_path, [block(tmp_path, source=source) for source in sources], False
    ).results
    assert [result.problem or result.graph.nodes[0].shape for result in results] == [(5,)] * len(results)
    assert [
        refused.problem.message.startswith('"!wget a" needs IPython') for refused in (exported, reached)
    ] == [True] * 2


def test_a_marker_is_not_the_option_that_names_it(tmp_path):
    (tmp_path / "a.py").write_text(
        '"""\n.. autograd-graph:: a.py\n   :start-after: BEGIN\n   :end-before: END\n"""\n'
        "# BEGIN\ny = torch.ones(1, requires_grad=True).exp()\n"
        "# .. autograd-graph:: a.py\n#    :end-before: END\ny = y.sin()\n# END\ny.cos()"
    )
    (result,) = run(tmp_path, [block(tmp_path, source="a.py", start_after="BEGIN", end_before="END")]).results
    assert named(result, "op") == ["AccumulateGrad", "ExpBackward0", "SinBackward0"]

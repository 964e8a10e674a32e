"""The cell magic in a real kernel, and its output in each host of notebooks."""

import base64
import copy
import re

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbconvert import LatexExporter

from notebooks import executed
from sites import MarkdownSite, Site, labels, line_of, names

CELLS = {
    "later": "draw(loss, show_values=True)",
    "rule": "%%autograd_graph --show-grads -o out/a.svg\n"
    "%time v = torch.ones(1, requires_grad=True)\nu = v.exp()\nprint(1)",
    "untouched": "import sys\nv.grad, sys.gettrace(), torch._C._len_torch_function_stack()",
    "hooked": "%%autograd_graph --show-grads\nseen, h = [], v * 3\nh.register_hook(seen.append)\n"
    "h.register_hook(print)\nh.sum()",
    "unseen": "seen, v.grad",
    "text": "%%autograd_graph --caption '<i>$v {v}' --output \"{'a': u}\" --include-source\nu.sin()",
    "seed": "%%autograd_graph --seed 3 --nofigs\n"
    "print(torch.rand(1) == torch.rand(1, generator=torch.manual_seed(3)))",
    "misspelt": "%%autograd_graph --show-valus\nprint('ran')",
    "running": "%%autograd_graph --context a\nprint('ran')",
    "word": "%%autograd_graph --caption two words\nprint('ran')",
    "quote": "%%autograd_graph --caption it's\nprint('ran')",
    "value": "%%autograd_graph --depth\nprint('ran')",
    "empty": "%%autograd_graph\ntorch.ones(1)",
    "compare": "%%autograd_graph --compare 'u, u.sin()'\nu = v.exp()",
    "expected": "%%autograd_graph --raises RuntimeError\nv.exp() @ torch.ones(2)",
    "unexpected": "%%autograd_graph --raises RuntimeError\nv.exp()",
    "claim": "%%autograd_graph --expect 'not v'\nv.exp()",
    "focus": "%%autograd_graph --focus nothing\nv.exp()",
    "drawn claim": "draw(v.exp(), expect='not v')",
    "drawn focus": "draw(v.exp(), focus='nothing')",
    "timed line": "%%autograd_graph\n%timeit -q -n1 -r1 0\nif v:\n    %time a = v.sin(); timed = a.exp()",
    "timed cell": "%%autograd_graph\n%%time\ntimed = v.sin().exp()",
    "future": "from __future__ import annotations",
    "annotated": "%%autograd_graph\ndef twice(x: Unknown): return x * 2\ntwice(v)",
    "raises": "%%autograd_graph\nq = 1\nq / 0",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("notebook")


@pytest.fixture(scope="module")
def run(folder):
    return executed(folder, CELLS.values())


@pytest.fixture(scope="module")
def outputs(run):
    return {name: cell.outputs for name, cell in zip(CELLS, run.cells[-len(CELLS) :], strict=True)}


@pytest.fixture
def notebook(run):
    """The manual's, with three figures."""
    notebook = copy.deepcopy(run)
    del notebook.cells[-len(CELLS) :]
    return notebook


def html_of(outputs):
    return BeautifulSoup(outputs[-1].data["text/html"], "html.parser")


def test_the_magic_draws_as_a_block_does(notebook, outputs, folder):
    assert labels(html_of(notebook.cells[3].outputs), "output") == [["loss", "value 9"]]
    assert "grad [6, 12]" in labels(html_of(notebook.cells[5].outputs), "leaf")[0]
    assert "value [3, 0.5]" in labels(html_of(outputs["later"]), "leaf")[0]
    assert "grad [2.718]" in labels(html_of(outputs["rule"]), "leaf")[0]
    assert "ExpBackward0" in (folder / "out/a.svg").read_text()
    assert outputs["untouched"][0].data["text/plain"] == "(None, None, 0)"
    assert (len(outputs["hooked"]), outputs["unseen"][0].data["text/plain"]) == (1, "([], None)")
    assert "grad [3]" in labels(html_of(outputs["hooked"]), "leaf")[0]
    assert "".join(output.text for output in outputs["seed"]) == "tensor([True])\n"


def test_options_are_taken_as_written(outputs):
    html = html_of(outputs["text"])
    assert (html.figcaption.text, names(html, "output"), html.pre.text) == ("<i>$v {v}", ["a"], "u.sin()")


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("misspelt", 'Did you mean "show-values"?'),
        ("running", '"context" is an option for code that runs in a worker'),
        ("word", '"words" was not expected'),
        ("quote", "No closing quotation"),
        ("value", "--depth: expected one argument"),
        ("empty", "The value has no autograd graph"),
        ("claim", 'The claim "not v" is false'),
        ("focus", '"focus" names "nothing"'),
    ],
)
def test_a_mistake_gets_one_line(outputs, cell, message):
    # A busy kernel may send a line in pieces.
    (line,) = "".join(output.text for output in outputs[cell]).splitlines()
    assert line.startswith("UsageError: %%autograd_graph: ")
    assert message in line


@pytest.mark.parametrize(("cell", "message"), [("drawn claim", "is false"), ("drawn focus", "matches no")])
def test_a_mistake_in_draw_gets_one_line_too(outputs, cell, message):
    (error,) = outputs[cell]
    (line,) = error.traceback
    assert message in line


@pytest.mark.parametrize("cell", ["timed line", "timed cell"])
def test_timed_code_is_timed_and_drawn(outputs, cell):
    assert "".join(output.get("text", "") for output in outputs[cell]).count("Wall time") == 1
    html = html_of(outputs[cell])
    assert names(html, "output") == ["timed"]
    assert names(html, "op") == ["AccumulateGrad", "ExpBackward0", "SinBackward0"]


def test_the_notebooks_future_imports_hold_in_the_cell(outputs):
    assert "MulBackward0" in names(html_of(outputs["annotated"]), "op")


def test_the_cells_own_error_points_at_its_line(outputs):
    traceback = re.sub(r"\x1b\[[0-9;]*m", "", "\n".join(outputs["raises"][0].traceback))
    assert "----> 2 q / 0" in traceback
    assert "def " not in traceback


def test_the_output_has_a_format_for_each_reader(notebook):
    (output,) = notebook.cells[3].outputs
    png, pdf = (base64.b64decode(output.data[kind]) for kind in ("image/png", "application/pdf"))
    assert (png[:4], pdf[:4]) == (b"\x89PNG", b"%PDF")
    assert output.metadata["image/png"]["width"] == int.from_bytes(png[16:20]) // 2

    # All that is left to see once scripts and styles are gone.
    html = html_of([output])
    for element in html.select("style, script, [hidden]"):
        element.extract()
    assert html.text.strip() == "The values."
    assert base64.b64decode(html.img["src"].partition(",")[2]).decode() == output.data["image/svg+xml"]

    notebook.cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    tex, _ = LatexExporter().from_notebook_node(notebook)
    assert len(re.findall(r"\\adjustimage.*\.pdf\}", tex)) == 3


def assert_figures(page, captions):
    figures = page.select("figure.gradviz")
    assert [(f.select_one(".caption-text") or f.figcaption).text for f in figures] == captions
    assert labels(page.select_one("#values"), "output") == [["loss", "value 9"]]
    assert len(page.select('[href*="gradviz.css"], [src*="gradviz.js"]')) == 2
    assert not page.select("gradviz-output, .gradviz-still")
    assert 'customElements.define("gradviz' not in str(page)


CAPTIONS = ["The values.", "The gradients.", "A small network."]


@pytest.mark.parametrize("host", ["myst_nb", "nbsphinx"])
def test_in_sphinx(notebook, tmp_path, host):
    if host == "nbsphinx":  # it needs pandoc for Markdown cells, and only for them
        title = nbformat.v4.new_raw_cell("Title\n=====", metadata={"raw_mimetype": "text/restructuredtext"})
        notebook.cells = [title, *(cell for cell in notebook.cells if cell.cell_type == "code")]
    site = Site(tmp_path / "docs")
    site.configure(
        f"extensions += [{host!r}]\nnumfig = True\nnb_execution_mode = 'off'\n"
        "gradviz_execute = 'never'\ngradviz_defaults = {'show-inputs': True, 'labels': 'forward'}"
    )
    site.write("index.rst", ":numref:`values`\n\n.. toctree::\n\n   regression")
    nbformat.write(notebook, site.root / "regression.ipynb")
    for builder in ("html", "latex"):
        build = site.build("-W", builder=builder)
        assert (build.status, build.warnings) == (0, "")
    assert_figures(page := site.page("regression"), CAPTIONS)
    assert "pow" in names(page.select_one("#values"), "op")
    assert site.page().select_one(".std-numref").text == "Fig. 1"
    tex = next((site.out / "latex").glob("*.tex")).read_text()
    assert re.findall(r"\\caption\{(.*?)\}", tex) == CAPTIONS
    assert tex.count(r"\sphinxincludegraphics") == 3


def test_in_mkdocs(notebook, tmp_path):
    damaged = copy.deepcopy(notebook.cells[5])
    damaged.id, data = "damaged", damaged.outputs[-1].data
    data["text/html"] = data["text/html"].replace('data-graph="', 'data-graph="AAAA')
    fences = [
        ":context:\n:nofigs:\n\nv = torch.ones(1, requires_grad=True)",
        ":context:\n:caption: A <b> *fence*\n\nv.tan() * (1 < 2)",
        ":nofigs:\n\n1 / 0",
    ]
    notebook.cells += [nbformat.v4.new_markdown_cell(f"```autograd-graph\n{text}\n```") for text in fences]
    site = MarkdownSite(tmp_path / "docs")
    site.configure("plugins: [mkdocs-jupyter, gradviz: {setup: import torch}]")
    site.write("index.md", "[Values](regression.ipynb#values)")
    text = site.write("regression.ipynb", nbformat.writes(notebook)).read_text()
    notebook.cells = [damaged]
    site.write("damaged.ipynb", nbformat.writes(notebook))
    warnings = site.build().warnings

    assert_figures(page := site.page("regression"), [*CAPTIONS, "A <b> fence"])
    assert "TanBackward0" in names(page.select("figure.gradviz")[-1], "op")
    assert re.search(rf"regression.ipynb:{line_of(text, '1 / 0')}: .*ZeroDivisionError", warnings)
    assert "damaged.ipynb: The graph in this output is damaged" in warnings
    assert warnings.count("WARNING -") == 2


def test_the_magic_compares_and_expects_errors(outputs):
    assert "Only in u.sin(): SinBackward0." in outputs["compare"][0].data["text/html"]
    assert "fails here" in outputs["expected"][0].data["image/svg+xml"]
    assert "but the code raised nothing" in outputs["unexpected"][0].text

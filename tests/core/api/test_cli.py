import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from gradviz_core.config.options import OPTIONS
from sites import DEADLINE, REPOSITORY, labels

COMMAND = Path(sys.executable).with_name("autograd-graph")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    (folder / "model.py").write_text(
        "import torch\nw = torch.ones(3, requires_grad=True)\ny = w.exp().sum()\n"
    )
    (folder / "broken.py").write_text("print('so far')\n1 / 0\n")
    assert cli(folder, "draw", folder / "model.py", "-o", "graph.json").returncode == 0
    return folder


def cli(folder, *words):
    return subprocess.run(
        [COMMAND, *words], cwd=folder, env={"PATH": ""}, capture_output=True, text=True, timeout=DEADLINE
    )


@pytest.mark.parametrize(
    ("ending", "start"),
    [
        ("svg", b"<svg"),
        ("png", b"\x89PNG"),
        ("pdf", b"%PDF"),
        ("dot", b"digraph"),
        ("json", b"{"),
        ("html", b"<!DOC"),
    ],
)
def test_each_format_from_code_and_from_a_saved_graph(folder, ending, start):
    for source, name in (("model.py", "a"), ("graph.json", "b")):
        done = cli(folder, "draw", "--show-saved", source, "-o", f"out/{name}.{ending}")
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    first, second = ((folder / f"out/{name}.{ending}").read_bytes() for name in "ab")
    assert first.startswith(start)
    assert first == second
    assert not (folder / ".gradviz_cache").exists()


def test_options(folder):
    words = "--output w.exp() --show-saved false --show-attrs --caption <A> --include-source --class wide"
    assert cli(folder, "draw", "model.py", "-o", "page.html", *words.split()).returncode == 0
    page = BeautifulSoup((folder / "page.html").read_text(), "html.parser")
    assert labels(page, "op") == [["AccumulateGrad"], ["ExpBackward0", "result: [saved tensor]"]]
    assert labels(page, "output") == [["output", "(3,)"]]
    assert page.select_one("figure.gradviz.wide figcaption").text == "<A>"
    assert page.code.text.startswith("import torch")


@pytest.mark.parametrize(
    ("words", "status", "expected"),
    [
        ("broken.py -o x.svg", 1, "broken.py:2: error: ZeroDivisionError"),
        ("missing.py -o x.svg", 1, "There is no file"),
        ("graph.json -o x.svg --seed 1", 1, "a saved graph has none"),
        ("graph.json -o model.py/x.svg", 1, "can't be written"),
        ("model.py -o x.jpg", 2, ".svg, .png"),
        ("model.py", 2, "-o graph.svg"),
        ("model.py -o x.svg --show-save", 2, 'Did you mean "show-saved"?'),
        ("model.py -o x.svg --theme dark", 2, "auto or classic"),
    ],
)
def test_failures(folder, words, status, expected):
    done = cli(folder, "draw", *words.split())
    assert done.returncode == status
    assert expected in done.stderr
    assert not list(folder.glob("x.*"))


def test_help(folder):
    done = cli(folder, "draw", "--help")
    assert done.returncode == 0
    assert [name for name in OPTIONS if f"--{name}" not in done.stdout] == []
    assert "exit status" in done.stdout


def test_dependencies_that_are_only_on_pythonpath(folder, tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    path = os.pathsep.join([sysconfig.get_path("purelib"), str(REPOSITORY)])
    command = [tmp_path / "bare/bin/python", COMMAND, "draw", "model.py", "-o", tmp_path / "a.svg"]
    subprocess.run(command, cwd=folder, env={"PYTHONPATH": path}, check=True, timeout=DEADLINE)
    assert "AccumulateGrad" in (tmp_path / "a.svg").read_text()

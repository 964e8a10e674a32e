"""The author's words in each way of giving options. A change of them runs no code."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from bs4 import BeautifulSoup

from gradviz_core import draw
from notebooks import executed
from sites import DEADLINE, page_file, page_text, site_for

CODE = """\
import torch
from torch import nn
net = nn.Sequential(nn.Linear(3, 6), nn.Dropout(), nn.ELU(), nn.Sequential(nn.Linear(6, 3), nn.Tanh()))
h = torch.ones(2, 3)
for _ in range(3):
    h = net(h)"""
LINES = {
    "rename": [r"h: $\tilde{h}_t$", r"net.3: Read <out> & $\sigma$"],
    "group": ["Dropout, ELU: Noise & bend"],
    "fill": ["Noise & bend: pool"],
}
PLAIN = {
    "fold": "net.3",
    "keep": "Dropout",
    "expand": "h, net",
    "dims": "B=2, 2C=6",
    "expect": "Noise & bend",
}
PLAIN |= dict.fromkeys(["show-names", "show-params"], "false") | {"show-shapes": "true"}
FLAGS = [word for name, lines in LINES.items() for line in lines for word in (f"--{name}", line)]
FLAGS += [word for name, value in PLAIN.items() for word in (f"--{name}", value)]


def boxes(markup):
    """Each box's classes and texts."""
    found = BeautifulSoup(str(markup), "html.parser").select(".gradviz-node")
    return [(box["class"], [text.text for text in box.select("text")]) for box in found]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("command")
    (folder / "model.py").write_text(CODE)
    command = [Path(sys.executable).with_name("autograd-graph"), "draw", "model.py", "-o", "a.svg", *FLAGS]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=DEADLINE)
    assert (done.returncode, done.stderr) == (0, "")
    return boxes((folder / "a.svg").read_text())


def test_the_command_line(expected):
    step = [["Linear", "3→2C"], ["Noise & bend"], ["Read <out> & \N{GREEK SMALL LETTER SIGMA}", "2C→3"]]
    assert [texts for _, texts in expected] == [*step * 3, ["h\u02dc0", "(B, 3)"], ["h\u02dc3", "(B, 3)"]]
    assert "gradviz-pool" in expected[1][0]


@pytest.mark.parametrize("host", ["sphinx", pytest.param("myst", marks=pytest.mark.long), "mkdocs"])
def test_a_site_draws_new_words_and_runs_no_code(expected, tmp_path, host):
    site, strict = site_for(host, tmp_path / "docs"), "--strict" if host == "mkdocs" else "-W"
    site.write(page_file(host), page_text(host, [("", {"name": "net"}, CODE)]))
    assert site.build(strict).summary.startswith("1 ran")

    options = {name: "\n" + "\n".join(lines) for name, lines in LINES.items()} | PLAIN
    options |= {"name": "net"}
    page = page_text(host, [("", options, CODE)])
    if host == "myst":
        fields = "".join(
            f"{name}: |\n  " + value.strip().replace("\n", "\n  ") + "\n" for name, value in options.items()
        )
        page = f"# Title\n\n```{{autograd-graph}}\n---\n{fields}---\n{CODE}\n```\n\n"
    link = {"sphinx": ":gradviz:node:`net:Noise & bend`", "myst": "{gradviz:node}`net:Noise & bend`"}
    site.write(page_file(host), page + link.get(host, "[it](#net:Noise%20&%20bend)") + "\n")
    done = site.build(strict)
    assert done.status == 0, done.warnings
    assert done.summary.startswith("0 ran")
    assert boxes(site.page().select_one("figure svg")) == expected


def test_the_magic_and_python(expected, tmp_path):
    given = {name: dict(line.split(": ") for line in lines) for name, lines in LINES.items()}
    given |= {name.replace("-", "_"): value for name, value in PLAIN.items()} | {"dims": {"B": 2, "2C": 6}}
    cells = [f"%%autograd_graph {shlex.join(FLAGS)}\n{CODE}", f"draw(h, **{given!r})"]
    for cell in executed(tmp_path, cells).cells[-2:]:
        assert "data" in cell.outputs[-1], cell.outputs
        assert boxes(cell.outputs[-1].data["image/svg+xml"]) == expected


STAGES = """\
import torch
from torch import nn
def stage(width):
    return nn.Sequential(nn.Linear(width, width + 1), nn.Tanh(), nn.LayerNorm(width + 1))
net = nn.Sequential(stage(2), nn.Sequential(nn.ELU(), stage(3)), nn.Sequential(stage(4), nn.PReLU()))
y = net(torch.ones(1, 2))"""
ROOM = {"width": "240pt", "height": "150pt", "direction": "up"}


@pytest.mark.long
def test_a_height_folds_alike_everywhere_and_runs_no_code(tmp_path):
    flags = [word for name, value in ROOM.items() for word in (f"--{name}", value)]
    (tmp_path / "model.py").write_text(STAGES)
    command = [Path(sys.executable).with_name("autograd-graph"), "draw", "model.py", "-o", "a.svg", *flags]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=DEADLINE)
    folded = boxes((tmp_path / "a.svg").read_text())

    cells = [f"%%autograd_graph {shlex.join(flags)}\n{STAGES}", f"draw(y, **{ROOM!r})"]
    for cell in executed(tmp_path, cells).cells[-2:]:
        assert boxes(cell.outputs[-1].data["image/svg+xml"]) == folded
    for host, strict in (("sphinx", "-W"), ("mkdocs", "--strict")):
        site, shown = site_for(host, tmp_path / host), []
        for options, ran in (({}, "1 ran"), (ROOM, "0 ran")):
            site.write(page_file(host), page_text(host, [("", options, STAGES)]))
            done = site.build(strict)
            assert (done.status, done.summary[:5]) == (0, ran), done.warnings
            shown.append(boxes(site.page().select_one("figure svg")))
        assert len(shown[0]) > len(shown[1])
        assert shown[1] == folded


def test_maths_is_text_in_a_pdf_and_compiles_in_a_table(tmp_path, program):
    def model():
        net = torch.nn.Sequential(torch.nn.Linear(3, 6), torch.nn.Tanh())
        return net(torch.ones(2, 3))

    rename = {"Linear": r"$\theta^\top \odot \mathbf{x}_t$", "Tanh": r"$\tilde c \in \mathbb{R}$"}
    drawing = draw(model, rename=rename, depth=1)
    drawing.save(tmp_path / "picture.pdf")
    text = subprocess.check_output([program("pdftotext"), "-raw", tmp_path / "picture.pdf", "-"], text=True)
    assert "θ\N{DOWN TACK}⊙xt" in re.sub(r"\s", "", text)

    drawing.save(tmp_path / "table.tex")
    (tmp_path / "paper.tex").write_text(r"\documentclass{article}\begin{document}\input{table}\end{document}")
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=DEADLINE)
    assert done.returncode == 0, done.stdout[-2000:]


@pytest.mark.long
def test_maths_in_a_table_compiles_in_sphinxs_latex(tmp_path, program):
    site = site_for("sphinx", tmp_path)
    options = {"table": "", "rename": r"ELU: $\sigma \odot \tilde c$", "dims": r"$\beta$=2"}
    site.write("index.rst", page_text("sphinx", [("", options, CODE)]))
    assert site.build("-W", builder="latex").status == 0
    (source,) = (site.out / "latex").glob("*.tex")
    assert r"\ensuremath{\sigma}" in source.read_text()
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", source.name]
    done = subprocess.run(command, cwd=site.out / "latex", capture_output=True, timeout=DEADLINE)
    assert done.returncode == 0, done.stdout[-2000:]

"""A module's statements are quoted alike however the file is laid out, and found again in its text."""

import runpy

import torch

from gradviz_core import draw, record
from gradviz_core.drawing.scene.source_rows import with_rows

TIGHT = """\
def net(x, scale=2):
    x = x.mul(scale)
    x = x.sin()
    x = x.sin()
    for _ in (x*2).exp()[:1]:
        x = x.add(x.cos(), alpha=len('secret'))
    a = x.tan(); b = a*a
    return b
"""
LOOSE = """\
# A comment.

def net(
    x,
    scale = 2,
):
    x = x.mul(
        scale
    )
    x = x.sin()  # once

    x = (
        x.sin()
    )
    for _ in (
        x * 2
    ).exp()[:1]:
        x = x.add(
            x.cos(),
            alpha = len("secret"),
        )
    a = x.tan() ; b = a * a
    return (b)
"""


def graph_of(folder, text):
    folder.mkdir()
    (folder / "net.py").write_text(text)
    net = runpy.run_path(str(folder / "net.py"))["net"]
    with record():
        y = net(torch.ones(2, requires_grad=True).exp())
    return draw(y)._graph


def test_two_layouts_give_one_graph(tmp_path):
    tight, loose = (graph_of(tmp_path / str(len(text)), text) for text in (TIGHT, LOOSE))
    assert tight == loose
    own = [number for number, line in enumerate(tight.lines) if line.file == "net.py"]
    assert [tight.lines[number].text for number in own] == [
        "x = x.mul(scale)",
        "x = x.sin()",
        "x = x.sin()",
        'x = x.add(x.cos(), alpha=len("…"))',
        "a = x.tan(); b = a * a",
    ]
    for text, rows in [(TIGHT, [1, 2, 3, 5, 6]), (LOOSE, [6, 9, 11, 17, 21])]:
        assert [with_rows(tight, text).lines[number].row for number in own] == rows

"""The line of code behind each operation."""

import re

import pytest

from gradviz_core.blocks.doctests import read_session
from gradviz_core.drawing.scene.source_rows import with_rows
from gradviz_core.graph.model import SourceLine
from recordings import operations


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (
            "lines",
            [
                SourceLine("a, b = f(w.exp())", later=1),
                SourceLine("u = t.sin()", "", "f", later=4),
                SourceLine("yield u.cos()", "", "f", later=3),
                SourceLine("yield u.tan()", "", "f", later=2),
                SourceLine("a + b", later=0),
            ],
        ),
        ("session", [SourceLine("w.sin()", later=0)]),
        ("file and body", [SourceLine("h = w.sin()", "part.py", later=1), SourceLine("h.cos()", later=0)]),
        ("module", [SourceLine("return torch.ones(1, requires_grad=True).sin()", "library.py", "make")]),
        ("long training", [SourceLine("h = w.sin()", "", "step", later=3)]),
        (
            "hot",
            [
                SourceLine("return t.sin()", "", "late", later=5),
                *[SourceLine("return t if t is None else t.cos()", "", "rare", later=3)] * 2,
                SourceLine("rare(rare(late(w))).exp()", later=0),
            ],
        ),
    ],
)
def test_lines(graphs, case, expected):
    graph = graphs(case)
    assert [None if node.line is None else graph.lines[node.line] for node in operations(graph)] == expected


def bare(code):
    return re.sub(r"[^A-Za-z…]", "", code)


def test_rows_are_those_of_the_code_shown(results):
    for name, result in results.items():
        placed = with_rows(result.graph, read_session(result.source)[0]).lines
        for line, shown in zip(result.graph.lines, placed, strict=False):
            if line.later is not None:
                rows = result.source.split("\n")[shown.row : shown.row + shown.height]
                assert bare(line.text).partition("…")[0] in bare("".join(rows)), name
        if name == "module and body":
            assert [(line.file, line.row) for line in placed] == [("library.py", 1), ("", 4)]

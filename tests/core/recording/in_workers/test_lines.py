"""The line of code behind each operation."""

import pytest

from gradviz_core.drawing.scene.source_rows import with_rows
from gradviz_core.graph.model import SourceLine
from recordings import operations


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        (
            "lines",
            [
                SourceLine("a, b = f(w.exp())", row=5),
                SourceLine("u = t.sin()", "", "f", 2),
                SourceLine("yield u.cos()", "", "f", 3),
                SourceLine("yield u.tan()", "", "f", 4),
                SourceLine("a + b", row=6),
            ],
        ),
        ("session", [SourceLine("w.sin()", row=5)]),
        ("file and body", [SourceLine("h = w.sin()", "part.py", row=1), SourceLine("h.cos()", row=3)]),
        ("module", [SourceLine("return torch.ones(1, requires_grad=True).sin()", "library.py", "make")]),
        ("long training", [SourceLine("h = w.sin()", "", "step", 2)]),
        (
            "hot",
            [
                SourceLine("return t.sin()", "", "late", 4),
                *[SourceLine("return t if t is None else t.cos()", "", "rare", 6)] * 2,
                SourceLine("rare(rare(late(w))).exp()", row=9),
            ],
        ),
    ],
)
def test_lines(graphs, case, expected):
    graph = graphs(case)
    assert [None if node.line is None else graph.lines[node.line] for node in operations(graph)] == expected


def test_rows_are_those_of_the_code_shown(results):
    for name, result in results.items():
        placed = with_rows(result.graph, result.source).lines
        for line, shown in zip(result.graph.lines, placed, strict=False):
            assert line.row is None or result.source.split("\n")[shown.row].endswith(line.text)
        if name == "module and body":
            assert [(line.file, line.row) for line in placed] == [("library.py", 1), ("", 4)]

"""Where each recorded line is in the code that a block shows.

A run can't say for good: prose in a docstring or a ``>>>`` session can be edited without a new run.
"""

import re

from msgspec.structs import replace

from ...graph.model import Graph, SourceLine
from ...graph.secrets import without_secrets
from .calling_rows import with_calling_rows


def with_rows(graph: Graph, shown: str) -> Graph:
    """Give each line its row. It has its strings and its comment only if that row shows them."""
    rows = [re.sub(r"^(>>>|\.\.\.)( |$)", "", row.strip()).strip() for row in shown.split("\n")]
    public = list(map(without_secrets, rows))
    defined = set(re.findall(r"\bdef (\w+)", shown))

    def placed(line: SourceLine) -> SourceLine:
        line = replace(line, text=without_secrets(line.text))  # formats 1 to 3 have whole lines
        row = find(line)
        return replace(line, row=row, text=line.text if row is None else rows[row])

    def find(line: SourceLine) -> int | None:
        if line.row is not None and line.row < len(rows) and _start(public[line.row]) == _start(line.text):
            return line.row
        matches = [number for number, row in enumerate(public) if row == line.text]
        is_shown = line.row is not None or (line.file and line.function.rpartition(".")[2] in defined)
        return matches[0] if is_shown and len(matches) == 1 else None

    lines = tuple(map(placed, graph.lines))
    return with_calling_rows(replace(graph, lines=lines))


def _start(text: str) -> str:
    """Give the line up to its first string. The recorder may have hidden more of the rest."""
    return text.partition('"')[0]

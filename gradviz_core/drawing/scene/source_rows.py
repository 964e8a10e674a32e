"""Where each recorded line is in the code that a block shows.

A run can't say for good: prose in a docstring or a ``>>>`` session can be edited without a new run.
"""

import re

from msgspec.structs import replace

from ...graph.model import Graph, SourceLine
from .calling_rows import with_calling_rows


def with_rows(graph: Graph, shown: str) -> Graph:
    rows = [re.sub(r"^(>>>|\.\.\.)( |$)", "", row.strip()).strip() for row in shown.split("\n")]
    defined = set(re.findall(r"\bdef (\w+)", shown))

    def find(line: SourceLine) -> int | None:
        matches = [number for number, row in enumerate(rows) if row == line.text]
        if line.row in matches:
            return line.row
        is_shown = line.row is not None or (line.file and line.function.rpartition(".")[2] in defined)
        return matches[0] if is_shown and len(matches) == 1 else None

    lines = tuple(replace(line, row=find(line)) for line in graph.lines)
    return with_calling_rows(replace(graph, lines=lines))

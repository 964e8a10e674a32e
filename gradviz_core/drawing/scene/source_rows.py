"""Where each recorded line is in the code that a block shows.

A run can't say for good: a module's comments and layout, or prose in a ``>>>`` session, can be edited without
a new run.
"""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from ...graph.model import Graph, SourceLine
from ...graph.quotes import SCOPES, Quote, quotes_in, statements_of
from ...graph.secrets import without_secrets
from .calling_rows import with_calling_rows


def with_rows(graph: Graph, shown: str) -> Graph:
    """Give each line its row. It has its strings and its comment only if that row shows them."""
    rows = [re.sub(r"^(>>>|\.\.\.)( |$)", "", row.strip()).strip() for row in shown.split("\n")]
    public = list(map(without_secrets, rows))
    defined = set(re.findall(r"\bdef (\w+)", shown))
    statements = _statements_in(shown) if any(line.file and line.row is None for line in graph.lines) else {}
    # Formats 1 to 3 have whole lines.
    lines = [replace(line, text=without_secrets(line.text)) for line in graph.lines]
    above = _rows_above(lines, public)

    def placed(line: SourceLine) -> SourceLine:
        row = find(line)
        return replace(line, row=row, text=line.text if row is None else rows[row], twins=0)

    def find(line: SourceLine) -> int | None:
        if line.row is not None and _stands_at(line, line.row + above, public):
            return line.row + above
        if line.row is None and line.file:
            for function, row in statements.get(Quote(line.text, line.twins), ()):
                if f".{line.function}".endswith(f".{function}"):  # a method is shown without its class
                    return row
        matches = [number for number, row in enumerate(public) if row == line.text]
        is_shown = line.row is not None or (line.file and line.function.rpartition(".")[2] in defined)
        return matches[0] if is_shown and len(matches) == 1 else None

    return with_calling_rows(replace(graph, lines=tuple(map(placed, lines))))


def _rows_above(lines: Sequence[SourceLine], public: Sequence[str]) -> int:
    """Give how many rows of a module's code are shown above the body, from which the lines count theirs."""
    for above in (0, *reversed(range(len(public)))):
        if all(_stands_at(line, line.row + above, public) for line in lines if line.row is not None):
            return above
    return 0


def _stands_at(line: SourceLine, row: int, public: Sequence[str]) -> bool:
    """Compare the two up to their first string. The recorder may have hidden more of the rest."""
    return row < len(public) and public[row].partition('"')[0] == line.text.partition('"')[0]


def _statements_in(shown: str) -> dict[Quote, list[tuple[str, int]]]:
    """Give the function and the first row of the statements that have each quote."""
    places: dict[Quote, list[tuple[str, int]]] = {}
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        for function, scope in _scopes(ast.parse(shown.partition("\n\n>>> ")[0]), ""):
            for statement, quote in quotes_in(scope).items():
                places.setdefault(quote, []).append((function, getattr(statement, "lineno", 1) - 1))
    return places


def _scopes(scope: ast.AST, name: str) -> Iterator[tuple[str, ast.AST]]:
    yield name, scope
    for statement in statements_of(scope):
        if isinstance(statement, SCOPES):
            yield from _scopes(statement, f"{name}.{statement.name}".lstrip("."))

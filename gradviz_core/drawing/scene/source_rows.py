"""Where each recorded line is in the code that a block shows.

A run can't say for good: comments, layout, and prose in a ``>>>`` session can be edited without a new run.
"""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from ...graph.model import Graph, SourceLine
from ...graph.quotes import SCOPES, Quote, all_statements, inner_statements, quotes_in, statements_of
from ...graph.secrets import without_secrets
from .calling_rows import with_calling_rows


class _Shown(NamedTuple):
    """A statement of the code that is shown."""

    quote: Quote
    function: str
    row: int
    height: int  # of a compound statement, that of its head


def with_rows(graph: Graph, shown: str) -> Graph:
    """Give each line its row. It has its strings and its comment only if that row shows them."""
    rows = [re.sub(r"^(>>>|\.\.\.)( |$)", "", row.strip()).strip() for row in shown.split("\n")]
    public = list(map(without_secrets, rows))
    defined = set(re.findall(r"\bdef (\w+)", shown))
    has_quotes = any(line.row is None and (line.file or line.later is not None) for line in graph.lines)
    quoted = _statements_in(shown) if has_quotes else {}
    places: dict[Quote, list[tuple[str, int]]] = {}
    for statement in quoted.values():
        places.setdefault(statement.quote, []).append((statement.function, statement.row))
    # Formats 1 to 3 have whole lines.
    lines = [replace(line, text=without_secrets(line.text)) for line in graph.lines]
    above = _rows_above(lines, public)

    def placed(line: SourceLine) -> SourceLine:
        if line.later is not None:
            own = quoted.get(line.later)
            # The last graph of a block that is out of date is of other code.
            if not own or without_secrets(own.quote.text) != line.text:
                return replace(line, row=None, twins=0, later=None)
            text = rows[own.row] if own.height == 1 else line.text
            return replace(line, row=own.row, height=own.height, text=text, twins=0, later=None)
        row = find(line)
        return replace(line, row=row, height=1, text=line.text if row is None else rows[row], twins=0)

    def find(line: SourceLine) -> int | None:
        if line.row is not None and _stands_at(line, line.row + above, public):
            return line.row + above
        if line.row is None and line.file:
            for function, row in places.get(Quote(line.text, line.twins), ()):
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


def _statements_in(shown: str) -> dict[int, _Shown]:
    """Give the statements that have a quote, by how many statements follow each."""
    found = {}
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        tree = ast.parse(shown)
        later = {statement: count for count, statement in enumerate(reversed(all_statements(tree)))}
        for function, scope in _scopes(tree, ""):
            quotes = quotes_in(scope)
            for statement in filter(quotes.__contains__, statements_of(scope)):
                row = statement.lineno - 1
                found[later[statement]] = _Shown(
                    quotes[statement], function, row, _last_line(statement) - row
                )
    return found


def _last_line(statement: ast.stmt) -> int:
    """Give the number of the statement's last line, or of a compound one that of its head."""
    if not (inner := inner_statements(statement)):
        return statement.end_lineno or statement.lineno
    ends = (getattr(part, "end_lineno", 0) for part in ast.walk(statement))
    return max([statement.lineno, *(end for end in ends if end < inner[0].lineno)])


def _scopes(scope: ast.AST, name: str) -> Iterator[tuple[str, ast.AST]]:
    yield name, scope
    for statement in statements_of(scope):
        if isinstance(statement, SCOPES):
            yield from _scopes(statement, f"{name}.{statement.name}".lstrip("."))

"""Quoting statements in a form that does not depend on how the code is laid out.

So a graph that was recorded before a formatter ran is the graph that a new run would give.
"""

import ast
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from .secrets import HIDDEN

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BODIES = ("body", "handlers", "cases", "orelse", "finalbody")
_MOST_CHARS = 200


class Quote(NamedTuple):
    text: str
    twins: int  # as in ``SourceLine``


def shortened(text: str) -> str:
    text = text.strip()
    return text if len(text) <= _MOST_CHARS else text[: _MOST_CHARS - 3] + "..."


def inner_statements(node: ast.AST) -> list[ast.stmt]:
    """Give the statements that stand directly in a module or in a compound statement, in order."""
    parts = (part for name in _BODIES for part in getattr(node, name, ()))
    return [inner for part in parts for inner in ([part] if isinstance(part, ast.stmt) else part.body)]


def statements_of(scope: ast.AST) -> Iterator[ast.stmt]:
    """Give the statements of a module, a class or a function in order, without the bodies of those in it."""
    for statement in inner_statements(scope):
        yield statement
        if not isinstance(statement, SCOPES):
            yield from statements_of(statement)


def all_statements(node: ast.AST) -> list[ast.stmt]:
    """Give the statements in it at any depth, in the order in which they are written."""
    statements, pending = [], inner_statements(node)[::-1]
    while pending:
        statements.append(pending.pop())
        pending += reversed(inner_statements(statements[-1]))
    return statements


def quotes_in(scope: ast.AST) -> dict[ast.AST, Quote]:
    """Give a quote for each of the scope's own statements that is no definition.

    It has no strings, and of a compound statement only the head. Those that semicolons join share one.
    """
    statements = [statement for statement in statements_of(scope) if not isinstance(statement, SCOPES)]
    groups = [statements[:1]]
    for before, statement in pairwise(statements):
        if before.end_lineno == statement.lineno and not inner_statements(before):
            groups[-1].append(statement)
        else:
            groups.append([statement])
    quotes: dict[ast.AST, Quote] = {}
    counts = Counter[str]()
    for group in groups:
        text = shortened("; ".join(ast.unparse(_public(statement)) for statement in group))
        quotes |= dict.fromkeys(group, Quote(text, counts[text]))
        counts[text] += 1
    return quotes


def _public(node: Any) -> Any:
    """Give a copy of the tree without its strings, and without the statements inside a compound one."""
    if isinstance(node, list):
        return list(map(_public, node))
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.JoinedStr) or (
        isinstance(node, ast.Constant) and type(node.value) in (str, bytes)
    ):
        return ast.Name(HIDDEN, ast.Load())
    left_out = _BODIES if isinstance(node, ast.stmt) else ()
    fields: dict[str, Any] = {
        name: [] if name in left_out else _public(value) for name, value in ast.iter_fields(node)
    }
    return ast.copy_location(type(node)(**fields), node)

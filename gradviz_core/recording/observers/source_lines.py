"""The text of the author's lines, and the statements that they belong to."""

import ast
import linecache
import os
import re
import warnings
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType

from ...graph.model import SourceLine
from ...graph.quotes import SCOPES, Quote, all_statements, inner_statements, quotes_in, shortened
from ...graph.secrets import HIDDEN, without_secrets
from .frames import stores_in

_MAGIC = re.compile(r"^(?=[%!][%a-z])", re.MULTILINE)  # a notebook's
_KEYED_BY_WORDS = re.compile(r"(?:[^'\"]|\['\w{1,20}'\])*")
_MAY_WARN = re.compile(r"\\[^nt\n]|\b[0-9.]+(?:and|else|for|i[fns]|not|or)")  # an escape, or "1if"
_ANONYMOUS = re.compile(r"<\w+>\.?")


@dataclass(frozen=True)
class _Text:
    """The code of one part. Two blocks can run different parts of a file, so its name is not enough."""

    lines: list[str]
    first: int  # the number of the first line
    file: str
    row: int | None  # of a cell's first line, in what is shown
    later: int | None  # the statements that its block shows after it
    block: int


class SourceLines:
    def __init__(self) -> None:
        self._texts: dict[int, tuple[CodeType, _Text]] = {}
        self._trees: dict[int, tuple[CodeType, ast.AST | None]] = {}
        self._quotes: dict[ast.AST, dict[ast.AST, Quote]] = {}  # by scope
        self._later: dict[ast.AST, dict[ast.AST, int]] = {}  # by a part's tree: the statements after each
        self._block = 0

    def begin_block(self) -> None:
        self._block += 1

    def add(
        self,
        code: CodeType,
        text: str,
        first: int = 1,
        file: str = "",
        row: int | None = None,
        later: int | None = None,
    ) -> None:
        part = _Text(text.split("\n"), first, file, row, later, self._block)
        pending = [code]
        while pending:
            code = pending.pop()
            self._texts[id(code)] = code, part
            pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]

    def read(self, code: CodeType, number: int) -> SourceLine:
        """Give the line without its strings and its comment, since the page may not show its code.

        That is the whole statement, however it is laid out, except in a cell, which no cache outlasts.
        """
        function = function_name(code)
        if id(code) not in self._texts:
            is_file = os.path.isfile(code.co_filename)  # a notebook's cell has a made-up name
            file = os.path.basename(code.co_filename) if is_file else ""
            if is_file and (found := self._quote(code, number)):
                return SourceLine(found[1].text, file, function, twins=found[1].twins)
            text = self._public(linecache.getline(code.co_filename, number), code, number)
            return SourceLine(shortened(text), file, function)
        part = self._texts[id(code)][1]
        if part.row is None and (found := self._quote(code, number)):
            statement, quote = found
            later = self._statements_after(statement, code, part)
            return SourceLine(quote.text, part.file, function, twins=quote.twins, later=later)
        offset = number - part.first
        text = part.lines[offset] if 0 <= offset < len(part.lines) else ""
        row = part.row + offset if part.row is not None and part.block == self._block else None
        return SourceLine(shortened(self._public(text, code, number)), part.file, function, row)

    def _statements_after(self, statement: ast.AST, code: CodeType, part: _Text) -> int | None:
        """Give how many statements the running block shows after this one, if it shows it."""
        if part.later is None or part.block != self._block or not (tree := self._tree(code)):
            return None
        if tree not in self._later:
            self._later[tree] = {own: count for count, own in enumerate(reversed(all_statements(tree)))}
        return part.later + self._later[tree].get(statement, 0)

    def _quote(self, code: CodeType, number: int) -> tuple[ast.AST, Quote] | None:
        """Give the statement on the line and its quote, or None if the source can't be parsed."""
        if not (scope := self._tree(code)):
            return None
        innermost = scope
        while inner := _statement_on(innermost, number):
            if isinstance(innermost, SCOPES):
                scope = innermost
            innermost = inner
        with suppress(RecursionError):
            if scope not in self._quotes:
                self._quotes[scope] = quotes_in(scope)
        return innermost, self._quotes.get(scope, {}).get(innermost, Quote("", 0))

    def _public(self, text: str, code: CodeType, number: int) -> str:
        """Hide the strings that the line alone would not tell: f-strings, and those of several lines."""
        line = text.rstrip("\n").encode()  # columns count bytes
        statements = self.statements_at(code, number)
        strings = _strings_on(statements[-1], number) if statements else []
        for string in sorted(strings, key=lambda string: (string.lineno, string.col_offset), reverse=True):
            start = string.col_offset if string.lineno == number else 0
            end = string.end_col_offset if string.end_lineno == number else len(line)
            line = line[:start] + HIDDEN.encode() + line[end:]
        return without_secrets(line.decode(errors="replace"))

    def statements_at(self, code: CodeType, number: int) -> list[ast.stmt]:
        """Give the statements that hold the line within its function, the outermost first.

        Without the source there are none.
        """
        parent = self._tree(code)
        statements: list[ast.stmt] = []
        while parent:
            parent = _statement_on(parent, number)
            if isinstance(parent, ast.FunctionDef | ast.AsyncFunctionDef) and number > parent.lineno:
                statements = []
            elif parent:
                statements.append(parent)
        return statements

    def _tree(self, code: CodeType) -> ast.AST | None:
        if id(code) not in self._trees:
            self._trees[id(code)] = code, self._tree_of(code)
        return self._trees[id(code)][1]

    def _tree_of(self, code: CodeType) -> ast.AST | None:
        if known := self._texts.get(id(code)):
            return _parse("\n" * (known[1].first - 1) + "\n".join(known[1].lines))
        lines = linecache.getlines(code.co_filename)
        return _parse_function(code, lines) or _parse("".join(lines))

    def variables_at(self, code: CodeType, number: int) -> tuple[str, ...]:
        """Give the variables that the line's statement assigns."""
        if not (statements := self.statements_at(code, number)):
            return tuple(name for name in stores_in(code).get(number, ()) if not name.startswith("__"))
        statement = statements[-1]
        if isinstance(statement, ast.Assign):
            return tuple(name for target in statement.targets for name in _names(target))
        if isinstance(statement, ast.AugAssign | ast.AnnAssign):
            return tuple(_names(statement.target))
        return ()


def function_name(code: CodeType) -> str:
    return _ANONYMOUS.sub("", code.co_qualname).rstrip(".")


@lru_cache(maxsize=32)
def _parse(text: str) -> ast.Module | None:
    # The code may be running, and would repeat its warnings after any change to the filters.
    quiet = warnings.catch_warnings(action="ignore") if _MAY_WARN.search(text) else nullcontext()
    with quiet:
        for python in dict.fromkeys([text, _MAGIC.sub("#", text)]):
            with suppress(SyntaxError, ValueError, RecursionError):
                return ast.parse(python)
    return None


def _parse_function(code: CodeType, lines: list[str]) -> ast.AST | None:
    """Parse only the function's own lines, since a library's file may have thousands.

    It gives None if they can't stand alone.
    """
    first = code.co_firstlineno
    last = max(end or 0 for _, end, _, _ in code.co_positions())
    if code.co_name.startswith("<") or not (own := "".join(lines[first - 1 : last])):
        return None
    if not own[0].isspace():
        return _parse("\n" * (first - 1) + own)
    tree = _parse("if True:" + "\n" * (first - 1) + own)
    return tree.body[0] if tree else None


def _statement_on(parent: ast.AST, number: int) -> ast.stmt | None:
    return next((part for part in inner_statements(parent) if _holds(part, number)), None)


def _strings_on(statement: ast.stmt, number: int) -> list[ast.expr]:
    strings: list[ast.expr] = []
    pending: list[ast.AST] = [statement]
    for node in pending:
        if isinstance(node, ast.JoinedStr) or (
            isinstance(node, ast.Constant) and type(node.value) in (str, bytes)
        ):
            if _holds(node, number):
                strings.append(node)
        else:
            pending += ast.iter_child_nodes(node)
    return strings


def _holds(statement: ast.stmt | ast.expr, number: int) -> bool:
    return statement.lineno <= number <= (statement.end_lineno or 0)


def _names(target: ast.expr) -> list[str]:
    if isinstance(target, ast.Tuple | ast.List):
        return [name for part in target.elts for name in _names(part)]
    if isinstance(target, ast.Starred):
        return _names(target.value)
    # A key that is one word is a name, as in losses["bce"].
    name = ast.unparse(target)
    return [shortened(name if _KEYED_BY_WORDS.fullmatch(name) else without_secrets(name))]

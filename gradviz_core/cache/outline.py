"""A module's source in parts, each with a hash that its comments and its layout don't change.

The parts are what runs on import, the body of each function, and all the docstrings. The hashes are stored in
users' caches, and are the same in every version of Python.
"""

import ast
import inspect
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any, Literal, NamedTuple

from ..blocks.syntax import REFUSALS, parse, quietly
from ..hashing import hash_bytes

IMPORT, DOCSTRINGS = "<import>", "<docstrings>"
# What code may find out about a module, other than by running it. "layout" is all of its text.
Reads = Literal["own docstring", "docstrings", "layout"]

_OWN, _HANDED_ON = "<own docstring>", "<docstring>"
_READERS: dict[Reads, re.Pattern[str]] = {
    "own docstring": re.compile(_OWN),
    "docstrings": re.compile(r"\b(?:__doc__|getdoc|pydoc|docopt|docstring_parser|ply)\b"),
    "layout": re.compile(
        r"\b(?:(?:f_|tb_|co_first|get)lineno|__firstlineno__|co_(?:consts|lines|positions)|linecache)\b"
        r"|attr 'lineno'|\.lineno\b"
    ),
}
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
# These give a string for any string.
_TEXT_METHODS = ("dedent", "indent", "lstrip", "removeprefix", "removesuffix", "replace", "rstrip", "strip")
_UNHASHED = ("ctx", "kind", "type_comment", "type_ignores")
_Function = ast.FunctionDef | ast.AsyncFunctionDef


class ModuleOutline(NamedTuple):
    texts: dict[str, str]  # by the part's name: its syntax tree, written out
    functions: dict[tuple[int, str], str]  # the parts' names, by the first line and the name of their code

    def digest(self, names: list[str]) -> str:
        parts = (f"{name}\0{self.texts.get(name)}\0" for name in (IMPORT, *names))
        return hash_bytes("".join(parts).encode(errors="backslashreplace"))

    def reads(self, names: list[str]) -> set[Reads]:
        return reads_in(" ".join(self.texts[name] for name in (IMPORT, *names)))


def reads_in(text: str) -> set[Reads]:
    """Give what the text mentions a way to read."""
    return {kind for kind, words in _READERS.items() if words.search(text)}


def outline_of(text: str) -> ModuleOutline | None:
    """Give None if Python would refuse the text, which a slip in any function is enough for."""
    if not (tree := parse(text)):
        return None
    try:
        with quietly():
            code = compile(tree, "<module>", "exec", dont_inherit=True, optimize=0)
        return _Outliner(text, code).outline(tree)
    except REFUSALS:
        return None


def code_digest(text: str, tree: ast.Module) -> str:
    """Give a hash of all of a block's code, its docstrings included, but not of its comments and layout."""
    return hash_bytes(_Writer(text).written(tree).encode(errors="backslashreplace"))


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """Give the code, and that of all that is defined in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


class _Writer:
    """A writer of a syntax tree, with only so much of its layout as a recording can depend on."""

    def __init__(self, text: str) -> None:
        self._lines = text.encode(errors="surrogatepass").split(b"\n")  # columns count bytes
        self._words: list[str] = []  # of the part that is being written
        self._first_line = 0  # of the statement that is being written
        self._loop_variables: set[ast.AST] = set()  # of comprehensions

    def written(self, tree: ast.Module) -> str:
        self._statements(tree.body, None)
        return " ".join(self._words)

    def _statements(self, statements: list[ast.stmt], start: int | None, *, are_scope: bool = False) -> None:
        """Write the statements. With a ``start``, each node's line is written too, as counted from there."""
        for statement in statements:
            body = getattr(statement, "body", ())
            is_joined = self._follows_text(statement) and not (are_scope and statement is statements[0])
            if not isinstance(statement, _Function | ast.ClassDef):
                is_joined = is_joined or any(map(self._follows_text, body[:1]))
            outer_line, self._first_line = self._first_line, statement.lineno
            # The recorder goes by lines, so the layout counts where statements share one.
            if is_joined:
                self._node(statement, statement.lineno if start is None else start)
            elif self._counts(statement):
                self._node(statement, start)
            self._first_line = outer_line

    def _counts(self, statement: ast.stmt) -> bool:
        return True

    def _follows_text(self, statement: ast.stmt) -> bool:
        return bool(self._lines[statement.lineno - 1][: statement.col_offset].strip())

    def _node(self, node: Any, start: int | None) -> None:
        words, kind = self._words, type(node)
        words.append(kind.__name__)
        if start is not None:
            words.append(str(getattr(node, "lineno", start) - start))
        if kind is ast.Name:
            # It also counts where a statement assigns a variable on another line than its first.
            is_assigned = type(node.ctx) is ast.Store and node not in self._loop_variables
            if is_assigned and node.lineno != self._first_line:
                words.append(f"+{node.lineno - self._first_line}")
        elif kind is ast.comprehension:
            self._loop_variables.update(ast.walk(node.target))
        elif kind in (ast.Assign, ast.AugAssign, ast.If, ast.IfExp):
            self._note_docstrings_in(node)
        is_definition = kind in (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
        for field in node._fields:
            value = getattr(node, field, None)
            # A later Python has more fields, which are empty for code that an earlier one could read.
            if value is None or value == [] or field in _UNHASHED:
                continue
            words.append(field)
            if isinstance(value, ast.AST):
                self._node(value, start)
            elif is_definition and field == "body":
                self._body(node, start)
            elif type(value) is list:
                self._list(value, start)
            elif value == "__doc__" and kind in (ast.Name, ast.Attribute):
                words.append(self._word_for_docstring(node))
            else:
                words.append(repr(value))
        words.append(")")

    def _list(self, items: list[Any], start: int | None) -> None:
        if isinstance(items[0], ast.stmt):
            self._statements(items, start)
            return
        for item in items:
            if isinstance(item, ast.AST):
                self._node(item, start)
            else:
                self._words.append(repr(item))

    def _note_docstrings_in(self, node: ast.AST) -> None:
        pass

    def _word_for_docstring(self, node: ast.AST) -> str:
        return "__doc__"

    def _body(self, node: ast.ClassDef | _Function, start: int | None) -> None:
        self._statements(node.body, start)


class _Outliner(_Writer):
    """A writer that keeps the docstrings and the body of each function apart."""

    def __init__(self, text: str, code: CodeType) -> None:
        super().__init__(text)
        self._codes = {(inner.co_firstlineno, inner.co_name): inner for inner in codes_in(code)}
        self._outline = ModuleOutline({}, {})
        self._docstrings: list[str | None] = []
        self._handed_on: set[ast.AST] = set()  # reads of a docstring whose text goes nowhere else
        self._scope = ""

    def outline(self, tree: ast.Module) -> ModuleOutline:
        self._docstring(tree)
        self._outline.texts.update({IMPORT: self.written(tree), DOCSTRINGS: repr(self._docstrings)})
        return self._outline

    def _docstring(self, node: ast.Module | ast.ClassDef | _Function) -> None:
        """Write only whether there is one, since code that adds to it or asks for it depends on that."""
        text = ast.get_docstring(node, clean=False)
        self._docstrings.append(text)
        self._words.append(str((text is None, not text, not (text or "").strip())))

    def _counts(self, statement: ast.stmt) -> bool:
        return not _is_string(statement)

    def _note_docstrings_in(self, node: ast.AST) -> None:
        self._handed_on.update(_handed_on_by(node))

    def _word_for_docstring(self, node: ast.AST) -> str:
        if node in self._handed_on:
            return _HANDED_ON
        return _OWN if isinstance(node, ast.Name) else "__doc__"

    def _body(self, node: ast.ClassDef | _Function, start: int | None) -> None:
        self._docstring(node)
        outer_scope, outer_words = self._scope, self._words
        self._scope = name = f"{outer_scope}.{node.name}".lstrip(".")
        if isinstance(node, ast.ClassDef):
            self._statements(node.body, start, are_scope=True)
        else:
            place = min(part.lineno for part in (node, *node.decorator_list)), node.name
            # These two show without a call. The cell for super() does not.
            if code := self._codes.get(place):
                variables = [free for free in code.co_freevars if not free.startswith("__class")]
                outer_words.append(str((code.co_flags & _SUSPENDS, variables)))
            while name in self._outline.texts:  # as for a property's setter
                name += "'"
            self._outline.functions[place] = name
            self._words = []
            self._statements(node.body, None, are_scope=True)
            self._outline.texts[name] = " ".join(self._words)
        self._scope, self._words = outer_scope, outer_words


def _is_string(statement: ast.stmt) -> bool:
    value = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)


def _is_docstring(node: ast.AST) -> bool:
    return getattr(node, "attr", None) == "__doc__" or getattr(node, "id", None) == "__doc__"


def _handed_on_by(node: ast.AST) -> Iterator[ast.AST]:
    """Give the docstrings that the node only puts into another, or only asks about."""
    match node:
        case ast.Assign(targets, value) if all(map(_is_docstring, targets)):
            yield from (*targets, *_pieces_of(value))
        case ast.AugAssign(target, ast.Add(), value) if _is_docstring(target):
            yield from (target, *_pieces_of(value))
        case ast.If(test) | ast.IfExp(test):
            yield from _asked_in(test)


def _pieces_of(text: ast.expr) -> Iterator[ast.AST]:
    """Give the expressions that a text is joined from, in ways that can't fail for what those hold."""
    pieces: list[ast.expr] = []
    match text:
        case ast.BinOp(left, ast.Add(), right) | ast.IfExp(_, left, right):
            pieces = [left, right]
        case ast.BoolOp(ast.Or(), values) | ast.JoinedStr(values):
            pieces = values
        case ast.FormattedValue(value):
            pieces = [value]
        case ast.Call(ast.Attribute(owner, name), arguments) if name in _TEXT_METHODS:
            pieces = [owner, *arguments]
    yield text
    for piece in pieces:
        yield from _pieces_of(piece)


def _asked_in(test: ast.expr) -> Iterator[ast.AST]:
    """Give the expressions of which a condition asks only whether they are empty or None."""
    match test:
        case ast.BoolOp(_, values):
            for value in values:
                yield from _asked_in(value)
        case ast.UnaryOp(ast.Not(), operand):
            yield from _asked_in(operand)
        case ast.Compare(left, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
            yield left
        case _:
            yield test

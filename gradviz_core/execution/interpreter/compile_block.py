"""Compiling a block's code so that the value of its last statement can be drawn.

The syntax tree is edited to store that value in a hidden variable too. No line moves, so tracebacks still
point at what the author wrote.
"""

import ast
import copy
import linecache
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any

from ...blocks.kinds import Raises
from ...blocks.magics import BLOCK_CURE, python_for, raising, without_magics, written_as
from ...errors import GradvizError
from ...recording.capture.outputs import Value
from ...recording.observers.mode import COMPUTING_ATTRIBUTES
from ...recording.pytorch.containers import is_tensor

_LAST = "__gradviz_last__"
_OWNER = "__gradviz_owner__"
_KEY = "__gradviz_key__"
_RAISED = "__gradviz_raised_"
_UNDERSCORE = re.compile(r"\b_\b")

Compiler = Callable[[ast.Module, str], CodeType]


@dataclass(frozen=True)
class Program:
    code: CodeType
    text: str  # with Python in place of its magics
    line: int  # of the last statement
    written: tuple[str, ...] = ()
    unpacked: tuple[str, ...] = ()  # the targets of a last `h, c = ...`
    in_with: bool = False
    mentioned: tuple[str, ...] = ()
    field: str = ""

    def take_raised(self, variables: dict[str, Any]) -> set[int]:
        """Give the first lines of the examples that raised what their traceback shows.

        This removes their flags from the variables.
        """
        flags = [name for name in variables if name.startswith(_RAISED)]
        return {variables.pop(name) for name in flags}

    def take_value(self, variables: dict[str, Any]) -> Value:
        if _LAST not in variables:
            return Value(mentioned=self.mentioned)
        value = variables.pop(_LAST)
        owner = variables.pop(_OWNER, None)
        variables.pop(_KEY, None)
        if is_tensor(owner) and is_tensor(value):  # after `y[0] += 1`, the change is in y
            value = owner
        if self.unpacked:
            return Value(tuple(variables.get(name) for name in self.unpacked), self.unpacked, self.in_with)
        return Value(value, self.written, self.in_with, self.mentioned, field=self.field)


def compile_program(
    text: str,
    filename: str,
    first_line: int = 1,
    raises: Sequence[Raises] = (),
    compiler: Compiler | None = None,
    *,
    has_ipython: bool = False,
) -> Program:
    text = "\n" * (first_line - 1) + text
    # So that tracebacks, warnings and torch.jit.script find the code without opening a file.
    linecache.cache[filename] = (len(text), None, [line + "\n" for line in text.split("\n")], filename)
    python = without_magics(text)
    tree = _parse(python, filename)

    if "get_ipython" in text and not has_ipython:
        tree = _ExportedMagics().visit(tree)
    if _UNDERSCORE.search(text):
        _bind_underscore(tree)
    for first, last_line, exception in raises:
        for index, statement in enumerate(tree.body):
            if first <= statement.lineno - first_line + 1 <= last_line:
                tree.body[index] = _expecting(exception, statement, first)

    body, in_with = tree.body, False
    while body and (isinstance(body[-1], ast.With) or _is_main_guard(body[-1])):
        in_with = in_with or isinstance(body[-1], ast.With)
        body = body[-1].body  # type: ignore[attr-defined]
    last = body[-1] if body else None
    mentioned: tuple[str, ...] = ()
    field = ""
    if isinstance(last, ast.Expr):
        mentioned = tuple(node.id for node in ast.walk(last) if isinstance(node, ast.Name))
        field = _field(last.value)
    unchanged = len(body) - 1
    written, unpacked = _keep_value(body, last) if last else ((), ())
    for statement in body[unchanged:]:
        ast.fix_missing_locations(statement)
    code = compiler(tree, filename) if compiler else compile(tree, filename, "exec", dont_inherit=True)
    line = last.lineno if last else first_line
    return Program(code, python[first_line - 1 :], line, written, unpacked, in_with, mentioned, field)


class _ExportedMagics(ast.NodeTransformer):
    """A transformer that puts Python in place of the magics in a notebook that was exported as a script."""

    def visit_Expr(self, node: ast.Expr) -> list[ast.stmt]:
        if not (line := written_as(node.value)):
            return [node]
        try:
            code = python_for(line, BLOCK_CURE) or "None"
        except GradvizError as error:
            code = raising(error)
        return [_moved_to(node, statement) for statement in ast.parse(code).body]


def _parse(text: str, filename: str) -> ast.Module:
    try:
        # Under its real name, a syntax error would quote the file on disk instead.
        return ast.parse(text, "<code>")
    except SyntaxError as error:
        error.filename = filename
        raise


def _bind_underscore(tree: ast.Module) -> None:
    """Make ``_`` the last value shown, as at a prompt, in code that reads it and never assigns it."""
    uses = [node.ctx for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == "_"]
    if uses and all(isinstance(use, ast.Load) for use in uses):
        for index, statement in enumerate(tree.body[:-1]):
            if isinstance(statement, ast.Expr) and not isinstance(statement.value, ast.Constant):
                # In builtins, so that a `_` from setup or from the module still wins.
                shown = _parsed_at(
                    statement, "(lambda v: v is None or setattr(__import__('builtins'), '_', v))()"
                )
                shown.value.args.append(statement.value)  # type: ignore[attr-defined]
                tree.body[index] = shown


def _parsed_at(place: ast.stmt, code: str) -> ast.stmt:
    return _moved_to(place, ast.parse(code).body[0])


def _moved_to(place: ast.stmt, statement: ast.stmt) -> ast.stmt:
    for node in ast.walk(statement):
        ast.copy_location(node, place)
    return statement


def _expecting(exception: str, statement: ast.stmt, first: int) -> ast.stmt:
    """Wrap the statement so that it passes over an exception of that name. Any other is a real failure."""
    caught = f"{_LAST}error"
    guard = _parsed_at(
        statement,
        f"try: pass\nexcept Exception as {caught}:\n"
        f"    if {exception!r} not in [kind.__name__ for kind in {caught}.__class__.__mro__]: raise\n"
        f"    {_RAISED}{first} = {first}",
    )
    assert isinstance(guard, ast.Try)
    guard.body = [statement]
    return guard


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def _keep_value(body: list[ast.stmt], last: ast.stmt) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Have the last statement store its value too. Give the names written for it, and those unpacked."""
    store = ast.Name(_LAST, ast.Store())
    if isinstance(last, ast.Expr):
        body[-1] = ast.copy_location(ast.Assign([store], last.value), last)
        return _plain_names(last.value), ()
    if isinstance(last, ast.Assign):
        target = last.targets[0]
        last.targets.append(store)
        names = _plain_names(target)
        if isinstance(target, ast.Name):
            return names, ()
        unpacked = tuple(name for name in names if name != "_") or names
        return names, unpacked
    if isinstance(last, ast.AnnAssign) and last.value:
        last.value = ast.copy_location(ast.NamedExpr(store, last.value), last.value)
        return _plain_names(last.target), ()
    if isinstance(last, ast.AugAssign):
        body[-1:] = [ast.copy_location(statement, last) for statement in _spelled_out(last)]
        return _plain_names(last.target), ()
    return (), ()


def _spelled_out(statement: ast.AugAssign) -> list[ast.stmt]:
    """Give the statements that ``a[f()] += b`` amounts to, so that nothing in it runs twice."""

    def assign(name: str, value: ast.expr) -> ast.stmt:
        return ast.Assign([ast.Name(name, ast.Store())], value)

    target, preparations = statement.target, []
    if isinstance(target, ast.Subscript | ast.Attribute):
        preparations.append(assign(_OWNER, target.value))
        target.value = ast.Name(_OWNER, ast.Load())
    if isinstance(target, ast.Subscript):
        preparations.append(assign(_KEY, target.slice))
        target.slice = ast.Name(_KEY, ast.Load())
    read = copy.copy(target)
    read.ctx = ast.Load()
    change = ast.AugAssign(ast.Name(_LAST, ast.Store()), statement.op, statement.value)
    return [*preparations, assign(_LAST, read), change, ast.Assign([target], ast.Name(_LAST, ast.Load()))]


def _field(node: ast.expr) -> str:
    match node:
        case ast.Attribute(attr=name) if name not in COMPUTING_ATTRIBUTES:
            return name
        case ast.Subscript(slice=ast.Constant(str() as name)):
            return name
    return ""


def _plain_names(node: ast.expr) -> tuple[str, ...]:
    """Give the variables in ``a`` or ``a, (b, *c)``, or nothing if it holds more than variables."""
    parts = list(ast.walk(node))
    plain = ast.Name | ast.Tuple | ast.List | ast.Starred | ast.expr_context
    if not all(isinstance(part, plain) for part in parts):
        return ()
    names = [part for part in parts if isinstance(part, ast.Name)]
    names.sort(key=lambda name: (name.lineno, name.col_offset))
    return tuple(name.id for name in names)

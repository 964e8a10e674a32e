"""Recognizing a plain dictionary of the environment that is made only for a child process.

Nobody can hear a read of such a dictionary, as in ``dict(os.environ, LANG="C")``. So the source has to show
where it goes.
"""

import ast
import linecache
from functools import lru_cache
from itertools import islice
from types import CodeType, FrameType

from ...blocks.syntax import parse

_STARTERS = ("Popen", "call", "check_call", "check_output", "run")
_SHOWING_VARIABLES = {"locals", "vars", "eval", "exec"}


def read_from_copy(frame: FrameType) -> tuple[str, ...] | None:
    """Give the variables that are read from the copy that the frame is making for a child process.

    It gives None if the frame is doing anything else.
    """
    return _read_from_copy(frame.f_code, frame.f_code.co_filename, frame.f_lasti)


@lru_cache(maxsize=64)
def _read_from_copy(code: CodeType, filename: str, offset: int) -> tuple[str, ...] | None:
    text = "".join(linecache.getlines(filename))
    if "subprocess" not in text or not (tree := parse(text)):
        return None
    place = next(islice(code.co_positions(), offset // 2, None), None)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    copy = next((node for node in parents if _is_copy(node) and _place_of(node) == place), None)
    if not copy:
        return None
    if _is_given_to_child(copy, parents):
        return ()
    function = statement = parents[copy]
    while function in parents and not isinstance(function, ast.FunctionDef | ast.ClassDef):
        function = parents[function]
    match statement, function:
        case ast.Assign([ast.Name(variable)]), ast.FunctionDef() if variable in code.co_varnames:
            if _SHOWING_VARIABLES.isdisjoint(code.co_names):
                uses = [node for node in ast.walk(function) if getattr(node, "id", None) == variable]
                return _read_by(uses, parents)
    return None


def _read_by(uses: list[ast.AST], parents: dict[ast.AST, ast.AST]) -> tuple[str, ...] | None:
    """Give the keys that the uses of a dictionary's variable name, or None if they may read others."""
    names = []
    for use in uses:
        match parents[use], parents[parents[use]]:
            case (ast.Assign(targets), _) if use in targets:
                pass
            case ast.Subscript(_, ast.Constant(), ast.Store()), _:
                pass
            case (ast.Subscript(_, ast.Constant(str(name))), _) | (
                ast.Attribute(_, "get" | "pop" | "setdefault"),
                ast.Call(_, [ast.Constant(str(name)), *_]),
            ):
                names.append(name)
            case ast.Attribute(_, "update"), ast.Call():
                pass
            case _ if not _is_given_to_child(use, parents):
                return None
    return tuple(names)


def _is_copy(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name("dict"), [whole]) | ast.Dict([None, *_], [whole, *_]):
            return ast.unparse(whole) in ("os.environ", "environ")
        case ast.BinOp(whole, ast.BitOr(), ast.Dict()):
            return ast.unparse(whole) in ("os.environ", "environ")
    return False


def _is_given_to_child(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> bool:
    match parents[node], parents[parents[node]]:
        case ast.keyword("env"), ast.Call(ast.Attribute(ast.Name("subprocess"), name)):
            return name in _STARTERS
    return False


def _place_of(node: ast.AST) -> tuple[int | None, ...]:
    return tuple(getattr(node, name) for name in ("lineno", "end_lineno", "col_offset", "end_col_offset"))

"""Hashing Python source without its docstrings, so that editing one runs nothing.

The syntax tree says which lines hold only a string, and those are blanked. A module that mentions a way to
read docstrings is reported, and then is compared whole.
"""

import ast
import inspect
import re
import textwrap
import threading
import warnings
from typing import NamedTuple

from ..hashing import hash_data

# Names through which code gets at the docstrings, or the source, of any module.
_READERS = re.compile(
    r"\b(?:__doc__|getdoc|get_docstring|get_?source\w*|findsource|co_consts|linecache"
    r"|pydoc|docopt|docstring_parser|ply)\b"
)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Neither catch_warnings() nor, in Python 3.11, ast.parse() is safe in two threads at once.
_PARSING = threading.Lock()


class HashedCode(NamedTuple):
    digest: str  # of the text, since a dumped syntax tree differs between Pythons
    reads_own_docstring: bool
    reads_docstrings: bool


def may_read_docstrings(text: str) -> bool:
    return bool(_READERS.search(text))


def code_of(text: str) -> HashedCode | None:
    """Hash a module's code without its docstrings, and note whether it reads any.

    It gives None if Python would refuse the text, which a docstring with a bad escape is enough for.
    """
    if not (tree := _parse(text)):
        return None
    lines = text.encode().split(b"\n")  # columns count bytes
    bare = list(lines)
    dropped: set[int] = set()
    reads_own = reads_any = False
    waiting: list[ast.AST] = [tree]
    for node in waiting:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
            # A graph may quote a line of code, and with it a docstring on that line.
            beside = lines[first][: node.col_offset] + lines[last][node.end_col_offset :].partition(b"#")[0]
            if isinstance(node.value.value, str) and not beside.strip():
                bare[first] = lines[first][: node.col_offset] + b'""'
                dropped.update(range(first + 1, last + 1))
        elif isinstance(node, ast.Name) and node.id == "__doc__":
            reads_own = reads_own or isinstance(node.ctx, ast.Load)
        elif not _only_sets_docstring(node):
            words = (value for _, value in ast.iter_fields(node) if isinstance(value, str))
            reads_any = reads_any or any(map(may_read_docstrings, words))
            waiting += ast.iter_child_nodes(node)
    kept = [line.decode() for number, line in enumerate(bare) if number not in dropped]
    return HashedCode(hash_data(kept), reads_own, reads_any)


def _only_sets_docstring(node: ast.AST) -> bool:
    """Say whether the node only hands a docstring on, as ``wrapper.__doc__ = function.__doc__`` does."""

    def is_docstring(part: ast.expr) -> bool:
        return isinstance(part, ast.Attribute) and part.attr == "__doc__" and isinstance(part.value, ast.Name)

    return (
        isinstance(node, ast.Assign)
        and all(map(is_docstring, node.targets))
        and (is_docstring(node.value) or isinstance(node.value, ast.Constant | ast.Name))
    )


def name_definition(source: str) -> str:
    """Give the name that the source defines and a hash of its code, by which it can be found again."""
    tree, code = _parse(source), code_of(source)
    if not tree or not code or not tree.body or not isinstance(tree.body[0], _DEFINITIONS):
        return "unknown"
    return f"{tree.body[0].name} {code.digest}"


def find_definition(definition: str, modules: list[str]) -> str | None:
    """Give the source of the one definition in the modules' texts that ``name_definition`` names so."""
    name = definition.partition(" ")[0]
    namesakes = set()
    for text in modules:
        if name not in text or not (module := _parse(text)):
            continue
        for node in ast.walk(module):
            if isinstance(node, _DEFINITIONS) and node.name == name:
                first = min(part.lineno for part in (node, *node.decorator_list))
                lines = [f"{line}\n" for line in text.split("\n")[first - 1 :]]
                namesakes.add(textwrap.dedent("".join(inspect.getblock(lines))))
    same = [text for text in namesakes if name_definition(text) == definition]
    return same[0] if len(same) == 1 else None


def _parse(text: str) -> ast.Module | None:
    with _PARSING, warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None

"""The imports of installed libraries that a context is sure to make, told from its source.

Only these may be made ahead of it. The search follows the author's own modules, and stops at the first
statement that could change what an import does, such as one that sets an environment variable.

An import is written ``package.module``. With ``package.module:name.name`` the code reads that attribute,
which a library may import only then.
"""

import ast
import re
import sys
import warnings
from collections.abc import Callable, Container, Iterator, Sequence
from functools import lru_cache
from importlib.util import resolve_name
from pathlib import Path
from typing import TYPE_CHECKING

from ...distributions import find_package

if TYPE_CHECKING:  # A worker imports this module too, and has no use for options.
    from ...blocks.context import Context

_STOP = ""
_HARMLESS_CALL = re.compile(r".*seed(_all)?|print|.*printoptions|(warnings|logging|logger)\..*|__all__\..*")
_RISKY_NAMES = {"environ", "sys", "setattr", "exec"}
_CONDITIONAL = (ast.Lambda, ast.IfExp, ast.BoolOp, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_FIRST_DEFINITION = re.compile(r"^(?:def |class |@)", re.MULTILINE)


def sure_imports(
    context: "Context", setup: str, import_path: Sequence[str], released: Container[str]
) -> tuple[str, ...]:
    """Give the imports of installed libraries that the context is sure to make, in order.

    ``released`` has the top-level files and folders of those libraries.
    """
    sure: dict[str, None] = {}
    followed: set[str] = set()
    path = [str(context.blocks[0].block.folder), *import_path]

    def follow(imports: Sequence[str]) -> bool:
        for name in imports:
            if name == _STOP:
                return False
            module, _, attribute = name.partition(":")
            if (top := module.partition(".")[0]) in sys.stdlib_module_names:
                continue
            if not (location := locations.get(top) or find_package(top, path)):
                return False
            locations[top] = location
            if str(location) in released:
                sure[name] = None
            elif not follow_own(f"{module}.{attribute.partition('.')[0]}".rstrip("."), location):
                return False
        return True

    def follow_own(module: str, location: Path) -> bool:
        for name in filter(lambda name: name not in followed, with_packages(module)):
            followed.add(name)
            if not follow(imports_of(name, location)):
                return False
        return True

    locations: dict[str, Path] = {}
    aliases: dict[str, str] = {}
    goes_on = follow(_imports_in(setup, "", aliases))
    for part in (part for planned in context.blocks for part in planned.parts):
        path.insert(0, str(part.folder))
        imports = [part.module] if part.module else _imports_in(part.code, "", aliases)
        goes_on = goes_on and follow(imports) and not part.function and not part.raises
    return tuple(sure)


def harmless_imports(code: str) -> set[str] | None:
    """Give the top-level names that it imports, or None if it could change what a later import does."""
    imports = _imports_in(code, "", {})
    return None if _STOP in imports else {re.split("[.:]", name)[0] for name in imports}


def with_packages(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: count + 1]) for count in range(len(parts))]


def imports_of(module: str, top: Path, excerpt: Callable[[str], str] = str) -> tuple[str, ...]:
    """Give the imports that a module of the package at ``top`` is sure to make, or none if it has no source.

    ``excerpt`` picks the part of the source to read.
    """
    stem = top.joinpath(*module.split(".")[1:])
    for file, package in [
        (stem / "__init__.py", module),
        (stem.with_suffix(".py"), module.rpartition(".")[0]),
    ]:
        if file.is_file():
            try:
                return _imports_in_module(excerpt(file.read_text("utf-8-sig")), package)
            except (OSError, ValueError):
                return (_STOP,)
    return ()


def first_imports_of(module: str, top: Path) -> list[str]:
    """Give the imports above a module's first definition.

    That spares the parsing of a library's long file.
    """
    imports = imports_of(module, top, lambda text: _FIRST_DEFINITION.split(text, 1)[0])
    return [name for name in imports if name != _STOP]


@lru_cache(maxsize=1000)
def _imports_in_module(text: str, package: str) -> tuple[str, ...]:
    return _imports_in(text, package, {})


def _imports_in(text: str, package: str, aliases: dict[str, str]) -> tuple[str, ...]:
    """Give the imports that the code is sure to make, ending in ``_STOP`` if the search had to stop.

    ``aliases`` gives the import that each variable stands for, and is kept up to date.
    """
    imports: list[str] = []
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(text).body
        defined = {statement.name for statement in statements if isinstance(statement, _FUNCTIONS)}
        for statement in statements:
            imports += _imports_by(statement, package, aliases)
            if not _is_harmless(statement) or _calls_any(statement, defined):
                return (*imports, _STOP)
    except (SyntaxError, ValueError, ImportError, RecursionError, MemoryError):
        return (*imports, _STOP)
    return tuple(imports)


def _imports_by(statement: ast.stmt, package: str, aliases: dict[str, str]) -> Iterator[str]:
    if isinstance(statement, ast.Import):
        for alias in statement.names:
            top = alias.name.partition(".")[0]
            aliases[alias.asname or top] = f"{alias.name if alias.asname else top}:"
            yield alias.name
    elif isinstance(statement, ast.ImportFrom):
        module = resolve_name("." * statement.level + (statement.module or ""), package)
        yield module
        for alias in statement.names:
            if alias.name != "*":
                aliases[alias.asname or alias.name] = f"{module}:{alias.name}."
                yield f"{module}:{alias.name}"
    elif isinstance(statement, _DEFINITIONS):
        aliases.pop(statement.name, None)
    else:
        if isinstance(statement, ast.Assign | ast.Expr):
            yield from _attributes(statement.value, aliases)
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                aliases.pop(node.id, None)


def _attributes(node: ast.AST, aliases: dict[str, str]) -> Iterator[str]:
    names: list[str] = []
    while isinstance(node, ast.Attribute):
        names.insert(0, node.attr)
        node = node.value
    if isinstance(node, ast.Name) and names and node.id in aliases:
        yield aliases[node.id] + ".".join(names)
    elif not isinstance(node, _CONDITIONAL):
        for child in ast.iter_child_nodes(node):
            yield from _attributes(child, aliases)


def _calls_any(statement: ast.stmt, functions: Container[str]) -> bool:
    """Say whether it calls one of these functions of the author's, which may do anything."""
    if isinstance(statement, _DEFINITIONS):
        return False
    called = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
    return any(isinstance(function, ast.Name) and function.id in functions for function in called)


def _is_harmless(node: ast.AST) -> bool:
    """Say whether it can't change what a later import does.

    A call whose result is dropped is there for its side effects.
    """
    if isinstance(node, _DEFINITIONS):
        return True
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return bool(_HARMLESS_CALL.fullmatch(ast.unparse(node.value.func)))
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return False
    name = getattr(node, "id", None) or getattr(node, "attr", None)
    return name not in _RISKY_NAMES and all(map(_is_harmless, ast.iter_child_nodes(node)))

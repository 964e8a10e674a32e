"""The value of an expression in a frame, as far as that can be told without any side effect."""

import ast
import inspect
import os
from collections.abc import Mapping
from pathlib import Path, PurePath
from types import MemberDescriptorType
from typing import Any

_PLAIN = (str, int, float)
_OS_PATH = ("abspath", "basename", "dirname", "expanduser", "join", "normpath", "realpath", "splitext")
_FUNCTIONS = (str, Path, PurePath, os.fspath, os.getcwd, *(getattr(os.path, name) for name in _OS_PATH))
_PATH_METHODS = {"absolute", "cwd", "expanduser", "home", "resolve", *dir(PurePath)}


def is_path(value: object) -> bool:
    return issubclass(type(value), PurePath) and type(value).__module__.startswith("pathlib")


def evaluate(node: ast.expr, variables: Mapping[str, Any]) -> Any:
    """Give the expression's value, or None if it can't be told."""
    try:
        return _value(node, variables)
    except Exception:  # the code itself may meet it next
        return None


def _value(node: ast.expr, variables: Mapping[str, Any]) -> Any:
    def plain(part: ast.expr) -> Any:
        value = _value(part, variables)
        items = value if type(value) in (list, tuple) else [value]
        if all(type(item) in _PLAIN or is_path(item) for item in items):
            return value
        raise TypeError

    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return variables[name]
        case ast.Starred(inner):
            return _value(inner, variables)
        case ast.Attribute(owner, name):
            return _attribute(_value(owner, variables), name)
        case ast.Subscript(owner, key) if type(container := _value(owner, variables)) in (list, tuple, dict):
            return container[plain(key)]
        case ast.List(items) | ast.Tuple(items):
            return [evaluate(item, variables) for item in items]
        case ast.Dict(keys, items):
            return {
                plain(key): evaluate(item, variables) for key, item in zip(keys, items, strict=True) if key
            }
        case ast.UnaryOp(ast.USub(), operand):
            return -plain(operand)
        case ast.JoinedStr(parts):
            return "".join(map(plain, parts))
        case ast.FormattedValue(part, _, spec):
            return format(plain(part), plain(spec) if spec else "")
        case ast.BinOp(left, ast.Add(), right):
            return plain(left) + plain(right)
        case ast.BinOp(left, ast.Div(), right):
            return plain(left) / plain(right)
        case ast.BinOp(left, ast.Mod(), right):
            return plain(left) % (tuple(plain(right)) if isinstance(right, ast.Tuple) else plain(right))
        case ast.Call(callee, arguments, keywords) if function := _harmless(callee, variables):
            return function(
                *map(plain, arguments), **{str(keyword.arg): plain(keyword.value) for keyword in keywords}
            )
    raise TypeError


def _attribute(owner: Any, name: str) -> Any:
    if is_path(owner):
        return tuple(owner.parents) if name == "parents" else getattr(owner, name)
    attribute = inspect.getattr_static(owner, name)
    is_field = type(attribute) is MemberDescriptorType or type(attribute).__name__ == "_tuplegetter"
    return attribute.__get__(owner) if is_field else attribute


def _harmless(callee: ast.expr, variables: Mapping[str, Any]) -> Any:
    """Give the function that the expression names, if calling it changes nothing."""
    if isinstance(callee, ast.Attribute):
        owner, name = _value(callee.value, variables), callee.attr
        on_path = (owner is Path or is_path(owner)) and name in _PATH_METHODS
        if on_path or type(owner) is str or (type(owner) is dict and name == "get"):
            return getattr(owner, name)
        function = _attribute(owner, name)
    else:
        function = _value(callee, variables)
    return function if any(function is known for known in _FUNCTIONS) else None

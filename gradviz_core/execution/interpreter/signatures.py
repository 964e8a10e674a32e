"""Which of the arguments in ``autodoc_arguments`` an object takes, and which it still lacks."""

import ast
import inspect
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import torch

from ...graph.secrets import public_key

Parameters = Sequence[inspect.Parameter]

_LACKS = re.compile(r"missing \d+ required [\w-]+ arguments?: (.*)")
_SECRET = re.compile(r"(?:^|_)(?:token|secret|password|api_key)$", re.IGNORECASE)


class MissingArgumentsError(Exception):
    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(dict.fromkeys(names))


def _own_parameters(function: Any) -> list[inspect.Parameter]:
    with suppress(TypeError, ValueError):
        return list(inspect.signature(function).parameters.values())
    return []


def returned_class(function: Any) -> type | None:
    """Give the class that a function's annotation says it returns."""
    plain = inspect.unwrap(function)
    annotation = getattr(plain, "__annotations__", {}).get("return", "")
    if isinstance(annotation, str):
        annotation = getattr(plain, "__globals__", {}).get(annotation, "")
    return type(None) if annotation is None else annotation if inspect.isclass(annotation) else None


def constructor_parameters(target: Any) -> list[inspect.Parameter]:
    """Give the parameters of a class or a function, and those that its ``**kwargs`` lead on to.

    They lead to the class's bases, or to the module that the function returns. Those further ones count as
    optional, since the code in between may fill them in.
    """
    kind = target if inspect.isclass(target) else returned_class(target)
    signatures = [] if inspect.isclass(target) else [_own_parameters(target)]
    if kind is target or (kind and issubclass(kind, torch.nn.Module)):
        bases = (base for base in inspect.getmro(kind) if "__init__" in vars(base))
        signatures += [_own_parameters(vars(base)["__init__"])[1:] for base in bases]
    parameters = {own.name: own for own in signatures[0]}
    for outer, inner in pairwise(signatures):
        if not any(own.kind is own.VAR_KEYWORD for own in outer):
            break
        for own in inner:
            if own.kind in (own.POSITIONAL_OR_KEYWORD, own.KEYWORD_ONLY) and own.name not in parameters:
                parameters[own.name] = own.replace(kind=own.KEYWORD_ONLY, default=None)
    return list(parameters.values())


def call_parameters(kind: type) -> list[inspect.Parameter]:
    """Give the parameters with which the instances of a class are called."""
    method = kind.forward if issubclass(kind, torch.nn.Module) else kind.__call__
    return _own_parameters(method)[1:]


def taken(parameters: Parameters, given: Mapping[str, str]) -> list[str]:
    return [own.name for own in parameters if own.name in given and own.kind is not own.VAR_KEYWORD]


def missing(parameters: Parameters, given: Mapping[str, str]) -> list[str]:
    needed = (own for own in parameters if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD))
    return [own.name for own in needed if own.default is own.empty and own.name not in given]


def missing_in(error: TypeError) -> list[str]:
    """Give the names that Python's own error asks for, which no signature told."""
    match = _LACKS.search(str(error))
    return re.findall(r"'(\w+)'", match[1]) if match else []


def bound(parameters: Parameters, values: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """Give the positional and the keyword arguments. The value of a ``*name`` is a list of arguments."""
    args: list[Any] = []
    kwargs = dict(values)
    by_place = [own for own in parameters if own.kind in (own.POSITIONAL_ONLY, own.VAR_POSITIONAL)]
    if last := next((own for own in reversed(by_place) if own.name in values), None):
        for own in parameters[: parameters.index(last) + 1]:
            value = kwargs.pop(own.name, own.default)
            is_several = own.kind is own.VAR_POSITIONAL and isinstance(value, list | tuple)
            args += value if is_several else [value]
    return args, kwargs


def as_written(names: Sequence[str], given: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={given[name]}" for name in names)


def public_code(code: str) -> str:
    """Give a call for the reader, without the strings that look like a URL, a path or a token."""
    tree = ast.parse(code)
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and _SECRET.search(node.arg or ""):
            strings = (inner for inner in ast.walk(node) if isinstance(inner, ast.Constant))
            for string in strings:
                string.value = "…" if isinstance(string.value, str | bytes) else string.value
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            node.value = public_key(node.value)
    return ast.unparse(tree)

"""Reading a forward call's arguments from their stored text, such as "t0, -1, keepdim=True".

The text is not trusted. It is never run, and what can't be read counts as not recorded.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from .model import ForwardCall

_TOKEN = re.compile(r"'[\w\-.,> ]*'|-?[0-9][0-9.]*(?:e[-+]?[0-9]+)?|\.\.\.|slice\(|\w+=|-?[\w.]+|[^ ,]")
_CONSTANTS = {"None": None, "True": True, "False": False, "...": ...}
_DEEPEST = 4


@dataclass(frozen=True)
class TensorArgument:
    place: int  # among the call's inputs


@dataclass(frozen=True)
class Dtype:
    name: str  # as in "float32"


@dataclass(frozen=True)
class NotRecorded:
    """An argument that could be private, or a tensor of which only the shape or the type was used."""


@dataclass(frozen=True)
class Arguments:
    """Each value is one of the classes above, or a plain one: a number, a word, a slice, a list and so on.

    A method's tensor is the first. For an operator they are as written, so 1 - x has the number first.
    """

    positional: tuple[object, ...]
    keywords: Mapping[str, object]

    def get(self, position: int, keyword: str, default: object = None) -> object:
        """Give the argument that was passed in either way."""
        if position < len(self.positional):
            return self.positional[position]
        return self.keywords.get(keyword, default)

    @property
    def places(self) -> list[int]:
        """Give the place of a tensor among the call's inputs, for each time that one is passed."""
        values = [*self.positional, *self.keywords.values()]
        for value in values:
            if isinstance(value, list | tuple):
                values += value
        return [value.place for value in values if isinstance(value, TensorArgument)]


def arguments_of(call: ForwardCall) -> Arguments | None:
    """Give the call's arguments. An older graph has none, and nor has a custom Function."""
    return None if call.arguments is None else _read(call.arguments, len(call.inputs))


def tensor_argument(call: ForwardCall, position: int, keyword: str) -> int | None:
    """Give the tensor that was passed at this position or by this keyword, by its index in the graph."""
    arguments = arguments_of(call)
    value = arguments.get(position, keyword) if arguments else None
    return call.inputs[value.place] if isinstance(value, TensorArgument) else None


@lru_cache(maxsize=4096)
def _read(text: str, inputs: int) -> Arguments | None:
    tokens = iter(_TOKEN.findall(text))
    positional, keywords = [], {}
    try:
        for token in tokens:
            if token.endswith("="):
                keywords[token[:-1]] = _value(next(tokens), tokens, inputs, _DEEPEST)
            else:
                positional.append(_value(token, tokens, inputs, _DEEPEST))
    except (ValueError, TypeError, StopIteration):
        return None
    return Arguments(tuple(positional), keywords)


def _value(token: str, rest: Iterator[str], inputs: int, depth: int) -> object:
    if token in ("[", "(", "slice(") and depth:
        items = []
        while (inner := next(rest)) not in ("]", ")"):
            items.append(_value(inner, rest, inputs, depth - 1))
        return items if token == "[" else tuple(items) if token == "(" else slice(*items)
    if token in _CONSTANTS:
        return _CONSTANTS[token]
    if token == "_":
        return NotRecorded()
    if len(token) > 1 and token.startswith("'"):
        return token[1:-1]
    if token.startswith("torch."):
        return Dtype(token.removeprefix("torch."))
    if token[0] == "t" and token[1:].isdigit() and int(token[1:]) < inputs:
        return TensorArgument(int(token[1:]))
    return int(token) if len(token) <= 20 and token.lstrip("-").isdigit() else float(token)


def is_causal(call: ForwardCall) -> bool:
    """Say whether a call gives no weight to a later position, by its mask or because it was told so."""
    if call.is_causal or "attention" not in call.name or not (arguments := arguments_of(call)):
        return call.is_causal
    place = 5 if call.name == "scaled_dot_product_attention" else len(arguments.positional)
    return arguments.get(place, "is_causal") is True

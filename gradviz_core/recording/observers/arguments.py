"""Writing down a forward call's arguments, in the form that ``graph/arguments.py`` reads.

Only what can't be private is kept: which tensor went where, numbers, flags, types and torch's own words.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ..pytorch.containers import is_tensor_class
from ..pytorch.transforms import unwrapped
from .events import SeenTensor
from .frames import key_of

_UNKNOWN = "_"
_MOST_NUMBERS = 8  # A longer list is data, and no setting.
_LARGEST = 2**63
_REFLECTED = frozenset(
    ["rsub", *(f"__r{name}__" for name in ("sub", "div", "pow", "matmul", "mod", "floordiv"))]
)
_TAKES_DATA = frozenset(["tensor", "as_tensor", "asarray", "new_tensor", "new"])
_WORDS = frozenset(
    {
        "mean", "sum", "none", "batchmean", "prod", "max", "amax", "amin", "add", "multiply", "tanh", "floor",
        "trunc", "fro", "nuc", "nearest", "nearest-exact", "linear", "bilinear", "bicubic", "trilinear",
        "area", "constant", "reflect", "replicate", "circular", "zeros", "border", "reflection", "same",
        "valid", "ortho", "forward", "backward", "ij", "xy",
    }
)  # fmt: skip
_EQUATION = re.compile(r"[A-Za-z., ]{1,200}(->[A-Za-z. ]{0,60})?")


def written_arguments(
    name: str, args: Sequence[Any], kwargs: Mapping[str, Any], inputs: Sequence[SeenTensor]
) -> str:
    """Give the arguments as in "t0, -1, keepdim=True", where t0 is the first of the ``inputs``."""
    if name in _TAKES_DATA:
        args = [value if _is_single(value) else NotImplemented for value in args]
        kwargs = {key: value for key, value in kwargs.items() if _is_single(value)}
    places: dict[int, int] = {}
    for place, seen in enumerate(inputs):
        places.setdefault(key_of(seen.identity.ref()), place)
    texts = [_text(value, places, 2) for value in args]
    if name in _REFLECTED:  # as in 1 - x, where the tensor is asked first
        texts[:2] = texts[:2][::-1]
    elif name == "einsum" and args and type(args[0]) is str and _EQUATION.fullmatch(args[0]):
        texts[0] = repr(args[0])
    for key, value in kwargs.items():
        if key.isidentifier():
            texts.append(f"{key}={_text(value, places, 2)}")
    return ", ".join(texts)


def _is_single(value: object) -> bool:
    return type(value) not in (list, tuple)


def _text(value: Any, places: Mapping[int, int], depth: int) -> str:
    kind = type(value)
    if is_tensor_class(kind):
        place = places.get(key_of(unwrapped(value)))
        return _UNKNOWN if place is None else f"t{place}"
    if kind is int:
        return str(value) if abs(value) <= _LARGEST else _UNKNOWN
    if value is None or kind is bool:
        return str(value)
    if issubclass(kind, float):  # numpy's too
        return float.__repr__(value)
    if kind is str:
        return repr(value) if value in _WORDS else _UNKNOWN
    if kind is slice:
        ends = (_text(end, places, 0) for end in (value.start, value.stop, value.step))
        return f"slice({', '.join(ends)})"
    if depth and issubclass(kind, (list, tuple)):
        if len(value) > _MOST_NUMBERS and not is_tensor_class(type(value[0])):
            return _UNKNOWN
        items = ", ".join([_text(item, places, depth - 1) for item in value])
        return f"[{items}]" if kind is list else f"({items}{',' * (len(value) == 1)})"
    if kind is torch.dtype:
        return str(value)
    return "..." if value is ... else _UNKNOWN

"""Finding the tensors and modules in nested containers, with the path to each."""

import dataclasses
from collections import UserDict, UserList, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from types import MemberDescriptorType, ModuleType
from typing import Any

import torch

from ...errors import GradvizError
from ...graph.secrets import public_key

MAX_DEPTH = 100
_MOST_OBJECTS = 5000
# An int is a position, a str is a key or a field.
Path = tuple[int | str, ...]
# As issubclass(), which takes five times as long for a class with torch's metaclass.
is_tensor_class: Callable[[type], bool] = type.__subclasscheck__.__get__(torch.Tensor)


def is_tensor(value: object) -> bool:
    # Not isinstance, which reads __class__ and so wakes lazy proxies.
    return is_tensor_class(type(value))


def is_parameter(value: object) -> bool:
    # isinstance alone would run Python code in torch's metaclass for every plain tensor.
    return type(value) is not torch.Tensor and isinstance(value, torch.nn.Parameter)


def is_module(value: object) -> bool:
    return issubclass(type(value), torch.nn.Module)


def spell(path: Path) -> str:
    """Write a path out, as in ``out[1].hidden``."""
    parts = (f"[{key}]" if isinstance(key, int) else f".{public_key(key)}" for key in path)
    return "".join(parts).removeprefix(".")


def _path_key(key: object) -> int | str:
    # Other objects would print their memory address.
    if type(key) is int:
        return key
    return str(key) if " at 0x" not in str(key) else f"<{type(key).__name__}>"


def _children(value: Any) -> Iterable[tuple[int | str, object]] | None:
    kind = type(value)
    if issubclass(kind, Mapping):
        return ((_path_key(key), item) for key, item in value.items())
    if issubclass(kind, tuple):
        # torch's own result types, as from max() or sort(), have __match_args__ but no _fields.
        names = getattr(kind, "_fields", None) or getattr(kind, "__match_args__", ())
        return zip(names, value, strict=True) if len(names) == len(value) else enumerate(value)
    if issubclass(kind, list | deque):
        return enumerate(value)
    if dataclasses.is_dataclass(kind):
        return ((field.name, getattr(value, field.name, None)) for field in dataclasses.fields(value))
    return None


def tensors_in(value: object) -> list[tuple[Path, torch.Tensor]]:
    """Give every tensor in the value, in order. A container is entered once, so it may hold itself."""
    tensors: list[tuple[Path, torch.Tensor]] = []
    entered: dict[int, object] = {}
    pending: list[tuple[Path, Any]] = [((), value)]
    while pending:
        path, item = pending.pop()
        if is_tensor(item):
            tensors.append((path, item))
        elif id(item) not in entered and (children := _children(item)) is not None:
            if len(path) >= MAX_DEPTH:
                raise GradvizError(f"The value is nested over {MAX_DEPTH} levels deep. Draw a flatter one.")
            entered[id(item)] = item
            pending += reversed([((*path, key), child) for key, child in children])
    return tensors


def tensors_in_objects(value: object) -> list[tuple[Path, torch.Tensor]]:
    """Give the tensors in the attributes of other objects, such as a distribution, the nearest first."""
    tensors: dict[int, tuple[Path, torch.Tensor]] = {}
    entered: dict[int, object] = {}
    pending: deque[tuple[Path, Any, bool]] = deque([((), value, False)])
    while pending and len(entered) < _MOST_OBJECTS:
        path, item, in_object = pending.popleft()
        if is_tensor(item):
            if in_object:
                public = tuple(key for key in path if not str(key).startswith("_"))
                tensors.setdefault(id(item), (public or path, item))
        elif id(item) not in entered and len(path) < 6:
            entered[id(item)] = item
            children = _children(item) if not in_object or type(item) in (dict, list, tuple) else None
            inner = islice(_attributes(item) if children is None else children, 500)
            pending += [((*path, key), child, in_object or children is None) for key, child in inner]
    return list(tensors.values())


def _attributes(value: Any) -> Iterator[tuple[str, object]]:
    """Give an object's stored attributes, the public ones first. It runs no property."""
    kind = type(value)
    if kind.__module__ != "builtins" and not issubclass(kind, type | torch.nn.Module | ModuleType):
        with suppress(AttributeError):
            stored = object.__getattribute__(value, "__dict__").items()
            yield from sorted(stored, key=lambda item: str(item[0]).startswith("_"))
        for name, slot in (item for base in kind.__mro__ for item in vars(base).items()):
            if type(slot) is MemberDescriptorType and not name.startswith("__"):
                with suppress(AttributeError):
                    yield name, slot.__get__(value)


def glance(value: Any, path: Path, depth: int = 2) -> list[tuple[Path, Any]]:
    """Give the tensors and modules near the surface of a variable.

    It is cheap, and calls none of the block's code.
    """
    kind = type(value)
    if is_tensor_class(kind) or issubclass(kind, torch.nn.Module):
        return [(path, value)]
    if not depth or value is None or issubclass(kind, type):
        return []
    children: Iterable[tuple[Any, object]] = ()
    if kind is list:
        children = enumerate(value)
    elif issubclass(kind, dict):
        children = ((key, item) for key, item in dict.items(value) if type(key) in (str, int))
    elif issubclass(kind, tuple) and kind.__iter__ is tuple.__iter__:
        children = _children(value) or ()
    elif kind.__dictoffset__ and kind.__module__ != "builtins":
        with_names = getattr(kind, "__getattribute__", None) is object.__getattribute__
        if with_names and any(type.__subclasscheck__(base, kind) for base in (UserDict, UserList)):
            return glance(vars(value).get("data"), path, depth)  # such as a tokenizer's batch
        children = vars(value).items() if with_names else ()
    near_surface: list[tuple[Path, Any]] = []
    is_long = kind in (list, tuple, dict) and len(value) > 64
    for number, (key, child) in enumerate(islice(children, 500)):
        if is_long and number == 4 and not near_surface:  # data, such as a corpus
            break
        near_surface += glance(child, (*path, key), depth - 1)
    return near_surface

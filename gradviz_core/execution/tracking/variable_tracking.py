"""Finding out which environment variables the author's code reads. Python has no audit event for that."""

import os
import sys
from collections.abc import Callable, Iterable
from functools import wraps
from types import FrameType
from typing import Any, Protocol

from torch.compiler import is_dynamo_compiling

from ...cache.key import ALL_NAMES
from .environment_copies import read_from_copy

# os.getenv(), "in" and the like come through these on the way to __getitem__.
_HELPERS = ("os", "collections.abc")
_NO_READERS = ("subprocess", "gradviz_core")  # of a copy: they hand it on, or look for tensors in it
_READING_ONE = ("__contains__", "__delitem__", "__getitem__", "get", "pop", "setdefault")
_READING_ALL = (
    *("__eq__", "__iter__", "__len__", "__ne__", "__repr__", "__reversed__", "__ror__"),
    *("items", "keys", "popitem", "values"),
)


class VariableListener(Protocol):
    def note_variable(self, name: str, filename: str) -> None:
        """Note that the code of that file has read the variable."""

    def is_authors(self, filename: str) -> bool: ...


class _Copy(dict[Any, Any]):
    """A copy of the environment that the author's code has made. Each read of it counts as that code's."""

    __slots__ = ("note",)
    note: Callable[[Iterable[str]], None]

    def copy(self) -> "_Copy":
        return _copy_of(dict.items(self), self.note)

    def __or__(self, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        return _copy_of([*dict.items(self), *other.items()], self.note)

    def __reduce__(self) -> tuple[Any, ...]:
        self.note([ALL_NAMES, *dict.keys(self)])
        return dict, (list(dict.items(self)),)


def _copy_of(items: Iterable[tuple[Any, Any]], note: Callable[[Iterable[str]], None]) -> _Copy:
    copy = _Copy(items)
    copy.note = note
    return copy


def _noting(name: str) -> Callable[..., Any]:
    method = getattr(dict, name)

    @wraps(method)
    def read(copy: _Copy, *args: Any) -> Any:
        if not is_dynamo_compiling() and _module_of(_reader(sys._getframe(1))) not in _NO_READERS:
            copy.note(args[:1] if name in _READING_ONE else [ALL_NAMES, *dict.keys(copy)])
        return method(copy, *args)

    return read


for _name in _READING_ONE + _READING_ALL:
    setattr(_Copy, _name, _noting(_name))


def watch_variables(listeners: Iterable[VariableListener]) -> None:
    """Report each read of an environment variable to those who are in ``listeners`` then, for good."""
    read, list_names, plain_copy = os._Environ.__getitem__, os._Environ.__iter__, os._Environ.copy

    def note(names: Iterable[Any], filename: str) -> None:
        for listener in listeners:
            for name in names:
                if isinstance(name, str | bytes):
                    listener.note_variable(os.fsdecode(name), filename)

    def note_read(name: object, frame: FrameType) -> None:
        reader = _reader(frame)
        filename = reader.f_code.co_filename
        is_authors = any(listener.is_authors(filename) for listener in listeners)
        wanted = read_from_copy(reader) if is_authors else None
        note([name] if wanted is None else wanted, filename)

    def __getitem__(environ: Any, key: Any) -> Any:
        if not is_dynamo_compiling():  # torch.compile would trace this too, and can't
            note_read(key, sys._getframe(1))
        return read(environ, key)

    def __iter__(environ: Any) -> Any:
        if not is_dynamo_compiling():
            note_read(ALL_NAMES, sys._getframe(1))
        return list_names(environ)

    def copy(environ: Any) -> Any:
        if is_dynamo_compiling():
            return plain_copy(environ)
        filename = sys._getframe(1).f_code.co_filename
        variables = plain_copy(environ)
        if not any(listener.is_authors(filename) for listener in listeners):
            return variables
        return _copy_of(variables.items(), lambda names: note(names, filename))

    os._Environ.__getitem__ = __getitem__  # type: ignore[method-assign]
    os._Environ.__iter__ = __iter__  # type: ignore[method-assign]
    os._Environ.copy = copy  # type: ignore[method-assign, assignment]


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _reader(frame: FrameType) -> FrameType:
    while frame.f_back and (
        frame.f_globals.get("__name__") in _HELPERS or frame.f_code.co_qualname.startswith("expandvars")
    ):
        frame = frame.f_back
    return frame

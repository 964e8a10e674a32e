"""Putting a spawned worker back as it was, so that the next context can't tell that it is not the first.

Modules that the context imported are dropped. Every dict, list, set and closure that the other modules lead
to gets its contents back, which covers registries, hooks, settings and memos. If a function or class was
replaced, the library has been patched, perhaps together with native state, and the worker is retired.
"""

import csv
import gc
import importlib
import locale
import operator
import os
import signal
import socket
import sys
import threading
import time
import warnings
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from importlib.machinery import EXTENSION_SUFFIXES
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ...recording.pytorch.stateful_objects import LRU_CACHE, Access, StatefulObject, access_for
from ...recording.pytorch.switches import Switches, is_profiling_wrapper
from ..tracking.preloaded_modules import file_of
from .resources import open_resources, resource_limits

_CONTAINERS = (OrderedDict, dict, list, set, deque, CellType)
_LEAVES = {str, int, float, bool, bytes, type(None), BuiltinFunctionType, CodeType}
# These only lead to others. A function leads to its closure, its defaults and its attributes.
_HOLDERS = (tuple, FunctionType, MethodType, partial, staticmethod, classmethod, property)
_IMMUTABLE_TYPE = 1 << 8
_GROUP_SIZE = 256
# Audit events after which the process may have changed in ways that nothing here can see.
_LASTING = {"ctypes.dlopen", "ctypes.dlsym", "os.system", "subprocess.Popen", "_winapi.CreateProcess"}
_LASTING |= {"os.fork", "os.posix_spawn", "sys.addaudithook"}
# Python's own native switches, each as a getter and a setter.
_SWITCHES: list[tuple[Callable[[], Any], Callable[[Any], object]]] = [
    (csv.field_size_limit, csv.field_size_limit),
    (socket.getdefaulttimeout, socket.setdefaulttimeout),
    (sys.get_int_max_str_digits, sys.set_int_max_str_digits),
    (sys.getswitchinterval, sys.setswitchinterval),
]


class Snapshot:
    def __init__(self) -> None:
        _lasting_events().clear()
        importlib.invalidate_caches()  # so each context lists the folders anew
        self._folder = os.getcwd()
        self._environment = dict(os.environ)
        self._switches = Switches()
        self._settings = _settings()
        self._values = [(write, read()) for read, write in _SWITCHES]
        self._modules = dict(sys.modules)
        self._owners: dict[int, Any] = {}  # by the id of a namespace: its module or class
        self._objects: list[StatefulObject] = []
        gc.disable()  # this makes many objects and no garbage
        containers = list(self._find_containers())
        self._groups = [
            _Group(containers[at : at + _GROUP_SIZE]) for at in range(0, len(containers), _GROUP_SIZE)
        ]
        gc.freeze()  # so that collecting what a context leaves does not go through all of torch
        gc.enable()

    def restore(self) -> str | None:
        """Put the worker back, and name what can't be, if anything. The worker must then end."""
        if _lasting_events():
            return min(_lasting_events())
        added = [name for name, module in sys.modules.items() if self._modules.get(name) is not module]
        for name in added:
            if (file_of(sys.modules[name]) or "").endswith(tuple(EXTENSION_SUFFIXES)):
                return f"the extension module {name}"
        # First, since finalizers can change anything.
        vars(sys.modules["__main__"]).clear()
        for name in added:
            del sys.modules[name]
        gc.enable()
        gc.collect()
        if _settings() != self._settings:
            return "a thread, an open file or a setting of the process"

        os.chdir(self._folder)
        for name in os.environ.keys() - self._environment.keys():
            del os.environ[name]
        os.environ.update(dict(self._environment.items() - os.environ.items()))
        if sys.platform != "win32":
            time.tzset()
        for write, value in self._values:
            write(value)
        if not self._switches.restore():
            return "a switch of torch"
        if not all(stateful.restore() for stateful in self._objects):
            return "a tensor of a library"
        for group in self._groups:
            for container, contents in group.changes():
                if (owner := self._owners.get(id(container))) is None:
                    _refill(container, contents)
                elif patched := _restore_names(owner, container, dict(contents)):
                    return f"the patch of {patched}"
        gc.collect()
        with warnings.catch_warnings():  # this makes Python look at its filters again
            return None

    def _find_containers(self) -> Iterator[Any]:
        """Give every container that modules, classes, functions and instances lead to.

        It asks no object for anything, since that could import.
        """
        seen: set[int] = set()
        for owner in _our_modules_and_classes():  # only their names: what those hold has to outlast a context
            if (namespace := _namespace(owner)) is not None:
                seen |= {id(owner), id(namespace)}
                self._owners[id(namespace)] = owner
                yield namespace
        frontier: list[Any] = [sys.modules]
        access_of: Callable[[type], Access | None] = cache(access_for)
        while frontier:
            parents, namespaces = [], []
            for value in frontier:
                if (kind := type(value)) in _LEAVES or id(value) in seen:
                    continue
                seen.add(id(value))
                # An unlimited cache is no more than its dict.
                if kind in _HOLDERS or (kind is LRU_CACHE and value.cache_info().maxsize is None):
                    parents.append(value)
                    continue
                if issubclass(kind, _CONTAINERS):
                    yield value
                    parents.append(value)
                    if kind in _CONTAINERS:
                        continue
                elif issubclass(kind, _HOLDERS):
                    parents.append(value)
                if access := access_of(kind):
                    self._objects.append(StatefulObject(value, access))
                if (namespace := _namespace(value)) is not None:
                    namespaces.append(namespace)
                    if issubclass(kind, type | ModuleType):
                        self._owners[id(namespace)] = value
            frontier = namespaces + _referents(parents)


class _Group:
    """Containers that are compared in one go, since there are tens of thousands and few of them change."""

    def __init__(self, containers: Sequence[Any]) -> None:
        self._containers = containers
        self._contents = list(map(_contents, containers))
        self._referents = _referents(containers)

    def changes(self) -> Iterator[tuple[Any, Any]]:
        """Give each container that has changed, with its old contents. The caller puts each back."""
        if not _is_same(_referents(self._containers), self._referents):
            for container, before in zip(self._containers, self._contents, strict=True):
                now = _contents(container)  # this also keeps finalizers from running halfway
                if not _is_same(gc.get_referents(now), gc.get_referents(before)):
                    yield container, before
            self._referents = _referents(self._containers)


def _our_modules_and_classes() -> Iterator[Any]:
    for name, module in list(sys.modules.items()):
        if name.startswith("gradviz_core"):
            yield module
            yield from (
                value
                for value in vars(module).values()
                if isinstance(value, type) and value.__module__ == name
            )


def _referents(containers: Sequence[Any]) -> list[Any]:
    """Give what the containers hold."""
    # From Python 3.13, an instance's dict may not list what it holds. A copy of it does.
    if sys.version_info >= (3, 13):
        containers = [container.copy() if type(container) is dict else container for container in containers]
    return gc.get_referents(*containers)


def _is_same(these: Sequence[object], those: Sequence[object]) -> bool:
    return len(these) == len(those) and all(map(operator.is_, these, those))


def _base(container: object) -> Any:
    """Give the container's built-in class.

    A subclass's own methods may check, convert or load what passes through them.
    """
    return next(base for base in _CONTAINERS if issubclass(type(container), base))


def _contents(container: Any) -> Any:
    if type(container) in (dict, list):
        return container.copy()
    if type(container) is CellType:
        return gc.get_referents(container)
    base = _base(container)
    return dict(base.items(container)) if issubclass(base, dict) else list(base.__iter__(container))


def _refill(container: Any, contents: Any) -> None:
    if type(container) is CellType:
        if contents:
            (container.cell_contents,) = contents
        else:
            del container.cell_contents
        return
    base = _base(container)
    base.clear(container)
    if issubclass(base, dict):
        for key, value in contents.items():
            base.__setitem__(container, key, value)
    elif base is set:
        set.update(container, contents)
    else:
        base.extend(container, contents)


def _restore_names(owner: Any, namespace: dict[str, Any], before: dict[str, Any]) -> str | None:
    """Put back the names of a module or class.

    Give the name of a function that was replaced, if there is one.
    """
    # Not through the dict: a class has caches and slots, which must hear of a change.
    base: Any = type if issubclass(type(owner), type) else ModuleType
    for name, value in before.items():
        if name not in namespace or namespace[name] is not value:
            is_code = callable(value) or hasattr(type(value), "__get__")
            if is_code and not is_profiling_wrapper(namespace.get(name)):
                return f"{namespace.get('__name__') or owner.__name__}.{name}"
            base.__setattr__(owner, name, value)
    for name in namespace.keys() - before.keys():
        base.__delattr__(owner, name)
    return None


def _namespace(owner: Any) -> dict[str, Any] | None:
    kind = type(owner)
    namespace = None
    if issubclass(kind, type):
        if not type.__getattribute__(owner, "__flags__") & _IMMUTABLE_TYPE:
            (namespace,) = gc.get_referents(
                vars(type)["__dict__"].__get__(owner)
            )  # the dict behind the proxy
    elif issubclass(kind, threading.local):
        namespace = threading.local.__getattribute__(owner, "__dict__")
    elif kind.__dictoffset__:
        with suppress(Exception):
            namespace = object.__getattribute__(owner, "__dict__")
    return namespace if type(namespace) is dict else None


def _settings() -> list[object]:
    mask = os.umask(0o077)  # it can be read only by setting it
    os.umask(mask)
    return [
        open_resources(),
        resource_limits(),
        mask,
        [signal.getsignal(number) for number in signal.valid_signals()],
        hasattr(signal, "getitimer") and signal.getitimer(signal.ITIMER_REAL),
        locale.setlocale(locale.LC_ALL),
        gc.get_threshold(),
        [sys.getrecursionlimit(), sys.gettrace(), sys.getprofile(), sys.stdout.closed, sys.stderr.closed],
    ]


@cache
def _lasting_events() -> set[str]:
    events: set[str] = set()

    def hear(event: str, arguments: object) -> None:
        if event in _LASTING:
            events.add(event)

    sys.addaudithook(hear)
    return events

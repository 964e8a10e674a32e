"""Ending a context as Python ends a script, so that nothing that it meant to write is lost.

The worker itself ends with no clean-up, or goes on to the next context. Python's own would be slow, and would
run the exit handlers of the server, whose files its other workers share.
"""

import atexit
import ctypes
import gc
import io
import logging
import multiprocessing.util
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import AsyncGeneratorType, CoroutineType, GeneratorType, ModuleType
from typing import Any

from ...recording.pytorch.patches import patched
from .resources import open_descriptors

_BUFFERS = (io.BufferedWriter, io.BufferedRandom, io.BufferedReader)
_RANKS: list[tuple[int, Any]] = [(4, io.FileIO), (3, _BUFFERS), (1, io.TextIOWrapper), (2, io.IOBase)]
_finalize = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyObject_CallFinalizer", ctypes.pythonapi))
# The standard library's private parts that Python's own exit goes through.
_FINALIZERS: Any = weakref.finalize
_LOGGING: Any = logging
_PROCESSES: Any = multiprocessing.util
_THREADING: Any = threading


class ScriptEnd:
    """The work that is left when the code has run.

    Make it before the code runs. What is there by then is not the code's to end.
    """

    def __init__(self) -> None:
        self._handlers: list[tuple[Callable[..., object], tuple[Any, ...], dict[str, Any]]] = []
        self._objects = {id(instance): instance for instance in _finalizable()}
        self._finalizers = set(_FINALIZERS._registry)
        self._log_handlers = list(_LOGGING._handlerList)
        self._threads = set(threading.enumerate())
        self.descriptors = 0  # how many are open before the code runs

    @contextmanager
    def collecting_handlers(self) -> Iterator[None]:
        def register(function: Callable[..., object], /, *args: Any, **kwargs: Any) -> Callable[..., object]:
            self._handlers.append((function, args, kwargs))
            return function

        def unregister(function: Callable[..., object]) -> None:
            self._handlers[:] = [handler for handler in self._handlers if handler[0] != function]

        with patched(atexit, "register", register), patched(atexit, "unregister", unregister):
            yield

    def has_work(self, is_authors: Callable[[str], bool]) -> bool:
        """Say whether the end will run a thread or a handler of the author's, or write to a file."""
        codes = (getattr(function, "__code__", None) for function, _, _ in self._handlers)
        if self._own_threads() or any(not code or is_authors(code.co_filename) for code in codes):
            return True
        files = (instance for instance in self._own_objects() if isinstance(instance, io.FileIO))
        has_more = len(open_descriptors()) > self.descriptors  # native code has them too, as for a database
        return has_more or any(not file.closed and file.writable() for file in files)

    def run_handlers(self, timeout: float) -> list[str]:
        """Wait for the threads, and then run the exit handlers. Give the names of the threads that go on."""
        if self._own_threads():
            for stop in reversed(_THREADING._threading_atexits):  # these end the pools of concurrent.futures
                _call(stop)
        deadline = time.monotonic() + timeout
        while (threads := self._own_threads()) and (left := deadline - time.monotonic()) > 0:
            threads[0].join(left)
        while self._handlers:
            function, args, kwargs = self._handlers.pop()
            _call(function, *args, **kwargs)
        finalizers = [finalizer for finalizer in _FINALIZERS._registry if finalizer not in self._finalizers]
        for finalizer in reversed(finalizers):
            if finalizer.atexit:
                _call(finalizer)
        if multiprocessing.active_children() or _PROCESSES._finalizer_registry:
            _call(_PROCESSES._exit_function)
        _LOGGING.shutdown([ref for ref in _LOGGING._handlerList if ref not in self._log_handlers])
        return [thread.name for thread in threads]

    def release(self, modules: Iterable[ModuleType]) -> None:
        """Finalize what the code has left, which closes its files. Then drop the variables of its modules."""
        for instance in sorted(self._own_objects(), key=_closing_order):
            _finalize(instance)
        # What native code holds, such as an HDF5 file, is closed only when it is freed.
        for module in modules:
            vars(module).clear()

    def _own_threads(self) -> list[threading.Thread]:
        return [
            thread for thread in threading.enumerate() if not thread.daemon and thread not in self._threads
        ]

    def _own_objects(self) -> list[object]:
        return [instance for instance in _finalizable() if id(instance) not in self._objects]


def _call(function: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
    """Call an exit handler. As in Python, its error is printed and stops nothing."""
    try:
        with suppress(SystemExit):
            function(*args, **kwargs)
    except Exception:
        traceback.print_exc()


def _finalizable() -> list[object]:
    """Give the objects with a finalizer. There are few to look at, since those of torch are frozen."""
    has_finalizer: Callable[[type], bool] = cache(_has_finalizer)
    return [instance for instance in gc.get_objects() if has_finalizer(type(instance))]


def _has_finalizer(kind: type) -> bool:
    # Some generators are ours, and are still at work.
    is_generator = kind in (GeneratorType, CoroutineType, AsyncGeneratorType)
    return not is_generator and any("__del__" in vars(base) for base in kind.__mro__)


def _closing_order(instance: object) -> int:
    """Rank an object so that it is closed before any that it writes to."""
    for rank, kinds in _RANKS:
        if issubclass(type(instance), kinds):
            return rank
    return 0

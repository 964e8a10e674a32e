"""Importing an installed library with the trace function suspended.

A large library makes millions of calls as it loads, and none of them is drawn. An author's module is traced
as ever, even where a library imports it.
"""

import threading
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import ModuleType

from ..recording.observers.frames import resume_tracing, suspend_tracing, this_thread

_importing = threading.local()


def suspend_tracing_for(is_library: Callable[[str], bool]) -> None:
    """``is_library`` is given the file of each module that is about to run."""
    run = SourceFileLoader.exec_module

    def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
        outer = getattr(_importing, "is_library", False)
        _switch(is_library(loader.path))
        try:
            run(loader, module)
        finally:
            _switch(outer)

    SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign, assignment]


def _switch(is_library: bool) -> None:
    if is_library != getattr(_importing, "is_library", False):
        _importing.is_library = is_library
        (suspend_tracing if is_library else resume_tracing)(this_thread())

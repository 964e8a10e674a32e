"""Importing an installed library with the recorder paused.

A large library makes millions of calls as it loads, and hardly ever a graph. The first call that could make
one ends the pause. An author's module is traced as ever, even where a library imports it. Without this, a
site with one of the benchmark's ``transformers`` blocks takes 80% longer to build.
"""

import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import ModuleType

from ...recording.observers.recorder import Recorder


def suspend_tracing_for(is_library: Callable[[str], bool]) -> None:
    """Have the recorder paused whenever a library's module runs, for good.

    ``is_library`` is given the file of each module that is about to run.
    """
    run = SourceFileLoader.exec_module

    def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
        if not (recorder := Recorder.of_this_thread()):
            return run(loader, module)
        if not is_library(loader.path):
            recorder.pauses.end_for_data()
            return run(loader, module)
        with recorder.pauses.for_import(sys._getframe()):
            return run(loader, module)

    SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign, assignment]

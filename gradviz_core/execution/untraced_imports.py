"""Importing an installed library with the trace function suspended.

A large library makes millions of calls as it loads, and hardly ever a graph. If it does, that counts as a
pause, so a picture that needs those nodes gets a second run. An author's module is traced as ever, even where
a library imports it.
"""

import threading
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import ModuleType

from ..recording.observers.frames import resume_tracing, suspend_tracing, this_thread
from ..recording.observers.recorder import Recorder
from ..recording.pytorch.autograd import next_sequence_nr


class _Suspension(threading.local):
    since: int | None = None  # the number of the next node when it began

    def switch(self, is_wanted: bool, recorder: Recorder) -> None:
        if is_wanted and self.since is None:
            self.since = next_sequence_nr()
            suspend_tracing(this_thread())
        elif not is_wanted and self.since is not None:
            resume_tracing(this_thread())
            if self.since != next_sequence_nr():
                recorder.timeline.forget_since(self.since)
                recorder.pauses.has_paused = True
            self.since = None


def suspend_tracing_for(is_library: Callable[[str], bool]) -> None:
    """``is_library`` is given the file of each module that is about to run."""
    run, suspension = SourceFileLoader.exec_module, _Suspension()

    def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
        if not (recorder := Recorder.of_this_thread()) or recorder.pauses.lengths is None:
            return run(loader, module)
        was_suspended = suspension.since is not None
        suspension.switch(is_library(loader.path), recorder)
        try:
            return run(loader, module)
        finally:
            suspension.switch(was_suspended, recorder)

    SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign, assignment]

"""The requests that a worker answers once it has torch."""

import contextvars
import gc
from collections.abc import Callable
from typing import Any

from ...recording.observers.recorder import Recorder
from .. import examples  # noqa: F401 (once, and not in the worker of each example)
from ..tracking.file_tracking import install_hooks
from ..tracking.preloaded_modules import Preloaded
from .library_loading import load_libraries, missing_modules
from .run_context import run_context
from .snapshot import Snapshot

# The recorder keeps some ten objects for each call, so the default would collect much too often.
GC_THRESHOLD = 10_000


class RequestHandler:
    def __init__(self, preloaded: Preloaded) -> None:
        gc.set_threshold(GC_THRESHOLD)
        self._preloaded = preloaded
        self._snapshot: Snapshot | None = None

    def serve(self, request: dict[str, Any], reply: Callable[[object], None]) -> bool:
        """Whether the process can take another request, or as a server, fork."""
        if "missing" in request:
            reply({"missing": {name: missing_modules(name) for name in request["missing"]}})
            return True
        if "load" in request:
            self._snapshot = None
            reply(report := load_libraries(request))
            return "names" in report
        if request["fork"]:
            run_context(request, reply, self._preloaded)
            return False
        install_hooks()
        self._snapshot = self._snapshot or Snapshot()
        # NumPy and decimal keep their settings in context variables.
        contextvars.copy_context().run(run_context, request, reply, self._preloaded)
        Recorder(lambda filename: False)  # in place of the context's own, which holds some of its objects
        left = self._snapshot.restore()
        reply({"left": left})
        return not left

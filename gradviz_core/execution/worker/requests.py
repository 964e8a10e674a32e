"""The requests that a worker answers once it has torch."""

import contextvars
import gc

from ...recording.observers.recorder import Recorder
from ..protocol import FindMissing, Loaded, LoadLibraries, Missing, Request, Restored, Send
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

    def serve(self, request: Request, send: Send) -> bool:
        """Answer the request, and say whether the process can take another or, as a server, fork."""
        if isinstance(request, FindMissing):
            send(Missing({name: missing_modules(name) for name in request.imports}))
            return True
        if isinstance(request, LoadLibraries):
            self._snapshot = None
            reply = load_libraries(request)
            send(reply)
            return isinstance(reply, Loaded)
        if request.is_forked:
            run_context(request, send, self._preloaded)
            return False
        install_hooks()
        self._snapshot = self._snapshot or Snapshot()
        # NumPy and decimal keep their settings in context variables.
        contextvars.copy_context().run(run_context, request, send, self._preloaded)
        Recorder(lambda filename: False)  # in place of the context's own, which holds some of its objects
        left = self._snapshot.restore()
        send(Restored(left or ""))
        return not left

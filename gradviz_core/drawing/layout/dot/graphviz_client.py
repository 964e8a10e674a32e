"""The one gateway to Graphviz."""

import base64
from collections.abc import Sequence
from functools import lru_cache

from ....processes.pool import Pool
from ....processes.worker import WorkerDiedError
from ..errors import LayoutError

_SMALL_SOURCE = 8000  # characters
_NOT_LOADED = (
    "Graphviz could not be loaded. On Linux its wheel needs GLib, Expat and X11, which slim images lack. "
    "On Debian or Ubuntu: apt-get install libglib2.0-0 libexpat1 libxext6 libxrender1"
)


class GraphvizClient:
    def __init__(self, program: str | None = None, import_path: Sequence[str] = ()) -> None:
        """Prepare the gateway. ``program`` is a system ``dot`` to use instead of the embedded Graphviz."""
        self._program = program
        self._pool = Pool(f"{__package__}.graphviz_server", import_path)
        self._remembered = lru_cache(128)(self.render)
        self.preload, self.close = self._pool.preload, self._pool.close

    def layout(self, source: str, timeout: float) -> bytes:
        """Give a layout as JSON.

        Small ones are remembered, since layers of one kind give the same boxes in every model.
        """
        return (self._remembered if len(source) <= _SMALL_SOURCE else self.render)(source, "json0", timeout)

    def render(self, source: str, format_: str, timeout: float, engine: str = "dot") -> bytes:
        """Give Graphviz's output.

        Engines other than ``dot`` leave state behind, so those need their own client.
        """
        request = {"source": source, "format": format_, "engine": engine, "program": self._program}
        try:
            return base64.b64decode(self._pool.ask(request, timeout))
        except TimeoutError:
            raise LayoutError.timed_out("Graphviz", timeout) from None
        except WorkerDiedError as error:
            said = [line for line in error.printed.splitlines() if not line.startswith("Fontconfig")]
            if said and said[-1].startswith("ImportError"):
                raise LayoutError(f"{_NOT_LOADED}\n{said[-1]}") from None
            advice = 'Try another "direction", or another Graphviz through the "dot" setting.'
            ending = "reported an error" if str(error).startswith("exited") else error
            raise LayoutError("\n".join([f"Graphviz {ending}. {advice}", *said[-3:]])) from None

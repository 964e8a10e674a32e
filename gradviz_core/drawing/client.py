"""Having a build's pictures drawn in processes of their own.

In the docs process, drawing would get one core at most, and hold up the threads that start workers.
"""

import base64
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..config.options import Options
from ..distributions import find_distribution, version_of
from ..errors import GradvizError
from ..graph.packed import PackedGraph
from ..hashing import hash_data, hash_own_code
from ..picture.model import CachedPicture, Picture, unpack

if TYPE_CHECKING:
    from ..processes.pool import Pool
    from .renderer import Renderer


class RenderPool:
    def __init__(self, dot: str | None = None, import_path: Sequence[str] = ()) -> None:
        self._dot, self._import_path = dot, import_path
        self._pool: Pool | None = None
        self._lock = threading.Lock()
        self._local: Renderer | None = None
        self._closed = False

    def address(self, graph: PackedGraph, options: Options, code: str = "") -> str:
        room = options.height and options.width  # alone, a width only scales the picture
        return hash_data([self._version, options.changed("drawing"), room, options.links, code, graph.digest])

    @cached_property
    def _version(self) -> list[str]:
        return [
            hash_own_code(["config", "drawing", "graph", "picture"]),
            _graphviz_version(self._dot),
        ]

    def preload(self) -> None:
        """Load now what the first picture would have to wait for."""
        with suppress(GradvizError):  # that picture will say so
            self._ask({"task": "preload"})

    def drawing(self, graph: PackedGraph, options: Options, code: str) -> CachedPicture:
        picture, *words = self._ask(
            {"task": "svg", "graph": graph.text, "options": vars(options), "code": code}
        )
        return CachedPicture(unpack(picture), *words)

    def pdf(self, picture: Picture) -> bytes:
        """Give the picture as a PDF that fits a printed page."""
        return base64.b64decode(self._ask({"task": "pdf", "picture": picture.pack()}))

    def trim(self) -> None:
        """End all but a few idle renderers, since the edits between a live server's builds need few."""
        if self._pool:
            self._pool.trim(2)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._local:
                self._local.close()
            if self._pool:
                self._pool.close()

    def _ask(self, request: dict[str, Any]) -> Any:
        from ..processes import pool  # which a build from the cache does without

        reply = self._ask_worker({**request, "dot": self._dot}) if pool.FORK else self._ask_here(request)
        if "error" in reply:
            raise GradvizError(reply["error"])
        return reply["result"]

    def _ask_here(self, request: dict[str, Any]) -> Any:
        """Give the reply of a renderer in this process.

        Without a fork server, nothing would end the layout of a renderer that was killed.
        """
        from .renderer import Renderer
        from .server import answer

        with self._lock:
            renderer = self._local = self._local or Renderer(self._dot, self._import_path)
            if self._closed:
                renderer.close()
        return answer(request, renderer)

    def _ask_worker(self, request: dict[str, Any]) -> Any:
        from ..processes.pool import Pool
        from ..processes.worker import WorkerDiedError

        with self._lock:
            self._pool = self._pool or Pool(f"{__package__}.server", self._import_path)
            if self._closed:
                self._pool.close()
        try:
            return self._pool.ask(request)  # each layout has a deadline of its own
        except WorkerDiedError as error:
            advice = 'If memory ran out, draw fewer steps or layers, or lower the "jobs" setting.'
            said = error.printed.splitlines()[-3:]
            return {"error": "\n".join([f"The process that drew the graph {error}. {advice}", *said])}


def _graphviz_version(program: str | None) -> str:
    if not program:
        return f"pygraphviz {version_of(find_distribution('pygraphviz', sys.path))}"
    try:
        done = subprocess.run([program, "-V"], capture_output=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)  # each layout will fail too, and say so at its block
    return done.stderr.decode(errors="replace")

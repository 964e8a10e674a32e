"""The processes behind a build, which a live server can keep warm from one build to the next."""

import atexit
import os
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ..blocks.block import Block
from ..blocks.context import plan
from ..config.settings import Settings
from ..distributions import import_installed
from ..drawing.client import RenderPool
from ..execution.sharing.preload import will_run_code

if TYPE_CHECKING:
    from ..execution.client import ExecutionClient


class Pools:
    def __init__(self, settings: Settings) -> None:
        self.renderers, self._settings = RenderPool(settings.dot, settings.import_path), settings

    @cached_property
    def execution(self) -> "ExecutionClient":
        import_installed("msgspec")
        from ..execution.client import ExecutionClient  # a tenth of what we add to a build from the cache

        return ExecutionClient(self._settings.import_path, spawn=self._settings.start_method == "spawn")

    def close(self) -> None:
        if "execution" in vars(self):
            self.execution.close()
        self.renderers.close()


class WorkerPools:
    """The pools for the current settings.

    It starts no process until one is needed, and can be used again after ``close``.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._key: object = None
        self._open: Pools | None = None

    def get(self, settings: Settings) -> Pools:
        # Installing a package touches its folder, and a warm server would go on with the old torch.
        sites = [path for path in settings.import_path if path.endswith("-packages") and os.path.isdir(path)]
        times = [os.stat(path).st_mtime_ns for path in sites]
        # A host's other extensions may change the environment after a server has started.
        key = settings.import_path, settings.dot, settings.start_method, times, dict(os.environ)
        with self._lock:
            if key != self._key:
                self.close()
            if not self._open:
                self._key = key
                self._open = Pools(settings)
                atexit.register(self.close)  # no host tells us of Ctrl-C while it parses
            return self._open

    def preload_early(self, settings: Settings) -> None:
        """Start loading torch if it is going to be needed.

        Call this before pages are parsed, so that it loads meanwhile.
        """
        if will_run_code(settings):
            self.get(settings).execution.start(1)

    def preload(self, blocks: Sequence[Block], settings: Settings) -> None:
        """Start loading what these blocks need, and return at once.

        This is for a live server, whose author is about to edit one of them.
        """
        pools = self.get(settings)
        runner, renderers = pools.execution, pools.renderers

        def load() -> None:
            if settings.execute != "never":
                runner.start(1)
            renderers.preload()
            if settings.execute != "never":
                runner.keep_warm(plan(list(enumerate(blocks)), settings)[0], settings)

        threading.Thread(target=load, daemon=True).start()

    def close(self) -> None:
        with self._lock:
            if self._open:
                self._open.close()
            self._open = None
            atexit.unregister(self.close)

"""The processes behind a build, which a live server can keep warm from one build to the next."""

import atexit
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from typing import Self, TypeVar

from .context import plan
from .forecast import will_run_code
from .hashing import relative
from .painters import Painters
from .problem import Place
from .running import Runner
from .settings import Settings
from .snippet import Snippet

# Wraps the steps of a stage in a host's progress display: progress(steps, title, how many).
Progress = Callable[[Iterator[str], str, int], Iterable[str]]
_T = TypeVar("_T")


class Workers:
    """Starts no process until one is needed, and can be used again after ``close``."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._key: object = None
        self._early_environment: dict[str, str] | None = None
        self._open: tuple[Runner, Painters] | None = None

    def get(self, settings: Settings) -> tuple[Runner, Painters]:
        # Installing a package touches its folder, and a warm server would go on with the old torch.
        sites = [path for path in settings.import_path if path.endswith("-packages") and os.path.isdir(path)]
        key = settings.import_path, settings.dot, [os.stat(path).st_mtime_ns for path in sites]
        with self._lock:
            if key != self._key or self._early_environment not in (None, os.environ):
                self.close()
            self._early_environment = None
            if not self._open:
                self._key = key
                self._open = Runner(settings.import_path), Painters(settings.dot, settings.import_path)
                atexit.register(self.close)  # no host tells us of Ctrl-C while it parses
            return self._open

    def anticipate(self, settings: Settings) -> None:
        """Call this before pages are parsed, so that torch loads meanwhile if it is going to be needed."""
        if will_run_code(settings):
            self.get(settings)[0].warm_up((), settings)
            self._early_environment = dict(os.environ)  # which the host's other extensions may yet change

    def warm_up(self, snippets: Sequence[Snippet], settings: Settings) -> None:
        """For a live server, whose author is about to edit one of these blocks."""
        runner, painters = self.get(settings)
        if settings.execute != "never":
            runner.warm_up(plan(list(enumerate(snippets)), settings)[0], settings)
        painters.warm_up()

    def close(self) -> None:
        with self._lock:
            for pool in self._open or ():
                pool.close()
            self._open = None
            atexit.unregister(self.close)


class Scheduler:
    """Runs one build's jobs in threads, each of which waits on a worker."""

    def __init__(self, workers: Workers, settings: Settings, progress: Progress) -> None:
        self.runner, self.painters = workers.get(settings)
        self._workers = workers
        self._settings = settings
        self._progress = progress
        self._threads = ThreadPoolExecutor(settings.jobs)
        self._spare = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        for threads in (self._threads, self._spare):
            threads.shutdown(wait=False, cancel_futures=True)
        if error:  # Ctrl-C above all: ending the workers frees the threads
            self._workers.close()
        for threads in (self._threads, self._spare):
            threads.shutdown()

    def run(self, title: str, jobs: Sequence[tuple[Place, Callable[[], _T]]]) -> list[_T]:
        if not jobs:
            return []
        labels = {self._threads.submit(job): self._label(place) for place, job in jobs}
        for _ in self._progress((labels[done] for done in as_completed(labels)), title, len(labels)):
            pass
        return [future.result() for future in labels]

    def aside(self, job: Callable[[], _T]) -> Future[_T]:
        """For one job at a time beside those of ``run``, to fill the gaps that they leave."""
        return self._spare.submit(job)

    def _label(self, place: Place) -> str:
        return str(Place(place.path and relative(place.path, self._settings.root), place.line))

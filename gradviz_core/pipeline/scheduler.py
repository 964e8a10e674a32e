"""Running one build's jobs in threads, each of which waits on a worker."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Self, TypeVar

from ..config.settings import Settings
from ..errors import Place
from ..hashing import relative
from .worker_pools import WorkerPools

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

# Wraps the labels of a stage's jobs, as they end, in a host's display: progress(labels, title, how many).
Progress = Callable[[Iterator[str], str, int], Iterable[str]]
_T = TypeVar("_T")


class Scheduler:
    def __init__(self, workers: WorkerPools, settings: Settings, progress: Progress) -> None:
        self.pools = workers.get(settings)
        self._workers = workers
        self._root = settings.root
        self._progress = progress
        self._jobs = settings.jobs
        self._executors: list[ThreadPoolExecutor] = []  # none in a build from the cache, to save the import

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        for threads in self._executors:
            threads.shutdown(wait=False, cancel_futures=True)
        if error:  # Ctrl-C above all: ending the workers frees the threads
            self._workers.close()
        for threads in self._executors:
            threads.shutdown()
        self.pools.renderers.trim()

    def run(self, title: str, jobs: Sequence[tuple[Place, Callable[[], _T]]]) -> list[_T]:
        if not jobs:
            return []
        from concurrent.futures import as_completed

        labels = {self._started()[0].submit(job): self._label(place) for place, job in jobs}
        ended = (labels[done] for done in as_completed(labels))
        for _ in self._progress(ended, title, len(labels)):
            pass
        return [future.result() for future in labels]

    def aside(self, job: Callable[[], _T]) -> "Future[_T]":
        """Start a job beside those of ``run``, to fill the gaps that they leave.

        Such jobs run one at a time.
        """
        return self._started()[1].submit(job)

    def _started(self) -> list["ThreadPoolExecutor"]:
        if not self._executors:
            from concurrent.futures import ThreadPoolExecutor

            self._executors = [ThreadPoolExecutor(self._jobs), ThreadPoolExecutor(1)]
        return self._executors

    def _label(self, place: Place) -> str:
        path = relative(place.path, self._root) if place.path else ""
        return str(Place(path, place.line))

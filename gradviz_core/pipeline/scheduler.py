"""Running one build's jobs in threads, each of which waits on a worker."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from typing import Self, TypeVar

from ..config.settings import Settings
from ..errors import Place
from ..hashing import relative
from .worker_pools import WorkerPools

# Wraps the steps of a stage in a host's progress display: progress(steps, title, how many).
Progress = Callable[[Iterator[str], str, int], Iterable[str]]
_T = TypeVar("_T")


class Scheduler:
    def __init__(self, workers: WorkerPools, settings: Settings, progress: Progress) -> None:
        self.pools = workers.get(settings)
        self._workers, self._root, self._progress = workers, settings.root, progress
        self._threads, self._spare = ThreadPoolExecutor(settings.jobs), ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        for threads in (self._threads, self._spare):
            threads.shutdown(wait=False, cancel_futures=True)
        if error:  # Ctrl-C above all: ending the workers frees the threads
            self._workers.close()
        for threads in (self._threads, self._spare):
            threads.shutdown()
        self.pools.renderers.trim()

    def run(self, title: str, jobs: Sequence[tuple[Place, Callable[[], _T]]]) -> list[_T]:
        labels = {self._threads.submit(job): self._label(place) for place, job in jobs}
        steps = (labels[done] for done in as_completed(labels))
        for _ in self._progress(steps, title, len(labels)) if labels else ():
            pass
        return [future.result() for future in labels]

    def aside(self, job: Callable[[], _T]) -> Future[_T]:
        """For one job at a time beside those of ``run``, to fill the gaps that they leave."""
        return self._spare.submit(job)

    def _label(self, place: Place) -> str:
        return str(Place(place.path and relative(place.path, self._root), place.line))

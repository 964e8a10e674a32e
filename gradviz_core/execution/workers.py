"""The two ways to get a worker for a context: a fork of a server, or a spawned process that is used again."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from ..processes.pool import Pool, Subserver
from ..processes.worker import Worker, WorkerDiedError

# Loading torch from a slow disk is not the block's fault, so it has a deadline of its own.
START_SECONDS = 600
_RESET_SECONDS = 10

# The modules that a worker has loaded besides torch, in the steps in which it loaded them.
Preloads = tuple[tuple[str, ...], ...]


@dataclass
class Lease:
    worker: Worker
    is_used: bool = False  # by an earlier context, which may be to blame for a failure
    has_succeeded: bool = (
        False  # the borrower sets it. Otherwise the worker is stopped, to get all it printed
    )


class Workers(ABC):
    def __init__(self, pool: Pool) -> None:
        self.pool = pool

    def close(self) -> None:
        self.pool.close()

    @abstractmethod
    def start(self, count: int) -> None:
        """Have torch loaded for so many contexts at once, while the caller does something else."""

    @abstractmethod
    def ask(self, preloads: Preloads, request: Mapping[str, Any], timeout: float) -> Any:
        """For a request that runs no code of the author's."""

    @abstractmethod
    def load(self, preloads: Preloads, request: Mapping[str, Any], timeout: float) -> Any:
        """Take the last step. Gives the reply of ``load_libraries``."""

    @abstractmethod
    def unload(self, preloads: Preloads) -> None:
        """No context will ask for these again."""

    @abstractmethod
    def lease(
        self, preloads: Preloads, request: Mapping[str, Any], *, unused: bool
    ) -> AbstractContextManager[Lease]:
        """A worker that is running the context. With ``unused``, that is its first."""


class ForkedWorkers(Workers):
    def __init__(self, pool: Pool) -> None:
        super().__init__(pool)
        self._servers: dict[Preloads, Subserver] = {}

    def start(self, count: int) -> None:
        self.pool.preload()

    def ask(self, preloads: Preloads, request: Mapping[str, Any], timeout: float) -> Any:
        with self.pool.fresh(request, self._servers.get(preloads)) as worker:
            reply = worker.receive(timeout)
            self.pool.detach(worker)
            return reply

    def load(self, preloads: Preloads, request: Mapping[str, Any], timeout: float) -> Any:
        server = self.pool.subserver({**request, "load": preloads[-1]}, self._servers.get(preloads[:-1]))
        try:
            reply = server.worker.receive(timeout)
            if "names" in reply:
                self._servers[preloads] = server
            return reply
        finally:
            if preloads not in self._servers:
                self.pool.stop(server.worker)

    def unload(self, preloads: Preloads) -> None:
        self.pool.stop(self._servers.pop(preloads).worker)

    @contextmanager
    def lease(self, preloads: Preloads, request: Mapping[str, Any], *, unused: bool) -> Iterator[Lease]:
        with self.pool.fresh(request, self._servers.get(preloads)) as worker:
            yield (lease := Lease(worker))
            # With one job, the next context may count on this one's ports and memory being free.
            if lease.has_succeeded and request["jobs"] > 1:
                self.pool.detach(worker)


@dataclass(eq=False)
class _Kept:
    worker: Worker
    preloads: Preloads = ()
    is_used: bool = False
    is_ready: bool = False  # it has answered its first request


class SpawnedWorkers(Workers):
    def __init__(self, pool: Pool) -> None:
        super().__init__(pool)
        self._lock = threading.Lock()
        self._idle: list[_Kept] = []
        self._loads: dict[Preloads, Mapping[str, Any]] = {}  # the request for each last step

    def close(self) -> None:
        super().close()
        with self._lock:
            while self._idle:  # no thread waits on these, so nobody else would reap them
                self.pool.stop(self._idle.pop().worker)

    def start(self, count: int) -> None:
        with self._lock, suppress(WorkerDiedError):  # the pool has closed
            self._idle += [self._spawn() for _ in range(count - len(self._idle))]

    def ask(self, preloads: Preloads, request: Mapping[str, Any], timeout: float) -> Any:
        kept = self._take(preloads)
        reply = self._exchange(kept, request, timeout)
        self._keep(kept)
        return reply

    def load(self, preloads: Preloads, request: Mapping[str, Any], timeout: float) -> Any:
        self._loads[preloads] = {**request, "load": preloads[-1]}
        kept = self._take(preloads[:-1])
        if "names" in (reply := self._exchange(kept, self._loads[preloads], timeout)):
            kept.preloads = preloads
            self._keep(kept)
        else:
            self.pool.stop(kept.worker)
        return reply

    def unload(self, preloads: Preloads) -> None:
        """A worker that has them fits no context, and so is the next to make room."""

    @contextmanager
    def lease(self, preloads: Preloads, request: Mapping[str, Any], *, unused: bool) -> Iterator[Lease]:
        try:
            kept = self._take(preloads, unused=unused)
        except (TimeoutError, WorkerDiedError):  # the context will say how it fails to start
            kept = _Kept(self.pool.start(request))
        else:
            kept.worker.send(request)
        is_reset = False
        try:
            yield (lease := Lease(kept.worker, kept.is_used))
            with suppress(TimeoutError, WorkerDiedError):
                is_reset = lease.has_succeeded and not kept.worker.receive(_RESET_SECONDS)["left"]
        finally:
            kept.is_used = kept.is_ready = True
            self._keep(kept) if is_reset else self.pool.stop(kept.worker)

    def _spawn(self) -> _Kept:
        return _Kept(self.pool.start({"missing": []}))

    def _take(self, preloads: Preloads, *, unused: bool = False) -> _Kept:
        with self._lock:
            fitting = [one for one in self._idle if one.preloads == preloads[: len(one.preloads)]]
            fitting = [one for one in fitting if not (unused and one.is_used)]
            kept = max(fitting, key=lambda one: (len(one.preloads), one.is_ready), default=None)
            # One that does not fit makes room, so that there are never more workers than jobs.
            if leaving := kept or next(iter(self._idle), None):
                self._idle.remove(leaving)
        if leaving and not kept:
            self.pool.stop(leaving.worker)
        kept = kept or self._spawn()
        if not kept.is_ready:
            self._exchange(kept, None, START_SECONDS)
            kept.is_ready = True
        while kept.preloads != preloads:
            kept.preloads = preloads[: len(kept.preloads) + 1]
            if "names" not in self._exchange(kept, self._loads[kept.preloads], START_SECONDS):
                self.pool.stop(kept.worker)
                raise WorkerDiedError("could not load a library again")
        return kept

    def _exchange(self, kept: _Kept, request: object, timeout: float) -> Any:
        try:
            if request:
                kept.worker.send(request)
            return kept.worker.receive(timeout)
        except BaseException:
            self.pool.stop(kept.worker)
            raise

    def _keep(self, kept: _Kept) -> None:
        with self._lock:
            self._idle.append(kept)

"""The two ways to get a worker for a context: a fork of a server, or a spawned process that is used again."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass

from ..processes.pool import Pool, Subserver
from ..processes.worker import Worker, WorkerDiedError
from .protocol import (
    FindMissing,
    Loaded,
    LoadLibraries,
    Reply,
    Request,
    Restored,
    RunContext,
    receive,
    to_data,
)

# Loading torch from a slow disk is not the block's fault, so it has a deadline of its own.
START_SECONDS = 600
_RESET_SECONDS = 10

# The modules that a worker has loaded besides torch, in the groups in which it loaded them.
Preloads = tuple[tuple[str, ...], ...]


@dataclass
class Lease:
    worker: Worker
    is_used: bool = False  # by an earlier context, which may be to blame for a failure
    # The borrower sets this. Otherwise the worker is stopped, to get all that it printed.
    has_succeeded: bool = False


class Workers(ABC):
    def __init__(self, pool: Pool) -> None:
        self.pool = pool

    def close(self) -> None:
        self.pool.close()

    @abstractmethod
    def start(self, count: int) -> None:
        """Have torch loaded for so many contexts at once, while the caller does something else."""

    @abstractmethod
    def ask(self, preloads: Preloads, request: FindMissing, timeout: float) -> Reply:
        """Give the reply to a request that runs no code of the author's."""

    @abstractmethod
    def load(self, preloads: Preloads, request: LoadLibraries, timeout: float) -> Reply:
        """Have the request load the last group of ``preloads`` on top of the others, and give the reply."""

    @abstractmethod
    def unload(self, preloads: Preloads) -> None:
        """Let go of them, since no context will ask for them again."""

    @abstractmethod
    def lease(
        self, preloads: Preloads, request: RunContext, *, unused: bool
    ) -> AbstractContextManager[Lease]:
        """Give a worker that is running the context. With ``unused``, that is its first context."""


class ForkedWorkers(Workers):
    def __init__(self, pool: Pool) -> None:
        super().__init__(pool)
        self._servers: dict[Preloads, Subserver] = {}

    def start(self, count: int) -> None:
        self.pool.preload()

    def ask(self, preloads: Preloads, request: FindMissing, timeout: float) -> Reply:
        with self.pool.fresh(to_data(request), self._servers.get(preloads)) as worker:
            reply = receive(worker, timeout)
            self.pool.detach(worker)
            return reply

    def load(self, preloads: Preloads, request: LoadLibraries, timeout: float) -> Reply:
        server = self.pool.subserver(to_data(request), self._servers.get(preloads[:-1]))
        try:
            reply = receive(server.worker, timeout)
            if isinstance(reply, Loaded):
                self._servers[preloads] = server
            return reply
        finally:
            if preloads not in self._servers:
                self.pool.stop(server.worker)

    def unload(self, preloads: Preloads) -> None:
        self.pool.stop(self._servers.pop(preloads).worker)

    @contextmanager
    def lease(self, preloads: Preloads, request: RunContext, *, unused: bool) -> Iterator[Lease]:
        with self.pool.fresh(to_data(request), self._servers.get(preloads)) as worker:
            lease = Lease(worker)
            yield lease
            # With one job, the next context may count on this one's ports and memory being free.
            if lease.has_succeeded and not request.is_only_job:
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
        self._loads: dict[Preloads, LoadLibraries] = {}  # the request for each last group

    def close(self) -> None:
        super().close()
        with self._lock:
            while self._idle:  # no thread waits on these, so nobody else would reap them
                self.pool.stop(self._idle.pop().worker)

    def start(self, count: int) -> None:
        with self._lock, suppress(WorkerDiedError):  # the pool has closed
            self._idle += [self._spawn() for _ in range(count - len(self._idle))]

    def ask(self, preloads: Preloads, request: FindMissing, timeout: float) -> Reply:
        kept = self._take(preloads)
        reply = self._exchange(kept, request, timeout)
        self._keep(kept)
        return reply

    def load(self, preloads: Preloads, request: LoadLibraries, timeout: float) -> Reply:
        self._loads[preloads] = request
        kept = self._take(preloads[:-1])
        reply = self._exchange(kept, request, timeout)
        if isinstance(reply, Loaded):
            kept.preloads = preloads
            self._keep(kept)
        else:
            self.pool.stop(kept.worker)
        return reply

    def unload(self, preloads: Preloads) -> None:
        """Do nothing. A worker that has them fits no context, and so is the next to make room."""

    @contextmanager
    def lease(self, preloads: Preloads, request: RunContext, *, unused: bool) -> Iterator[Lease]:
        try:
            kept = self._take(preloads, unused=unused)
        except (TimeoutError, WorkerDiedError):  # the context will say how it fails to start
            kept = _Kept(self.pool.start(to_data(request)))
        else:
            kept.worker.send(to_data(request))
        is_reset = False
        try:
            lease = Lease(kept.worker, kept.is_used)
            yield lease
            if lease.has_succeeded:
                with suppress(TimeoutError, WorkerDiedError):
                    is_reset = receive(kept.worker, _RESET_SECONDS) == Restored(left="")
        finally:
            kept.is_used = kept.is_ready = True
            if is_reset:
                self._keep(kept)
            else:
                self.pool.stop(kept.worker)

    def _spawn(self) -> _Kept:
        return _Kept(self.pool.start(to_data(FindMissing([]))))

    def _take(self, preloads: Preloads, *, unused: bool = False) -> _Kept:
        with self._lock:
            fitting = [idle for idle in self._idle if idle.preloads == preloads[: len(idle.preloads)]]
            fitting = [idle for idle in fitting if not (unused and idle.is_used)]
            kept = max(fitting, key=lambda idle: (len(idle.preloads), idle.is_ready), default=None)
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
            if not isinstance(self._exchange(kept, self._loads[kept.preloads], START_SECONDS), Loaded):
                self.pool.stop(kept.worker)
                raise WorkerDiedError("could not load a library again")
        return kept

    def _exchange(self, kept: _Kept, request: Request | None, timeout: float) -> Reply:
        try:
            if request:
                kept.worker.send(to_data(request))
            return receive(kept.worker, timeout)
        except BaseException:
            self.pool.stop(kept.worker)
            raise

    def _keep(self, kept: _Kept) -> None:
        with self._lock:
            self._idle.append(kept)

"""Starting workers, and keeping idle ones for the next request."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from .worker import SECONDS_TO_END, Forked, Process, Spawned, Worker, WorkerDiedError

FORK = sys.platform == "linux"
# The child gets this very copy of the package, and the rest of its folder shadows nothing.
_START = (
    f"import importlib, sys, typing; sys.path.insert(0, {str(Path(__file__).parents[2])!r}); "
    f"import gradviz_core; del sys.path[0]; import {__package__}.forkserver as server; server.main()"
)
# About what a new worker takes to get going, so a busy one is worth this much waiting.
_PATIENCE_SECONDS = 0.1
# One thread each: a child hangs if its parent used a thread pool, and workers already fill the cores.
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    "MPLBACKEND": "agg",  # plt.show() must not wait for someone to close a window
}
# With this, torch puts large tensors in huge pages. It would warn where the kernel has none.
_HUGE_TENSORS = {"THP_MEM_ALLOC_ENABLE": "1"} if os.path.isdir("/sys/kernel/mm/transparent_hugepage") else {}


class _Server(NamedTuple):
    process: "subprocess.Popen[bytes]"
    control: socket.socket
    output: IO[bytes]


class Subserver(NamedTuple):
    """A forked worker that has served one request, and then forks workers itself."""

    worker: Worker
    control: socket.socket


class Pool:
    """The workers that run ``serve`` of the named module. No process exists until one is needed."""

    def __init__(self, module: str, import_path: Sequence[str] = (), *, spawn: bool = False) -> None:
        """Prepare to start workers, by forking if the platform can and ``spawn`` is not set.

        ``import_path`` goes to the module's own ``preload``.
        """
        self.forks = FORK and not spawn
        setup = json.dumps([module, import_path or sys.path], default=str)
        self._command = [sys.executable, "-P", "-u", "-c", _START, setup]
        self._environment = {**_HUGE_TENSORS, **os.environ, **_ENVIRONMENT}
        self._lock = threading.Condition()
        self._server: _Server | None = None
        self._subservers: list[Subserver] = []
        self._workers: set[Worker] = set()
        self._idle: list[Worker] = []
        self._busy = 0
        self._closed = False
        self._seconds_to_end = 0.0  # how long the server gets to end its workers and their descendants

    def _popen(self, *arguments: str, **streams: Any) -> "subprocess.Popen[bytes]":
        # A session of its own: Ctrl-C reaches only us, and one signal ends all that a block started.
        command = [*self._command, *arguments]
        return subprocess.Popen(command, env=self._environment, start_new_session=True, **streams)

    def _running_server(self) -> _Server:
        if self._server and self._server.process.poll() is not None:
            self._server.control.close()
            self._server = None
        if not self._server:
            self._seconds_to_end = 0
            output = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the server)
            ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            with theirs:
                streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
                process = self._popen(str(theirs.fileno()), pass_fds=[theirs.fileno()], **streams)
            self._server = _Server(process, ours, output)
        return self._server

    def _launch(self, streams: list[int], parent: Subserver | None, control: list[int]) -> Process:
        if not self.forks:
            return Spawned(self._popen(stdin=streams[0], stdout=streams[1], stderr=streams[2]))
        server = self._running_server()
        ours, theirs = socket.socketpair()
        with theirs:
            # The first server stands in for a subserver that has died. If it is dead too, so is the worker.
            server_sockets = [parent.control, server.control] if parent else [server.control]
            for server_socket in server_sockets:
                with suppress(OSError):
                    socket.send_fds(server_socket, [b"!"], [*streams, theirs.fileno(), *control])
                    break
        return Forked(ours, server.output)

    def preload(self) -> None:
        """Have the server load its module now, while the caller does something else."""
        with self._lock:
            if self.forks and not self._closed:
                self._running_server()

    @contextmanager
    def fresh(self, request: object, parent: Subserver | None = None) -> Iterator[Worker]:
        """Start a worker for this request alone, and stop it afterwards."""
        worker = self.start(request, parent)
        try:
            yield worker
        finally:
            self.stop(worker)

    def subserver(self, request: object, parent: Subserver | None) -> Subserver:
        """Start a subserver. It lasts until the pool closes, if ``serve`` returns true for the request."""
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs, self._lock:
            self._subservers.append(Subserver(self.start(request, parent, theirs.fileno()), ours))
            return self._subservers[-1]

    def ask(self, request: object, timeout: float | None = None) -> Any:
        """Give the reply of an idle worker, or of a new one.

        It raises ``TimeoutError`` or ``WorkerDiedError``.
        """
        with self._lock:
            self._lock.wait_for(lambda: self._idle or not self._busy, _PATIENCE_SECONDS)
            idle = self._idle.pop() if self._idle else None
            self._busy += 1
        try:
            if idle:
                idle.send(request)
                # An earlier request may be what ended it, so only a new worker's end counts.
                with suppress(WorkerDiedError):
                    return self._reply(idle, timeout)
            return self._reply(self.start(request), timeout)
        finally:
            with self._lock:
                self._busy -= 1
                self._lock.notify()

    def _reply(self, worker: Worker, timeout: float | None) -> Any:
        try:
            reply = worker.receive(timeout)
        except BaseException:
            self.stop(worker)
            raise
        with self._lock:
            self._idle.append(worker)
            if self._closed:
                self.trim(0)
        return reply

    def trim(self, keep: int) -> None:
        """Stop all but so many idle workers."""
        with self._lock:
            while len(self._idle) > keep:
                self.stop(self._idle.pop(0))

    def start(self, request: object, parent: Subserver | None = None, *control: int) -> Worker:
        """Start a new worker, which is the caller's to stop."""
        with self._lock:
            if self._closed:
                raise WorkerDiedError("was not started, because the build is stopping")
            stdin, requests = os.pipe()
            replies, stdout = os.pipe()
            printed, stderr = os.pipe()
            pipes = os.fdopen(requests, "wb"), os.fdopen(replies, "rb"), os.fdopen(printed, "rb")
            try:
                process = self._launch([stdin, stdout, stderr], parent, list(control))
            finally:
                for stream in (stdin, stdout, stderr):
                    os.close(stream)
            worker = Worker(process, request, pipes)
            self._workers.add(worker)
            self._seconds_to_end = self._seconds_to_end or 0.25  # it may still be preloading
        return worker

    def stop(self, worker: Worker) -> None:
        with self._lock:
            self._workers.discard(worker)
        worker.stop()

    def detach(self, worker: Worker) -> None:
        """Stop a worker that has given its last reply, without waiting. ``close`` waits for it instead."""
        worker.detach()
        self._seconds_to_end = SECONDS_TO_END

    def close(self) -> None:
        """End every process, at once. Threads that wait on a worker get ``WorkerDiedError``."""
        with self._lock:
            self._closed = True
            self.trim(0)
            for worker in self._workers:
                worker.interrupt()
            for subserver in self._subservers:
                subserver.control.close()
                self.stop(subserver.worker)
            if self._server:
                server, control, output = self._server
                self._server = None
                with control, output, suppress(OSError):
                    control.settimeout(self._seconds_to_end)
                    control.shutdown(socket.SHUT_WR)
                    control.recv(1)  # until it has ended
                server.kill()  # only if it is still preloading, and so has no children
                server.wait()

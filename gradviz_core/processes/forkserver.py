"""The child's side of a ``Pool``.

It loads a module that has ``preload(import_path)`` and ``serve(request, reply)``. ``serve`` returns
whether the worker can take another request. ``HEAP_BYTES``, if the module has it, is about how much the
preloading takes from malloc. Given a socket, this process is a fork server: it preloads once and forks each
worker. Otherwise it is the worker itself. A worker that gets a socket of its own serves one request, and then
becomes a server too.
"""

import _thread
import ctypes
import gc
import importlib
import json
import os
import queue
import select
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, nullcontext, suppress
from types import ModuleType
from typing import IO, NoReturn

from . import huge_pages
from .worker import SEPARATOR

OWN_PATH = frozenset(map(os.path.abspath, sys.path))  # what this Python imports from by itself


def _work(module: ModuleType, *, watch_parent: bool, control: int | None = None) -> NoReturn:
    """Serve the requests on standard input. Replies go to standard output, all else to standard error."""
    status = 1
    try:
        requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        replies.write(SEPARATOR + b"\n")
        next_line: Callable[[], bytes] = requests.readline
        if watch_parent:
            lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
            next_line = lines.get
            _thread.start_new_thread(_read_while_parent_lives, (requests, lines.put))
        worker = os.getpid()

        def reply(message: object) -> None:
            if os.getpid() != worker:  # a copy that the block forked has run on
                os._exit(0)
            replies.write(json.dumps(message).encode() + b"\n")
            replies.flush()

        if control is None:
            while (line := next_line()) and module.serve(json.loads(line), reply):
                pass
        else:
            with _preloading(), requests, replies:
                will_fork = module.serve(json.loads(next_line()), reply)
            if will_fork:
                _serve_forks(module, socket.socket(fileno=control))
        status = 0
    except BaseException:
        traceback.print_exc()
    finally:
        # No clean-up: freeing a deep graph overflows the C stack, and a block's threads may never end.
        os._exit(status)


@contextmanager
def _preloading() -> Iterator[None]:
    gc.disable()  # imports make next to no garbage, and looking for it takes a tenth of their time
    yield
    gc.freeze()  # or each child's first collection copies the whole heap
    gc.enable()


def _read_while_parent_lives(requests: IO[bytes], put: Callable[[bytes], None]) -> None:
    for line in requests:
        put(line)
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _adopt_orphans() -> None:
    """Become the parent of descendants that lose theirs, as a daemon that left the process group does."""
    set_child_subreaper = 36
    ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)


def _kill_orphans(workers: Container[int]) -> None:
    with suppress(OSError), open(f"/proc/self/task/{os.getpid()}/children") as children:
        for pid in map(int, children.read().split()):
            if pid not in workers:
                os.kill(pid, signal.SIGKILL)


def _next_ended(block: bool) -> int:
    """Give the pid of a child that has ended and is still to be reaped, or 0."""
    with suppress(ChildProcessError):
        if ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT | (0 if block else os.WNOHANG)):
            return ended.si_pid
    return 0


def _serve_forks(module: ModuleType, control: socket.socket) -> NoReturn:
    """Fork a worker for each message on ``control``, and report how each one ends.

    A message brings the worker's three streams and its status socket. A subserver gets one more socket. The
    pool shuts the status socket to have the worker killed, and reads the exit status from it. When the pool's
    process dies every socket closes, so no worker outlives it.
    """
    _adopt_orphans()
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake)
    status_sockets: dict[int, int] = {}  # by pid
    killed: set[int] = set()

    while True:
        watched = {fd: pid for pid, fd in status_sockets.items() if pid not in killed}
        ready = select.select([control.fileno(), woken, *watched], [], [])[0]
        for pid in (watched[fd] for fd in ready if fd in watched):
            _kill_group(pid)
            killed.add(pid)
        if woken in ready:
            os.read(woken, 4096)
        while pid := _next_ended(block=False):
            _kill_group(pid)  # what the block started; before reaping, while the id is still ours
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            killed.discard(pid)
            _kill_orphans(status_sockets)
            if pid in status_sockets:
                with suppress(OSError), open(status_sockets.pop(pid), "wb", buffering=0) as report:
                    report.write(b"%d" % status)
        if control.fileno() not in ready:
            continue

        _, fds, _, _ = socket.recv_fds(control, 1, 5)
        if not fds:
            for pid in status_sockets:
                _kill_group(pid)
            _kill_orphans(())
            while pid := _next_ended(block=True):
                os.waitpid(pid, 0)
                _kill_orphans(())
            os._exit(0)
        streams = fds[:3]
        status_socket = fds[3]
        theirs = fds[4:]
        if (pid := os.fork()) == 0:
            os.setpgid(0, 0)
            _adopt_orphans()  # so that they come to the server only when this worker has ended
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            for fd in (*streams, status_socket, *status_sockets.values(), woken, wake, control.detach()):
                os.close(fd)
            _work(module, watch_parent=False, control=next(iter(theirs), None))
        with suppress(OSError):
            os.setpgid(pid, pid)  # on both sides, so that the group exists before either goes on
        status_sockets[pid] = status_socket
        for fd in (*streams, *theirs):
            os.close(fd)


def main() -> None:
    name, import_path = json.loads(sys.argv[1])
    will_fork = len(sys.argv) > 2
    # Last, so that a types.py or a graphviz.py of the author's does not stand in for the one that we need.
    sys.path += [folder for folder in import_path if folder not in sys.path]
    with _preloading():
        module = importlib.import_module(name)
        heap = getattr(module, "HEAP_BYTES", 0) if will_fork else 0
        with huge_pages.gathering(heap) if heap else nullcontext():
            module.preload(import_path)
    if will_fork:
        _serve_forks(module, socket.socket(fileno=int(sys.argv[2])))
    _work(module, watch_parent=True)

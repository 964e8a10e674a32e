"""Doing some work in a fork that can change nothing that it shares with this process. Linux only."""

import ctypes
import mmap
import os
import pickle
import random
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Container
from contextlib import suppress
from typing import TypeVar

from .worker import WorkerDiedError, ending_of

# A lock that another thread held at the fork stays locked in the copy, which may then wait for ever.
_SECONDS_AMONG_THREADS = 60
# Semaphores are left alone, since even a progress bar takes one.
_SHARED_MEMORY = re.compile(r"^(\w+)-(\w+) rw.s (?!.*/dev/shm/sem\.)", re.MULTILINE)
_LANDLOCK_CREATE = 444
_LANDLOCK_RESTRICT = 446
_NO_NEW_PRIVILEGES = 38
_LANDLOCK_WRITING = 0b1_1111_1111_0010  # to write to a file, and to make or remove anything
_T = TypeVar("_T")


def in_sealed_copy(work: Callable[[], _T], kept: Container[int] = ()) -> _T:
    """Give what ``work`` returns in the copy, which can use only the ``kept`` file descriptors.

    It raises ``WorkerDiedError`` if the copy ends first, and ``OSError`` if there is no room for one.
    """
    reading, writing = os.pipe()
    state = random.getstate()
    has_threads = threading.active_count() > 1
    with open(reading, "rb") as answers:
        with open(writing, "wb") as answer, warnings.catch_warnings(action="ignore"):  # about the threads
            if (child := os.fork()) == 0:
                try:
                    random.setstate(state)  # Python seeds it anew in a fork
                    signal.signal(signal.SIGALRM, signal.SIG_DFL)
                    signal.alarm(_SECONDS_AMONG_THREADS if has_threads else 0)
                    _seal(lambda descriptor: descriptor == writing or descriptor in kept)
                    pickle.dump(work(), answer)
                    answer.flush()
                finally:
                    os._exit(0)
        try:
            result: _T = pickle.load(answers)
        except (EOFError, pickle.UnpicklingError):
            raise WorkerDiedError(ending_of(_wait_for(child))) from None
    _wait_for(child)
    return result


def forbid_writing() -> None:
    """Have the kernel refuse this process any change to files. Before Linux 5.13 this does nothing."""
    libc, rights = ctypes.CDLL(None), ctypes.c_uint64(_LANDLOCK_WRITING)
    rules = libc.syscall(_LANDLOCK_CREATE, ctypes.byref(rights), ctypes.c_size_t(ctypes.sizeof(rights)), 0)
    if rules >= 0:
        libc.prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
        libc.syscall(_LANDLOCK_RESTRICT, rules, 0)


def _wait_for(child: int) -> int | None:
    with suppress(ChildProcessError):  # the code may ignore SIGCHLD
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return None


def _seal(is_kept: Callable[[int], bool]) -> None:
    """Send all output nowhere, and make it fail to read an open file or to write to shared memory."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if not is_kept(descriptor):
            os.dup2(nowhere, descriptor)
    sys.stdout = sys.stderr = os.fdopen(nowhere, "w")  # a notebook's own would send it to the cell
    with open("/proc/self/maps") as maps:
        regions = _SHARED_MEMORY.findall(maps.read())
    protect = ctypes.CDLL(None).mprotect
    for first, last in regions:
        start, end = int(first, 16), int(last, 16)
        protect(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.PROT_READ)

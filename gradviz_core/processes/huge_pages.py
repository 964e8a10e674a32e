"""Putting the fork server's heap into huge pages, on a core that would idle while torch loads.

Forking a process and ending it both take time for each page that it holds, and torch fills 40,000 small ones.
Without this, the benchmark's 60 graphs take 4% to 5% longer to build. Where the kernel can't do it (before
Linux 6.1), nothing changes.
"""

import ctypes
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_MADV_COLLAPSE = 25
_HUGE_PAGE = 2 << 20
_CHUNK = 120 << 10  # malloc keeps anything much larger outside its heap
_ANONYMOUS = re.compile(rb"^(\w+)-(\w+) rw-p \S+ \S+ 0 +(?:\[heap\])?$", re.MULTILINE)


@contextmanager
def gathering(heap_bytes: int) -> Iterator[None]:
    """Move the heap into huge pages meanwhile, on a thread.

    That ends with the ``with`` statement, so the process can then fork.
    """
    libc, done = ctypes.CDLL(None), threading.Event()
    _grow_heap(libc, heap_bytes)
    thread = threading.Thread(target=_gather, args=(libc, done))
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _grow_heap(libc: ctypes.CDLL, size: int) -> None:
    """Grow the heap ahead of need. Pages that are in use must be copied, and their user waits meanwhile."""
    libc.malloc.restype = ctypes.c_void_p
    libc.free.argtypes = [ctypes.c_void_p]
    chunks = [libc.malloc(_CHUNK) for _ in range(size // _CHUNK)]
    # The last one stays, or malloc would give the rest back.
    for chunk in chunks[:-1]:
        libc.free(chunk)


def _gather(libc: ctypes.CDLL, done: threading.Event) -> None:
    libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    with suppress(OSError):
        while not done.is_set():
            for first, last in _ANONYMOUS.findall(_maps()):
                start, end = int(first, 16), int(last, 16)
                if end - start >= _HUGE_PAGE and not done.is_set():
                    libc.madvise(start, end - start, _MADV_COLLAPSE)
            done.wait(0.1)


def _maps() -> bytes:
    with open("/proc/self/maps", "rb") as file:
        return file.read()

"""Having the live server rebuild when a file that blocks use changes.

The server's own watching ends when a file is deleted, can't wait for one to appear, and knows no globs. So
this polls, and the server watches one file that is touched here.
"""

import glob
import os
import tempfile
import threading
from collections.abc import Callable, Sequence, Set
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

POLL_SECONDS = 0.3


class FileState(NamedTuple):
    path: str
    time: int
    size: int


def state_of(pattern: str) -> set[FileState]:
    files = set()
    for path in map(os.path.abspath, glob.glob(pattern, recursive=True)):
        if "__pycache__" not in path and os.path.isfile(path):
            with suppress(OSError):
                stat = os.stat(path)
                files.add(FileState(path, stat.st_mtime_ns, stat.st_size))
    return files


class Watcher:
    def __init__(self, watch: Callable[[str], None], ignored: Sequence[str | Path | None]) -> None:
        """Start polling. ``ignored`` are folders that the server watches itself, or that the build writes."""
        self._ignored = tuple(os.path.join(folder, "") for folder in ignored if folder)
        self._folder = tempfile.TemporaryDirectory(prefix="gradviz-")
        self._signal = Path(self._folder.name, "changed")
        self._signal.touch()
        self._seen: dict[str, object] = {}  # by pattern
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._poll, daemon=True)
        watch(str(self._signal))
        self._thread.start()

    def follow(self, patterns: Set[str]) -> None:
        """Add to what is watched. A block that now fails early still depends on what it used before."""
        with self._lock:
            self._seen |= {pattern: self._state(pattern) for pattern in patterns - self._seen.keys()}

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._folder.cleanup()

    def _state(self, pattern: str) -> object:
        return {file for file in state_of(pattern) if not file.path.startswith(self._ignored)}

    def _poll(self) -> None:
        while not self._closed.wait(POLL_SECONDS):
            with self._lock:
                now = {pattern: self._state(pattern) for pattern in self._seen}
                if now != self._seen:
                    self._seen = now
                    self._signal.touch()

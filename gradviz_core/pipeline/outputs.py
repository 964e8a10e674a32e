"""The files under a docs root that blocks have written, in this build or an earlier one."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..cache.store import write_atomically
from ..config.settings import Settings
from ..hashing import hash_data, relative
from ..machine import machine_folder
from ..output.result import Result


class OutputList:
    """The list of those files. A file stays on it until somebody else changes it."""

    def __init__(self, settings: Settings) -> None:
        self._root, self._cache = settings.root, settings.cache_dir
        # People delete their cache, and a container has a new home each time. So each has a copy.
        self._copies = [machine_folder() / "written" / f"{hash_data(str(self._root))}.json"]
        if self._cache:
            self._copies.append(self._cache / "local/written.json")
        stored: dict[str, str] = {}  # time stamps, by path from the docs root
        for copy in self._copies:
            with suppress(OSError, ValueError, TypeError):
                stored |= dict(json.loads(copy.read_bytes()))
        self.paths = {path: stamp for path, stamp in stored.items() if self._stamp(path) == stamp}

    def add(self, results: Sequence[Result], start: float) -> None:
        """Add what their blocks wrote, and all that changed since their ``start``, as by a program."""
        files = {path for result in results for path in result.written if not path.startswith("../")}
        for path in list(files):
            files.update(self._files_under(self._root / path))
        if any(result.ran_because for result in results):
            # A page that has changed meanwhile was saved by its author.
            others = (path for path in self._files_under(self._root) if not path.endswith(".md"))
            files.update(path for path in others if self._has_changed(path, start))
        stamps = {file: self._stamp(file) for file in files}
        if new := {file: stamp for file, stamp in stamps.items() if stamp and stamp != self.paths.get(file)}:
            self.paths |= new
            self._store()

    def _store(self) -> None:
        with suppress(OSError):
            machine_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        for copy in self._copies:
            with suppress(OSError):
                write_atomically(copy, json.dumps(self.paths).encode())
                (copy.parent / ".gitignore").write_text("*\n")

    def _files_under(self, top: Path) -> Iterator[str]:
        for folder, inner, names in os.walk(top):
            inner[:] = [
                name for name in inner if not name.startswith(".") and Path(folder, name) != self._cache
            ]
            yield from (relative(os.path.join(folder, name), self._root) for name in names)

    def _has_changed(self, path: str, start: float) -> bool:
        with suppress(OSError):
            return os.stat(self._root / path).st_ctime > start  # an archive's files keep their older mtime
        return False

    def _stamp(self, path: str) -> str:
        """Give what changes when the file is written, or nothing if there is no such file."""
        if not os.path.isfile(file := self._root / path):
            return ""
        status = file.stat()
        return f"{status.st_size} {status.st_mtime_ns}"

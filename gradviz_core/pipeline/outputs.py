"""The files under a docs root that blocks have written, in this build or an earlier one on this machine."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..cache.store import write_atomically
from ..hashing import hash_data, relative, stamp_of
from ..machine import machine_folder


class OutputList:
    """A file stays on it until somebody else changes it."""

    def __init__(self, root: Path) -> None:
        self._root, self._file = root, machine_folder() / "written" / f"{hash_data(str(root))}.json"
        self._stored: dict[str, str] = {}  # time stamps, by path from the docs root
        with suppress(OSError, ValueError, TypeError):
            self._stored = dict(json.loads(self._file.read_bytes()))
        self.paths = {path: stamp for path, stamp in self._stored.items() if self._stamp(path) == stamp}

    def add(self, written: Iterable[str]) -> None:
        """Add these files, and all the files in these folders. They are given from the docs root."""
        files = {path for path in written if not path.startswith("../")}
        for path in list(files):
            for folder, _, names in os.walk(self._root / path):
                files.update(relative(os.path.join(folder, name), self._root) for name in names)
        self.paths |= {file: stamp for file in files if (stamp := self._stamp(file))}
        if self.paths != self._stored:
            with suppress(OSError):
                machine_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
                write_atomically(self._file, json.dumps(self.paths).encode())

    def _stamp(self, path: str) -> str | None:
        return stamp_of(str(self._root / path))

"""Which pages a ``--dirty`` build must make again. MkDocs itself looks only at each page's own file."""

import time
from collections.abc import Mapping, Set
from contextlib import suppress
from pathlib import Path

from gradviz_core.config.settings import Settings

from .watcher import FileState, state_of


class DirtyPages:
    def __init__(self) -> None:
        self._inputs: dict[str, dict[str, set[FileState]]] = {}  # by page, then by pattern
        self._settings: Settings | None = None
        self._started = 0

    def remove_stale(self, outputs: Mapping[str, Path], settings: Settings) -> None:
        """Delete the written file of each page whose blocks may have changed, so that MkDocs makes it again.

        ``outputs`` are those files, by page.
        """
        if settings != self._settings:
            self._inputs.clear()
        for page, output in outputs.items():
            with suppress(OSError):
                is_stale = self._has_changed(page) if page in self._inputs else _has_blocks(output)
                if is_stale:
                    output.unlink()
        self._settings = settings
        self._started = time.time_ns()

    def note(self, inputs: Mapping[str, Set[str]]) -> None:
        """Note the files behind the glob patterns that the blocks of each page of this build used."""
        for page, patterns in inputs.items():
            states = {pattern: state_of(pattern) for pattern in patterns}
            # A file that changed during the build may have been read before that.
            self._inputs[page] = {
                pattern: {file for file in state if file.time < self._started}
                for pattern, state in states.items()
            }

    def _has_changed(self, page: str) -> bool:
        return any(state_of(pattern) != state for pattern, state in self._inputs[page].items())


def _has_blocks(output: Path) -> bool:
    return b'class="gradviz' in output.read_bytes()

"""Telling the author when ``zensical serve`` shows an old picture.

It converts a page again only if the page's text has changed, and an extension has no way to ask for more.
"""

import threading
import time
from collections.abc import Set
from pathlib import Path

from .blocks import log
from .watcher import POLL_SECONDS, FileState, state_of


class StalePages:
    def __init__(self) -> None:
        self._parts: dict[str, tuple[Path, dict[str, set[FileState]]]] = {}
        self._lock = threading.Lock()
        threading.Thread(target=self._poll, daemon=True).start()

    def forget(self, part: str) -> None:
        """Stop following a part before its blocks run again, since they may write files themselves."""
        with self._lock:
            self._parts.pop(part, None)

    def follow(self, part: str, page: Path, patterns: Set[str]) -> None:
        with self._lock:
            self._parts[part] = page, {pattern: state_of(pattern) for pattern in patterns}

    def _poll(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            with self._lock:
                for page, path in sorted(self._changes()):
                    log.warning(
                        "%s: %s has changed, but Zensical keeps this page's old pictures. To draw them "
                        'again, edit the page or restart "zensical serve".',
                        page,
                        path,
                    )

    def _changes(self) -> set[tuple[Path, str]]:
        """Give each page with a file that has changed since the last call."""
        patterns = {pattern for _, states in self._parts.values() for pattern in states}
        now = {pattern: state_of(pattern) for pattern in patterns}
        changes = set()
        for page, states in self._parts.values():
            for pattern, state in states.items():
                changes |= {(page, file.path) for file in state ^ now[pattern]}
                states[pattern] = now[pattern]
        return changes

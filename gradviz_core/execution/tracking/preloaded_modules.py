"""The modules that a worker has, found without touching the thousand that it shares with its server.

Reading an object writes its reference count, which makes a forked process copy the page. Without this, the
benchmark's 60 graphs take 14% longer to build.
"""

import os
import sys
from collections.abc import Iterator, Set
from itertools import takewhile
from types import ModuleType

from ...distributions import SITE, is_standard_library

_MARK = f"{__name__}.mark"


def file_of(module: object) -> str | None:
    path = getattr(module, "__dict__", {}).get("__file__")
    return path if isinstance(path, str) else None


class Preloaded:
    """What was imported before any block, other than by Python's start-up."""

    def __init__(self, startup: Set[str]) -> None:
        self._startup = startup
        self.by_top: dict[str, list[str]] = {}  # module names, by the installed file or folder that has them
        for name, module in list(sys.modules.items()):
            if name not in startup and (path := file_of(module)):
                self.by_top.setdefault(_top(path), []).append(name)
        self.packages = {top: min(names).partition(".")[0] for top, names in self.by_top.items()}
        sys.modules[_MARK] = ModuleType(_MARK)

    def since(self) -> Iterator[str]:
        """Give the names of the modules imported since, in order.

        ``sys.modules`` keeps the order of import.
        """
        later = list(takewhile(_MARK.__ne__, reversed(sys.modules)))
        return (name for name in reversed(later) if name not in self._startup)


def _top(file: str) -> str:
    path = file
    while (parent := os.path.dirname(path)) != path:
        if is_standard_library(path) or os.path.basename(parent) in SITE:
            return path
        path = parent
    return file

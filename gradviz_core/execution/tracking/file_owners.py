"""Telling the author's files from those of Python and its libraries, and inputs from other files."""

import os
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from ...cache.checkout import is_inside, is_outside
from ...distributions import SITE, is_standard_library
from ..protocol import Project

_OWN = str(Path(__file__).parents[2])
_METADATA = (".dist-info", ".egg-info")  # an editable install has one in the checkout
_NO_FILES = ("/dev", "/proc", "/sys")
_SYSTEM = (
    *("/etc", "/run", "/usr", "/var", sys.prefix, sys.base_prefix),
    *("/System", "/Library", "/private/etc", "/private/var", os.path.expanduser("~/Library")),  # macOS
    *filter(None, map(os.environ.get, ["SYSTEMROOT", "PROGRAMDATA", "APPDATA", "LOCALAPPDATA"])),  # Windows
)


class FileOwners:
    _owners: ClassVar[dict[str, list[str] | None]] = {}  # by path. A fork inherits those of its libraries

    def __init__(self, project: Project, filenames: Iterable[str]) -> None:
        self.own_files = set(filenames)  # the address already covers the part of them that ran
        self.named: set[str] = set()  # the paths that the author's code has given
        self._scratch: set[str] = {project.scratch}  # ours, and what the run got from tempfile
        self._checkout = project.checkout
        self._released = project.released
        self._temporary = tempfile.gettempdir()
        self._import_path = list(sys.path)
        # Naming one of these names nothing that is in it.
        self._vast = {*_SYSTEM, self._temporary, os.path.expanduser("~")}
        self._vast.update(map(str, Path(self._checkout).parents))

    def note_temporary(self, path: str) -> None:
        """Note a path from ``tempfile``. No other block knows it, so it counts only in the checkout."""
        if is_outside(path, self._checkout):
            self._scratch.add(path)

    def is_authors(self, filename: str) -> bool:
        return filename in self.own_files or self.is_local(filename)

    def is_local(self, path: str) -> bool:
        """Say whether the file is the author's, as against part of Python or of a released distribution."""
        return self.owners_of(path) is None

    def owners_of(self, path: str) -> list[str] | None:
        if path not in self._owners:
            parent = os.path.dirname(path)
            owners: list[str] | None
            if path in self._released:
                owners = self._released[path]
            elif (
                path == _OWN
                or is_standard_library(path)
                or not os.path.isabs(path)
                or path.endswith(_METADATA)
            ):
                owners = []
            elif parent == path or os.path.basename(parent) in SITE:
                owners = None
            else:
                owners = self.owners_of(parent)
            self._owners[path] = owners
        return self._owners[path]

    def is_input(self, path: str) -> bool:
        """Say whether the path can be an input or an output of the run.

        Libraries read the system's files and their own caches, which differ on every machine. So a path in a
        system, temporary or hidden folder counts only if it is in the checkout, or if the author names it.
        """
        if not self.can_be_named(path):
            return False
        if not is_outside(path, self._checkout):
            return True
        if f"{os.sep}." not in path and not _is_in_any(path, (*_SYSTEM, self._temporary)):
            return True
        return any(place in self.named and place not in self._vast for place in _with_folders(path))

    def can_be_named(self, path: str) -> bool:
        if "__pycache__" in path or not self.is_local(path) or _is_in_any(path, _NO_FILES):
            return False
        return self._scratch.isdisjoint(_with_folders(path))

    def is_generated(self, path: str) -> bool:
        """Say whether it is a module that torch.compile or torch.jit has written to a temporary folder."""
        is_on_path = any(is_inside(path, folder) for folder in self._import_path)
        return is_inside(path, self._temporary) and not (is_on_path or self.is_input(path))


def _is_in_any(path: str, folders: Iterable[str]) -> bool:
    """Say whether the path is one of the folders, or lies in one."""
    return any(is_inside(path + os.sep, folder) for folder in folders)


def _with_folders(path: str) -> list[str]:
    paths = [path]
    while (folder := os.path.dirname(paths[-1])) != paths[-1]:
        paths.append(folder)
    return paths

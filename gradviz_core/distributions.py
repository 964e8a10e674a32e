"""Which installed code a version number stands for. All other code is local, and is tracked by its hash."""

import json
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.metadata import Distribution, distributions
from pathlib import Path

from .hashing import hash_data

SITE = ("site-packages", "dist-packages")


def is_standard_library(folder: str) -> bool:
    """Say whether an entry of ``sys.path`` is a folder of the standard library.

    ``sysconfig`` can't tell: under Homebrew it names another path, through a symlink.
    """
    return folder == os.path.dirname(os.__file__) or os.path.basename(folder) in ("lib-dynload", "DLLs")


def import_installed(name: str) -> None:
    """Import a library that we need, even if a folder of the author's has a module of that name."""
    path = list(sys.path)
    sys.path.sort(key=lambda folder: not (is_standard_library(folder) or os.path.basename(folder) in SITE))
    try:
        import_module(name)
    finally:
        sys.path[:] = path


def find_package(package: str, import_path: Sequence[str]) -> Path | None:
    """Give the file or folder that a worker would import for a top-level name, without importing it."""
    if not package.isidentifier():
        return None
    spec = PathFinder.find_spec(package, list(import_path))
    # Editable installs add finders of their own after the standard ones.
    for finder in sys.meta_path[sys.meta_path.index(PathFinder) + 1 :]:
        spec = spec or finder.find_spec(package, None)
    if not spec:
        return None
    location = next(iter(spec.submodule_search_locations or ()), spec.origin)
    return Path(location) if location else None


def find_distribution(name: str, import_path: Sequence[str]) -> Distribution | None:
    return next(iter(distributions(name=name, path=list(import_path))), None)


def version_of(distribution: Distribution | None) -> str | None:
    return _field(distribution, "Version") if distribution else None


def hash_build(distribution: Distribution | None) -> str | None:
    """Give a hash that tells apart wheels of one version, from the hashes that the installer listed.

    A compiled wheel from an index gives None, since it differs between platforms where nothing was edited.
    """
    if not distribution:
        return None
    info = Path(str(getattr(distribution, "_path", "")))
    # "setup.py install" lists no hashes, but writes this file anew each time. torch's list is slow to read.
    if not (info / "RECORD").is_file() and distribution.read_text("RECORD") is None:
        written = [path for path in (info / "PKG-INFO", info) if path.is_file()]
        return hash_data(written[0].stat().st_mtime_ns) if written else None
    is_pure = "Root-Is-Purelib: true" in (distribution.read_text("WHEEL") or "")
    if not is_pure and not distribution.read_text("direct_url.json"):
        return None
    # Scripts and the installer's own notes name this machine's paths.
    rows = (row for row in (distribution.read_text("RECORD") or "").split("\n") if ",sha" in row)
    return hash_data(sorted(row for row in rows if not row.startswith("..") and ".dist-info/" not in row))


def released_paths(import_path: Sequence[str]) -> dict[str, list[str]]:
    """Give the owners of each top-level file or folder of a released distribution, by its path."""
    owners: dict[str, list[str]] = {}
    for distribution in distributions(path=list(import_path)):
        folder = str(distribution.locate_file(""))
        if record := distribution.read_text("RECORD"):
            tops = set(re.findall(r'^"?([^/,"\n]+)', record, re.MULTILINE)) - {"..", "__pycache__"}
        elif os.path.basename(folder) in SITE:  # Debian drops RECORD
            names = (distribution.read_text("top_level.txt") or "").split()
            tops = {name + ending for name in names for ending in ("", ".py")}
        else:  # the egg-info in a checkout
            continue
        if (name := _field(distribution, "Name")) and _is_released(distribution):
            for top in tops:
                owners.setdefault(os.path.join(folder, top), []).append(name)
    return owners


def _field(distribution: Distribution, name: str) -> str | None:
    """Give one field of the metadata. Parsing all of it would take most of the time here."""
    # An old egg-info is a single file.
    metadata = next(filter(None, map(distribution.read_text, ["METADATA", "PKG-INFO", ""])), "")
    match = re.search(rf"^{name}: *(\S+)", metadata, re.MULTILINE)
    return match[1] if match else None


def _is_released(distribution: Distribution) -> bool:
    """Say whether its version stands for its code. That of an editable, local or VCS install does not."""
    # Conda's packages keep a record of the folder that they were built in.
    if (distribution.read_text("INSTALLER") or "").strip() != "conda":
        with suppress(ValueError):
            origin = json.loads(distribution.read_text("direct_url.json") or "{}")
            return "dir_info" not in origin and "vcs_info" not in origin
    return True

"""Which installed code a version number stands for. All other code is local, and is tracked by its hash."""

import json
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from importlib.metadata import Distribution, distributions
from pathlib import Path

from .hashing import hash_data

SITE = ("site-packages", "dist-packages")


def is_standard_library(folder: str) -> bool:
    """For an entry of ``sys.path``. Under Homebrew, ``sysconfig`` names another path, through a symlink."""
    return folder == os.path.dirname(os.__file__) or os.path.basename(folder) in ("lib-dynload", "DLLs")


def find_package(package: str, import_path: Sequence[str]) -> Path | None:
    """The file or folder that a worker would import for a top-level name, without importing it."""
    if not package.isidentifier():
        return None
    spec = PathFinder.find_spec(package, list(import_path))
    # Editable installs add finders of their own after the standard ones.
    for finder in sys.meta_path[sys.meta_path.index(PathFinder) + 1 :]:
        spec = spec or finder.find_spec(package, None)
    location = spec and next(iter(spec.submodule_search_locations or ()), spec.origin)
    return Path(location) if location else None


def find_distribution(name: str, import_path: Sequence[str]) -> Distribution | None:
    return next(iter(distributions(name=name, path=list(import_path))), None)


def version_of(distribution: Distribution | None) -> str | None:
    return _field(distribution, "Version") if distribution else None


def hash_build(distribution: Distribution | None) -> str | None:
    """Tells apart wheels of one version, by the hashes that the installer listed.

    None for a compiled wheel from an index, which differs between platforms where nothing was edited.
    """
    if not distribution:
        return None
    # "setup.py install" lists no hashes, but writes this file anew each time.
    if distribution.read_text("RECORD") is None:
        info = Path(str(getattr(distribution, "_path", "")))
        written = [path for path in (info / "PKG-INFO", info) if path.is_file()]
        return hash_data(written[0].stat().st_mtime_ns) if written else None
    is_pure = "Root-Is-Purelib: true" in (distribution.read_text("WHEEL") or "")
    if not is_pure and not distribution.read_text("direct_url.json"):
        return None
    # Scripts and the installer's own notes name this machine's paths.
    rows = (row for row in (distribution.read_text("RECORD") or "").split("\n") if ",sha" in row)
    return hash_data(sorted(row for row in rows if not row.startswith("..") and ".dist-info/" not in row))


def released_paths(import_path: Sequence[str]) -> dict[str, list[str]]:
    """For each top-level file or folder of a released distribution, the distributions that own it."""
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
    """Parsing all of the metadata for one field would take most of the time here."""
    # An old egg-info is a single file.
    metadata = next(filter(None, map(distribution.read_text, ["METADATA", "PKG-INFO", ""])), "")
    found = re.search(rf"^{name}: *(\S+)", metadata, re.MULTILINE)
    return found[1] if found else None


def _is_released(distribution: Distribution) -> bool:
    """An editable, local or VCS install can change while its version stays the same."""
    # Conda's packages keep a record of the folder that they were built in.
    if (distribution.read_text("INSTALLER") or "").strip() != "conda":
        with suppress(ValueError):
            origin = json.loads(distribution.read_text("direct_url.json") or "{}")
            return "dir_info" not in origin and "vcs_info" not in origin
    return True

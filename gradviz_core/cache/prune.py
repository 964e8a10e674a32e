"""What a cache folder holds, and deleting what no site uses."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from ..config.settings import CACHE_FOLDER
from ..errors import GradvizError
from .entries import VERSION
from .figures import ADDRESS
from .store import COMMITTED, DRAFT, LOCAL, PICTURES, RUNS, SITES, UNCOMMITTED, Cache

_DRAFT_SECONDS = 3600  # a younger one may belong to a build that is running


@dataclass(frozen=True)
class Inventory:
    folder: Path
    runs: list[Path]
    pictures: list[Path]

    def unused(self) -> list[Path]:
        """Give the files that no site uses. It raises where that can't be known."""
        used = _used(self.folder)
        drafts = [
            path
            for path in sorted([*self.folder.glob("*/.*"), *self.folder.glob("*/*/.*")])
            if DRAFT.fullmatch(path.name) and path.stat().st_mtime < time.time() - _DRAFT_SECONDS
        ]
        private = _ours(self.folder / UNCOMMITTED, ".json")
        return [path for path in self.runs + self.pictures + private if path.stem not in used] + drafts


def find_cache(written: Path | None) -> Path:
    """Give the cache folder. ``written`` may be that folder, or the one that holds it."""
    starts = [written] if written else [Path(), Path("docs"), Path("docs/source"), Path("doc")]
    candidates = [start / CACHE_FOLDER for start in starts]
    if written:
        candidates.append(written)
    for folder in candidates:
        if (
            _ours(folder / RUNS, ".json")
            or _ours(folder / PICTURES, ".svg")
            or _ours(folder / SITES, ".json")
            or Cache(folder).sites()
        ):
            return folder
    raise GradvizError(
        f"There is no graph cache in {written or 'this folder'}. Name the folder, as in docs/{CACHE_FOLDER}."
    )


def _ours(folder: Path, suffix: str) -> list[Path]:
    return sorted(
        path for path in folder.glob(f"*{suffix}") if ADDRESS.fullmatch(path.stem) and path.is_file()
    )


def take_inventory(folder: Path) -> Inventory:
    return Inventory(folder, _ours(folder / RUNS, ".json"), _ours(folder / PICTURES, ".svg"))


def let_git_take(folder: Path) -> bool:
    """Write the rules for being committed if the cache no longer ignores itself, and say whether it did."""
    file = folder / ".gitignore"
    lines = file.read_text(errors="replace").splitlines() if file.is_file() else []
    has_rules = any(line.strip() and not line.startswith("#") for line in lines)
    others = {name for name in os.listdir(folder) if not name.startswith(".")} - {
        RUNS,
        PICTURES,
        SITES,
        LOCAL,
    }
    if has_rules or others:  # then the author has the say
        return False
    file.write_bytes(COMMITTED.encode())
    return True


def _used(folder: Path) -> set[str]:
    cache, lists = Cache(folder), _ours(folder / SITES, ".json")
    if not lists and not cache.sites():
        raise GradvizError(f"No build has recorded what it uses of {folder}. Build the site, then try again.")
    used = {address for path in lists for address in _listed_in(path)}
    for site in cache.sites():
        for figure in cache.figures(site):
            if isinstance(figure, GradvizError):
                raise figure
            used |= {figure.run, figure.picture}
    return used


def _listed_in(path: Path) -> list[str]:
    """Give the addresses in a site's record of formats 1 to 3."""
    try:
        record = json.loads(path.read_bytes())
        if record["version"] <= VERSION:
            addresses = record["runs"] + record["pictures"]
            if not isinstance(addresses, list) or not all(isinstance(address, str) for address in addresses):
                raise TypeError
            return addresses
    except (ValueError, LookupError, TypeError, RecursionError):
        raise GradvizError(f"{path} is damaged. Delete it, build the site, then try again.") from None
    raise GradvizError(f"{path} is from a newer gradviz-docs. Upgrade gradviz-docs.")

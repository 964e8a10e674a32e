"""What a cache folder holds, and deleting what no site uses."""

import json
import re
import time
from dataclasses import dataclass
from pathlib import Path

from ..config.settings import CACHE_FOLDER
from ..errors import GradvizError
from ..hashing import LENGTH
from .store import DRAFT, PICTURES, RUNS, SITES, VERSION

_ADDRESS = re.compile(f"[0-9a-f]{{{LENGTH}}}")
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
            for path in sorted(self.folder.glob("*/.*"))
            if DRAFT.fullmatch(path.name) and path.stat().st_mtime < time.time() - _DRAFT_SECONDS
        ]
        return [path for path in self.runs + self.pictures if path.stem not in used] + drafts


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
        ):
            return folder
    raise GradvizError(
        f"There is no graph cache in {written or 'this folder'}. Name the folder, as in docs/{CACHE_FOLDER}."
    )


def _ours(folder: Path, suffix: str) -> list[Path]:
    return sorted(
        path for path in folder.glob(f"*{suffix}") if _ADDRESS.fullmatch(path.stem) and path.is_file()
    )


def take_inventory(folder: Path) -> Inventory:
    return Inventory(folder, _ours(folder / RUNS, ".json"), _ours(folder / PICTURES, ".svg"))


def _used(folder: Path) -> set[str]:
    records = _ours(folder / SITES, ".json")
    if not records:
        raise GradvizError(f"No build has recorded what it uses of {folder}. Build the site, then try again.")
    used: set[str] = set()
    for path in records:
        try:
            record = json.loads(path.read_bytes())
            is_newer = record["version"] > VERSION
            if not is_newer:
                addresses = record["runs"] + record["pictures"]
                if not isinstance(addresses, list):
                    raise TypeError
                used.update(addresses)
        except (ValueError, LookupError, TypeError, RecursionError):
            raise GradvizError(f"{path} is damaged. Delete it, build the site, then try again.") from None
        if is_newer:
            raise GradvizError(f"{path} is from a newer gradviz-docs. Upgrade gradviz-docs.")
    return used

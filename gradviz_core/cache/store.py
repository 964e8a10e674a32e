"""The cache folder: runs as JSON, pictures as SVG, and a record of each site's figures."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ..errors import GradvizError
from ..hashing import hash_bytes, hash_data, relative
from ..picture.model import CachedPicture
from ..picture.sanitize import checked_picture
from .entries import Entry, entry_text, read_entry
from .figures import ADDRESS, FILE_NAME, FigureRecord, figure_files, read_figure
from .key import KEY_BYTES, Key, new_secret
from .used import Used

RUNS, PICTURES, SITES, LOCAL = "runs", "pictures", "sites", "local"
# git takes nothing from a folder of this name, not even with "add --force".
UNCOMMITTED = f"{LOCAL}/.git"
NO_ENTRY = "it is new or was edited"
DRAFT = re.compile(r"\.[0-9a-f]{32}\.tmp")  # what a killed build can leave behind
# Many repositories ignore "runs/" or "*.json". The deepest .gitignore has the last word.
COMMITTED = """\
# These lines let git take the cache, whatever else the repository ignores.
!*/
!*.json
!*.svg
!.gitignore
/local/
*.tmp
"""
_IGNORED = f"{COMMITTED}# To commit this cache, delete the next line.\n*\n"


class Cache:
    """The files of a cache folder. With no folder, it holds nothing.

    A damaged file is a miss, and a failed write is only noted.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._has_written = False
        self.write_error: OSError | None = None

    @cached_property
    def key(self) -> Key:
        with suppress(ValueError):
            if len(secret := bytes.fromhex(self._read(f"{UNCOMMITTED}/key") or "")) == KEY_BYTES:
                return Key(secret)
        return Key(new_secret())

    def entry(self, address: str) -> Entry | str:
        """Give the entry as it may be committed, or the reason why there is none."""
        text = self._read(f"{RUNS}/{address}.json")
        return NO_ENTRY if text is None else read_entry(address, text)

    def all_used(self, address: str, entry: Entry) -> Used | None:
        """Give all that the entry's run used, with what is private, if it ran with this very folder."""
        with suppress(ValueError, TypeError, RecursionError):
            check, tables = json.loads(self._read(f"{UNCOMMITTED}/{address}.json") or "")
            if check == self.key.hashed(hash_data([entry.check, tables])):
                return Used(**tables)
        return None

    def store_entry(self, address: str, entry: Entry, all_used: Used | None = None) -> None:
        text, check = entry_text(address, entry)
        self._write(f"{RUNS}/{address}.json", text)
        if self._folder and all_used and all_used != entry.used:
            tables = all_used._asdict()
            self._write(f"{LOCAL}/.gitignore", "*\n")
            with suppress(OSError):  # the next write will note it
                Path(self._folder, UNCOMMITTED).mkdir(mode=0o700)
            self._write(f"{UNCOMMITTED}/key", self.key.secret.hex())
            own_check = self.key.hashed(hash_data([check, tables]))
            self._write(f"{UNCOMMITTED}/{address}.json", json.dumps([own_check, tables]))

    def drawing(self, address: str) -> CachedPicture | None:
        svg, _, words = (self._read(f"{PICTURES}/{address}.svg") or "").rpartition("\n<!--")
        with suppress(ValueError, TypeError, RecursionError):
            description, warning, check = json.loads(words.rstrip().removesuffix("-->"))
            is_whole = check == _check_of_picture(address, svg, description, warning)
            if is_whole and (picture := checked_picture(svg)):
                return CachedPicture(picture, description, warning)
        return None

    def store_drawing(self, address: str, drawing: CachedPicture) -> None:
        svg, texts = drawing.picture.pack(), (drawing.description, drawing.warning)
        words = json.dumps([*texts, _check_of_picture(address, svg, *texts)])
        words = words.replace("-", r"\u002d")  # for XML's sake
        self._write(f"{PICTURES}/{address}.svg", f"{svg}\n<!--{words}-->\n")

    def site(self, root: Path, part: str) -> str:
        """Give the address of a site. ``part`` tells apart the batches of one docs root."""
        return hash_data([relative(root, self._folder or root), part])

    def sites(self) -> list[str]:
        return list(filter(ADDRESS.fullmatch, self._list(SITES)))

    def figures(self, site: str) -> list[FigureRecord | GradvizError]:
        """Give the record of each block in the site's last build, or what is wrong with it."""
        figures: list[FigureRecord | GradvizError] = []
        for name in filter(FILE_NAME.fullmatch, self._list(f"{SITES}/{site}")):
            path = f"{SITES}/{site}/{name}"
            try:
                figures.append(read_figure(self._read(path) or "", str(Path(self._folder or "", path))))
            except GradvizError as error:
                figures.append(error)
        return figures

    def store_figures(self, site: str, figures: Iterable[FigureRecord]) -> None:
        """Record what a site has now, so that the folder alone says what changed and what can be deleted."""
        # After a failed write, the new records would name files that are not there.
        if not self._folder or not os.path.isdir(self._folder) or self.write_error:
            return
        texts = figure_files(figures)
        for name, text in texts.items():
            self._write(f"{SITES}/{site}/{name}", text)
        folder = self._folder / SITES / site
        with suppress(OSError):  # a record too many only keeps files from being pruned
            if self.write_error:  # an empty folder would say that the site uses nothing
                folder.rmdir()
                return
            if os.path.isdir(folder.parent):
                folder.mkdir(exist_ok=True)
            for name in filter(FILE_NAME.fullmatch, set(os.listdir(folder)) - texts.keys()):
                (folder / name).unlink()
            folder.with_suffix(".json").unlink(missing_ok=True)  # the one list that formats 1 to 3 had

    def _list(self, name: str) -> list[str]:
        with suppress(OSError):
            return sorted(os.listdir(self._folder / name)) if self._folder else []
        return []

    def _read(self, name: str) -> str | None:
        if self._folder:
            with suppress(OSError), open(os.path.join(self._folder, name), "rb", buffering=0) as file:
                data = file.read()
                # git may have converted the line ends.
                return (data.replace(b"\r\n", b"\n") if b"\r" in data else data).decode(errors="replace")
        return None

    def _write(self, name: str, text: str) -> None:
        # A needless write would set off a live server that watches the folder.
        if not self._folder or self._read(name) == text:
            return
        try:
            # Only in an empty folder: after that, the file is the author's to edit or delete.
            if not self._has_written:
                self._folder.mkdir(parents=True, exist_ok=True)
                if not os.listdir(self._folder):
                    (self._folder / ".gitignore").write_bytes(_IGNORED.encode())
            write_atomically(self._folder / name, text.encode())
            self._has_written = True
        except OSError as error:
            self.write_error = error


def write_atomically(path: Path, data: bytes) -> None:
    if not os.path.isdir(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(16).hex()}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def _check_of_picture(*texts: str) -> str:
    return hash_bytes("\0".join(texts).encode(errors="backslashreplace"))

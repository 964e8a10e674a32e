"""The cache folder: runs as JSON, pictures as SVG, and a record of what each site uses."""

import json
import os
import re
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from . import graph_json
from .dependencies import Used
from .drawing.svg_check import is_our_svg
from .graph import Graph
from .hashing import hash_data, relative

VERSION = 2
RUNS, PICTURES, SITES = "runs", "pictures", "sites"
DRAFT = re.compile(r"\.[0-9a-f]{32}\.tmp")  # what a killed build can leave behind
_GITIGNORE = "# To commit this cache, delete the next line.\n*\n"


@dataclass(frozen=True)
class Recording:
    """What one block gave."""

    graph: Graph | None  # None: nothing to draw, which is fine for a block with :nofigs:
    source: str = ""  # of a package.module:function, which only a worker can find


@dataclass(frozen=True)
class Entry:
    recorder: str  # the version of the recording code
    recordings: tuple[Recording, ...]
    used: Used


class Cache:
    """With no folder, it holds nothing. A damaged file is a miss, and a failed write is only noted."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self.write_error: OSError | None = None

    def entry(self, address: str) -> Entry | str:
        """The entry, or the reason why there is none."""
        text = self._read(f"{RUNS}/{address}.json")
        if text is None:
            return "it is new or was edited"
        try:
            data = json.loads(text)
            if data["version"] > VERSION:
                return "its cache entry is from a newer gradviz-docs"
            return _entry_from(data)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return "its cache entry is damaged"

    def store_entry(self, address: str, entry: Entry) -> None:
        blocks = [
            {"graph": recording.graph and graph_json.to_data(recording.graph), "source": recording.source}
            for recording in entry.recordings
        ]
        data = {"version": VERSION, "recorder": entry.recorder, "used": asdict(entry.used), "blocks": blocks}
        self._write(f"{RUNS}/{address}.json", json.dumps(data, separators=(",", ":")) + "\n")

    def picture(self, address: str) -> str | None:
        svg = (self._read(f"{PICTURES}/{address}.svg") or "").rstrip()
        return svg if is_our_svg(svg) else None

    def store_picture(self, address: str, svg: str) -> None:
        self._write(f"{PICTURES}/{address}.svg", svg + "\n")

    def store_usage(self, root: Path, part: str, runs: Iterable[str], pictures: Iterable[str]) -> None:
        """Record what a site uses now, so that the folder alone says what can be deleted."""
        if self._folder and os.path.isdir(self._folder):
            name = f"{SITES}/{hash_data([relative(root, self._folder), part])}.json"
            data = {"version": VERSION, "runs": sorted(set(runs)), "pictures": sorted(set(pictures))}
            self._write(name, json.dumps(data, indent=1) + "\n")

    def _read(self, name: str) -> str | None:
        if self._folder:
            with suppress(OSError):
                return (self._folder / name).read_text("utf-8", errors="replace")
        return None

    def _write(self, name: str, text: str) -> None:
        # A needless write would set off a live server that watches the folder.
        if not self._folder or self._read(name) == text:
            return
        try:
            # Only in an empty folder: after that, the file is the author's to edit or delete.
            self._folder.mkdir(parents=True, exist_ok=True)
            if not os.listdir(self._folder):
                (self._folder / ".gitignore").write_bytes(_GITIGNORE.encode())
            write_atomically(self._folder / name, text.encode())
        except OSError as error:
            self.write_error = error


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _entry_from(data: Any) -> Entry:
    recordings = tuple(
        Recording(None if block["graph"] is None else graph_json.from_data(block["graph"]), block["source"])
        for block in data["blocks"]
    )
    texts = [data["recorder"], *(recording.source for recording in recordings)]
    texts += [value for table in data["used"].values() for value in table.values() if value is not None]
    names = data["used"]["distributions"]
    if not all(isinstance(text, str) for text in texts) or not all(
        re.fullmatch(r"[\w.-]+", n) for n in names
    ):
        raise TypeError
    return Entry(data["recorder"], recordings, Used(**data["used"]))

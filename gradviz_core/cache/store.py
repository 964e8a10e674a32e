"""The cache folder: runs as JSON, pictures as SVG, and a record of what each site uses."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..graph.packed import PackedGraph
from ..hashing import hash_data, relative
from ..picture.model import CachedPicture
from ..picture.sanitize import checked_picture
from .dependencies import Used

VERSION = 3
RUNS, PICTURES, SITES = "runs", "pictures", "sites"
DRAFT = re.compile(r"\.[0-9a-f]{32}\.tmp")  # what a killed build can leave behind
# The tables that older entries lack.
_LATER = ("homes", "code", "builds", "imports", "listings", "variables", "written")
_LATER_TEXTS = ("printed", "remark")
_GITIGNORE = "# To commit this cache, delete the next line.\n*\n"


class BlockOutput(NamedTuple):
    """What one block gave."""

    graph: PackedGraph | None  # None: nothing to draw, which is fine for a block with :nofigs:
    source: str = ""  # of a package.module:function, which only a worker can find
    printed: str = ""  # if the block asks to show it
    remark: str = ""  # for the build's log


class Entry(NamedTuple):
    recorder: str  # the version of the recording code
    outputs: tuple[BlockOutput, ...]
    used: Used


class Cache:
    """With no folder, it holds nothing. A damaged file is a miss, and a failed write is only noted."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._has_written = False
        self.write_error: OSError | None = None

    def entry(self, address: str) -> Entry | str:
        """The entry, or the reason why there is none."""
        text = self._read(f"{RUNS}/{address}.json")
        if text is None:
            return "it is new or was edited"
        try:
            data, graphs = _parse_entry(text)
            if data["version"] > VERSION:
                return "its cache entry is from a newer gradviz-docs"
            return _entry_from(data, graphs)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return "its cache entry is damaged"

    def store_entry(self, address: str, entry: Entry) -> None:
        data = {"version": VERSION, "recorder": entry.recorder, "used": entry.used._asdict()}
        head = json.dumps(data, separators=(",", ":")).removesuffix("}")
        blocks = ",".join(map(_block_json, entry.outputs))
        self._write(f"{RUNS}/{address}.json", f'{head},"blocks":[{blocks}]}}\n')

    def drawing(self, address: str) -> CachedPicture | None:
        svg, _, words = (self._read(f"{PICTURES}/{address}.svg") or "").rpartition("\n<!--")
        with suppress(ValueError, TypeError, RecursionError):
            description, warning = json.loads(words.rstrip().removesuffix("-->"))
            if type(description) is type(warning) is str and (picture := checked_picture(svg)):
                return CachedPicture(picture, description, warning)
        return None

    def store_drawing(self, address: str, drawing: CachedPicture) -> None:
        words = json.dumps([drawing.description, drawing.warning]).replace("-", r"\u002d")  # for XML's sake
        self._write(f"{PICTURES}/{address}.svg", f"{drawing.picture.pack()}\n<!--{words}-->\n")

    def store_usage(self, root: Path, part: str, runs: Iterable[str], pictures: Iterable[str]) -> None:
        """Record what a site uses now, so that the folder alone says what can be deleted."""
        if self._folder and os.path.isdir(self._folder):
            name = f"{SITES}/{hash_data([relative(root, self._folder), part])}.json"
            data = {"version": VERSION, "runs": sorted(set(runs)), "pictures": sorted(set(pictures))}
            self._write(name, json.dumps(data, indent=1) + "\n")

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
                    (self._folder / ".gitignore").write_bytes(_GITIGNORE.encode())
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


def _block_json(output: BlockOutput) -> str:
    graph = output.graph
    stored = f'"digest":"{graph.digest}","graph":\n{graph.text}\n' if graph else '"graph":null'
    texts = {name: text for name, text in output._asdict().items() if name in _LATER_TEXTS and text}
    return f"{{{stored},{json.dumps({'source': output.source, **texts}, separators=(',', ':'))[1:]}"


def _parse_entry(text: str) -> tuple[Any, list[PackedGraph | None] | None]:
    """Each graph has a line to itself. Where their digests hold, those lines are passed over."""
    lines = text.rstrip().split("\n")
    packed = {graph.digest: graph for graph in map(PackedGraph, lines[1::2])}
    with suppress(ValueError, LookupError, TypeError):
        data = json.loads("true".join(lines[::2]))
        graphs = [None if block["graph"] is None else packed[block["digest"]] for block in data["blocks"]]
        return data, graphs
    return json.loads(text), None


def _checked(graph: Any) -> PackedGraph | None:
    return None if graph is None else PackedGraph.of(PackedGraph.of_data(graph).unpack())


def _entry_from(data: Any, graphs: list[PackedGraph | None] | None) -> Entry:
    graphs = graphs or [_checked(block["graph"]) for block in data["blocks"]]
    outputs = tuple(
        BlockOutput(graph, block["source"], *(block.get(name, "") for name in _LATER_TEXTS))
        for graph, block in zip(graphs, data["blocks"], strict=True)
    )
    texts = [data["recorder"], *(text for output in outputs for text in output[1:])]
    texts += [value for table in data["used"].values() for value in table.values() if value is not None]
    used = Used(**{name: {} for name in _LATER} | data["used"])
    names = [*used.distributions, *used.builds, *filter(None, used.imports.values())]
    if not all(isinstance(text, str) for text in texts) or not all(
        re.fullmatch(r"[\w.-]+", n) for n in names
    ):
        raise TypeError
    return Entry(data["recorder"], outputs, used)

"""The cache folder: runs as JSON, pictures as SVG, and a record of what each site uses."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..graph.packed import PackedGraph
from ..hashing import hash_bytes, hash_data, relative
from ..picture.model import CachedPicture
from ..picture.sanitize import checked_picture
from .used import Used

VERSION = 4
RUNS, PICTURES, SITES = "runs", "pictures", "sites"
DRAFT = re.compile(r"\.[0-9a-f]{32}\.tmp")  # what a killed build can leave behind
_FIRST_TABLES = ("files", "modules", "depends", "distributions")  # older entries may lack the others
_LATER_TEXTS = ("printed", "remark", "definition")
_GITIGNORE = "# To commit this cache, delete the next line.\n*\n"


class BlockOutput(NamedTuple):
    """What one block gave."""

    graph: PackedGraph | None  # None: nothing to draw, which is fine for a block with :nofigs:
    source: str = ""  # of a package.module:function, which only a worker can find
    printed: str = ""  # if the block asks to show it
    remark: str = ""  # for the build's log
    definition: str = ""  # stands in for a source that the page does not show


class Entry(NamedTuple):
    recorder: str  # the version of the recording code
    outputs: tuple[BlockOutput, ...]
    used: Used
    version: int = VERSION  # of the format that it was read from


class Cache:
    """The files of a cache folder. With no folder, it holds nothing.

    A damaged file is a miss, and a failed write is only noted.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._has_written = False
        self.write_error: OSError | None = None

    def entry(self, address: str) -> Entry | str:
        """Give the entry, or the reason why there is none."""
        text = self._read(f"{RUNS}/{address}.json")
        if text is None:
            return "it is new or was edited"
        try:
            data, graphs = _parse_entry(text)
            if data["version"] > VERSION:
                return "its cache entry is from a newer gradviz-docs"
            if ("check" in data or data["version"] > 3) and data["check"] != _check_of(address, data):
                raise ValueError
            return _entry_from(data, graphs)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return "its cache entry is damaged"

    def store_entry(self, address: str, entry: Entry) -> None:
        data = {"version": VERSION, "recorder": entry.recorder, "used": entry.used._asdict()}
        blocks = list(map(_block_data, entry.outputs))
        head = _json({**data, "check": _check_of(address, {**data, "blocks": blocks})}).removesuffix("}")
        lines = ",".join(map(_block_json, blocks, entry.outputs))
        self._write(f"{RUNS}/{address}.json", f'{head},"blocks":[{lines}]}}\n')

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


def _json(data: object) -> str:
    return json.dumps(data, separators=(",", ":"))


def _check_of(address: str, data: Any) -> str:
    """Hash an entry's content, however its JSON is laid out. Each graph's digest stands for the graph."""
    blocks = [{**block, "graph": None} for block in data["blocks"]]
    return hash_data([address, data["recorder"], data["used"], blocks])


def _check_of_picture(*texts: str) -> str:
    return hash_bytes("\0".join(texts).encode(errors="backslashreplace"))


def _block_data(output: BlockOutput) -> dict[str, str]:
    texts = {name: text for name, text in output._asdict().items() if name in _LATER_TEXTS and text}
    digest = {"digest": output.graph.digest} if output.graph else {}
    return {**digest, "source": output.source, **texts}


def _block_json(data: dict[str, str], output: BlockOutput) -> str:
    graph = f"\n{output.graph.text}\n" if output.graph else "null"
    return f'{_json(data).removesuffix("}")},"graph":{graph}}}'


def _parse_entry(text: str) -> tuple[Any, list[PackedGraph | None] | None]:
    """Give its data, and its graphs if each has a line to itself. Those lines are then not parsed."""
    lines = text.rstrip().split("\n")
    try:
        data = json.loads("true".join(lines[::2]))
        digests = [None if block["graph"] is None else block["digest"] for block in data["blocks"]]
    except (ValueError, LookupError, TypeError):
        digests = []
    if len(lines) == 1 or len(lines) != 2 * sum(map(bool, digests)) + 1:  # a formatter has been at work
        return json.loads(text), None
    packed = {graph.digest: graph for graph in map(PackedGraph, lines[1::2])}
    return data, [packed[digest] if digest else None for digest in digests]


def _graph_in(block: Any, version: int) -> PackedGraph | None:
    if block["graph"] is None:
        return None
    graph = PackedGraph.of_data(block["graph"])
    if version <= 3:  # its digest depends on the order of its keys
        graph.unpack()
    elif graph.digest != block["digest"]:
        raise ValueError
    return graph


def _entry_from(data: Any, graphs: list[PackedGraph | None] | None) -> Entry:
    graphs = graphs or [_graph_in(block, data["version"]) for block in data["blocks"]]
    outputs = tuple(
        BlockOutput(graph, block["source"], *(block.get(name, "") for name in _LATER_TEXTS))
        for graph, block in zip(graphs, data["blocks"], strict=True)
    )
    texts = [data["recorder"], *(text for output in outputs for text in output[1:])]
    texts += [value for table in data["used"].values() for value in table.values() if value is not None]
    later_tables: dict[str, Any] = {name: {} for name in Used._fields if name not in _FIRST_TABLES}
    used = Used(**later_tables | data["used"])
    names = [*used.distributions, *used.builds, *filter(None, used.imports.values())]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError
    if not all(re.fullmatch(r"[\w.-]+", name) for name in names):
        raise TypeError
    return Entry(data["recorder"], outputs, used, data["version"])

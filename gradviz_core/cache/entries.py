"""A cache entry and its text, which has a row of a table or of a graph on each line, for git's diffs."""

import json
import re
from itertools import pairwise
from typing import Any, NamedTuple

from ..graph.packed import PackedGraph
from ..hashing import hash_data
from .used import Used

VERSION = 4
_FIRST_TABLES = ("files", "modules", "depends", "distributions")  # older entries may lack the others
_LATER_TEXTS = ("printed", "remark", "definition")
# Only a graph's lines begin with a tab. Without those breaks it is its packed text, and needs no parsing.
_BREAK = "\n\t"
_GRAPH = re.compile(r"((?:\n\t.*)+)")
_parse_at = json.JSONDecoder().raw_decode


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
    check: str = ""  # that it was read with

    def graph_of(self, block: int) -> PackedGraph | None:
        return self.outputs[block].graph if 0 <= block < len(self.outputs) else None


def entry_text(address: str, entry: Entry) -> tuple[str, str]:
    """Give the text, and the check in it.

    That covers the whole entry, so the lines of two runs that a merge has put together are a damaged one.
    """
    blocks = list(map(_block_data, entry.outputs))
    data = {"recorder": entry.recorder, "used": entry.used._asdict(), "blocks": blocks}
    check = _check_of(address, data)
    first, *rest = json.dumps({"version": VERSION, "check": check, **data}, indent=1).split('"graph": true')
    graphs = (_BREAK.join(_lines(output.graph.text)) for output in entry.outputs if output.graph)
    parts = (f'"graph":{_BREAK}{graph}{after}' for graph, after in zip(graphs, rest, strict=True))
    return f"{first}{''.join(parts)}\n", check


def read_entry(address: str, text: str) -> Entry | str:
    """Give the entry, or the reason why the text is none."""
    try:
        data, graphs = _parse_entry(text)
        if data["version"] > VERSION:
            return "its cache entry is from a newer gradviz-docs"
        if ("check" in data or data["version"] > 3) and data["check"] != _check_of(address, data):
            raise ValueError
        return _entry_from(data, graphs)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return "its cache entry is damaged"


def _lines(text: str) -> list[str]:
    """Give compact JSON in pieces, with one for each row of each table."""
    cuts = [0]
    cuts.append(_add_cuts(text, 0, cuts))
    return [text[start:end] for start, end in pairwise(cuts)]


def _add_cuts(text: str, at: int, cuts: list[int]) -> int:
    """Add where the lines of the value that begins here end, but for its last. Give where the value ends.

    Rows are parsed one by one. All at once, they would have the collector search the whole docs process.
    """
    if not text.startswith(("{", "[{"), at):
        return _parse_at(text, at)[1]
    is_table = text[at] == "["
    cuts.append(at := at + 1)
    while text[at] not in "]}":
        row_or_key, end = _parse_at(text, at)
        if not is_table:
            end = _add_cuts(text, end + 1, cuts)
        elif "nodes" in row_or_key:
            _add_cuts(text, at, cuts)
        cuts.append(at := end + (text[end] == ","))
    return at + 1


def _check_of(address: str, data: Any) -> str:
    """Hash an entry's content, however its JSON is laid out. Each graph's digest stands for the graph."""
    blocks = [{**block, "graph": None} for block in data["blocks"]]
    return hash_data([address, data["recorder"], data["used"], blocks])


def _block_data(output: BlockOutput) -> dict[str, object]:
    texts = {name: text for name, text in output._asdict().items() if name in _LATER_TEXTS and text}
    digest = {"digest": output.graph.digest} if output.graph else {}
    return {**digest, "source": output.source, **texts, "graph": True if output.graph else None}


def _parse_entry(text: str) -> tuple[Any, list[PackedGraph | None] | None]:
    """Give its data, and its graphs if they are laid out as we do it. Those are then not parsed."""
    parts = _GRAPH.split(text)
    packed = [PackedGraph(part.replace(_BREAK, "")) for part in parts[1::2]]
    try:
        data = json.loads(" true".join(parts[::2]))
        by_digest = {graph.digest: graph for graph in packed}
        return data, [
            None if block["graph"] is None else by_digest[block["digest"]] for block in data["blocks"]
        ]
    except (ValueError, LookupError, TypeError):  # an earlier format, or a formatter has been at work
        return json.loads(text), None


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
    return Entry(data["recorder"], outputs, used, data["version"], data.get("check", ""))

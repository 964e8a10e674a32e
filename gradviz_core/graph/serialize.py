"""The stored form of a graph. Users keep these files, so every later release must read them all."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec

from ..errors import GradvizError
from .model import MAX_NODES, MOST_PANELS, ForwardPass, Graph

FORMAT = "autograd-graph"
VERSION = 4
# For each table, the fields that hold indices, and the table that those point into.
_REFERENCES = {
    "nodes": {"call": "calls", "line": "lines", "forward_call": "forward.calls", "parameter": "parameters"},
    "edges": {"tail": "nodes", "head": "nodes", "storage": "storages"},
    "calls": {
        "parameters": "parameters",
        "module": "forward.modules",
        "inputs": "forward.tensors",
        "outputs": "forward.tensors",
    },
    "names": {"node": "nodes", "calls": "calls", "parameter": "parameters"},
    "forward.tensors": {"maker": "forward.calls", "parameter": "parameters", "node": "nodes"},
    "forward.calls": {
        "inputs": "forward.tensors",
        "call": "calls",
        "statement": "forward.statements",
        "inside": "forward.calls",
        "library_function": "forward.library_functions",
    },
    "forward.idle": {"call": "calls"},
    "forward.statements": {"line": "lines", "function": "forward.functions"},
    "forward.functions": {"statement": "forward.statements", "call": "calls"},
}
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_HEAD = {"format": FORMAT, "version": VERSION, "nodes": (), "edges": ()}
# A norm is the only float of a graph. Below 1e-4 and from 1e16, msgspec spells it otherwise than Python does.
_ODD_NORM = re.compile(rb'"norm":(0\.0000\d+|[\d.]+e(?:-\d\b|\d+))')


def to_data(graph: Graph) -> dict[str, Any]:
    """Give the graph as JSON values. Fields at their default are left out."""
    return {**_HEAD, **msgspec.to_builtins(graph)}


def quickly_packed(graph: Graph) -> str | None:
    """Give the text of ``PackedGraph.of_data`` in a fraction of the time, or None if it is not all ASCII."""
    try:
        fields = _FIELDS.decode(msgspec.json.encode(graph, order="sorted"))
    except UnicodeError:  # half a surrogate pair
        return None
    text = msgspec.json.encode({**_HEAD, **fields}, order="sorted")
    if not text.isascii() or b"\x7f" in text:
        return None
    return _ODD_NORM.sub(lambda found: b'"norm":%r' % float(found[1]), text).decode()


def dumps(graph: Graph) -> str:
    """Give the graph as JSON with one node or edge a line, so that a committed file diffs well."""

    def text(item: Any, indent: str) -> str:
        if isinstance(item, dict):
            rows = [f'"{key}": {text(part, f"{indent} ")}' for key, part in item.items()]
            ends = "{}"
        elif isinstance(item, tuple) and item and isinstance(item[0], dict):
            rows = [text(row, f"{indent} ") if "nodes" in row else json.dumps(row) for row in item]
            ends = "[]"
        else:
            return json.dumps(item)
        return ends[0] + ",".join(f"\n{indent} {row}" for row in rows) + f"\n{indent}{ends[1]}"

    return text(to_data(graph), "") + "\n"


class _Head(msgspec.Struct):
    format: str
    version: int


def loads(text: str) -> Graph:
    # This is twice as quick. The other way takes half a surrogate pair too, and says what is damaged.
    with suppress(msgspec.MsgspecError, UnicodeError, RecursionError):
        head = msgspec.json.decode(text, type=_Head)
        if head.format == FORMAT and head.version <= VERSION:
            return _checked(msgspec.json.decode(text, type=Graph))
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _damaged(f"it is not valid JSON: {error}") from None
    return from_data(data)


def from_data(data: Any) -> Graph:
    """Build a graph from parsed JSON, which is not trusted."""
    if type(data) is not dict or data.get("format") != FORMAT or type(data.get("version")) is not int:
        raise _damaged(f'it lacks "format": "{FORMAT}" or a version')
    if data["version"] > VERSION:
        raise GradvizError(
            f"This graph was saved in format {data['version']} by a newer gradviz-docs, and this one reads "
            f"up to format {VERSION}. Upgrade gradviz-docs."
        )
    if type(data.get("nodes")) is list and len(data["nodes"]) > MAX_NODES:
        raise too_many_nodes()
    try:
        graph = msgspec.convert(data, Graph)
    except (msgspec.ValidationError, RecursionError) as error:
        raise _damaged(ascii(str(error).replace("`", "").replace("$.", ""))[1:-1][:200]) from None
    return _checked(graph)


def _checked(graph: Graph) -> Graph:
    if len(graph.nodes) > MAX_NODES:
        raise too_many_nodes()
    if len(graph.others) >= MOST_PANELS or any(other.others for other in graph.others):
        raise _damaged(f"it compares more than {MOST_PANELS} graphs")
    for panel in graph.panels:
        _check_references(panel)
    return graph


def _check_references(graph: Graph) -> None:
    nodes = graph.nodes
    calls = graph.calls or ()
    forward = graph.forward or ForwardPass()
    if not nodes:
        raise _damaged("it has no nodes")
    tables: dict[str, Sequence[Any]] = {
        **msgspec.structs.asdict(graph),
        **{f"forward.{name}": rows for name, rows in msgspec.structs.asdict(forward).items()},
        "calls": calls,
    }
    for name, references in _REFERENCES.items():
        for field, target in references.items():
            count = len(tables[target])
            for index, value in enumerate(map(attrgetter(field), tables[name])):
                if value is not None and (value if type(value) is int else _highest(value)) >= count:
                    raise _damaged(f'the "{field}" of {name}[{index}] is not in "{target}"')
    for index, edge in enumerate(graph.edges):
        if edge.kind == "saved" and (nodes[edge.tail].kind == "op" or nodes[edge.head].kind != "op"):
            raise _damaged(f"edges[{index}] does not run from a saved tensor to an operation")
        if edge.kind == "detach" and nodes[edge.head].kind != "input":
            raise _damaged(f"edges[{index}] does not end at a detached input")
    for index, call in enumerate(calls):
        if call.caller is not None and call.caller >= index:
            raise _damaged(f"calls[{index}] comes before its caller")
    for index, forward_call in enumerate(forward.calls):
        makers = (forward.tensors[tensor].maker for tensor in forward_call.inputs)
        if any(maker is not None and maker >= index for maker in makers):
            raise _damaged(f"forward.calls[{index}] comes before one of its inputs")
        if forward_call.inside is not None and forward_call.inside <= index:
            raise _damaged(f"forward.calls[{index}] ends after the call around it")


def _highest(reference: Any) -> int:
    if isinstance(reference, tuple):
        return max([item if type(item) is int else _highest(item) for item in reference], default=-1)
    return reference if isinstance(reference, int) else -1


def too_many_nodes() -> GradvizError:
    return GradvizError(f"The graph is over the limit of {MAX_NODES:,} nodes. Draw fewer steps or layers.")


def _damaged(reason: str) -> GradvizError:
    return GradvizError(
        f"This is not a saved autograd graph ({reason}). "
        "Save one with: autograd-graph draw SOURCE -o graph.json"
    )

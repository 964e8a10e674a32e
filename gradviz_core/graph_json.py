"""The stored form of a graph. Users keep these files, so every later release must read them all."""

import json
from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar, get_args

from .graph import MAX_NODES, Call, Edge, EdgeKind, Gap, Graph, Mark, Node, NodeKind, SavedState
from .problem import GradvizError

FORMAT = "autograd-graph"
VERSION = 2

_Item = TypeVar("_Item", Node, Edge, Call)
_Check = Callable[[Any], bool]


def _one_of(literal: Any) -> _Check:
    allowed = get_args(literal)
    return lambda value: value in allowed


def _list_of(check: _Check) -> _Check:
    return lambda value: type(value) is list and all(map(check, value))


def _is_text(value: Any) -> bool:
    return type(value) is str


def _is_count(value: Any) -> bool:
    return type(value) is int and value >= 0


_is_shape = _list_of(lambda size: _is_count(size) or _is_text(size))
_NODE: dict[str, _Check] = {
    "kind": _one_of(NodeKind),
    "name": _is_text,
    "shape": _is_shape,
    "attrs": _list_of(lambda pair: _list_of(_is_text)(pair) and len(pair) == 2),
    "marks": _list_of(_one_of(Mark)),
    "call": _is_count,
    "order": _is_count,
}
_EDGE: dict[str, _Check] = {
    "tail": _is_count,
    "head": _is_count,
    "kind": _one_of(EdgeKind),
    "shape": _is_shape,
    "output_nr": _is_count,
    "slot": _is_text,
    "state": _one_of(SavedState),
    "own": lambda value: type(value) is bool,
}
_CALL: dict[str, _Check] = {"name": _is_text, "kind": _is_text, "caller": _is_count, "gradient": _is_count}


def to_data(graph: Graph) -> dict[str, Any]:
    """The graph as JSON values. Fields at their default are left out."""
    data = {
        "format": FORMAT,
        "version": VERSION,
        "nodes": _write(graph.nodes, Node),
        "edges": _write(graph.edges, Edge),
    }
    if graph.calls is not None:
        data["calls"] = _write(graph.calls, Call)
    return {**data, "gaps": graph.gaps} if graph.gaps else data


def _write(items: tuple[_Item, ...], kind: type[_Item]) -> list[dict[str, Any]]:
    defaults = {field.name: field.default for field in fields(kind)}
    return [{key: value for key, value in vars(item).items() if value != defaults[key]} for item in items]


def dumps(graph: Graph) -> str:
    """One node or edge a line, so that a committed file diffs well."""

    def value(item: Any) -> str:
        if isinstance(item, list) and item:
            return "[\n  " + ",\n  ".join(map(json.dumps, item)) + "\n ]"
        return json.dumps(item)

    return "{\n" + ",\n".join(f' "{key}": {value(item)}' for key, item in to_data(graph).items()) + "\n}\n"


def loads(text: str) -> Graph:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _damaged(f"it is not valid JSON: {error}") from None
    return from_data(data)


def from_data(data: Any) -> Graph:
    """Build a graph from parsed JSON, which is not trusted."""
    if type(data) is not dict or data.get("format") != FORMAT or not _is_count(data.get("version")):
        raise _damaged(f'it lacks "format": "{FORMAT}" or a version')
    if data["version"] > VERSION:
        raise GradvizError(
            f"This graph was saved in format {data['version']} by a newer gradviz-docs, and this one reads "
            f"up to format {VERSION}. Upgrade gradviz-docs."
        )
    if type(data.get("nodes")) is list and len(data["nodes"]) > MAX_NODES:
        raise too_many_nodes()
    nodes = _read(data.get("nodes"), "nodes", Node, _NODE)
    edges = _read(data.get("edges"), "edges", Edge, _EDGE)
    gaps = data.get("gaps", [])
    if not nodes:
        raise _damaged("it has no nodes")
    if not _list_of(_one_of(Gap))(gaps):
        raise _damaged('"gaps" has a wrong value')
    for index, edge in enumerate(edges):
        if max(edge.tail, edge.head) >= len(nodes):
            raise _damaged(f"edges[{index}] joins a node that is not there")
        if edge.kind == "saved" and (nodes[edge.tail].kind == "op" or nodes[edge.head].kind != "op"):
            raise _damaged(f"edges[{index}] does not run from a saved tensor to an operation")
    calls = _read(data["calls"], "calls", Call, _CALL) if "calls" in data else None
    for index, call in enumerate(calls or ()):
        if call.caller is not None and call.caller >= index:
            raise _damaged(f"calls[{index}] comes before its caller")
    for index, node in enumerate(nodes):
        if node.call is not None and node.call >= len(calls or ()):
            raise _damaged(f"nodes[{index}] names a call that is not there")
    return Graph(nodes, edges, tuple(gaps), calls)


def _read(rows: Any, name: str, kind: type[_Item], checks: dict[str, _Check]) -> tuple[_Item, ...]:
    if not _list_of(lambda row: type(row) is dict)(rows):
        raise _damaged(f'"{name}" is not a list of objects')
    items = []
    for index, row in enumerate(rows):
        for key, value in row.items():
            if key not in checks or not checks[key](value):
                raise _damaged(f"{name}[{index}] has a wrong {json.dumps(key)}")
        try:
            items.append(kind(**{key: _frozen(value) for key, value in row.items()}))
        except TypeError:
            raise _damaged(f"{name}[{index}] is incomplete") from None
    return tuple(items)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if type(value) is list else value


def too_many_nodes() -> GradvizError:
    return GradvizError(f"The graph is over the limit of {MAX_NODES:,} nodes. Draw fewer steps or layers.")


def _damaged(reason: str) -> GradvizError:
    return GradvizError(
        f"This is not a saved autograd graph ({reason}). "
        "Save one with: autograd-graph draw SOURCE -o graph.json"
    )

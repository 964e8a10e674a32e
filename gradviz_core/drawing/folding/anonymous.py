"""An excerpt without what tells equal blocks apart: its path, and its place in the run."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ...graph.model import Call, Graph
from .derived import without_origins
from .naming import shared_start


def anonymous(graph: Graph) -> Graph:
    """Give the excerpt with its names from the module around it, and all its tables numbered afresh."""
    calls, nodes = graph.calls or (), graph.nodes
    innermost = dict.fromkeys(node.call for node in nodes if node.call is not None or node.order is not None)
    paths = [_calls_around(calls, call) for call in innermost]
    shared = shared_start(paths)
    prefix = f"{calls[shared[-1]].name}." if shared else ""
    kept = sorted({call for path in paths for call in path[len(shared) :]})
    # A backward pass stays as the outermost call, so that its operations are still set apart.
    backward_pass = shared[-1] if shared and calls[shared[-1]].gradient else None
    if backward_pass is not None:
        kept.insert(0, backward_pass)

    new_call = _numbered(kept)
    new_order = _numbered(sorted(node.order for node in nodes if node.order is not None))
    new_line = _numbered(node.line for node in nodes)
    new_storage = _numbered(edge.storage for edge in graph.edges)
    owned = (number for call in kept for number in calls[call].parameters)
    new_parameter = _numbered([*(node.parameter for node in nodes), *owned])

    def inner_call(old: int) -> Call:
        if old == backward_pass:
            return Call("", gradient=1)
        call = calls[old]
        parameters = tuple(new_parameter[number] for number in call.parameters)
        caller = None if call.caller is None else new_call.get(call.caller)
        return replace(call, name=call.name.removeprefix(prefix), caller=caller, parameters=parameters)

    inner_nodes = (
        replace(
            node,
            name=node.name if node.kind == "op" else node.name.removeprefix(prefix),
            call=None if node.call is None else new_call.get(node.call),
            order=None if node.order is None else new_order[node.order],
            line=None if node.line is None else new_line[node.line],
            parameter=None if node.parameter is None else new_parameter[node.parameter],
        )
        for node in nodes
    )
    edges = (
        edge if edge.storage is None else replace(edge, storage=new_storage[edge.storage])
        for edge in graph.edges
    )
    return replace(
        without_origins(graph),
        nodes=tuple(inner_nodes),
        edges=tuple(edges),
        calls=tuple(map(inner_call, kept)),
        lines=tuple(graph.lines[old] for old in new_line),
        storages=tuple(graph.storages[old] for old in new_storage),
        parameters=tuple(replace(graph.parameters[old], name="") for old in new_parameter),
        seed="",
    )


def _calls_around(calls: Sequence[Call], call: int | None) -> list[int]:
    """Give a call and its callers, the outermost first."""
    path = []
    while call is not None:
        path.append(call)
        call = calls[call].caller
    return path[::-1]


def _numbered(indices: Iterable[int | None]) -> dict[int, int]:
    """Give each index a new one, in the order in which they first come."""
    return {
        old: new for new, old in enumerate(dict.fromkeys(index for index in indices if index is not None))
    }

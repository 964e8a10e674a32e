"""Graphs that drawing derives from the stored one, by leaving nodes out or adding some.

Each node remembers its origin, so what a pattern selects in the stored graph can be found in any of them.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import asdict, replace

from ...graph.model import Edge, Graph, Node
from ...graph.selection import Selection

# A node of the stored graph. For a node that drawing has added, all that it stands for.
Origin = int | Selection


class Stub(Node, frozen=True):
    """Stands for what lies outside an excerpt."""


class Derived(Graph, frozen=True, kw_only=True):
    origins: tuple[Origin, ...]  # for each node


def origins_of(graph: Graph) -> Sequence[Origin]:
    return graph.origins if isinstance(graph, Derived) else range(len(graph.nodes))


def with_origins(graph: Graph, origins: Iterable[Origin]) -> Graph:
    return Derived(**{**asdict(graph), "origins": tuple(origins)})


def without_origins(graph: Graph) -> Graph:
    return Graph(**{name: getattr(graph, name) for name in Graph.__struct_fields__})


def renumbered(
    graph: Graph, nodes: Mapping[int, Node], edges: Iterable[Edge], added: Mapping[int, Origin] | None = None
) -> Graph:
    """Give the graph with only these nodes and edges. ``added`` has the origins of nodes that it lacked."""
    new = {old: index for index, old in enumerate(nodes)}
    joined = (replace(edge, tail=new[edge.tail], head=new[edge.head]) for edge in edges)
    if forward := graph.forward:
        tensors = (
            tensor if tensor.node is None else replace(tensor, node=new.get(tensor.node))
            for tensor in forward.tensors
        )
        forward = replace(forward, tensors=tuple(tensors))
    part = replace(graph, nodes=tuple(nodes.values()), edges=tuple(joined), forward=forward, names=())
    origins, added = origins_of(graph), added or {}
    return with_origins(part, (added[old] if old in added else origins[old] for old in nodes))


def nodes_with_any(graph: Graph, selection: Selection) -> set[int]:
    """Give the nodes that are selected, or that stand for something selected among other things."""

    def is_selected(origin: Origin) -> bool:
        if isinstance(origin, int):
            return origin in selection.nodes
        return not (
            selection.forward_calls.isdisjoint(origin.forward_calls)
            and selection.tensors.isdisjoint(origin.tensors)
            and selection.parameters.isdisjoint(origin.parameters)
        )

    if not selection:
        return set()
    return {index for index, origin in enumerate(origins_of(graph)) if is_selected(origin)}


def nodes_with_only(graph: Graph, selection: Selection) -> set[int]:
    """Give the nodes that are selected, or that stand for selected calls and nothing else."""
    origins = origins_of(graph)
    return {
        index
        for index in nodes_with_any(graph, selection)
        if isinstance(origin := origins[index], int) or origin.forward_calls <= selection.forward_calls
    }

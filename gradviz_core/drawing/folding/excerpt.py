"""Parts of a graph, as graphs of their own."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from msgspec.structs import replace

from ...graph.model import Edge, Graph, Node
from ...graph.selection import Selection
from .derived import Origin, Stub, origins_of, renumbered


class Outside(NamedTuple):
    """What a stub stands for."""

    name: str
    tensor: int | None = None  # the node that it is named after, if that is a tensor


def without_inputs(graph: Graph, kept: Collection[int] = ()) -> Graph:
    """Give the graph without its inputs.

    One that an operation saved stays as a saved tensor, and a stub too.
    """
    inputs = {index for index, node in enumerate(graph.nodes) if node.kind == "input" and type(node) is Node}
    inputs.difference_update(kept)
    if not inputs:
        return graph
    edges = [
        edge for edge in graph.edges if edge.kind == "saved" or inputs.isdisjoint((edge.tail, edge.head))
    ]
    used = {end for edge in edges for end in (edge.tail, edge.head)}
    nodes = {
        index: replace(node, kind="saved", marks=()) if index in inputs else node
        for index, node in enumerate(graph.nodes)
        if index not in inputs or index in used
    }
    return renumbered(graph, nodes, edges) if nodes else graph


def without_forward_pass(graph: Graph) -> Graph:
    """Give the graph as its nodes alone, so that equal layers give equal excerpts."""
    if not graph.forward:
        return graph
    nodes = (node if node.forward_call is None else replace(node, forward_call=None) for node in graph.nodes)
    calls = (replace(call, module=None, inputs=(), outputs=()) for call in graph.calls or ())
    return replace(graph, nodes=tuple(nodes), calls=tuple(calls), forward=None, names=())


class Excerpts:
    """Takes parts out of one graph. Each costs only as much as it is large."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._touching: list[list[int]] = [[] for _ in graph.nodes]
        for number, edge in enumerate(graph.edges):
            self._touching[edge.tail].append(number)
            self._touching[edge.head].append(number)

    def of(self, members: Collection[int], outside_of: Callable[[Edge, bool], Outside]) -> Graph:
        """Give these nodes, with a stub for each tensor that enters or leaves them.

        ``outside_of`` is given the edge that crosses, and whether it enters.
        """
        graph, inside = self._graph, self._with_guests(members)
        nodes = {index: graph.nodes[index] for index in sorted(inside)}
        stubs: dict[tuple[int, int | None], int] = {}
        origins: dict[int, Origin] = {}
        edges = []
        for number in sorted({number for index in inside for number in self._touching[index]}):
            edge = graph.edges[number]
            enters, source = edge.head in inside, graph.nodes[edge.tail]
            if enters and edge.tail in inside:
                edges.append(edge)
                continue
            if enters and edge.kind == "saved":  # a tensor with a box outside, such as the output
                if edge.tail not in nodes:
                    nodes[edge.tail] = Node(
                        "saved", source.name, source.shape, values=source.values, flags=source.flags
                    )
                edges.append(edge)
                continue
            is_result = source.kind == "op" and source.name != "AccumulateGrad"
            if edge.kind != "flow" or not (enters or is_result):
                continue
            is_new = (edge.tail, edge.output_nr) not in stubs
            stub = stubs.setdefault((edge.tail, edge.output_nr), len(graph.nodes) + len(stubs))
            if is_new:
                name, tensor = outside_of(edge, enters)
                shape = source.shape if edge.shape is None else edge.shape
                value = source.values[edge.output_nr or 0 :][:1]
                nodes[stub] = Stub("input" if enters else "output", name, shape, values=value)
                origins[stub] = Selection() if tensor is None else origins_of(graph)[tensor]
            if enters:
                edges.append(replace(edge, tail=stub, output_nr=None))
            elif is_new:
                edges.append(replace(edge, head=stub, grad=source.grad))
        return replace(renumbered(graph, nodes, edges, origins), hidden_bytes=0)

    def _with_guests(self, members: Collection[int]) -> set[int]:
        inside, pending = set(members), list(members)
        while pending:
            sources = self._sources(pending.pop())
            guests = {index for index in sources if index not in inside and self._is_guest(index)}
            inside |= guests
            pending += guests
        return inside

    def _sources(self, index: int) -> list[int]:
        edges = (self._graph.edges[number] for number in self._touching[index])
        return [edge.tail for edge in edges if edge.head == index and edge.kind != "detach"]

    def _is_guest(self, index: int) -> bool:
        """Say whether a node is part of each excerpt that uses it, as a weight or a saved tensor is."""
        node = self._graph.nodes[index]
        if node.name == "AccumulateGrad" and node.kind == "op":
            return any("parameter" in self._graph.nodes[leaf].marks for leaf in self._sources(index))
        return node.kind == "saved" or "parameter" in node.marks or (node.kind == "input" and not node.name)

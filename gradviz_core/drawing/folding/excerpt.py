"""Parts of a graph, as graphs of their own."""

from collections.abc import Callable, Collection, Iterable

from msgspec.structs import replace

from ...graph.model import Edge, Graph, Node
from .stubs import Stub


def renumbered(graph: Graph, nodes: dict[int, Node], edges: Iterable[Edge]) -> Graph:
    new = {old: index for index, old in enumerate(nodes)}
    joined = (replace(edge, tail=new[edge.tail], head=new[edge.head]) for edge in edges)
    if forward := graph.forward:
        moved = (one if one.node is None else replace(one, node=new.get(one.node)) for one in forward.tensors)
        forward = replace(forward, tensors=tuple(moved))
    return replace(graph, nodes=tuple(nodes.values()), edges=tuple(joined), forward=forward, names=())


def without_inputs(graph: Graph, kept: Collection[int] = ()) -> Graph:
    """An input that an operation saved stays, as a saved tensor. So does a stub."""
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


class Excerpts:
    """Each costs only as much as it is large."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._touching: list[list[int]] = [[] for _ in graph.nodes]
        for number, edge in enumerate(graph.edges):
            self._touching[edge.tail].append(number)
            self._touching[edge.head].append(number)

    def _sources(self, index: int) -> list[int]:
        edges = (self._graph.edges[number] for number in self._touching[index])
        return [edge.tail for edge in edges if edge.head == index and edge.kind != "detach"]

    def _is_guest(self, index: int) -> bool:
        """A weight or a saved tensor is part of each excerpt that uses it."""
        node = self._graph.nodes[index]
        if node.name == "AccumulateGrad" and node.kind == "op":
            return any("parameter" in self._graph.nodes[leaf].marks for leaf in self._sources(index))
        return node.kind == "saved" or "parameter" in node.marks or (node.kind == "input" and not node.name)

    def of(self, members: Collection[int], name_of: Callable[[Edge, bool], str]) -> Graph:
        """These nodes, with a stub for each tensor that enters or leaves them.

        ``name_of`` is given the edge that crosses, and whether it enters.
        """
        graph, inside, pending = self._graph, set(members), list(members)
        while pending:
            guests = {i for i in self._sources(pending.pop()) if i not in inside and self._is_guest(i)}
            inside |= guests
            pending += guests

        nodes = {index: graph.nodes[index] for index in sorted(inside)}
        stubs: dict[tuple[int, int | None], int] = {}
        edges = []
        for number in sorted({number for index in inside for number in self._touching[index]}):
            edge = graph.edges[number]
            enters, source = edge.head in inside, graph.nodes[edge.tail]
            if enters and edge.tail in inside:
                edges.append(edge)
            elif edge.kind == "flow" and (
                enters or (source.kind == "op" and source.name != "AccumulateGrad")
            ):
                is_new = (edge.tail, edge.output_nr) not in stubs
                stub = stubs.setdefault((edge.tail, edge.output_nr), len(graph.nodes) + len(stubs))
                if is_new:
                    shape = source.shape if edge.shape is None else edge.shape
                    value = source.values[edge.output_nr or 0 :][:1]
                    nodes[stub] = Stub(
                        "input" if enters else "output", name_of(edge, enters), shape, values=value
                    )
                if enters:
                    edges.append(replace(edge, tail=stub, output_nr=None))
                elif is_new:
                    edges.append(replace(edge, head=stub, grad=source.grad))
        return renumbered(graph, nodes, edges)

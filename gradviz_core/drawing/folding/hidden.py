"""What the ``hide`` option takes out of a picture. Edges pass through what is hidden."""

from collections import defaultdict
from collections.abc import Set
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from ...graph.model import Edge, Graph
from ...graph.selection import Selection
from .derived import Stub, nodes_with_only, renumbered


def hidden_nodes(graph: Graph, hidden: Selection) -> set[int]:
    """Give the nodes that a selection hides, in either kind of picture. An output or a stub is never one."""
    if not hidden:
        return set()
    nodes = graph.nodes
    gone = {index for index, node in enumerate(nodes) if node.kind == "op" and node.call in hidden.calls}
    if gone:
        gone |= _own_weights(graph, gone)
    gone |= nodes_with_only(graph, hidden)
    return {index for index in gone if nodes[index].kind != "output" and not isinstance(nodes[index], Stub)}


def _own_weights(graph: Graph, operations: Set[int]) -> set[int]:
    """Give the weights that only these operations use, each with its AccumulateGrad."""
    nodes, users, weights = graph.nodes, defaultdict(set), set[int]()
    for edge in graph.edges:
        users[edge.tail].add(edge.head)
    for index, node in enumerate(nodes):
        if "parameter" in node.marks:
            own = {index, *(user for user in users[index] if nodes[user].name == "AccumulateGrad")}
            if all(user in operations or user in own for member in own for user in users[member]):
                weights |= own
    return weights


def without_hidden(graph: Graph, selection: Selection) -> Graph:
    """Give the graph without the hidden nodes, and with edges in place of the ways through them."""
    if not (hidden := hidden_nodes(graph, selection)):
        return graph
    try:
        exits = _exits(graph, hidden)
    except CycleError:  # only a damaged file has one
        return graph
    edges = []
    for edge in graph.edges:
        if edge.tail in hidden:
            continue
        if edge.head not in hidden:
            edges.append(edge)
        elif edge.kind == "flow":
            edges += (_joined(graph, edge, last) for last in exits[edge.head].values())
    used = {end for edge in edges for end in (edge.tail, edge.head)}
    shown = {
        index: node
        for index, node in enumerate(graph.nodes)
        if index not in hidden and (node.kind != "saved" or index in used)
    }
    lost = {edge.storage for edge in graph.edges} - {edge.storage for edge in edges}
    storages = (graph.storages[number] for number in lost if number is not None)
    size = sum(
        storage.size for storage in storages if not storage.parameter and not storage.is_counted_outside
    )
    return replace(renumbered(graph, shown, edges), hidden_bytes=size) if shown else graph


def _exits(graph: Graph, hidden: Set[int]) -> dict[int, dict[int, Edge]]:
    """Give for each hidden node the edges by which what passes through it comes out, by their head."""
    flows: dict[int, list[Edge]] = defaultdict(list)
    for edge in graph.edges:
        if edge.kind == "flow" and edge.tail in hidden:
            flows[edge.tail].append(edge)
    exits: dict[int, dict[int, Edge]] = {}
    later = {index: [edge.head for edge in flows[index] if edge.head in hidden] for index in sorted(hidden)}
    for index in TopologicalSorter(later).static_order():
        exits[index] = {}
        for edge in flows[index]:
            exits[index] |= exits.get(edge.head, {edge.head: edge})
    return exits


def _joined(graph: Graph, first: Edge, last: Edge) -> Edge:
    edge = replace(first, head=last.head, place=last.place, cut=first.cut or last.cut, rule="")
    if graph.nodes[last.tail].name == "AccumulateGrad":  # which passes a gradient on as it is
        return replace(edge, grad=last.grad, rule=last.rule)
    return edge

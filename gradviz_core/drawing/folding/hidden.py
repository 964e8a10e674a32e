"""A graph without what the ``hide`` option names. Edges pass through what is hidden."""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from ...graph import patterns
from ...graph.model import Call, Edge, Graph
from .excerpt import renumbered
from .stubs import Stub


def hidden_calls(calls: Sequence[Call], hide: Sequence[str]) -> set[int]:
    """With the calls inside them."""
    found = {call for pattern in hide for call in patterns.matching_calls(pattern, calls)}
    for index, call in enumerate(calls if found else ()):
        if call.caller in found:
            found.add(index)
    return found


def _hidden_nodes(graph: Graph, hide: Sequence[str]) -> set[int]:
    nodes, calls = graph.nodes, hidden_calls(graph.calls or (), hide)
    found = {index for index, node in enumerate(nodes) if node.kind == "op" and node.call in calls}
    users = defaultdict(set)
    for edge in graph.edges:
        users[edge.tail].add(edge.head)
    # A module takes its weights with it, unless another uses them too.
    for index, node in enumerate(nodes if found else ()):
        steps = {index, *(user for user in users[index] if nodes[user].name == "AccumulateGrad")}
        if "parameter" in node.marks and all(users[step] <= found | steps for step in steps):
            found |= steps
    found.update(index for pattern in hide for index in patterns.matching_nodes(pattern, nodes))
    return {index for index in found if nodes[index].kind != "output" and not isinstance(nodes[index], Stub)}


def without_hidden(graph: Graph, hide: Sequence[str]) -> Graph:
    if not hide or not (hidden := _hidden_nodes(graph, hide)):
        return graph
    flows: dict[int, list[Edge]] = defaultdict(list)
    for edge in graph.edges:
        if edge.kind == "flow" and edge.tail in hidden:
            flows[edge.tail].append(edge)
    # For each hidden node, the edges by which what passes through it comes out, by their head.
    exits: dict[int, dict[int, Edge]] = {}
    later = {index: [edge.head for edge in flows[index] if edge.head in hidden] for index in sorted(hidden)}
    try:
        for index in TopologicalSorter(later).static_order():
            onward = (exits.get(edge.head, {edge.head: edge}) for edge in flows[index])
            exits[index] = {head: edge for some in onward for head, edge in some.items()}
    except CycleError:  # only a damaged file has one
        return graph
    edges = []
    for edge in (edge for edge in graph.edges if edge.tail not in hidden):
        if edge.head not in hidden:
            edges.append(edge)
        elif edge.kind == "flow":
            for last in exits[edge.head].values():
                joined = replace(edge, head=last.head, place=last.place, cut=edge.cut or last.cut, rule="")
                is_next = (
                    graph.nodes[last.tail].name == "AccumulateGrad"
                )  # which passes a gradient on as it is
                edges.append(replace(joined, grad=last.grad, rule=last.rule) if is_next else joined)
    used = {end for edge in edges for end in (edge.tail, edge.head)}
    shown = {
        index: node
        for index, node in enumerate(graph.nodes)
        if index not in hidden and (node.kind != "saved" or index in used)
    }
    return renumbered(graph, shown, edges) if shown else graph

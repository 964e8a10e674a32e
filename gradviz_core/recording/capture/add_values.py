"""Putting the values of the forward pass, and the variables that held them, on a walked graph."""

from collections import defaultdict

from msgspec.structs import replace

from ...graph.model import Graph, Node, Summary
from ..observers.values import Computed
from ..pytorch import autograd
from ..pytorch.autograd import Fn
from ..pytorch.summaries import summarise
from .walk import Walk


def with_values(graph: Graph, walk: Walk, seen: dict[Fn, Computed]) -> Graph:
    nodes = list(graph.nodes)
    uses: defaultdict[int, set[Summary | None]] = defaultdict(set)  # of each leaf
    for fn, index in walk.in_order:
        nodes[index] = _labelled(nodes[index], seen[fn], len(walk.shapes[index]) or 1)
        for place, value in seen[fn].leaves.items():
            leaf = autograd.leaf_of(fn.next_functions[place][0])
            uses[walk.index[id(leaf)]].add(value)

    # A leaf that was used out of our hearing may have changed since, unless a node has it saved intact.
    unsure = {edge.tail for edge in graph.edges if edge.kind == "flow"}
    unsure -= {edge.tail for edge in graph.edges if edge.kind == "saved" and edge.state == "kept"}
    for key, index in walk.index.items():
        value = None
        if index in uses:  # a leaf that was changed between its uses has no single value
            value = next(iter(uses[index])) if len(uses[index]) == 1 else None
        elif type(key) is tuple and key[0] in seen and key[1] in seen[key[0]].values:
            value = seen[key[0]].values[key[1]]
        elif index in walk.tensors and index not in unsure:
            value = summarise(walk.tensors[index])
        if value:
            nodes[index] = replace(nodes[index], values=(value,))
    for position, saved in walk.saves.items():
        tail = graph.edges[position].tail
        if saved.value and nodes[tail].kind == "saved" and not nodes[tail].values:
            nodes[tail] = replace(nodes[tail], values=(saved.value,))
    return replace(graph, nodes=tuple(nodes))


def _labelled(node: Node, computed: Computed, count: int) -> Node:
    values = tuple(map(computed.values.get, range(count)))
    if not computed.variables and not node.variables:  # as with most
        return replace(node, values=values) if any(values) else node
    bound = [computed.variables[nr][0] if nr in computed.variables else "" for nr in range(count)]
    variables = tuple(held or name for held, name in zip(node.variables or [""] * count, bound, strict=True))
    return replace(node, values=values if any(values) else (), variables=variables if any(variables) else ())

"""What is compared: the nodes of an operation picture, or the units of a model picture."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

from ...graph.alignment import Element
from ...graph.differences import Traits
from ...graph.model import Call, Edge, Graph, Node
from ...graph.op_names import forward_name
from ..folding.naming import shared_start
from ..models.folding.units import ModelUnits

_STAGES = {"leaf": 0, "input": 0, "saved": 0, "op": 2, "base": 3, "output": 3}  # an AccumulateGrad is 1


class Computation(NamedTuple):
    elements: list[Element]
    traits: list[Traits]
    places: dict[int, int]  # the element of each node or unit that has one


def telling_inputs(graphs: Sequence[Graph]) -> list[set[int]]:
    """Give the input nodes of each graph that not all the others have."""

    def key(node: Node) -> Hashable:
        return (
            node.name.partition(".")[2] or node.name,
            node.shape,
            node.marks,
            node.shape is None and node.values,
        )

    keys = [
        {at: key(node) for at, node in enumerate(graph.nodes) if node.kind == "input"} for graph in graphs
    ]
    common = set[Hashable].intersection(*(set(own.values()) for own in keys))
    return [{at for at in own if own[at] not in common} for own in keys]


def of_nodes(graph: Graph) -> Computation:
    """Give an element for each node. An AccumulateGrad counts as its leaf, and a saved tensor as none."""
    flows, saves, calls = _by_head(graph, "flow"), _by_head(graph, "saved"), graph.calls or ()
    nodes, paths = graph.nodes, _paths(calls)
    elements, traits, places = computation = Computation([], [], {})
    for index in _in_order(graph, flows):
        node = nodes[index]
        inputs = tuple(places[edge.tail] for edge in _in_argument_order(flows[index]) if edge.tail in places)
        if node.name == "AccumulateGrad" and inputs:
            places[index] = inputs[0]
        elif node.kind != "saved":
            places[index] = len(elements)
            if node.kind in ("leaf", "input"):
                elements.append(
                    Element("", (), node.name, None if node.shape is None else (node.kind, node.shape))
                )
            else:
                class_name = "" if node.call is None else calls[node.call].kind
                elements.append(
                    Element(
                        node.name if node.kind == "op" else node.kind, inputs, paths[node.call], class_name
                    )
                )
            is_frozen = (node.kind == "input" and node.shape is not None) or "no-graph" in node.marks
            traits.append(Traits(node.shape, is_frozen, _saved(saves[index])))
    # An operation's shape is on the edges that leave it.
    for edge in graph.edges:
        if edge.kind == "flow" and not edge.output_nr and nodes[edge.tail].order is not None:
            traits[places[edge.tail]] = traits[places[edge.tail]]._replace(shape=edge.shape)
    return computation


def of_units(units: ModelUnits) -> Computation:
    """Give an element for each unit."""
    saves, paths = _by_head(units.graph, "saved"), _paths(units.calls)
    elements, traits = list[Element](), list[Traits]()
    for unit in units.sequence:
        inputs = tuple(dict.fromkeys(taken.maker for taken in unit.inputs))
        weights = [units.weights[number] for number in unit.weights]
        shapes = unit.shape, *(weight.shape for weight in weights)
        if unit.kind in ("input", "leaf"):
            elements.append(Element("", (), unit.name, unit.shape))
        else:
            class_name = "" if unit.call is None else units.calls[unit.call].kind
            operation = forward_name(unit.name) if unit.kind == "op" else unit.kind
            elements.append(Element(operation, inputs, paths[unit.call], (class_name, *shapes)))
        is_frozen = any(weight.frozen for weight in weights) or (bool(weights) and not unit.is_reached)
        saved = _saved(edge for node in unit.nodes for edge in saves[node])
        traits.append(Traits(shapes, is_frozen or (unit.kind == "leaf" and not unit.nodes), saved))
    return Computation(elements, traits, {position: position for position in range(len(elements))})


def _in_order(graph: Graph, flows: Mapping[int, list[Edge]]) -> Iterable[int]:
    """Give the nodes in the order of the run.

    An export has none, so there any will do that follows the edges.
    """
    nodes = graph.nodes
    ran = sorted(range(len(nodes)), key=lambda at: (nodes[at].kind != "op", nodes[at].order or 0))
    if all(node.order is not None or node.kind != "op" or node.name == "AccumulateGrad" for node in nodes):
        return sorted(
            ran, key=lambda at: 1 if nodes[at].name == "AccumulateGrad" else _STAGES[nodes[at].kind]
        )
    return TopologicalSorter({at: [edge.tail for edge in flows[at]] for at in ran}).static_order()


def _in_argument_order(edges: Sequence[Edge]) -> list[Edge]:
    ordered = [edge for edge in edges if edge.place is None]
    for edge in reversed(edges):
        if edge.place is not None:
            ordered.insert(edge.place, edge)
    return ordered


def _paths(calls: Sequence[Call]) -> dict[int | None, str]:
    """Give each call's path without the model's variable and any wrappers, which differ from panel to
    panel.
    """
    callers = {call.caller for call in calls}
    layers = [call.name.split(".") for at, call in enumerate(calls) if at not in callers and call.parameters]
    is_named = all(call.name for at, call in enumerate(calls) if at in callers and call.caller is None)
    start = max(len(shared_start([path[:-1] for path in layers])), int(is_named))
    return {None: ""} | {at: ".".join(call.name.split(".")[start:]) for at, call in enumerate(calls)}


def _saved(edges: Iterable[Edge]) -> Hashable:
    """Give what stays in memory. A checkpoint leaves that to a hook."""
    return frozenset((edge.slot, edge.state == "hooked") for edge in edges)


def _by_head(graph: Graph, kind: str) -> dict[int, list[Edge]]:
    edges = defaultdict(list)
    for edge in graph.edges:
        if edge.kind == kind:
            edges[edge.head].append(edge)
    return edges

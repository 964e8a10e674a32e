"""What is compared: the nodes of an operation picture, or the units of a model picture."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

from ...graph.alignment import Step
from ...graph.differences import Traits
from ...graph.model import Call, Edge, Graph, Node
from ...graph.op_names import forward_name
from ..folding.excerpt import without_inputs
from ..folding.naming import shared_start
from ..models.folding.units import ModelUnits


class Computation(NamedTuple):
    steps: list[Step]
    traits: list[Traits]
    places: dict[int, int]  # the step of each node or unit that has one


def with_telling_inputs(graphs: Sequence[Graph]) -> list[Graph]:
    """Without the inputs that all have, which are no news."""

    def key(node: Node) -> Hashable:
        return (
            node.name.partition(".")[2] or node.name,
            node.shape,
            node.marks,
            node.shape is None and node.values,
        )

    common = set[Hashable].intersection(
        *({key(n) for n in graph.nodes if n.kind == "input"} for graph in graphs)
    )
    return [
        without_inputs(graph, {at for at, node in enumerate(graph.nodes) if key(node) not in common})
        for graph in graphs
    ]


def _paths(calls: Sequence[Call]) -> dict[int | None, str]:
    """Without the model's variable and any wrappers, which differ from panel to panel."""
    callers = {call.caller for call in calls}
    layers = [call.name.split(".") for at, call in enumerate(calls) if at not in callers and call.parameters]
    is_named = all(call.name for at, call in enumerate(calls) if at in callers and call.caller is None)
    start = max(len(shared_start([path[:-1] for path in layers])) if layers else 0, is_named)
    return {None: ""} | {at: ".".join(call.name.split(".")[start:]) for at, call in enumerate(calls)}


def _saved(edges: Iterable[Edge]) -> Hashable:
    """What stays in memory. A checkpoint leaves that to a hook."""
    return frozenset((edge.slot, edge.state == "hooked") for edge in edges)


def _by_head(graph: Graph, kind: str) -> dict[int, list[Edge]]:
    found = defaultdict(list)
    for edge in graph.edges:
        if edge.kind == kind:
            found[edge.head].append(edge)
    return found


def of_nodes(graph: Graph) -> Computation:
    """An AccumulateGrad counts as its leaf."""
    flows, saves, calls = _by_head(graph, "flow"), _by_head(graph, "saved"), graph.calls or ()
    found, nodes, paths = Computation([], [], {}), graph.nodes, _paths(calls)
    ran = sorted(range(len(nodes)), key=lambda at: (nodes[at].kind != "op", nodes[at].order or 0))
    order = TopologicalSorter({at: [edge.tail for edge in flows[at]] for at in ran})
    is_timed = all(
        node.order is not None or node.kind != "op" or node.name == "AccumulateGrad" for node in nodes
    )
    stages = {"leaf": 0, "input": 0, "saved": 0, "op": 2, "base": 3, "output": 3}
    ran.sort(key=lambda at: 1 if nodes[at].name == "AccumulateGrad" else stages[nodes[at].kind])
    for at in ran if is_timed else order.static_order():
        node, edges = nodes[at], [edge for edge in flows[at] if edge.place is None]
        for edge in reversed([edge for edge in flows[at] if edge.place is not None]):
            edges.insert(edge.place or 0, edge)
        inputs = tuple(found.places[edge.tail] for edge in edges if edge.tail in found.places)
        if node.name == "AccumulateGrad" and inputs:
            found.places[at] = inputs[0]
        elif node.kind != "saved":
            found.places[at] = len(found.steps)
            kind = "" if node.call is None else calls[node.call].kind
            if node.kind in ("leaf", "input"):
                found.steps.append(
                    Step("", (), node.name, (node.kind, node.shape) if node.shape is not None else None)
                )
            else:
                label = node.name if node.kind == "op" else node.kind
                found.steps.append(Step(label, inputs, paths[node.call], kind))
            is_frozen = (node.kind == "input" and node.shape is not None) or "no-graph" in node.marks
            found.traits.append(Traits(node.shape, is_frozen, _saved(saves[at])))
    # An operation's shape is on the edges that leave it.
    for edge in graph.edges:
        if edge.kind == "flow" and not edge.output_nr and nodes[edge.tail].order is not None:
            step = found.places[edge.tail]
            found.traits[step] = found.traits[step]._replace(shape=edge.shape)
    return found


def of_units(units: ModelUnits) -> Computation:
    saves, found = (
        _by_head(units.graph, "saved"),
        Computation([], [], {at: at for at in range(len(units.sequence))}),
    )
    paths = _paths(units.calls)
    for unit in units.sequence:
        inputs = tuple(dict.fromkeys(one.maker for one in unit.inputs))
        weights = [units.weights[one] for one in unit.weights]
        shapes = unit.shape, *(weight.shape for weight in weights)
        if unit.kind in ("input", "leaf"):
            found.steps.append(Step("", (), unit.name, unit.shape))
        else:
            kind = "" if unit.call is None else units.calls[unit.call].kind
            label = forward_name(unit.name) if unit.kind == "op" else unit.kind
            found.steps.append(Step(label, inputs, paths[unit.call], (kind, *shapes)))
        is_frozen = any(weight.frozen for weight in weights) or (bool(weights) and not unit.is_reached)
        saved = _saved(edge for node in unit.nodes for edge in saves[node])
        found.traits.append(Traits(shapes, is_frozen or (unit.kind == "leaf" and not unit.nodes), saved))
    return found

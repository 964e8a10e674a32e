"""Putting the gradients of one backward pass on a walked graph."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from ...graph.model import GradSource, Graph, Node, Summary
from ..observers.backward_pass import Pass, Visit
from ..pytorch import autograd
from ..pytorch.summaries import are_alike, summarise
from .walk import Walk


def with_pass(graph: Graph, walk: Walk, run: Pass, source: GradSource) -> Graph:
    nodes, edges = list(graph.nodes), list(graph.edges)
    visits = _visits(walk, run)
    for position, (head, place) in walk.crossings.items():
        if head in visits:
            sent = visits[head].sent.get(place)
            rule = visits[head].rules.get(place, "")
            edges[position] = replace(edges[position], grad=sent, rule=rule)
    makers = {edge.tail for edge in edges if nodes[edge.head].kind == "output"}
    crossing = map(edges.__getitem__, walk.crossings)
    used = {(edge.tail, edge.output_nr or 0) for edge in crossing if edge.tail in makers}
    seed = run.seed
    for position, edge in enumerate(graph.edges):
        if edge.kind != "flow":
            continue
        if nodes[edge.tail].kind == "leaf" and edge.head in visits:
            total = visits[edge.head].received.get(0)
            nodes[edge.tail] = replace(nodes[edge.tail], grad=total)
            edges[position] = replace(edge, grad=total)
        elif nodes[edge.head].kind == "output" and edge.tail in visits:
            visit, nr = visits[edge.tail], edge.output_nr or 0
            if nr in visit.seeds:
                edges[position] = replace(edge, grad=visit.seeds[nr])
            elif nr in visit.received and (edge.tail, nr) not in used:  # the pass began further on
                edges[position] = replace(edge, grad=visit.received[nr])
                seed = "the gradient from later operations"

    ran = sorted((visit.order, index) for index, visit in visits.items() if visit.order is not None)
    orders = {index: order for order, (_, index) in enumerate(ran)}
    for index in walk.operations.values():
        if index in visits:
            total = visits[index].received.get(0) if len(walk.shapes[index]) <= 1 else None
            factors = tuple(visits[index].factors.items())
            nodes[index] = replace(nodes[index], grad=total, step=orders.get(index), factors=factors)
    _mark_faults(nodes, [(index, visits[index]) for _, index in ran], run)
    return replace(
        graph,
        nodes=tuple(nodes),
        edges=tuple(edges),
        backward=source,
        seed=seed,
        backward_error=run.error,
        hooks=run.has_hooks,
    )


def _visits(walk: Walk, run: Pass) -> dict[int, Visit]:
    """Give the pass's visit to each node, by the node's index.

    A leaf is told by its id, which holds only if a node of the pass has kept it alive.
    """
    visits, at_leaves = dict[int, Visit](), dict[int, Visit]()
    for fn, index in walk.operations.items():
        if visit := run.visits.get(walk.keys[fn]):
            (visits if autograd.leaf_of(fn) is None else at_leaves)[index] = visit
    for position, (head, _) in walk.crossings.items():
        if (tail := walk.graph.edges[position].tail) in at_leaves and head in visits:
            visits[tail] = at_leaves[tail]
    return visits


def _mark_faults(nodes: list[Node], ran: list[tuple[int, Visit]], run: Pass) -> None:
    for index, visit in ran:
        if any(sent and sent.fault for sent in visit.sent.values()) and _are_finite(visit.received.values()):
            nodes[index] = replace(nodes[index], marks=(*nodes[index].marks, "first-nan"))
            break
    if run.error and ran:
        index, visit = ran[-1]
        if visit.order == run.nodes_run - 1 and not visit.finished and nodes[index].order is not None:
            nodes[index] = replace(nodes[index], marks=(*nodes[index].marks, "raised"))


def _are_finite(summaries: Iterable[Summary | None]) -> bool:
    return all(summary is not None and not summary.fault for summary in summaries)


def grad_attributes(walk: Walk) -> dict[int, Summary | None]:
    """Give what is in each ``.grad`` now, by node."""
    totals = {}
    for index, tensor in (walk.held | walk.tensors).items():
        flags = walk.graph.nodes[index].flags
        if flags and flags.has_grad and tensor.grad is not None:
            totals[index] = summarise(tensor.grad)
    return totals


def with_held(graph: Graph, totals: Mapping[int, Summary | None]) -> Graph:
    """Give the graph with each leaf's ``.grad``, where that is not what the drawn pass gave it."""
    nodes = list(graph.nodes)
    for index, total in totals.items():
        if nodes[index].kind == "leaf" and not are_alike(total, nodes[index].grad):
            nodes[index] = replace(nodes[index], held=total)
    return replace(graph, nodes=tuple(nodes))


def with_totals(graph: Graph, totals: Mapping[int, Summary | None]) -> Graph:
    """Give the graph with what is in ``.grad`` for its gradients, as no pass is known."""
    nodes, edges = list(graph.nodes), list(graph.edges)
    for index, total in totals.items():
        nodes[index] = replace(nodes[index], grad=total)
    for position, edge in enumerate(graph.edges):
        if edge.kind == "flow" and edge.tail in totals and nodes[edge.tail].kind == "leaf":
            edges[position] = replace(edge, grad=totals[edge.tail])
    return replace(graph, nodes=tuple(nodes), edges=tuple(edges), backward="grad-attribute")

"""Putting on a walked graph where its custom Functions are known to send gradients."""

from msgspec.structs import replace

from ...graph.model import Graph
from ..observers.function_backward import FunctionBackward, backward_of
from ..pytorch import autograd
from ..pytorch.autograd import Fn
from ..pytorch.compiled import places_with_gradient
from .backward_source import returned_gradients
from .history import History
from .walk import Walk


def with_function_backward(graph: Graph, walk: Walk, history: History | None = None) -> Graph:
    functions = {index: fn for fn, index in walk.operations.items() if autograd.is_custom(fn)}
    if not functions:
        return graph
    known = {
        index: run for index, fn in functions.items() if (run := backward_of(fn) or _traced_backward(fn))
    }
    returned = {
        index: iter(returned_gradients(fn))
        for index, fn in functions.items()
        if index not in known and graph.nodes[index].marks == ("custom",)
    }
    edges = list(graph.edges)
    for position, (head, place) in walk.crossings.items():
        if head in known:
            edges[position] = replace(edges[position], carried=place in known[head].places)
        elif head in returned:
            edges[position] = replace(edges[position], returned=next(returned[head], None))
    graph = replace(graph, edges=tuple(edges))
    if not any(run.has_inner_pass for run in known.values()):
        return graph

    leaves = {address: leaf for run in known.values() for address, leaf in run.leaves.items()}
    names = {name for name, value, _ in walk.names.known if id(value) in leaves}
    names.update(map(walk.names.of, leaves.values()))
    if history and graph.forward:
        # The forward pass has its tensors in the order of the history.
        for seen, tensor in zip(history.makers, graph.forward.tensors, strict=False):
            if seen.identity.address in leaves and seen.requires_grad and not seen.maker:
                names.add(tensor.name)
    return replace(graph, reached_inside=tuple(sorted(names - {""})))


def _traced_backward(fn: Fn) -> FunctionBackward | None:
    places = places_with_gradient(fn) if "compiled" in autograd.marks(fn) else None
    return None if places is None else FunctionBackward(places=places)

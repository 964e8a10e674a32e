"""Marking where a NaN or an infinity arises, on a graph that has its values."""

from collections import defaultdict
from collections.abc import Sequence, Set
from itertools import chain

from msgspec.structs import replace

from ...graph.model import Edge, Graph, Node, Summary
from ..observers.operands import is_carrier
from ..observers.values import Computed
from ..pytorch.autograd import Fn
from .walk import Walk

_SEVERITY = {"": 0, "inf": 1, "nan": 2}


def with_faults(graph: Graph, walk: Walk, seen: dict[Fn, Computed]) -> Graph:
    results = (value for computed in seen.values() for value in computed.values.values())
    stored = (value for node in graph.nodes for value in node.values)
    if not any(value and value.fault for value in chain(results, stored)):
        return graph
    nodes = list(graph.nodes)
    meant = _meant_infinities(nodes, graph.edges)
    for index in meant:
        values = tuple(value and replace(value, fault="") for value in nodes[index].values)
        nodes[index] = replace(nodes[index], values=values)
    if (first := _first_fault(seen, {fn for fn, index in walk.in_order if index in meant})) is not None:
        index = walk.operations[first]
        nodes[index] = replace(nodes[index], marks=(*nodes[index].marks, "first-nan-value"))
    return replace(graph, nodes=tuple(nodes))


def _meant_infinities(nodes: Sequence[Node], edges: Sequence[Edge]) -> set[int]:
    """Give the nodes with an infinity that leads to no NaN and to no infinite output, as that of a mask."""
    faults = [{value.fault for value in node.values if value} for node in nodes]
    infinite = {index for index, own in enumerate(faults) if "inf" in own and "nan" not in own}
    if not infinite:
        return infinite
    sources = defaultdict(list)
    for edge in edges:
        if edge.kind in ("flow", "view", "saved"):
            sources[edge.head].append(edge.tail)
    pending = [
        at for at, own in enumerate(faults) if "nan" in own or (at in infinite and nodes[at].kind == "output")
    ]
    harmful = set(pending)
    for index in pending:
        # A value that was not seen may have been infinite.
        earlier = {at for at in sources[index] if at not in harmful and faults[at] != {""}}
        harmful |= earlier
        pending += earlier
    return infinite - harmful


def _first_fault(seen: dict[Fn, Computed], meant: Set[Fn]) -> Fn | None:
    """Give the first operation known to make an infinity from finite values, or a NaN from values with none.

    The second takes in a softmax over a row that a mask of -inf has covered.
    """
    worst: dict[tuple[Fn, int], int | None] = {}  # by result, and None where it is not known
    for fn, computed in seen.items():
        came_in = [
            worst.get((source, nr)) if source in seen else _severity(computed.leaves.get(place))
            for place, (source, nr) in enumerate(fn.next_functions)
            if source is not None
        ]
        came_in += [_severity(operand.value) for operand in (*computed.operands, *computed.unplaced)]
        known = [severity for severity in came_in if severity is not None]
        before = max(known, default=0) if computed.heard and len(known) == len(came_in) else None
        if before == 0 and is_carrier(fn) and not computed.values:
            worst[fn, 0] = 0
        for nr, value in computed.values.items():
            after = worst[fn, nr] = _severity(value)
            if before is not None and after is not None and after > before and fn not in meant:
                return fn
    return None


def _severity(value: Summary | None) -> int | None:
    return _SEVERITY[value.fault] if value else None

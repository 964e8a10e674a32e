"""Putting a graph's operations in one sequence, of which any interval can be folded without making a cycle.

It is a topological sort that prefers the order in which they ran. An export has no such order, so a
depth-first one stands in.
"""

from collections.abc import Callable, Mapping, Sequence
from graphlib import TopologicalSorter
from heapq import heappop, heappush

from ...graph.model import Node


def in_sequence(nodes: Sequence[Node], sources: Mapping[int, Sequence[int]]) -> list[int]:
    """Give the keys of ``sources``, each after its sources, and as near as can be to the order of the run."""
    ran = {index: nodes[index].order or 0 for index in sources}
    if all(nodes[index].order is None for index in sources):
        ran = _deepest_first(sources)

    # Tensors go to the two ends, so that they split no module.
    def priority(index: int) -> tuple[int, int]:
        if nodes[index].kind == "op":
            return 1, ran[index]
        return (2 if sources[index] else 0), index

    return _sorted(sources, priority)


def _sorted(sources: Mapping[int, Sequence[int]], priority: Callable[[int], tuple[int, int]]) -> list[int]:
    sorter, ready, order = TopologicalSorter(sources), list[tuple[tuple[int, int], int]](), []
    sorter.prepare()
    while sorter.is_active():
        for index in sorter.get_ready():
            heappush(ready, (priority(index), index))
        order.append(index := heappop(ready)[1])
        sorter.done(index)
    return order


def _deepest_first(sources: Mapping[int, Sequence[int]]) -> dict[int, int]:
    """Give a post-order to stand in for the real one. It leaves a side branch next to where it joins."""
    depth: dict[int, int] = {}
    for index in _sorted(sources, lambda index: (0, index)):
        depth[index] = 1 + max((depth[source] for source in sources[index]), default=0)
    rank: dict[int, int] = {}
    pending = [(index, False) for index in sorted(sources, key=depth.__getitem__)]
    while pending:
        index, entered = pending.pop()
        if entered:
            rank[index] = len(rank)
        elif index not in rank:
            pending.append((index, True))
            deepest_first = sorted(sources[index], key=lambda source: -depth[source])
            pending += [(source, False) for source in reversed(deepest_first)]
    return rank

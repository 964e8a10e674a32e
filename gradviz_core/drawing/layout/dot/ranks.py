"""Estimates that steer Graphviz.

Graphviz puts boxes in rows, which it calls ranks. The longest path to each box predicts its row, and from
that follow the main chain, the least height, and the time that a layout will take.
"""

from collections import defaultdict
from collections.abc import Iterator

from ...longest_paths import longest_paths
from ..diagram import Diagram

_LEAST_STACKED = 2
_MOST_ARGUMENTS = 8


def spine(diagram: Diagram) -> set[int]:
    """Give the edges of the longest path.

    Unless that is held straight, a network drifts sideways like stairs.
    """
    flows = {index: edge for index, edge in enumerate(diagram.edges) if edge.kind == "flow"}
    depths = longest_paths(len(diagram.boxes), ((edge.tail, edge.head) for edge in flows.values()))
    deepest_input: dict[int, int] = {}
    for index, edge in flows.items():
        if depths[edge.tail] + 1 == depths[edge.head]:
            deepest_input.setdefault(edge.head, index)
    edges, box = set(), depths.index(max(depths))
    while box in deepest_input:
        edges.add(deepest_input[box])
        box = flows[deepest_input[box]].tail
    return edges


def arguments_of(diagram: Diagram) -> dict[int, list[int]]:
    """Give the edges into each operation that has a few, in the order of its arguments."""
    into = defaultdict(list)
    for index, edge in enumerate(diagram.edges):
        if edge.kind == "flow" and diagram.boxes[edge.head].kind == "op":
            into[edge.head].append(index)
    return {head: edges for head, edges in into.items() if 1 < len(edges) <= _MOST_ARGUMENTS}


def left_to_right(diagram: Diagram) -> Iterator[tuple[int | None, int | None]]:
    """Give each box with the edge that led to it, depth first from the outputs.

    A box that came already is None.
    """
    into = defaultdict(list)
    for index, edge in enumerate(diagram.edges):
        if edge.kind != "loop":
            into[edge.head].append(index)
    has_use = {edge.tail for edge in diagram.edges if edge.kind == "flow"}
    starts = sorted(
        range(len(diagram.boxes)), key=lambda box: box in has_use or diagram.boxes[box].kind == "saved"
    )
    pending: list[tuple[int, int | None]] = [(box, None) for box in reversed(starts)]
    seen = set()
    while pending:
        box, arrived_by = pending.pop()
        yield None if box in seen else box, arrived_by
        if box not in seen:
            seen.add(box)
            pending += ((diagram.edges[number].tail, number) for number in reversed(into[box]))


def _heights(diagram: Diagram) -> list[int]:
    """Give for each box the most rows that lie between it and an output."""
    return longest_paths(
        len(diagram.boxes), ((edge.head, edge.tail) for edge in diagram.edges if edge.kind == "flow")
    )


def ranks_crossed(diagram: Diagram) -> int:
    """Give about how many rows of boxes all the edges pass, which is what a layout's time grows with."""
    edges = [edge for edge in diagram.edges if edge.kind == "flow" and not edge.is_copy]
    edges = [edge for edge in edges if diagram.boxes[edge.head].kind in ("op", "module")]
    height = longest_paths(len(diagram.boxes), ((edge.head, edge.tail) for edge in edges))
    return sum(height[edge.tail] - height[edge.head] - 1 for edge in edges)


def least_length(diagram: Diagram, axis: int, gap: int) -> int:
    """Give a length that no layout falls short of: the boxes of the longest path, end to end."""
    on_path = {
        end for number in spine(diagram) for end in (diagram.edges[number].tail, diagram.edges[number].head)
    }
    return sum(diagram.boxes[index].size[axis] + gap for index in on_path) - gap


def stacking(diagram: Diagram) -> dict[int, list[int]]:
    """Give for edges that lead into an outline the boxes in there that should begin below the edge's tail.

    Otherwise each layer's weights rise beside the layer before, and every layer is shifted to the side.
    """
    fed = {edge.head for edge in diagram.edges}
    sources = [
        index for index, box in enumerate(diagram.boxes) if index not in fed and box.outline is not None
    ]
    if diagram.is_compact or len({diagram.boxes[index].outline for index in sources}) < _LEAST_STACKED:
        return {}
    flows = {number: edge for number, edge in enumerate(diagram.edges) if edge.kind == "flow"}
    depths = longest_paths(len(diagram.boxes), ((edge.tail, edge.head) for edge in flows.values()))
    around = diagram.around
    entrances: dict[int, int] = {}
    for number, edge in sorted(flows.items(), key=lambda item: (depths[item[1].head], -depths[item[1].tail])):
        tail, head = diagram.boxes[edge.tail], diagram.boxes[edge.head]
        if tail.kind == "op" and not tail.is_quiet and not tail.is_copy:
            for outline in set(around[head.outline]).difference(around[tail.outline]):
                entrances.setdefault(outline, number)
    below = defaultdict(list)
    for index in sources:
        entered = [outline for outline in around[diagram.boxes[index].outline] if outline in entrances]
        if entered:
            below[entrances[entered[0]]].append(index)
    # The highest is enough. An edge to a lower one would pass the others, and push it aside.
    height = _heights(diagram)
    return {number: [max(boxes, key=height.__getitem__)] for number, boxes in below.items()}

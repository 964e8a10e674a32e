"""Estimates that steer a scene's layout.

Graphviz puts boxes in rows, which it calls ranks. The longest path to each box predicts its row, and from
that follow the main line, the least height, and the time that a layout will take.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from .parts import Scene

_LEAST_STACKED = 2
_MOST_ARGUMENTS = 8


def longest_paths(count: int, pairs: Iterable[tuple[int, int]]) -> list[int]:
    """For each box, the most steps that lead to it."""
    following = defaultdict(list)
    waiting: Counter[int] = Counter()
    for start, end in pairs:
        following[start].append(end)
        waiting[end] += 1
    lengths = [0] * count
    ready = [index for index in range(count) if not waiting[index]]
    for start in ready:
        for end in following[start]:
            lengths[end] = max(lengths[end], lengths[start] + 1)
            waiting[end] -= 1
            if not waiting[end]:
                ready.append(end)
    return lengths


def spine(scene: Scene) -> set[int]:
    """The edges of the longest path. Unless that is held straight, a network drifts sideways like stairs."""
    flows = {index: edge for index, edge in enumerate(scene.edges) if edge.kind == "flow"}
    depths = longest_paths(len(scene.boxes), ((edge.tail, edge.head) for edge in flows.values()))
    deepest_input: dict[int, int] = {}
    for index, edge in flows.items():
        if depths[edge.tail] + 1 == depths[edge.head]:
            deepest_input.setdefault(edge.head, index)
    edges, box = set(), depths.index(max(depths))
    while box in deepest_input:
        edges.add(deepest_input[box])
        box = flows[deepest_input[box]].tail
    return edges


def arguments_of(scene: Scene) -> dict[int, list[int]]:
    """The edges into each operation that has a few, in the order of its arguments."""
    into = defaultdict(list)
    for index, edge in enumerate(scene.edges):
        if edge.kind == "flow" and scene.boxes[edge.head].kind == "op":
            into[edge.head].append(index)
    return {head: edges for head, edges in into.items() if 1 < len(edges) <= _MOST_ARGUMENTS}


def left_to_right(scene: Scene) -> Iterator[tuple[int | None, int | None]]:
    """Depth first from the outputs: each edge with its tail, or with None if that has come already."""
    into = defaultdict(list)
    for index, edge in enumerate(scene.edges):
        if edge.kind != "loop":
            into[edge.head].append(index)
    has_use = {edge.tail for edge in scene.edges if edge.kind == "flow"}
    starts = sorted(
        range(len(scene.boxes)), key=lambda box: box in has_use or scene.boxes[box].kind == "saved"
    )
    pending: list[tuple[int, int | None]] = [(box, None) for box in reversed(starts)]
    seen = set()
    while pending:
        box, edge_nr = pending.pop()
        yield None if box in seen else box, edge_nr
        if box not in seen:
            seen.add(box)
            pending += ((scene.edges[one].tail, one) for one in reversed(into[box]))


def heights(scene: Scene) -> list[int]:
    """For each box, the most rows that lie between it and an output."""
    return longest_paths(
        len(scene.boxes), ((edge.head, edge.tail) for edge in scene.edges if edge.kind == "flow")
    )


def ranks_crossed(scene: Scene) -> int:
    """About how many rows of boxes all the edges pass, which is what a layout's time grows with."""
    edges = [edge for edge in scene.edges if edge.kind == "flow" and edge.original is None]
    edges = [edge for edge in edges if scene.boxes[edge.head].kind in ("op", "module")]
    height = longest_paths(len(scene.boxes), ((edge.head, edge.tail) for edge in edges))
    return sum(height[edge.tail] - height[edge.head] - 1 for edge in edges)


def least_length(scene: Scene, axis: int, gap: int) -> int:
    """No layout is shorter than the boxes of its longest path, end to end."""
    on_path = {end for number in spine(scene) for end in (scene.edges[number].tail, scene.edges[number].head)}
    return sum(scene.boxes[index].size[axis] + gap for index in on_path) - gap


def stacking(scene: Scene) -> dict[int, list[int]]:
    """For edges that lead into an outline, the boxes in there that should begin below the edge's tail.

    Otherwise each layer's weights rise beside the layer before, and every layer is a step to the side.
    """
    fed = {edge.head for edge in scene.edges}
    sources = [index for index, box in enumerate(scene.boxes) if index not in fed and box.outline is not None]
    if scene.compact or len({scene.boxes[index].outline for index in sources}) < _LEAST_STACKED:
        return {}
    flows = {number: edge for number, edge in enumerate(scene.edges) if edge.kind == "flow"}
    depths = longest_paths(len(scene.boxes), ((edge.tail, edge.head) for edge in flows.values()))
    around = scene.nesting()
    entrances: dict[int, int] = {}
    for number, edge in sorted(flows.items(), key=lambda item: (depths[item[1].head], -depths[item[1].tail])):
        tail, head = scene.boxes[edge.tail], scene.boxes[edge.head]
        if tail.kind == "op" and "quiet" not in tail.variants and tail.role == "node":
            for outline in set(around[head.outline]).difference(around[tail.outline]):
                entrances.setdefault(outline, number)
    below = defaultdict(list)
    for index in sources:
        if found := [
            entrances[outline] for outline in around[scene.boxes[index].outline] if outline in entrances
        ]:
            below[found[0]].append(index)
    # The highest is enough. An edge to a lower one would pass the others, and push it aside.
    height = heights(scene)
    return {number: [max(boxes, key=height.__getitem__)] for number, boxes in below.items()}

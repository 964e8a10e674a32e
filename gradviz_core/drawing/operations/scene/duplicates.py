"""Showing a box again beside each of its distant uses.

A weight that every step of a long loop uses would have an edge as long as the loop, and such edges make
Graphviz take minutes. So only the nearest use keeps the real box, and the others get a dashed duplicate.
"""

from collections import defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from ...longest_paths import longest_paths
from ...scene.labels import Label
from ...scene.parts import Box, Scene

_LEAST_EDGES = 6
_LEAST_REACH = 12  # in ranks
# A fan of edges into one operation is worth seeing, for as long as it can be followed.
_LEAST_GATHERED = 16


class _Fan(NamedTuple):
    hub: int
    edges: list[int]
    spreads: bool  # from the hub, or else the edges gather there


def with_duplicates(scene: Scene) -> Scene:
    if scene.compact or not (fans := _fans(scene)):
        return scene
    flows = [edge for edge in scene.edges if edge.kind == "flow"]
    heights = longest_paths(len(scene.boxes), ((edge.head, edge.tail) for edge in flows))
    leaves = {edge.head: edge.tail for edge in flows if "quiet" in scene.boxes[edge.head].variants}
    boxes, edges = list(scene.boxes), list(scene.edges)
    for hub, numbers, spreads in fans:
        ends = {
            at: edges[at].head if spreads else edges[at].tail for at in numbers if edges[at].original is None
        }
        ranks = [heights[end] for end in ends.values()] or [0]
        if max(ranks) - min(ranks) < _LEAST_REACH:
            continue
        nearest, duplicates = max(ranks) if spreads else min(ranks), dict[int, int]()
        for number, end in ends.items():
            if heights[end] == nearest:
                continue
            if end not in duplicates:
                duplicates[end] = len(boxes)
                boxes.append(
                    _duplicate(scene.boxes[leaves.get(hub, hub)], boxes[end if spreads else hub].outline)
                )
            tail, head = (duplicates[end], end) if spreads else (end, duplicates[end])
            edges[number] = replace(edges[number], tail=tail, head=head, original=hub)
    return replace(scene, boxes=tuple(boxes), edges=tuple(edges))


def _fans(scene: Scene) -> list[_Fan]:
    uses: dict[int, list[int]] = defaultdict(list)
    inputs: dict[int, list[int]] = defaultdict(list)
    for number, edge in enumerate(scene.edges):
        if edge.kind in ("flow", "saved") and scene.boxes[edge.head].computes:
            uses[edge.tail].append(number)
            if edge.kind == "flow":
                inputs[edge.head].append(number)
    return [
        *(_Fan(box, edges, spreads=True) for box, edges in uses.items() if len(edges) >= _LEAST_EDGES),
        *(_Fan(box, edges, spreads=False) for box, edges in inputs.items() if len(edges) >= _LEAST_GATHERED),
    ]


def _duplicate(box: Box, outline: int | None) -> Box:
    labels = (
        Label(box.labels[0].text, "plain"),
        Label("same node" if box.computes else "same tensor", "detail"),
    )
    return Box(box.kind, labels, outline=outline, role="duplicate")

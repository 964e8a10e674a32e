"""Showing a box again beside each of its distant uses.

A weight that every step of a long loop uses would have an edge as long as the loop, and such edges make
Graphviz take minutes. So only the nearest use keeps the real box, and the others get a dashed duplicate.
"""

from collections import defaultdict

from msgspec.structs import replace

from ...scene.parts import Box, Label, Scene
from ...scene.ranks import heights

_LEAST_EDGES = 6
_LEAST_REACH = 12  # in rows
# A fan of edges into one operation is worth seeing, for as long as it can be followed.
_LEAST_GATHERED = 16


def with_duplicates(scene: Scene) -> Scene:
    uses: dict[int, list[int]] = defaultdict(list)
    inputs: dict[int, list[int]] = defaultdict(list)
    leaves: dict[int, int] = {}
    for number, edge in enumerate(scene.edges):
        if edge.kind in ("flow", "saved") and scene.boxes[edge.head].kind in ("op", "module"):
            uses[edge.tail].append(number)
            if edge.kind == "flow":
                inputs[edge.head].append(number)
        if edge.kind == "flow" and "quiet" in scene.boxes[edge.head].variants:
            leaves[edge.head] = edge.tail
    fans = [(box, numbers, True) for box, numbers in uses.items() if len(numbers) >= _LEAST_EDGES]
    fans += [(box, numbers, False) for box, numbers in inputs.items() if len(numbers) >= _LEAST_GATHERED]
    if not fans or scene.compact:
        return scene

    height = heights(scene)
    boxes, edges = list(scene.boxes), list(scene.edges)
    for hub, numbers, spreads in fans:
        ends = {n: edges[n].head if spreads else edges[n].tail for n in numbers if edges[n].original is None}
        rows = [height[end] for end in ends.values()] or [0]
        if max(rows) - min(rows) < _LEAST_REACH:
            continue
        nearest, duplicates = max(rows) if spreads else min(rows), dict[int, int]()
        for number, end in ends.items():
            if height[end] != nearest:
                if end not in duplicates:
                    duplicates[end] = len(boxes)
                    boxes.append(
                        _duplicate(scene.boxes[leaves.get(hub, hub)], boxes[end if spreads else hub].outline)
                    )
                tail, head = (duplicates[end], end) if spreads else (end, duplicates[end])
                edges[number] = replace(edges[number], tail=tail, head=head, original=hub)
    return replace(scene, boxes=tuple(boxes), edges=tuple(edges))


def _duplicate(box: Box, outline: int | None) -> Box:
    remark = "same node" if box.kind in ("op", "module") else "same tensor"
    return Box(
        box.kind,
        (Label(box.labels[0].text, "plain"), Label(remark, "detail")),
        outline=outline,
        role="duplicate",
    )

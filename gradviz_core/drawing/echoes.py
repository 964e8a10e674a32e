"""A tensor that a long loop uses at every step is shown again beside each use: long edges are slow."""

from collections import defaultdict
from dataclasses import replace

from .ranks import heights
from .scene import Box, Line, Scene

_LEAST_USES = 6
_LEAST_REACH = 12  # in rows


def with_echoes(scene: Scene) -> Scene:
    uses: dict[int, list[int]] = defaultdict(list)
    leaves: dict[int, int] = {}
    for number, link in enumerate(scene.links):
        if link.kind in ("flow", "saved") and scene.boxes[link.head].kind in ("op", "module"):
            uses[link.tail].append(number)
        if link.kind == "flow" and "quiet" in scene.boxes[link.head].variants:
            leaves[link.head] = link.tail
    shared = {tail: numbers for tail, numbers in uses.items() if len(numbers) >= _LEAST_USES}
    if not shared:
        return scene

    height = heights(scene)
    boxes, links = list(scene.boxes), list(scene.links)
    for tail, numbers in shared.items():
        rows = [height[links[number].head] for number in numbers]
        if max(rows) - min(rows) < _LEAST_REACH:
            continue
        shown = scene.boxes[leaves.get(tail, tail)]
        lines = Line(shown.lines[0].text if shown.lines else "", "plain"), _remark(shown)
        echoes: dict[int, int] = {}
        for number, row in zip(numbers, rows, strict=True):
            link = links[number]
            if row < max(rows):
                if link.head not in echoes:
                    echoes[link.head] = len(boxes)
                    boxes.append(Box(shown.kind, lines, cluster=boxes[link.head].cluster, role="echo"))
                links[number] = replace(link, tail=echoes[link.head], original=tail)
    return replace(scene, boxes=tuple(boxes), links=tuple(links))


def _remark(box: Box) -> Line:
    return Line("same node" if box.kind in ("op", "module") else "same tensor", "detail")

"""Keeping a diagram short that runs across the page, where each box and label costs its width.

Boxes that may touch become one, with the first on top and the rest in a strip beneath it. A shape stands
under the box that gives it, as its *caption*, and not on the edge. All this is in the page's frame.
"""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from .diagram import Diagram, DiagramBox, Size
from .geometry import Layout, Point, Route

STRIP_HEIGHT = 18


def with_captions(diagram: Diagram) -> Diagram:
    """Give a caption to each box whose edges all say the same of its one result."""
    leaving = defaultdict(list)
    for number, edge in enumerate(diagram.edges):
        leaving[edge.tail].append(number)
    boxes, edges = list(diagram.boxes), list(diagram.edges)
    for tail, numbers in leaving.items():
        first = edges[numbers[0]]
        is_one = len({(edges[number].tensor, edges[number].wording) for number in numbers}) == 1
        if (
            is_one
            and first.label
            and first.is_label_shared
            and boxes[tail].form == "box"
            and not first.may_touch
        ):
            boxes[tail] = replace(boxes[tail], caption=first.label)
            for number in numbers:
                edges[number] = replace(edges[number], label=None, wording=-1)
    return replace(diagram, boxes=tuple(boxes), edges=tuple(edges))


class SharedBoxes:
    """A diagram in which boxes that may touch are one, and the way back from its layout."""

    def __init__(self, whole: Diagram) -> None:
        self._whole = whole
        following = {edge.tail: edge.head for edge in whole.edges if edge.may_touch}
        followers = set(following.values())
        self._runs = [[box] for box in range(len(whole.boxes)) if box not in followers]
        for run in self._runs:
            while run[-1] in following:
                run.append(following[run[-1]])
        home = {box: number for number, run in enumerate(self._runs) for box in run}
        boxes = (_shared([whole.boxes[box] for box in run]) for run in self._runs)
        edges = (replace(e, tail=home[e.tail], head=home[e.head]) for e in whole.edges if not e.may_touch)
        self.diagram = replace(whole, boxes=tuple(boxes), edges=tuple(edges))

    def parted(self, layout: Layout) -> Layout:
        """Give the layout of the whole diagram."""
        parts: dict[int, tuple[Point, Size]] = {}
        for run, centre, size in zip(self._runs, layout.centres, layout.sizes, strict=True):
            widths = [self._whole.boxes[box].size[0] for box in run[1:]]
            parts.update(zip(run, _cells(centre, size, widths), strict=True))
        routed, none = iter(layout.routes), Route((), None, None, is_square=True)
        routes = tuple(none if edge.may_touch else next(routed) for edge in self._whole.edges)
        centres, sizes = zip(*(parts[box] for box in sorted(parts)), strict=True)
        return replace(layout, centres=centres, sizes=sizes, routes=routes)


def _shared(run: Sequence[DiagramBox]) -> DiagramBox:
    first, *rest = run
    if not rest:
        return first
    width = max(first.size[0], sum(box.size[0] for box in rest))
    return replace(first, size=(width, first.size[1] + STRIP_HEIGHT - 2), weight=sum(b.weight for b in run))


def _cells(centre: Point, size: Size, widths: Sequence[int]) -> list[tuple[Point, Size]]:
    """Give the centre and size of a shared box's upper part, and of the cells of its strip."""
    if not widths:
        return [(centre, size)]
    (x, y), (width, height) = centre, size
    cells = [((x, y - STRIP_HEIGHT / 2), (width, height - STRIP_HEIGHT))]
    left, spare = x - width / 2, width - sum(widths)
    for count, least in enumerate(widths):
        own = least + (spare + count) // len(widths)
        cells.append(((left + own / 2, y + (height - STRIP_HEIGHT) / 2), (own, STRIP_HEIGHT)))
        left += own
    return cells

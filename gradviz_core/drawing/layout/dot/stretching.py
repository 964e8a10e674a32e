"""Stretching Graphviz's layouts between their ranks, until each rank is at one height in all of them."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...scene.parts import LABEL_HEIGHT, Scene, text_size
from ..geometry import Layout, Point, Route

Span = tuple[float, float]
_CLEARANCE = 2  # an edge ends a little short of its box


def with_level_ranks(
    scenes: Sequence[Scene], layouts: Sequence[Layout], ranks: Sequence[Sequence[int]], direction: str
) -> list[Layout]:
    axis = int(direction in ("down", "up"))
    panels = [_Stretching(*one, axis) for one in zip(scenes, layouts, ranks, strict=True)]
    for rank in sorted(set[int]().union(*ranks), reverse=direction in ("down", "right")):
        having = [panel for panel in panels if rank in panel.spans]
        level = max(panel.position(rank) for panel in having)
        for panel in having:
            panel.move(rank, level)
    return [panel.layout() for panel in panels]


class _Stretching:
    def __init__(self, scene: Scene, layout: Layout, ranks: Sequence[int], axis: int) -> None:
        self._scene, self._layout, self._axis = scene, layout, axis
        self.spans: dict[int, Span] = {}  # of each rank's boxes
        for box, centre, rank in zip(scene.boxes, layout.centres, ranks, strict=True):
            span = self._span(centre, box.size)
            self.spans[rank] = min(span, self.spans.get(rank, span))
        self._cuts, self._shifts = list[float](), [0.0]
        self._done: float | None = None  # the end of the last rank that is in its place
        self._labels = list(self._texts())
        self._outlines = [one.extent[axis::2] for one in layout.placements]

    def _span(self, centre: Point, size: tuple[int, int]) -> Span:
        return centre[self._axis] - size[self._axis] / 2, centre[self._axis] + size[self._axis] / 2

    def _texts(self) -> Iterator[Span]:
        for route, edge in zip(self._layout.routes, self._scene.edges, strict=True):
            if route.label:
                yield self._span(route.label, text_size(edge.labels))
        for placement, outline in zip(self._layout.placements, self._scene.outlines, strict=True):
            if placement.label:
                yield self._span(placement.label, (outline.label.width + 16, LABEL_HEIGHT + 10))

    def position(self, rank: int) -> float:
        return sum(self.spans[rank]) / 2 + self._shifts[-1]

    def move(self, rank: int, position: float) -> None:
        """With all that follows. Ranks must come in their order on the page."""
        start, end = self.spans[rank]
        if self._done is not None and start < self._done:  # a cycle in a damaged file mixes the ranks up
            return
        if (amount := position - self.position(rank)) > 0.01:
            self._cuts.append(0 if self._done is None else self._cut(self._done, start))
            self._shifts.append(self._shifts[-1] + amount)
        self._done = end

    def _cut(self, start: float, end: float) -> float:
        """A line across the layout, through as little as it can."""
        near = [
            [(low, high) for low, high in spans if high > start and low < end]
            for spans in (self._labels, self._outlines)
        ]
        lines = (end - step for step in range(_CLEARANCE, int(end - start) - _CLEARANCE + 1))
        return min(
            lines,
            key=lambda at: [sum(a <= at <= b for a, b in spans) for spans in near],
            default=(start + end) / 2,
        )

    def _moved(self, point: Point, like: Point | None = None) -> Point:
        shift = self._shifts[bisect_right(self._cuts, (like or point)[self._axis])]
        return (point[0], point[1] + shift) if self._axis else (point[0] + shift, point[1])

    def _route(self, route: Route) -> Route:
        """A control point moves with its knot, so the curve stays smooth, and the last knot with the tip."""
        knots = [*route.curve[:-1:3], route.tip or route.curve[-1]]
        curve = tuple(self._moved(point, knots[(at + 1) // 3]) for at, point in enumerate(route.curve))
        return replace(route.moved(self._moved), curve=curve)

    def layout(self) -> Layout:
        return replace(self._layout.moved(self._moved), routes=tuple(map(self._route, self._layout.routes)))

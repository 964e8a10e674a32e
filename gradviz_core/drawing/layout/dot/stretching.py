"""Stretching Graphviz's layouts between their ranks, until each rank is at one height in all of them."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ...measures import LABEL_HEIGHT
from ..diagram import Diagram
from ..geometry import Layout, Point, Route

Interval = tuple[float, float]
_CLEARANCE = 2  # an edge ends a little short of its box


def with_aligned_ranks(
    diagrams: Sequence[Diagram], layouts: Sequence[Layout], ranks: Sequence[Sequence[int]], direction: str
) -> list[Layout]:
    axis = int(direction in ("down", "up"))
    panels = [_Stretching(*panel, axis) for panel in zip(diagrams, layouts, ranks, strict=True)]
    for rank in sorted(set[int]().union(*ranks), reverse=direction in ("down", "right")):
        having = [panel for panel in panels if rank in panel.spans]
        position = max(panel.position(rank) for panel in having)
        for panel in having:
            panel.move(rank, position)
    return [panel.layout() for panel in panels]


class _Stretching:
    def __init__(self, diagram: Diagram, layout: Layout, ranks: Sequence[int], axis: int) -> None:
        self._scene, self._layout, self._axis = diagram, layout, axis
        self.spans: dict[int, Interval] = {}  # of each rank's boxes
        for box, centre, rank in zip(diagram.boxes, layout.centres, ranks, strict=True):
            span = self._span(centre, box.size)
            self.spans[rank] = min(span, self.spans.get(rank, span))
        self._seams, self._shifts = list[float](), [0.0]
        self._done: float | None = None  # the end of the last rank that is in its place
        self._labels = list(self._texts())
        self._outlines = [placement.extent[axis::2] for placement in layout.placements]

    def _span(self, centre: Point, size: tuple[int, int]) -> Interval:
        return centre[self._axis] - size[self._axis] / 2, centre[self._axis] + size[self._axis] / 2

    def _texts(self) -> Iterator[Interval]:
        for route, edge in zip(self._layout.routes, self._scene.edges, strict=True):
            if route.label:
                yield self._span(route.label, (edge.label_width, edge.label_height))
        for placement, outline in zip(self._layout.placements, self._scene.outlines, strict=True):
            if placement.label:
                yield self._span(placement.label, (outline.label_width + 16, LABEL_HEIGHT + 10))

    def position(self, rank: int) -> float:
        return sum(self.spans[rank]) / 2 + self._shifts[-1]

    def move(self, rank: int, position: float) -> None:
        """Move a rank there, with all that follows. Ranks must come in their order on the page."""
        start, end = self.spans[rank]
        if self._done is not None and start < self._done:  # a cycle in a damaged file mixes the ranks up
            return
        if (amount := position - self.position(rank)) > 0.01:
            self._seams.append(0 if self._done is None else self._seam(self._done, start))
            self._shifts.append(self._shifts[-1] + amount)
        self._done = end

    def _seam(self, start: float, end: float) -> float:
        """Give the place between two ranks at which to stretch, through as little as it can."""
        near = [
            [(low, high) for low, high in spans if high > start and low < end]
            for spans in (self._labels, self._outlines)
        ]
        places = (end - distance for distance in range(_CLEARANCE, int(end - start) - _CLEARANCE + 1))
        return min(
            places,
            key=lambda at: [sum(a <= at <= b for a, b in spans) for spans in near],
            default=(start + end) / 2,
        )

    def _moved(self, point: Point, like: Point | None = None) -> Point:
        shift = self._shifts[bisect_right(self._seams, (like or point)[self._axis])]
        return (point[0], point[1] + shift) if self._axis else (point[0] + shift, point[1])

    def _route(self, route: Route) -> Route:
        """Give a route stretched. A control point moves with its knot, so that the curve stays smooth."""
        knots = [*route.curve[:-1:3], route.tip or route.curve[-1]]
        curve = tuple(self._moved(point, knots[(at + 1) // 3]) for at, point in enumerate(route.curve))
        return replace(route.moved(self._moved), curve=curve)

    def layout(self) -> Layout:
        return replace(self._layout.moved(self._moved), routes=tuple(map(self._route, self._layout.routes)))

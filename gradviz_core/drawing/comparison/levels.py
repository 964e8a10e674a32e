"""Bringing the boxes that panels share to one height.

Before Graphviz lays a panel out, its edges are made as long as in the union of all panels, which puts the
rows in one order. After any layout, each panel is stretched between its rows until shared boxes are level.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import count
from statistics import mean

from msgspec.structs import replace

from ..layout.geometry import Layout, Point, Route
from ..scene.model import Scene, text_size
from ..scene.ranks import longest_paths, stacking

Keys = Sequence[Hashable | None]  # for each box
_HEADER, _ARROW = 30, 7


def with_common_rows(scenes: Sequence[Scene], keys: Sequence[Keys]) -> list[Scene]:
    numbers: dict[Hashable, int] = {}
    ids = [
        [numbers.setdefault(key or ("alone", panel, at), len(numbers)) for at, key in enumerate(own)]
        for panel, own in enumerate(keys)
    ]
    pairs, waypoints, stacks = list[tuple[int, int]](), count(len(numbers)), list(map(stacking, scenes))
    for scene, own, stacked in zip(scenes, ids, stacks, strict=True):
        for at, edge in enumerate(scene.edges):
            pairs += [(own[edge.head], own[edge.tail])] * (edge.kind != "loop")
            if at in stacked:
                pairs += (own[edge.head], point := next(waypoints)), (point, own[edge.tail])
                pairs += ((own[below], own[edge.tail]) for below in stacked[at])
    rows = longest_paths(next(waypoints), pairs)
    return [
        replace(
            scene,
            edges=tuple(
                replace(edge, rows=max(rows[own[edge.tail]] - rows[own[edge.head]] - (at in stacked), 1))
                for at, edge in enumerate(scene.edges)
            ),
        )
        for scene, own, stacked in zip(scenes, ids, stacks, strict=True)
    ]


def levelled(
    scenes: Sequence[Scene], layouts: Sequence[Layout], keys: Sequence[Keys], axis: int
) -> list[Layout]:
    """``axis`` is 1 where the flow is upright. A box stays where it is if a stretch would cut another."""
    panels = [_Stretching(scene, layout, axis) for scene, layout in zip(scenes, layouts, strict=True)]
    places = [{key: at for at, key in enumerate(own) if key} for own in keys]
    groups: dict[Hashable, list[tuple[_Stretching, int]]] = defaultdict(list)
    for panel, place in zip(panels, places, strict=True):
        for key, box in place.items():
            groups[key].append((panel, box))
    shared = (group for group in groups.values() if len(group) > 1)
    for group in sorted(shared, key=lambda group: mean(panel.position(box) for panel, box in group)):
        level = max(panel.position(box) for panel, box in group)
        short = [
            (panel, panel.gap_before(box), level - panel.position(box))
            for panel, box in group
            if level - panel.position(box) > 0.5
        ]
        if all(gap is not None for _, gap, _ in short):
            for panel, gap, amount in short:
                panel.stretch(gap or 0, amount)
            for panel, box in group:
                panel.fix(box)
    return [panel.layout() for panel in panels]


class _Stretching:
    def __init__(self, scene: Scene, layout: Layout, axis: int) -> None:
        self._scene, self._layout, self._axis = scene, layout, axis
        self._sizes = layout.sizes or [box.size for box in scene.boxes]
        self._gaps, self._shifts = list[float](), [0.0]
        self._fixed = -1.0  # all before this is where it has to be
        self._solid = list(self._solids())

    def _solids(self) -> Iterator[tuple[float, float]]:
        layout, axis = self._layout, self._axis
        sized = [*zip(layout.centres, self._sizes, strict=True)]
        for route, edge in zip(layout.routes, self._scene.edges, strict=True):
            sized += [(route.label, text_size(edge.lines))] if route.label else []
            if route.tip:
                low, high = sorted([route.curve[-1][axis], route.tip[axis]])
                yield low - 1, high + 1
        yield from ((centre[axis] - size[axis] / 2, centre[axis] + size[axis] / 2) for centre, size in sized)
        for outline in layout.placements if axis else ():
            yield outline.top - 1, outline.top + (_HEADER if outline.header else 1)

    def _moved(self, position: float) -> float:
        return position + self._shifts[bisect_right(self._gaps, position)]

    def position(self, box: int) -> float:
        return self._moved(self._layout.centres[box][self._axis])

    def gap_before(self, box: int) -> float | None:
        """A line across the panel, between what is fixed and this box, that cuts no box and no text."""
        if self._fixed < 0:
            return 0
        start = self._layout.centres[box][self._axis] - self._sizes[box][self._axis] / 2
        near = [(low, high) for low, high in self._solid if high > self._fixed and low < start]
        lines = [start - step for step in range(int(start - self._fixed))]
        spans = [(one.top, one.top + one.height) for one in self._layout.placements if self._axis]

        def cost(line: float) -> tuple[int, bool]:
            return sum(low < line < high for low, high in spans), any(line in ends for ends in near)

        return min(
            (line for line in lines if not any(low < line < high for low, high in near)),
            key=cost,
            default=None,
        )

    def stretch(self, gap: float, amount: float) -> None:
        self._gaps.append(gap)
        self._shifts.append(self._shifts[-1] + amount)

    def fix(self, box: int) -> None:
        self._fixed = max(self._fixed, self._layout.centres[box][self._axis])

    def _point(self, point: Point) -> Point:
        return (point[0], self._moved(point[1])) if self._axis else (self._moved(point[0]), point[1])

    def layout(self) -> Layout:
        layout, point = self._layout, self._point
        placements = []
        for one in layout.placements:
            (left, top), (right, bottom) = (
                point((one.left, one.top)),
                point((one.right, one.top + one.height)),
            )
            label = one.label and point(one.label)
            placements.append(
                replace(one, left=left, top=top, width=right - left, height=bottom - top, label=label)
            )
        centres = tuple(map(point, layout.centres))
        routes = (
            r.moved(point) if r.curve else self._between(centres, edge.tail, edge.head)
            for r, edge in zip(layout.routes, self._scene.edges, strict=True)
        )
        return Layout(
            *point((layout.width, layout.height)), centres, tuple(routes), tuple(placements), layout.sizes
        )

    def _between(self, centres: Sequence[Point], tail: int, head: int) -> Route:
        """Boxes that touched, and now may not."""
        down = 1 if centres[head][1] > centres[tail][1] else -1
        x = centres[head][0]
        start, end = (
            centres[tail][1] + down * self._sizes[tail][1] / 2,
            centres[head][1] - down * self._sizes[head][1] / 2,
        )
        if abs(end - start) < 1:
            return Route((), None, None, is_square=True)
        start, end, down = (end, start, -down) if self._scene.backward else (start, end, down)
        if abs(end - start) < 2 * _ARROW:
            return Route(((x, start), (x, end)), None, None, is_square=True)
        return Route(((x, start), (x, end - down * _ARROW)), (x, end), None, is_square=True)

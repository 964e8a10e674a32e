"""A model picture's layout. It is tried in several manners, from the roomiest to the narrowest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from graphlib import CycleError
from itertools import islice, pairwise, product

from ...scene.parts import STACK_OFFSET, Scene, text_size
from ..common_ranks import Pair
from ..geometry import MARGIN, Extent, Layout, OutlinePlacement, Point, Route, header_texts
from .aligning import level_placements
from .cells import CELL
from .chains import Item
from .labels import label_place, past
from .placement import Manner, Placement
from .routing import Router

_MOST_BOXES, _MOST_EDGES = 250, 400
_WIDTHS = (None, 480, 22 * CELL, 18 * CELL, 14 * CELL)
# Raised inputs have long edges. So these are a last resort, and never count as room for more detail.
_RISING = [Manner(False, width, rises=True) for width in _WIDTHS[2:]]
_NARROW = 600  # a column of a paper
_MOST_ROUTED = _MOST_TRIES = _MOST_SLACK = 3
_ARROW = 7
_DOT = 4


def placements(scene: Scene, column: int, widest: int) -> Iterator[Placement]:
    """Those that fit the column, or else ``widest``, and last the narrowest. None, if it is not for us."""
    return (one for (one,) in _candidates([scene], (), _manners(column), column, widest))


def _manners(column: int) -> list[Manner]:
    manners = [Manner(towers, width) for towers, width in product((True, False), _WIDTHS)]
    manners += (Manner(False, width, is_narrow=True) for width in _WIDTHS[2:] if column < _NARROW)
    return manners


def _candidates(
    scenes: Sequence[Scene], pairs: Sequence[Pair], manners: Sequence[Manner], column: int, widest: int
) -> Iterator[list[Placement]]:
    if any(len(scene.boxes) > _MOST_BOXES or len(scene.edges) > _MOST_EDGES for scene in scenes):
        return
    tried: list[list[Placement]] = []
    for manner in manners:
        try:
            found = level_placements(scenes, pairs, [manner] * len(scenes))
        except CycleError:  # only a damaged file has one
            return
        if found:
            tried.append(found)
            # It is better to shrink a little than to wrap every line.
            if _width(found) + 2 * MARGIN <= (column if manner.widest is None else widest):
                yield found
    if tried:
        yield min(tried, key=_width)


def _width(some: Sequence[Placement] | Sequence[Layout]) -> float:
    return max(one.width for one in some)


def grid_layout(scene: Scene, column: int, widest: int) -> Layout | None:
    layouts = grid_layouts([scene], (), column, widest)
    return layouts[0] if layouts else None


def grid_layouts(
    scenes: Sequence[Scene], pairs: Sequence[Pair], column: int, widest: int
) -> list[Layout] | None:
    """All in one manner, with the two boxes of each pair at one height.

    Edges and their texts can make a placement wider than it was. Then the next one is tried.
    """
    found = []
    for manners in (_manners(column), [] if pairs else _RISING):
        for candidate in islice(_candidates(scenes, pairs, manners, column, widest), _MOST_ROUTED):
            if layouts := _with_enough_slack(candidate, pairs):
                if _width(layouts) <= widest:
                    return layouts
                found.append(layouts)
    return min(found, key=_width, default=None)


def _with_enough_slack(first: list[Placement], pairs: Sequence[Pair]) -> list[Layout] | None:
    """None, if some edge finds no way, or its text no place, even with more room."""
    scenes, manners = [one.scene for one in first], [one.manner for one in first]
    attempt: list[Placement] | None = first
    while attempt:
        layouts = []
        for placement in attempt:
            if not (layout := _routed(placement)):
                break
            layouts.append(layout)
        else:
            return _with_one_origin(attempt, layouts) if pairs else layouts
        if placement.manner.slack == _MOST_SLACK:
            break
        manners[len(layouts)] = placement.manner._replace(slack=placement.manner.slack + 1)
        attempt = level_placements(scenes, pairs, manners)
    return None


def _routed(placement: Placement) -> Layout | None:
    first: list[int] = []
    for _ in range(_MOST_TRIES):
        drawing = _Drawing(placement, first)
        if layout := drawing.layout():
            return layout
        if set(drawing.lost) <= set(first):
            break
        first = [*drawing.lost, *first]  # before the others can block their way
    return None


def _with_one_origin(placed: Sequence[Placement], layouts: Sequence[Layout]) -> list[Layout]:
    """Each layout was cropped to its own top."""
    tops = [
        sum(placement.boxes[0][1::2]) / 2 - layout.centres[0][1]
        for placement, layout in zip(placed, layouts, strict=True)
    ]

    def lowered(layout: Layout, top: float) -> Layout:
        return layout.moved(lambda point: (point[0], point[1] + top - min(tops)))

    return list(map(lowered, layouts, tops))


class _Drawing:
    def __init__(self, placement: Placement, first: Sequence[int]) -> None:
        self.lost: list[int] = []  # the edges that found no way, or no place for their text
        self._first = first
        self._placement, self._scene = placement, placement.scene
        self._texts = [
            text.extent
            for number, header in placement.headers.items()
            for text in header_texts(header, placement.outlines[number])
        ]
        self._ways: dict[int, list[Point]] = {}
        self._branches: set[int] = set()
        self._places: dict[int, Extent] = {}  # of the edges' texts

    def layout(self) -> Layout | None:
        if not self._route() or not self._label():
            return None
        scene, placement, labels = self._scene, self._placement, self._places
        extents = [*self._solids(), *placement.outlines.values(), *self._segments(), *labels.values()]
        left, top = (min(one[axis] for one in extents) - MARGIN for axis in (0, 1))
        right, bottom = (max(one[axis] for one in extents) + MARGIN for axis in (2, 3))

        def centre(extent: Extent) -> Point:
            return (extent[0] + extent[2]) / 2 - left, (extent[1] + extent[3]) / 2 - top

        routes = []
        for number in range(len(scene.edges)):
            way = [(x - left, y - top) for x, y in self._ways.get(number, ())]
            routes.append(self._route_of(number, way, centre(labels[number]) if number in labels else None))
        boxes = [placement.boxes[number] for number in range(len(scene.boxes))]
        outlines = (
            OutlinePlacement(a - left, b - top, c - a, d - b, None, header=placement.headers[number])
            for number, (a, b, c, d) in sorted(placement.outlines.items())
        )
        return Layout(
            right - left,
            bottom - top,
            tuple(map(centre, boxes)),
            tuple(routes),
            tuple(outlines),
            tuple((int(c - a), int(d - b)) for a, b, c, d in boxes),
        )

    def _route(self) -> bool:
        scene, placement, boxes = self._scene, self._placement, self._placement.boxes
        router, chains = Router(placement, self._texts), placement.chains
        self._ways |= {edge: router.from_tag(edge) for edges in chains.tags.values() for edge in edges}
        pending = [
            edge for edge in range(len(scene.edges)) if edge not in self._ways and not placement.touches(edge)
        ]

        def length(edge: int) -> float:
            tail, head = boxes[scene.edges[edge].tail], boxes[scene.edges[edge].head]
            return abs(head[1] - tail[3]) + abs(head[0] + head[2] - tail[0] - tail[2]) / 2

        pending.sort(key=length)
        for edge in (edge for edge in pending if scene.edges[edge].kind != "loop"):
            self._ways |= {edge: way} if (way := router.straight(edge, level=False)) else {}
        turning = (
            edge for edge in pending if placement.bottom in (scene.edges[edge].tail, scene.edges[edge].head)
        )
        for edge in (*self._first, *turning):
            self._search(router, edge, keeps_right=False)
            one = scene.edges[edge]
            needs_place = edge in self._ways and not one.is_shape_only and edge not in self._places
            if needs_place and (found := label_place(self._ways[edge], text_size(one.labels), self._taken())):
                router.bar(self._places.setdefault(edge, found))
        for edge in (edge for edge in pending if edge not in self._ways and scene.edges[edge].kind != "loop"):
            self._ways |= {edge: way} if (way := router.straight(edge, level=True)) else {}
        # What comes from the tower on the left needs that side, so there the skips keep right.
        levels = (chains.top, *chains.outlines)
        across = {edge for level in levels for edges in level.across.values() for edge in edges}
        fed = {box for level in levels for _, head in level.across for box in _boxes(head)}
        for edge in sorted(pending, key=lambda edge: edge not in across):
            one = scene.edges[edge]
            self._search(
                router, edge, keeps_right=(one.head in fed and edge not in across) != (one.kind == "loop")
            )
        self.lost = [edge for edge in pending if edge not in self._ways]
        return not self.lost

    def _search(self, router: Router, edge: int, *, keeps_right: bool) -> None:
        if edge not in self._ways and (found := router.search(edge, keeps_right)):
            self._ways[edge] = found[0]
            self._branches |= {edge} if found[1] else set()

    def _solids(self) -> Iterator[Extent]:
        for number, (left, top, right, bottom) in self._placement.boxes.items():
            box = self._scene.boxes[number]
            more = STACK_OFFSET if "stacked" in box.variants else 0
            rim = _DOT if box.role == "dot" else 0
            yield left - rim, top - rim, right + more + rim, bottom + more + rim

    def _segments(self) -> Iterator[Extent]:
        for way in self._ways.values():
            for (a, b), (c, d) in pairwise(way):
                yield min(a, c) - 1, min(b, d) - 1, max(a, c) + 1, max(b, d) + 1

    def _taken(self) -> list[Extent]:
        taken = [*self._solids(), *self._segments(), *self._texts, *self._places.values()]
        for a, b, c, d in self._placement.outlines.values():
            taken += (a, b, a + 1, d), (c - 1, b, c, d), (a, b, c, b + 1), (a, d - 1, c, d)
        return taken

    def _label(self) -> bool:
        taken, labels, edges, said = self._taken(), self._places, self._scene.edges, set[object]()
        into, order = Counter(edge.head for edge in edges), {at: n for n, at in enumerate(self._ways)}
        for number in sorted(self._ways.keys() - labels, key=lambda at: (edges[at].is_shape_only, order[at])):
            edge, way = edges[number], self._ways[number]
            # A shape is given once for a tensor and once for a join, and only on a large join's main way.
            keys = {("tensor", edge.tensor, edge.labels), ("head", edge.head, edge.labels)}
            is_rung = len(way) == 2 and way[0][1] == way[1][1] and edge.head in self._placement.upward
            is_crowd = into[edge.head] > 2 and len(way) > 2
            if not edge.labels or (edge.is_shape_only and not is_rung and (keys & said or is_crowd)):
                continue
            # Before a fork, a text would speak for the other branch too.
            others = (at for at in self._branches if edges[at].tensor == edge.tensor)
            own = past(way, [self._ways[at][0] for at in others if edges[at].labels != edge.labels])
            found = label_place(own, size := text_size(edge.labels), taken)
            if found := found or (None if edge.is_shape_only else label_place(way, size, taken)):
                labels[number] = found
                taken.append(found)
                said |= keys
            elif not edge.is_shape_only:
                self.lost.append(number)
        return not self.lost

    def _route_of(self, number: int, way: list[Point], label: Point | None) -> Route:
        if not way:
            return Route((), None, None, is_square=True)
        edge, scene = self._scene.edges[number], self._scene
        junction = way[0] if number in self._branches else None
        is_reversed = scene.backward
        end = scene.boxes[edge.tail if is_reversed else edge.head]
        way = way[::-1] if is_reversed else way
        if is_reversed and (edge.constant or junction):
            return Route(tuple(way), None, label, junction, is_square=True)
        is_behind = "stacked" in end.variants and way[-1] < way[-2]  # where the copy behind it sticks out
        tip = _short_of(way, _DOT if end.role == "dot" else STACK_OFFSET * is_behind)
        return Route((*way[:-1], _short_of([way[-2], tip], _ARROW)), tip, label, junction, is_square=True)


def _short_of(way: Sequence[Point], distance: int) -> Point:
    (a, b), (x, y) = way[-2:]
    return x - distance * ((x > a) - (x < a)), y - distance * ((y > b) - (y < b))


def _boxes(item: Item) -> list[int]:
    return [item.box] if item.box is not None else [box for inner in item.items for box in _boxes(inner)]

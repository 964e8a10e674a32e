"""A way along the grid for each edge, straight or by a search.

No way passes a box or an outline's text, or runs against the flow. Two ways meet only where they cross at a
right angle, or where one branches off another that carries the same tensor.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import pairwise, product
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from ..diagram import DiagramEdge
from ..errors import LayoutError
from ..geometry import Extent, Point
from .cells import CELL
from .search import ACROSS, ALONG, BOTH, DOWN, LEFT, MOVE, RIGHT, UP, Errand, Ground, cheapest_way
from .state import Placement

# The costs of a way, beside those in ``search``.
_TRESPASS, _LINGERING = 25, 3  # for each move in a foreign outline, and down one that it is to leave
_SIDE_OUT, _SIDE_IN, _OFF_CENTRE = 80, 10, 60
_APART = 400  # for a second way from a box, where it could branch off the first
_MARGIN, _UNDER_FORK = 5, 6  # in cells. The second is enough for an outline's header
_NO_OUTLINE = -1
_COST = attrgetter("cost")
_BARRED = bytes([BOTH])


class Port(Struct, frozen=True, gc=False):
    at: int  # a point on a box
    direction: int  # away from it
    cost: int

    @property
    def state(self) -> int:
        """Give its point and its direction as one number, as a search has them."""
        return self.at * 4 + self.direction


class Way(NamedTuple):
    points: list[Point]  # its two ends and its corners
    is_branch: bool  # it begins on an earlier way


class _Passing(Struct, frozen=True, gc=False):
    edge: DiagramEdge
    is_by_label: bool  # A fork there would leave no room behind it for the edge's own label.


class Budget:
    """The steps that all searches for one picture may take. It counts work, so no result depends on speed.

    The ``timeout`` only ever gives an error.
    """

    def __init__(self, steps: int, timeout: float) -> None:
        self._steps, self._timeout, self._start = steps, timeout, time.monotonic()

    @property
    def is_spent(self) -> bool:
        return self._steps <= 0

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if time.monotonic() - self._start > self._timeout:
            raise LayoutError.timed_out("Routing the edges", self._timeout)


class Router:
    def __init__(self, placement: Placement, texts: Iterable[Extent], budget: Budget) -> None:
        self._budget = budget
        self._placement, self._diagram = placement, placement.diagram
        extents = [*placement.boxes.values(), *placement.captions.values(), *placement.outlines.values()]
        margin = (_MARGIN + 3 * placement.manner.slack) * CELL
        self._left, self._top = (
            int(min(extent[side] for extent in extents)) // CELL * CELL - margin for side in (0, 1)
        )
        right, bottom = (max(extent[side] for extent in extents) + margin for side in (2, 3))
        self._columns, rows = int(right - self._left) // CELL + 1, int(bottom - self._top) // CELL + 1
        self._moves = self._columns, 1, -self._columns, -1
        # For each point: the directions in which no way may pass, those in which one does, and its outline.
        self._barred, self._used = bytearray(rows * self._columns), bytearray(rows * self._columns)
        zones = [_NO_OUTLINE] * len(self._used)
        self._ports: set[tuple[int, int]] = set()  # that are taken
        # By tensor: the points where a way may branch off, each with the edge that passes it.
        self._passed: dict[int | None, dict[int, _Passing]] = defaultdict(dict)
        self._frame((self._left, self._top, right, bottom), BOTH, BOTH)
        for number, extent in sorted(placement.outlines.items()):
            for start, end in self._rows(extent):
                zones[start:end] = [number] * (end - start)
            self._frame(extent, ACROSS, ALONG)
        self._zones = tuple(zones)
        for extent in (*placement.boxes.values(), *placement.captions.values(), *texts):
            self.bar(extent)

    def bar(self, extent: Extent) -> None:
        """Keep every later way out of an extent."""
        left, top, right, bottom = extent
        last_x, last_y = self._point(len(self._barred) - 1)
        inside = (
            max(left - 3, self._left),
            max(top - 3, self._top),
            min(right + 3, last_x),
            min(bottom + 3, last_y),
        )
        for start, end in self._rows(inside):
            self._barred[start:end] = _BARRED * (end - start)

    def from_tag(self, number: int) -> list[Point]:
        edge, boxes = self._diagram.edges[number], self._placement.boxes
        tag, box = boxes[edge.tail], boxes[edge.head]
        if tag[1] < box[3] and box[1] < tag[3]:  # It stands beside its box.
            y, is_left = (tag[1] + tag[3]) // 2 // CELL * CELL, tag[0] < box[0]
            way = [(tag[2], y), (box[0], y)] if is_left else [(tag[0], y), (box[2], y)]
            self._ports.add((self._at(*way[1]), LEFT if is_left else RIGHT))
            return way
        x = min(max((tag[0] + tag[2]) // 2 // CELL * CELL, box[0] + CELL), box[2] - CELL)
        way = [(x, tag[3]), (x, box[1])] if tag[1] < box[1] else [(x, tag[1]), (x, box[3])]
        self._ports.add((self._at(*way[1]), UP if tag[1] < box[1] else DOWN))
        return way

    def straight(self, number: int, *, is_horizontal: bool, x: int | None = None) -> list[Point] | None:
        """Give a way with no bend, if nothing is in it.

        An upright one is at ``x``, or joins the middles of the boxes, or ends anywhere on a widened one.
        """
        edge, axis = self._diagram.edges[number], ACROSS if is_horizontal else ALONG
        if is_horizontal:
            tail, head = self._placement.boxes[edge.tail], self._placement.boxes[edge.head]
            if head[1] > tail[3] + CELL or tail[1] > head[3] + CELL:
                return None
        is_central = x is None and not is_horizontal
        may_be_aside = edge.head in self._placement.widened
        starts = self._ports_of(edge.tail, leaving=True, axes=axis, only_middle=is_central)
        ends = self._ports_of(
            edge.head, leaving=False, axes=axis, only_middle=is_central and not may_be_aside
        )
        if x is not None:
            starts, ends = (
                [port for port in ports if self._point(port.at)[0] == x] for ports in (starts, ends)
            )
        starts.sort(key=_COST)
        ends.sort(key=_COST)
        for first, last in product(starts, ends):
            start, direction, end = first.at, first.direction, last.at
            if last.direction != direction ^ 2:
                continue
            is_opposite = (
                start // self._columns == end // self._columns
                if is_horizontal
                else (end - start) % self._columns == 0
            )
            if is_opposite:
                way = range(start, end + self._moves[direction], self._moves[direction])
                if len(way) > 1 and not any((self._barred[at] | self._used[at]) & axis for at in way[1:-1]):
                    return self._take(way, edge, is_branch=False)
        return None

    def search(self, number: int, keeps_right: bool) -> Way | None:
        """Give the cheapest way for an edge, if there is any and the budget is not spent."""
        if self._budget.is_spent:
            return None
        edge = self._diagram.edges[number]
        branches = {
            at for at, other in self._passed[edge.tensor].items() if self._may_branch(edge, other, at)
        }
        apart = _APART if branches and self._diagram.boxes[edge.tail].form != "dot" else 0
        # One that goes on in another row leaves at the row's end, clear of the captions.
        sideways = _APART if number in self._placement.turning else 0
        starts = {
            port.state: port.cost + apart + sideways * (port.direction % 2)
            for port in self._ports_of(edge.tail, leaving=True)
        }
        starts |= {at * 4 + direction: 0 for at in branches for direction in range(4)}
        goals = {port.state ^ 2: port.cost for port in self._ports_of(edge.head, leaving=False)}
        if not (points := self._cheapest(number, starts, goals, branches, keeps_right)):
            return None
        is_branch = points[0] in branches
        return Way(self._take(points, edge, is_branch=is_branch), is_branch)

    def _may_branch(self, edge: DiagramEdge, passing: _Passing, at: int) -> bool:
        """Say whether an edge means the same at a point as another of its tensor that passes there.

        Inside a stack, the way that begins it stands for what the step before gave.
        """
        other = passing.edge
        if passing.is_by_label and other.wording != edge.wording:
            return False
        if not edge.begins and not other.begins:
            return True
        around = self._diagram.around[None if self._zones[at] == _NO_OUTLINE else self._zones[at]]
        stacks = {*edge.begins, *other.begins}
        return stacks.intersection(around) == set(edge.begins).intersection(other.begins)

    def _cheapest(
        self,
        number: int,
        starts: Mapping[int, int],
        goals: Mapping[int, int],
        branches: Set[int],
        keeps_right: bool,
    ) -> Sequence[int]:
        """Give each point of the cheapest way, and pay for the search."""
        against = {1: UP, -1: DOWN}.get(self._placement.flow_of(number))
        head = self._placement.boxes[self._diagram.edges[number].head]
        way, steps = cheapest_way(
            Ground(self._columns, bytes(self._barred), bytes(self._used), self._zones),
            Errand(
                tuple(starts.items()),
                tuple(goals.items()),
                frozenset(branches),
                (self._at(*head[:2]), self._at(*head[2:])),
                (self._tolls(number, lingers=True), self._tolls(number, lingers=against is None)),
                against,
                keeps_right,
            ),
        )
        self._budget.spend(steps)
        return way

    def _tolls(self, number: int, *, lingers: bool) -> tuple[int, ...]:
        """Give what a move costs an edge in each outline, and last what it costs in none."""
        allowed, leaving = self._zones_of(number)
        return tuple(
            MOVE + _TRESPASS * (zone not in allowed) + _LINGERING * (lingers and zone in leaving)
            for zone in (*range(len(self._diagram.outlines)), _NO_OUTLINE)
        )

    def _zones_of(self, number: int) -> tuple[set[int], set[int]]:
        """Give the outlines that an edge may run in, and those that it should not run along."""
        diagram, edge = self._diagram, self._diagram.edges[number]
        from_zones, to_zones = (
            set(diagram.around[diagram.boxes[end].outline]) for end in (edge.tail, edge.head)
        )
        common = from_zones & to_zones
        shunned = from_zones ^ to_zones if number in self._placement.turning else from_zones - common
        return (from_zones ^ to_zones) | {max(common, default=_NO_OUTLINE)}, shunned

    def _ports_of(
        self, box: int, *, leaving: bool, axes: int = BOTH, only_middle: bool = False
    ) -> list[Port]:
        """Give the free places at which an edge may leave a box, or enter it."""
        left, top, right, bottom = map(int, self._placement.boxes[box])
        is_round = self._diagram.boxes[box].form != "box"
        has_round_ends = self._diagram.boxes[box].kind not in ("op", "module") and right - left > 4 * CELL
        inset = 2 * CELL if has_round_ends else CELL
        middle_x = left + self._placement.widened.get(box, [(right - left) // 2])[0]
        middle_y = top + (bottom - top) // 2 // CELL * CELL
        is_down = leaving != (box in self._placement.bend.upward)
        y, direction = (bottom, DOWN) if is_down else (top, UP)
        middle, ports = self._at(middle_x, y), []
        is_free = (middle, direction) not in self._ports
        if axes & ALONG:
            xs = range(middle_x, middle_x + 1) if is_round else range(left + inset, right - inset + 1, CELL)
            if only_middle:
                return [Port(middle, direction, 0)] if middle_x in xs and is_free else []
            ports += [
                Port(at, direction, 0 if x == middle_x else _OFF_CENTRE + abs(x - middle_x))
                for at, x in enumerate(xs, self._at(xs.start, y))
            ]
            if is_round:  # it has only four
                ports.append(Port(self._at(middle_x, top if is_down else bottom), direction ^ 2, _APART))
        if axes & ACROSS:
            cost = _SIDE_OUT if leaving and right > left else _SIDE_IN
            is_barred = self._barred[middle + self._moves[direction]] & ALONG
            if box == self._placement.bend.bottom:
                cost = 1
            elif is_free and not is_barred:
                cost += (right - left) // 2  # while the middle is free, a side must not win by being nearer
            ys = [middle_y] if is_round else range(top + CELL, bottom, CELL)
            for y, (x, side) in product(ys, ((left, LEFT), (right, RIGHT))):
                ports.append(Port(self._at(x, y), side, cost + abs(y - middle_y)))
        return [port for port in ports if (port.at, port.direction) not in self._ports]

    def _take(self, way: Sequence[int], edge: DiagramEdge, *, is_branch: bool) -> list[Point]:
        """Mark a way's points as used, and give its two ends and its corners."""
        directions = [self._moves.index(b - a) for a, b in pairwise(way)]
        self._ports |= {(way[0], directions[0]), (way[-1], directions[-1] ^ 2)}
        if is_branch:
            self._used[way[0]] = BOTH
        corners = [way[0]]
        by_label = (
            way[max(2, len(way) - edge.label_height // CELL - _UNDER_FORK) :] if edge.is_label_own else []
        )
        for at, arriving, leaving in zip(way[1:], directions, directions[1:], strict=False):
            if self._used[at]:  # nothing may branch off at a crossing
                for passed in self._passed.values():
                    passed.pop(at, None)
            elif not self._barred[at]:
                self._passed[edge.tensor][at] = _Passing(edge, at in by_label)
            if arriving == leaving:
                self._used[at] |= ACROSS if arriving % 2 else ALONG
            else:
                self._used[at] = BOTH
                corners.append(at)
        return list(map(self._point, [*corners, way[-1]]))

    def _at(self, x: float, y: float) -> int:
        return int(y - self._top) // CELL * self._columns + int(x - self._left) // CELL

    def _point(self, at: int) -> Point:
        return at % self._columns * CELL + self._left, at // self._columns * CELL + self._top

    def _rows(self, extent: Extent) -> Iterator[tuple[int, int]]:
        """Give the points in an extent, as a range for each row."""
        first, last = self._at(extent[0] + CELL - 1, extent[1] + CELL - 1), self._at(extent[2], extent[3])
        count = last % self._columns - first % self._columns + 1
        return ((start, start + count) for start in range(first, last + 1, self._columns) if count > 0)

    def _frame(self, extent: Extent, horizontal: int, upright: int) -> None:
        """Bar these directions on the horizontal and the upright sides of an extent."""
        rows = list(self._rows(extent))
        for start, end in rows:
            self._barred[start] |= upright
            self._barred[end - 1] |= upright
        for start, end in (rows[0], rows[-1]):
            for at in range(start, end):
                self._barred[at] |= horizontal

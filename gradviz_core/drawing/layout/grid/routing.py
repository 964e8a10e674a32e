"""A way along the grid for each edge, by an A* search that minds bends and crossings.

No way passes a box or an outline's text. Two ways meet only where they cross at a right angle, or where one
branches off another that carries the same tensor.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from itertools import pairwise, product

from ..geometry import Extent, Point
from .cells import CELL
from .placement import Placement

_STEP, _BEND, _CROSSING, _TRESPASS = 10, 40, 110, 25
_SIDE_OUT, _SIDE_IN, _OFF_CENTRE = 80, 10, 60
_APART = 400  # for a second line from a box, where it could branch off the first
_MARGIN = 5  # in cells
_DOWN, _RIGHT, _UP, _LEFT = range(4)  # so that direction % 2 is 1 across the page
_ALONG, _ACROSS, _BOTH = 1, 2, 3

Port = tuple[int, int, int]  # a point on a box, the direction away from it, and a cost


class Router:
    def __init__(self, placement: Placement, texts: Iterable[Extent]) -> None:
        self._placement, self._scene = placement, placement.scene
        extents = [*placement.boxes.values(), *placement.outlines.values()]
        margin = (_MARGIN + 3 * placement.manner.slack) * CELL
        self._left, self._top = (
            int(min(one[axis] for one in extents)) // CELL * CELL - margin for axis in (0, 1)
        )
        right, bottom = (max(one[axis] for one in extents) + margin for axis in (2, 3))
        self._columns, rows = int(right - self._left) // CELL + 1, int(bottom - self._top) // CELL + 1
        self._moves = self._columns, 1, -self._columns, -1
        # For each point: the directions in which no way may pass, those in which one does, and its outline.
        self._barred, self._used = bytearray(rows * self._columns), bytearray(rows * self._columns)
        self._zones = [-1] * len(self._used)
        self._ports: set[tuple[int, int]] = set()  # that are taken
        self._ways: dict[int | None, list[int]] = defaultdict(list)  # the points that each tensor passes
        self._frame((self._left, self._top, right, bottom), _BOTH, _BOTH)
        for number, extent in sorted(placement.outlines.items()):
            for start, end in self._rows(extent):
                self._zones[start:end] = [number] * (end - start)
            self._frame(extent, _ACROSS, _ALONG)
        for extent in (*placement.boxes.values(), *texts):
            self.bar(extent)
        self._around = self._scene.nesting()

    def bar(self, extent: Extent) -> None:
        left, top, right, bottom = extent
        last = self._point(len(self._barred) - 1)
        inside = (
            max(left - 3, self._left),
            max(top - 3, self._top),
            min(right + 3, last[0]),
            min(bottom + 3, last[1]),
        )
        for start, end in self._rows(inside):
            self._barred[start:end] = bytes([_BOTH]) * (end - start)

    def _at(self, x: float, y: float) -> int:
        return int(y - self._top) // CELL * self._columns + int(x - self._left) // CELL

    def _point(self, at: int) -> Point:
        return at % self._columns * CELL + self._left, at // self._columns * CELL + self._top

    def _rows(self, extent: Extent) -> Iterator[tuple[int, int]]:
        """The points in it, as a range for each row."""
        first, last = self._at(extent[0] + CELL - 1, extent[1] + CELL - 1), self._at(extent[2], extent[3])
        count = last % self._columns - first % self._columns + 1
        return ((start, start + count) for start in range(first, last + 1, self._columns) if count > 0)

    def _frame(self, extent: Extent, level: int, upright: int) -> None:
        rows = list(self._rows(extent))
        for start, end in rows:
            self._barred[start] |= upright
            self._barred[end - 1] |= upright
        for at in (at for start, end in (rows[0], rows[-1]) for at in range(start, end)):
            self._barred[at] |= level

    def from_tag(self, edge: int) -> list[Point]:
        one, boxes = self._scene.edges[edge], self._placement.boxes
        tag, box = boxes[one.tail], boxes[one.head]
        x = min(max((tag[0] + tag[2]) // 2 // CELL * CELL, box[0] + CELL), box[2] - CELL)
        way = [(x, tag[3]), (x, box[1])] if tag[1] < box[1] else [(x, tag[1]), (x, box[3])]
        self._ports.add((self._at(*way[1]), _UP if tag[1] < box[1] else _DOWN))
        return way

    def _ports_of(self, box: int, *, leaving: bool) -> list[Port]:
        left, top, right, bottom = map(int, self._placement.boxes[box])
        is_round = right - left <= 2 * CELL
        inset = (
            2 * CELL
            if self._scene.boxes[box].kind not in ("op", "module") and right - left > 4 * CELL
            else CELL
        )
        middle, level = (left + right) // 2, top + (bottom - top) // 2 // CELL * CELL
        is_down = leaving != (box in self._placement.upward)
        y, direction = (bottom, _DOWN) if is_down else (top, _UP)
        xs = [middle] if is_round else range(left + inset, right - inset + 1, CELL)
        ports = [(self._at(x, y), direction, (x != middle) * _OFF_CENTRE + abs(x - middle)) for x in xs]
        # While the middle is free, a side must not win by being nearer.
        is_free = (self._at(middle, y), direction) not in self._ports and not self._barred[
            self._at(middle, y) + self._moves[direction]
        ] & _ALONG
        cost = (_SIDE_OUT if leaving and right > left else _SIDE_IN) + is_free * (right - left) // 2
        cost = 1 if box == self._placement.bottom else cost
        for y in [level] if is_round else range(top + CELL, bottom, CELL):
            ports += (
                (self._at(x, y), side, cost + abs(y - level)) for x, side in ((left, _LEFT), (right, _RIGHT))
            )
        if is_round:  # it has only four
            ports.append((self._at(middle, top if is_down else bottom), direction ^ 2, _APART))
        return [port for port in ports if port[:2] not in self._ports]

    def straight(self, edge: int, *, level: bool) -> list[Point] | None:
        """From the middle of one box to the middle of the next, if nothing is in the way."""
        one, axis = self._scene.edges[edge], _ACROSS if level else _ALONG
        ends = [self._ports_of(one.tail, leaving=True), self._ports_of(one.head, leaving=False)]
        ends = [
            sorted((port for port in ports if level or not port[2]), key=lambda port: port[2])
            for ports in ends
        ]
        for (start, direction, _), (end, facing, _) in product(*ends):
            move = self._moves[direction]
            is_in_line = (
                start // self._columns == end // self._columns
                if level
                else (end - start) % self._columns == 0
            )
            if direction % 2 == level and facing == direction ^ 2 and is_in_line:
                way = list(range(start, end + move, move))
                if len(way) > 1 and not any((self._barred[at] | self._used[at]) & axis for at in way[1:-1]):
                    return self._take(way, one.tensor, is_branch=False)
        return None

    def search(self, edge: int, keeps_right: bool) -> tuple[list[Point], bool] | None:
        """Also gives whether the way branches off an earlier one."""
        one, barred, used, zones, columns = (
            self._scene.edges[edge],
            self._barred,
            self._used,
            self._zones,
            self._columns,
        )
        ends = [self._around[self._scene.boxes[end].outline] for end in (one.tail, one.head)]
        common = set(ends[0]) & set(ends[1])
        allowed = {*ends[0], *ends[1], -1} - ({-1, *common} - {max(common)} if common else set())
        leaving = set(ends[0]) - common
        goals = {(at, direction ^ 2): cost for at, direction, cost in self._ports_of(one.head, leaving=False)}
        head = self._placement.boxes[one.head]
        first, last = self._at(head[0], head[1]), self._at(head[2], head[3])
        left, right, top, bottom = first % columns, last % columns, first // columns, last // columns
        branches = set(self._ways[one.tensor])
        apart = _APART if branches and self._scene.boxes[one.tail].role != "dot" else 0
        starts = [
            (at, direction, cost + apart) for at, direction, cost in self._ports_of(one.tail, leaving=True)
        ]
        starts += ((at, direction, 0) for at in sorted(branches) for direction in range(4))
        # Each entry is about to leave its point in its direction.
        queue = sorted((cost, cost, at, direction, -1) for at, direction, cost in starts)
        came: dict[int, int] = {}
        while queue:
            _, cost, at, direction, before = heappop(queue)
            if direction < 0:
                way = [at]
                while before >= 0:
                    way.append(before // 4)
                    before = came[before]
                is_branch = way[-1] in branches
                return self._take(way[::-1], one.tensor, is_branch=is_branch), is_branch
            if (state := at * 4 + direction) in came:
                continue
            came[state] = before
            to, axis = at + self._moves[direction], _ACROSS if direction % 2 else _ALONG
            if (extra := goals.get((to, direction))) is not None and (before >= 0 or at in branches):
                heappush(queue, (cost + extra, cost + extra, to, -1, state))
            if (barred[to] | used[to]) & axis:
                continue
            column, row = to % columns, to // columns
            cost += _STEP + (_CROSSING if used[to] else 0) + (0 if zones[to] in allowed else _TRESPASS)
            cost += 3 * (axis == _ALONG and zones[to] in leaving)
            cost += axis == _ALONG and (column < left if keeps_right else column > right)
            estimate = cost + _STEP * (
                max(left - column, column - right, 0) + max(top - row, row - bottom, 0) - 1
            )
            heappush(queue, (estimate, cost, to, direction, state))
            if not used[to] and not barred[to]:
                for turn in (direction ^ 1, direction ^ 3):
                    heappush(queue, (estimate + _BEND, cost + _BEND, to, turn, state))
        return None

    def _take(self, way: list[int], tensor: int | None, *, is_branch: bool) -> list[Point]:
        """Gives its two ends and its corners."""
        directions = [self._moves.index(b - a) for a, b in pairwise(way)]
        self._ports |= {(way[0], directions[0]), (way[-1], directions[-1] ^ 2)}
        if is_branch:
            self._used[way[0]] = _BOTH
        corners = [way[0]]
        for at, arriving, leaving in zip(way[1:], directions, directions[1:], strict=False):
            is_crossing = bool(self._used[at])
            self._used[at] |= _BOTH if arriving != leaving else _ACROSS if arriving % 2 else _ALONG
            corners += [at] if arriving != leaving else []
            if is_crossing:
                self._ways = defaultdict(
                    list, {key: [one for one in found if one != at] for key, found in self._ways.items()}
                )
            elif not self._barred[at]:
                self._ways[tensor].append(at)
        return list(map(self._point, [*corners, way[-1]]))

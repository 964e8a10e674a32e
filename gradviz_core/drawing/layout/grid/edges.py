"""A way for each edge of a placement, and a place for its label, stage by stage."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from ...measures import STACK_OFFSET
from ..geometry import Extent, Point, header_extents, moved
from ..turning import in_frame, on_page
from .cells import CELL
from .framing import header_drop
from .labels import label_place, past
from .routing import Budget, Router
from .sizing import parallel_edges, pitch_after
from .state import Placement

DOT_RADIUS = 4
_LEADING = 3  # letters are so much less tall than their row


def route_edges(placement: Placement, urgent: Sequence[int], budget: Budget) -> "Edges":
    """Give a placement's edges.

    Its ``lost`` has those that got no way, or no place for a label that they need.

    The ``urgent`` ones were lost in an earlier try, and now go before the others can block them.
    """
    edges = Edges(placement, budget)
    # Each stage takes only the edges that those before it have left, and keeps clear of their ways.
    edges.route_tags()  # the short arrow from each tag to its box
    edges.route_parallel()  # those between the same two boxes, side by side in their order
    edges.route_straight(is_horizontal=False)  # those that can run straight down
    edges.route_first(urgent)  # these and the turn of a U, each with room kept for its label
    edges.route_straight(is_horizontal=True)  # those that can run straight across
    edges.route_the_rest()  # by a search, the shortest first
    if not edges.lost:
        edges.place_labels()  # beside their ways, and first those that no other edge can say
    return edges


class Edges:
    def __init__(self, placement: Placement, budget: Budget) -> None:
        self.placement, self._edges = placement, placement.diagram.edges
        self.ways: dict[int, list[Point]] = {}
        self.branches: set[int] = set()  # those whose way begins on another's
        first_edges = {edge.tail: number for number, edge in reversed(list(enumerate(self._edges)))}
        self.labels = {first_edges[box]: extent for box, extent in placement.captions.items()}
        self.lost: list[int] = []
        self.lack_only_labels = False  # the lost ones have their ways
        self._headers = list(_header_extents(placement))
        self._router = Router(placement, self._headers, budget)
        from_tags = {edge for edges in placement.chains.tags.values() for edge in edges}
        needing = (
            edge for edge in range(len(self._edges)) if edge not in from_tags and not placement.touches(edge)
        )
        self._pending = sorted(needing, key=self._length)

    def route_tags(self) -> None:
        """Give the edges from tags their ways. Needs only the placement."""
        for edges in self.placement.chains.tags.values():
            for edge in edges:
                self.ways[edge] = self._router.from_tag(edge)

    def route_parallel(self) -> None:
        """Give ways straight down to several edges between two boxes, with room for a label beside each."""
        for (tail, head), numbers in parallel_edges(self.placement.diagram).items():
            first, second = self.placement.boxes[tail], self.placement.boxes[head]
            left, right = max(first[0], second[0]), min(first[2], second[2])
            pitches = [pitch_after(self._edges[number]) for number in numbers[:-1]]
            if sum(pitches) + 2 * CELL > right - left:
                continue
            x = int(left + right - sum(pitches)) // 2 // CELL * CELL
            for number, at in zip(numbers, accumulate(pitches, initial=x), strict=True):
                if way := self._router.straight(number, is_horizontal=False, x=at):
                    self.ways[number] = way

    def route_straight(self, *, is_horizontal: bool) -> None:
        """Give a way to each edge that needs no bend."""
        for edge in self._pending:
            if edge in self.ways or self._edges[edge].kind == "loop":
                continue
            if way := self._router.straight(edge, is_horizontal=is_horizontal):
                self.ways[edge] = way

    def route_first(self, urgent: Sequence[int]) -> None:
        """Give a way and a label's place to the urgent edges, and to those at the bottom of a U."""
        bottom = self.placement.bend.bottom
        turning = (
            edge for edge in self._pending if bottom in (self._edges[edge].tail, self._edges[edge].head)
        )
        for number in (*urgent, *turning):
            self._search(number, keeps_right=False)
            edge = self._edges[number]
            if number not in self.ways or number in self.labels or not edge.label:
                continue
            if edge.is_label_shared and number not in urgent:
                continue
            if place := self._place_for(number, self.ways[number], self._taken()):
                self.labels[number] = place
                self._router.bar(place)

    def route_the_rest(self) -> None:
        """Give every other edge a way, or count it as lost."""
        groups = self.placement.chains.groups
        across = {edge for group in groups for edges in group.across.values() for edge in edges}
        fed = {box for group in groups for _, head in group.across for box in head.numbers}
        for number in sorted(self._pending, key=lambda edge: edge not in across):
            edge = self._edges[number]
            # What comes from a tower or a stream on the left needs that side, so there the skips keep right.
            is_pushed_right = edge.head in fed and number not in across
            is_pushed_right |= self.placement.manner.has_streams and self._is_upright(number)
            self._search(number, keeps_right=is_pushed_right != (edge.kind == "loop"))
        self.lost = [edge for edge in self._pending if edge not in self.ways]

    def place_labels(self) -> None:
        """Give each label a place, or count its edge as lost. Needs all the ways."""
        taken, edges = self._taken(), self._edges
        said = {key for number in self.labels for key in self._label_keys(number)}
        unplaced = (number for number in self.ways if number not in self.labels)
        for number in sorted(unplaced, key=lambda number: edges[number].is_label_shared):
            edge, way = edges[number], self.ways[number]
            keys = self._label_keys(number)
            is_rung = len(way) == 2 and way[0][1] == way[1][1] and edge.head in self.placement.bend.upward
            is_said = edge.is_label_shared and not said.isdisjoint(keys)
            if not edge.label or (is_said and not is_rung):
                continue
            # Before a fork, a label would speak for the other branch too.
            others = (other for other in self.branches if edges[other].tensor == edge.tensor)
            own_part = past(
                way, [self.ways[other][0] for other in others if edges[other].wording != edge.wording]
            )
            place = self._place_for(number, own_part, taken)
            may_get_room = edge.is_label_own and self.placement.manner.crowded.count(number) < 2
            if not place and not is_said and not may_get_room:
                place = self._place_for(number, way, taken)
            if place:
                self.labels[number] = place
                taken.append(place)
                said |= keys
            elif not is_said:
                self.lost.append(number)
        self.lack_only_labels = True
        self.lost = [
            number
            for number in self.lost
            if not edges[number].is_label_shared or said.isdisjoint(self._label_keys(number))
        ]

    def _place_for(self, number: int, way: Sequence[Point], taken: Sequence[Extent]) -> Extent | None:
        edge = self._edges[number]
        width, height = edge.label_width, edge.label_height
        size = (width - _LEADING, height) if self.placement.diagram.is_across else (width, height - _LEADING)
        others = (other for at, other in self.ways.items() if self._edges[at].tensor != edge.tensor)
        rivals = [*self.labels.values(), *(part for other in others for part in _parts(other))]
        # Right under another box, it would read as that one's result.
        for box, (left, _, right, bottom) in self.placement.boxes.items():
            if box not in (edge.tail, edge.head) and self.placement.diagram.boxes[box].computes:
                rivals.append((left + 2 * CELL, bottom, right - 2 * CELL, bottom + 1))
        return label_place(way, size, taken, rivals, is_own=edge.is_label_own)

    def _label_keys(self, number: int) -> set[object]:
        """Give what a label speaks for: its tensor, and a join at which every edge has that label."""
        edge = self._edges[number]
        keys: set[object] = {("tensor", edge.tensor, edge.wording)}
        if all(other.wording == edge.wording for other in self._edges if other.head == edge.head):
            keys.add(("head", edge.head))
        return keys

    def extents(self) -> list[Extent]:
        """Give all that is drawn, but for the outlines: boxes, the parts of each way, and labels."""
        extents = list(self.labels.values())
        diagram = self.placement.diagram
        for number, box in enumerate(diagram.boxes):
            left, top, right, bottom = on_page(diagram, self.placement.drawn(number))
            behind = STACK_OFFSET if box.is_stacked else 0
            rim = DOT_RADIUS if box.form == "dot" else 0
            extents.append(
                in_frame(diagram, (left - rim, top - rim, right + behind + rim, bottom + behind + rim))
            )
        for way in self.ways.values():
            extents += _parts(way)
        return extents

    def _taken(self) -> list[Extent]:
        taken = [*self.extents(), *self._headers]
        for a, b, c, d in self.placement.outlines.values():
            taken += (a, b, a + 1, d), (c - 1, b, c, d), (a, b, c, b + 1), (a, d - 1, c, d)
        return taken

    def _is_upright(self, number: int) -> bool:
        tail, head = (
            self.placement.boxes[end] for end in (self._edges[number].tail, self._edges[number].head)
        )
        return tail[0] + tail[2] == head[0] + head[2]

    def _length(self, edge: int) -> float:
        tail, head = (
            self.placement.boxes[self._edges[edge].tail],
            self.placement.boxes[self._edges[edge].head],
        )
        return abs(head[1] - tail[3]) + abs(head[0] + head[2] - tail[0] - tail[2]) / 2

    def _search(self, edge: int, *, keeps_right: bool) -> None:
        if edge not in self.ways and (way := self._router.search(edge, keeps_right)):
            self.ways[edge] = way.points
            if way.is_branch:
                self.branches.add(edge)


def _parts(way: Sequence[Point]) -> Iterator[Extent]:
    for (a, b), (c, d) in pairwise(way):
        yield min(a, c) - 1, min(b, d) - 1, max(a, c) + 1, max(b, d) + 1


def _header_extents(placement: Placement) -> Iterator[Extent]:
    for number, outline in placement.outlines.items():
        place = moved(on_page(placement.diagram, outline), 0, header_drop(placement, number))
        badge, labels = header_extents(placement.header(number), place)
        texts = (extent for extent in (badge, *labels) if extent and extent[2] > extent[0])
        yield from (in_frame(placement.diagram, extent) for extent in texts)

"""Finishing the outlines after a layout: each holds its own edges, and no edge runs through its label.

Graphviz does neither. An outline is widened only into space that nothing else uses.
"""

from itertools import pairwise

from msgspec.structs import replace

from ...measures import LABEL_HEIGHT
from ..diagram import Diagram
from ..geometry import MARGIN, Extent, Layout, OutlinePlacement, Point
from .writer import LABEL_GAP, OUTLINE_MARGIN

_CLEARANCE = 6
_LABEL_TOP = 4
# The checks compare each outline with everything else.
_MOST_BOXES = 300


def _around(centre: Point, size: tuple[float, float]) -> Extent:
    return centre[0] - size[0] / 2, centre[1] - size[1] / 2, centre[0] + size[0] / 2, centre[1] + size[1] / 2


def _overlaps(extent: Extent, others: list[Extent]) -> bool:
    left, top, right, bottom = extent
    return any(a <= right and c >= left and b < bottom and d > top for a, b, c, d in others)


def with_outlines_finished(diagram: Diagram, layout: Layout, widest: float) -> Layout:
    if not diagram.outlines:
        return layout
    if len(diagram.boxes) > _MOST_BOXES:
        placements = [
            _labelled(placement, outline.label_width, [])
            for placement, outline in zip(layout.placements, diagram.outlines, strict=True)
        ]
        return replace(layout, placements=tuple(placements))
    return _Outlines(diagram, layout, max(widest, layout.width)).finished()


def _labelled(placement: OutlinePlacement, width: int, crossing: list[float]) -> OutlinePlacement:
    """Place an outline's label at the left, or else in the last gap between the edges that come in."""
    left, right = placement.left + OUTLINE_MARGIN, placement.right - OUTLINE_MARGIN
    posts = [left - LABEL_GAP, *(x for x in crossing if left < x < right), right + LABEL_GAP]
    wide = [(a, b) for a, b in pairwise(posts) if b - a - 2 * LABEL_GAP >= width - 1]
    start = left if not wide or wide[0][0] == posts[0] else wide[-1][1] - LABEL_GAP - width
    label = start + width / 2, placement.top + _LABEL_TOP + LABEL_HEIGHT / 2
    return replace(placement, label=label, crossed=not wide and len(posts) > 2)


class _Outlines:
    def __init__(self, diagram: Diagram, layout: Layout, widest: float) -> None:
        self._scene, self._layout, self._widest = diagram, layout, widest
        self._placements = list(layout.placements)
        self._around_each = diagram.around

    def finished(self) -> Layout:
        inner_first = list(reversed(range(len(self._placements))))
        for index in inner_first:
            self._hold_own_edges(index)
        for index in inner_first:
            self._clear_label(index)
        placements = [
            self._or_at_the_bottom(index, self._with_label(index)) for index in range(len(self._placements))
        ]
        left, right = self._sides(placements)
        return replace(self._layout, placements=tuple(placements)).shifted(-left, right - left)

    def _sides(self, placements: list[OutlinePlacement]) -> tuple[float, float]:
        left = min(0, *(placement.left - MARGIN for placement in placements))
        return left, max(self._layout.width, *(placement.right + MARGIN for placement in placements))

    def _crossing(self, index: int) -> list[float]:
        top = self._placements[index].top + _LABEL_TOP
        return sorted(x for route in self._layout.routes for x in route.passing(top, top + LABEL_HEIGHT))

    def _with_label(self, index: int) -> OutlinePlacement:
        return _labelled(
            self._placements[index], self._scene.outlines[index].label_width, self._crossing(index)
        )

    def _or_at_the_bottom(self, index: int, placement: OutlinePlacement) -> OutlinePlacement:
        if not placement.crossed:
            return placement
        width, bottom = self._scene.outlines[index].label_width, placement.top + placement.height - _LABEL_TOP
        top = bottom - LABEL_HEIGHT
        boxes = zip(self._scene.boxes, self._layout.centres, strict=True)
        taken = [_around(centre, box.size) for box, centre in boxes]
        taken += [
            other.extent
            for number, other in enumerate(self._placements)
            if number not in self._around_each[index]
        ]
        for edge, route in zip(self._scene.edges, self._layout.routes, strict=True):
            taken += [(x, top, x, bottom) for x in route.passing(top, bottom)]
            if route.label and edge.label:
                taken.append(_around(route.label, edge.label))
        for left in (placement.left + OUTLINE_MARGIN, placement.right - OUTLINE_MARGIN - width):
            if not _overlaps((left - LABEL_GAP, top, left + width + LABEL_GAP, bottom), taken):
                return replace(placement, label=(left + width / 2, top + LABEL_HEIGHT / 2), crossed=False)
        return placement

    def _holds(self, index: int, box: int) -> bool:
        return index in self._around_each[self._scene.boxes[box].outline]

    def _hold_own_edges(self, index: int) -> None:
        placement = self._placements[index]
        reach: list[float] = []
        for edge, route in zip(self._scene.edges, self._layout.routes, strict=True):
            if self._holds(index, edge.tail) and self._holds(index, edge.head):
                reach += route.passing(placement.top, placement.top + placement.height)
                if route.label and edge.label:
                    reach += _around(route.label, edge.label)[::2]
        if reach:
            self._widen(index, min(reach) - _CLEARANCE, max(reach) + _CLEARANCE)

    def _clear_label(self, index: int) -> None:
        if not self._with_label(index).crossed:
            return
        placement = self._placements[index]
        crossing = [x for x in self._crossing(index) if placement.left < x < placement.right]
        room = self._scene.outlines[index].label_width + LABEL_GAP + OUTLINE_MARGIN
        left, right = crossing[0] - room, crossing[-1] + room
        mirrored = placement.right + placement.left - left
        # On both sides if it can be, which keeps a column centred.
        for sides in ((left, mirrored), (left, placement.right), (placement.left, right)):
            before = list(self._placements)
            if self._widen(index, *sides) and not self._with_label(index).crossed:
                return
            self._placements = before

    def _widen(self, index: int, left: float, right: float) -> bool:
        """Widen an outline and those around it, and say whether all could be. If not, none changes."""
        placements = list(self._placements)
        for outline in self._around_each[index]:
            old = placements[outline]
            left, right = min(left, old.left), max(right, old.right)
            strips = (left - _CLEARANCE, old.left, left), (old.right, right + _CLEARANCE, right)
            if not all(
                self._is_free(outline, a, b) for a, b, side in strips if side not in (old.left, old.right)
            ):
                return False
            placements[outline] = replace(old, left=left, width=right - left)
            left, right = left - _CLEARANCE, right + _CLEARANCE
        left, right = self._sides(placements)
        if right - left <= self._widest:
            self._placements = placements
        return self._placements is placements

    def _is_free(self, index: int, left: float, right: float) -> bool:
        diagram, layout, placement = self._scene, self._layout, self._placements[index]
        top, bottom = placement.top, placement.top + placement.height
        others = [
            _around(centre, box.size)
            for number, (box, centre) in enumerate(zip(diagram.boxes, layout.centres, strict=True))
            if not self._holds(index, number)
        ]
        others += [
            other.extent
            for number, other in enumerate(self._placements)
            if number not in self._around_each[index] and index not in self._around_each[number]
        ]
        for edge, route in zip(diagram.edges, layout.routes, strict=True):
            if not self._holds(index, edge.tail) and not self._holds(index, edge.head):
                others += [(x, top, x, bottom) for x in route.passing(top, bottom)]
                if route.label and edge.label:
                    others.append(_around(route.label, edge.label))
        return not _overlaps((left, top, right, bottom), others)

"""The tries at a grid layout: in several manners, from the roomiest to the narrowest.

One try is ``place``, then ``route_edges``, then ``cropped``. If an edge is lost, it goes first in the next
try. If that does not help, the diagram is placed again with more room.
"""

from collections.abc import Iterator, Sequence
from graphlib import CycleError
from itertools import islice, product

from ....picture.page import Page
from ..common_ranks import Pair
from ..diagram import Diagram
from ..geometry import MARGIN, Layout
from .aligning import aligned_placements
from .cells import CELL
from .cropping import cropped
from .edges import Edges, route_edges
from .state import Manner, Placement

_MOST_BOXES, _MOST_EDGES = 250, 400
_WIDTHS = (None, 480, 22 * CELL, 18 * CELL, 14 * CELL)
# Raised inputs have long edges. So these are a last resort, and never count as room for more detail.
_RISING = [Manner(False, width, rises=True) for width in _WIDTHS[2:]]
_MOST_ROUTED = _MOST_TRIES = _MOST_SLACK = 3
_MOST_CROWDED = 3  # more height, and then twice more width


def first_placement(diagram: Diagram, page: Page) -> Placement | None:
    """Give the first placement that fits, or else the narrowest.

    Give None if the diagram is not for the grid.
    """
    return next((placements[0] for placements in _candidates([diagram], (), _manners(page), page)), None)


def grid_layouts(diagrams: Sequence[Diagram], pairs: Sequence[Pair], page: Page) -> list[Layout] | None:
    """Give layouts all in one manner, with the two boxes of each pair at one height.

    Edges and their labels can make a placement wider than it was. Then the next one is tried.
    """
    too_wide = []
    rounds = [_manners(page)] if pairs else [_manners(page), _RISING]
    for manners in rounds:
        for placements in islice(_candidates(diagrams, pairs, manners, page), _MOST_ROUTED):
            if layouts := _with_enough_slack(placements, pairs):
                if _width(layouts) <= page.widest:
                    return layouts
                too_wide.append(layouts)
    return min(too_wide, key=_width, default=None)


def _manners(page: Page) -> list[Manner]:
    manners = [Manner(towers, width) for towers, width in product((True, False), _WIDTHS)]
    if page.column < page.paper_column:
        manners += (Manner(False, width, is_narrow=True) for width in _WIDTHS[2:])
    return manners


def _candidates(
    diagrams: Sequence[Diagram], pairs: Sequence[Pair], manners: Sequence[Manner], page: Page
) -> Iterator[list[Placement]]:
    """Give the placements in each manner that fits the page, and last the narrowest of all."""
    if any(len(diagram.boxes) > _MOST_BOXES or len(diagram.edges) > _MOST_EDGES for diagram in diagrams):
        return
    tried: list[list[Placement]] = []
    for manner in manners:
        try:
            placements = aligned_placements(diagrams, pairs, [manner] * len(diagrams), page)
        except CycleError:  # only a damaged file has one
            return
        if placements:
            tried.append(placements)
            # It is better to shrink a little than to wrap every box.
            if _width(placements) + 2 * MARGIN <= (page.column if manner.widest is None else page.widest):
                yield placements
    if tried:
        yield min(tried, key=_width)


def _with_enough_slack(first: list[Placement], pairs: Sequence[Pair]) -> list[Layout] | None:
    """Give the layouts of these placements, or None if an edge is lost even with more room."""
    diagrams, manners = [placement.diagram for placement in first], [placement.manner for placement in first]
    placements: list[Placement] | None = first
    while placements:
        routed: list[Edges] = []
        for placement in placements:
            routed.append(edges := _routed(placement))
            if edges.lost:
                break
        else:
            layouts = list(map(cropped, routed))
            return _with_one_origin(placements, layouts) if pairs else layouts
        if not (roomier := _roomier(edges)):
            break
        manners[len(routed) - 1] = roomier
        placements = aligned_placements(diagrams, pairs, manners, first[0].page)
    return None


def _roomier(edges: Edges) -> Manner | None:
    """Give a manner with more room for the labels that were lost, or else for all edges."""
    manner = edges.placement.manner
    if edges.lack_only_labels and max(map(manner.crowded.count, edges.lost)) < _MOST_CROWDED:
        return manner._replace(crowded=(*manner.crowded, *edges.lost))
    return manner._replace(slack=manner.slack + 1) if manner.slack < _MOST_SLACK else None


def _routed(placement: Placement) -> Edges:
    """Give the first try that loses no edge, or else the one that came nearest."""
    urgent: list[int] = []
    tries = []
    for _ in range(_MOST_TRIES):
        tries.append(edges := route_edges(placement, urgent))
        if set(edges.lost) <= set(urgent):
            break
        urgent = [*edges.lost, *urgent]
    return min(tries, key=lambda edges: (not edges.lack_only_labels, len(edges.lost)))


def _with_one_origin(placements: Sequence[Placement], layouts: Sequence[Layout]) -> list[Layout]:
    """Give the layouts at the heights that their placements had, since each was cropped to its own top."""
    tops = [
        sum(placement.boxes[0][1::2]) / 2 - layout.centres[0][1]
        for placement, layout in zip(placements, layouts, strict=True)
    ]

    def lowered(layout: Layout, top: float) -> Layout:
        return layout.moved(lambda point: (point[0], point[1] + top - min(tops)))

    return list(map(lowered, layouts, tops))


def _width(parts: Sequence[Placement] | Sequence[Layout]) -> float:
    return max(part.width for part in parts)

"""The tries at a grid layout: in several manners, from the roomiest to the narrowest.

One try is ``place``, then ``route_edges``, then ``cropped``. If an edge is lost, it goes first in the next
try. If that does not help, the diagram is placed again with more room. All tries share one budget of work.
"""

from collections.abc import Iterator, Sequence
from graphlib import CycleError
from itertools import islice, product

from ....picture.page import Page
from ..common_ranks import Pair
from ..diagram import Diagram
from ..geometry import MARGIN, Layout
from ..turning import on_page
from .aligning import aligned_placements
from .cells import CELL
from .cropping import cropped
from .edges import Edges, route_edges
from .routing import Budget
from .state import Manner, Placement

_MOST_BOXES, _MOST_EDGES = 250, 400
_WIDTHS = (None, 480, 22 * CELL, 18 * CELL, 14 * CELL, 10 * CELL)
_MOST_ROUTED = 5
_MOST_TRIES = _MOST_SLACK = 3
_STEPS, _STEPS_FOR_EACH = 250_000, 3000  # of all searches for one picture, and more for each edge
_WORTH_THE_RULES = 1.1
_MOST_CROWDED = 3  # more height, and then twice more width


def first_placement(diagram: Diagram, page: Page) -> Placement | None:
    """Give the first placement that fits, or else the narrowest.

    Give None if the diagram is not for the grid.
    """
    candidates = _candidates([diagram], (), _manners([diagram], page), page, set())
    return next((placements[0] for placements in candidates), None)


def is_long_u(diagram: Diagram, page: Page) -> bool:
    """Say whether a diagram that runs across is a U that is too long for the page."""
    placements = next(_candidates([diagram], (), [Manner()], page, set()), None)
    return placements is not None and placements[0].is_u and _width(placements) + 2 * MARGIN > page.widest


def grid_layouts(diagrams: Sequence[Diagram], pairs: Sequence[Pair], page: Page) -> list[Layout] | None:
    """Give layouts all in one manner, with the two boxes of each pair at one height.

    Edges and their labels can make a placement wider than it was. Then the next one is tried.
    """
    too_wide, routed = [], list[object]()
    done, budget = set[Manner](), Budget(_STEPS + _STEPS_FOR_EACH * sum(len(one.edges) for one in diagrams))
    for manners in (_manners(diagrams, page), *_last_resorts(diagrams, page)):
        candidates = _candidates(diagrams, pairs, manners, page, done)
        for placements in islice(_distinct(candidates, routed), _MOST_ROUTED):
            if layouts := _with_enough_slack(placements, pairs, budget):
                if _width(layouts) <= page.widest:
                    return layouts
                too_wide.append(layouts)
        if budget.is_spent:
            break
    # Nothing fits. The rules are then given up only for much less width.
    least = min(map(_width, too_wide), default=0)
    return next((layouts for layouts in too_wide if _width(layouts) <= least * _WORTH_THE_RULES), None)


def _manners(diagrams: Sequence[Diagram], page: Page) -> list[Manner]:
    if diagrams[0].is_across:
        rows = Manner(False, sinks=True, longest=page.widest - 2 * MARGIN)
        return [Manner(True), Manner(False), rows]
    manners = [Manner(towers, width) for towers, width in product((True, False), _WIDTHS[:-1])]
    manners += (
        Manner(towers, width, is_narrow=True) for width, towers in product(_WIDTHS[2:-1], (True, False))
    )
    # The narrowest breaks many a name, so it is for boxes side by side before it is for all.
    manners += (
        Manner(towers, _WIDTHS[-1], is_narrow=way) for way, towers in product((False, True), (True, False))
    )
    manners += [manner._replace(sinks=True) for manner in manners if manner.widest in _WIDTHS[2:]]
    if page.column < page.paper_column:
        manners += [manner._replace(bends=False) for manner in manners]
    return manners


def _last_resorts(diagrams: Sequence[Diagram], page: Page) -> list[list[Manner]]:
    """Give the manners that never count as room for more detail: with no U, in any order, or in tiers."""
    straight = [manner._replace(bends=False) for manner in _manners(diagrams, page)]
    if diagrams[0].is_across:
        return [straight, [straight[-1]._replace(wraps_outlines=True)]]
    return [
        straight,
        [Manner(False, width, orders=False, sinks=True) for width in _WIDTHS[2:]],
        [Manner(False, width, bends=False, orders=False, sinks=True, rises=True) for width in _WIDTHS[2:]],
    ]


def _candidates(
    diagrams: Sequence[Diagram],
    pairs: Sequence[Pair],
    manners: Sequence[Manner],
    page: Page,
    done: set[Manner],
) -> Iterator[list[Placement]]:
    """Give the placements in each manner that fits the page, and last the narrowest of all.

    ``done`` gets the manners that would give nothing new.
    """
    if any(len(diagram.boxes) > _MOST_BOXES or len(diagram.edges) > _MOST_EDGES for diagram in diagrams):
        return
    tried: list[list[Placement]] = []
    for manner in (manner for manner in manners if manner not in done):
        try:
            placements = aligned_placements(diagrams, pairs, [manner] * len(diagrams), page)
        except CycleError:  # only a damaged file has one
            return
        if placements:
            tried.append(placements)
            done.update(_equal_manners(placements))
            # It is better to shrink a little than to wrap every box.
            may_shrink = manner.widest is not None or diagrams[0].is_across
            if _width(placements) + 2 * MARGIN <= (page.widest if may_shrink else page.column):
                yield placements
    if tried:
        least = min(map(_width, tried))
        yield next(placements for placements in tried if _width(placements) <= least + 2 * CELL)


def _distinct(candidates: Iterator[list[Placement]], seen: list[object]) -> Iterator[list[Placement]]:
    for placements in candidates:
        if (key := [(one.boxes, one.manner.has_narrow_labels) for one in placements]) not in seen:
            seen.append(key)
            yield placements


def _equal_manners(placements: Sequence[Placement]) -> Iterator[Manner]:
    """Give the manners that differ from theirs only in what these diagrams don't have."""
    manner = placements[0].manner
    towers = {manner.towers, any(placement.has_towers for placement in placements)}
    bends = {manner.bends, any(placement.is_u for placement in placements)}
    inputs = max(sum(item.is_input for item in placement.chains.top.items) for placement in placements)
    for way in product(towers, bends, {manner.sinks, manner.sinks or inputs < 2}):
        yield manner._replace(towers=way[0], bends=way[1], sinks=way[2])


def _with_enough_slack(first: list[Placement], pairs: Sequence[Pair], budget: Budget) -> list[Layout] | None:
    """Give the layouts of these placements, or None if an edge is lost even with more room."""
    diagrams, manners = [placement.diagram for placement in first], [placement.manner for placement in first]
    placements: list[Placement] | None = first
    while placements and not budget.is_spent:
        routed: list[Edges] = []
        for placement in placements:
            routed.append(edges := _routed(placement, budget))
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


def _routed(placement: Placement, budget: Budget) -> Edges:
    """Give the first try that loses no edge, or else the one that came nearest."""
    urgent: list[int] = []
    tries = []
    for _ in range(_MOST_TRIES):
        tries.append(edges := route_edges(placement, urgent, budget))
        if set(edges.lost) <= set(urgent) or budget.is_spent:
            break
        urgent = [*edges.lost, *urgent]
    return min(tries, key=lambda edges: (not edges.lack_only_labels, len(edges.lost)))


def _with_one_origin(placements: Sequence[Placement], layouts: Sequence[Layout]) -> list[Layout]:
    """Give the layouts as far along as their placements were, since each was cropped to its own start."""
    axis = 0 if placements[0].diagram.is_across else 1
    starts = [
        sum(on_page(placement.diagram, placement.boxes[0])[axis::2]) / 2 - layout.centres[0][axis]
        for placement, layout in zip(placements, layouts, strict=True)
    ]

    def shifted(layout: Layout, start: float) -> Layout:
        x, y = (0, start - min(starts)) if axis else (start - min(starts), 0)
        return layout.moved(lambda point: (point[0] + x, point[1] + y))

    return list(map(shifted, layouts, starts))


def _width(parts: Sequence[Placement] | Sequence[Layout]) -> float:
    """Give the most width that any takes on the page."""
    return max(part.page_size[0] if isinstance(part, Placement) else part.width for part in parts)

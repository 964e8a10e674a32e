"""The tries at a grid layout: in several manners, from the roomiest to the narrowest.

One try is ``place``, then ``route_edges``, then ``cropped``. If an edge is lost, it goes first in the next
try. If that does not help, the diagram is placed again with more room. All tries share one budget of work.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from graphlib import CycleError
from itertools import chain, filterfalse, islice, product

from ....picture.page import Page
from ..common_ranks import Pair
from ..diagram import Diagram
from ..geometry import MARGIN, Layout
from ..turning import on_page
from .aligning import aligned_placements
from .cells import CELL
from .cropping import cropped
from .edges import Edges, route_edges
from .placement import Placer
from .routing import Budget
from .state import Manner, Placement

_MOST_BOXES, _MOST_EDGES = 250, 400
_WIDTHS = (None, 480, 22 * CELL, 18 * CELL, 14 * CELL, 10 * CELL)
_WITH_STREAMS = [Manner(False, cells * CELL, bends=False, has_streams=True) for cells in (18, 14, 12, 10)]
_MOST_ROUTED = 5
_MOST_TRIES = _MOST_SLACK = 3
_STEPS, _STEPS_FOR_EACH = 250_000, 3000  # of all searches for one picture, and more for each edge
_WORTH_THE_RULES = 1.1
_MOST_CROWDED = 3  # more height, and then twice more width


class Grid:
    """Lays out one diagram, or the panels of a comparison, for any number of pages.

    The two boxes of each pair stand at one height.
    """

    def __init__(self, diagrams: Sequence[Diagram], pairs: Sequence[Pair], widest_row: int) -> None:
        self._diagrams, self._pairs = diagrams, pairs
        self._placers = [Placer(diagram, widest_row) for diagram in diagrams]
        self._placed: dict[tuple[Manner, ...], list[Placement] | None] = {}

    def first_placement(self, page: Page) -> Placement | None:
        """Give the first placement that fits, or else the narrowest.

        Give None if the diagram is not for the grid.
        """
        manners = _WITH_STREAMS if self._has_streams else _manners(self._diagrams, page)
        candidates = self._candidates(manners, page, set())
        return next((placements[0] for placements in candidates), None)

    def is_long_u(self, page: Page) -> bool:
        """Say whether a diagram that runs across is a U that is too long for the page."""
        placements = next(self._candidates([Manner()], page, set()), None)
        return placements is not None and placements[0].is_u and _width(placements) + 2 * MARGIN > page.widest

    def layouts(self, page: Page, timeout: float) -> list[Layout] | None:
        """Give layouts all in one manner.

        Edges and their labels can make a placement wider than it was. Then the next one is tried.
        """
        too_wide, routed, done = [], list[object](), set[Manner]()
        edges = sum(len(diagram.edges) for diagram in self._diagrams)
        budget = Budget(_STEPS + _STEPS_FOR_EACH * edges, timeout)
        first = [_WITH_STREAMS] if self._has_streams else []
        for manners in chain(first, _all_manners(self._diagrams, page)):
            for placements in islice(_distinct(self._candidates(manners, page, done), routed), _MOST_ROUTED):
                if layouts := self._with_enough_slack(placements, budget):
                    if _width(layouts) <= page.widest:
                        return layouts
                    too_wide.append(layouts)
            if budget.is_spent:
                break
        # Nothing fits. The rules are then given up only for much less width.
        least = min(map(_width, too_wide), default=0)
        return next((layouts for layouts in too_wide if _width(layouts) <= least * _WORTH_THE_RULES), None)

    @property
    def _has_streams(self) -> bool:
        return len(self._placers) == 1 and self._placers[0].streams is not None

    def _placements(self, manners: tuple[Manner, ...]) -> list[Placement] | None:
        if manners not in self._placed:
            self._placed[manners] = aligned_placements(self._placers, self._pairs, manners)
        return self._placed[manners]

    def _candidates(
        self, manners: Sequence[Manner], page: Page, done: set[Manner]
    ) -> Iterator[list[Placement]]:
        """Give the placements in each manner that fits the page, and last the narrowest of all.

        ``done`` gets the manners that would give nothing new.
        """
        diagrams = self._diagrams
        if any(len(diagram.boxes) > _MOST_BOXES or len(diagram.edges) > _MOST_EDGES for diagram in diagrams):
            return
        tried: list[tuple[float, list[Placement]]] = []
        for manner in filterfalse(done.__contains__, manners):
            try:
                placements = self._placements((manner,) * len(diagrams))
            except CycleError:  # only a damaged file has one
                return
            if placements:
                tried.append((width := _width(placements), placements))
                done.update(_equal_manners(placements))
                # It is better to shrink a little than to wrap every box.
                may_shrink = manner.widest is not None or diagrams[0].is_across
                if width + 2 * MARGIN <= (page.widest if may_shrink else page.column):
                    yield placements
        if tried:
            least = min(width for width, _ in tried)
            yield next(placements for width, placements in tried if width <= least + 2 * CELL)

    def _with_enough_slack(self, first: list[Placement], budget: Budget) -> list[Layout] | None:
        """Give the layouts of these placements, or None if an edge is lost even with more room."""
        manners = [placement.manner for placement in first]
        placements: list[Placement] | None = first
        while placements and not budget.is_spent:
            routed: list[Edges] = []
            for placement in placements:
                routed.append(edges := _routed(placement, budget))
                if edges.lost:
                    break
            else:
                layouts = list(map(cropped, routed))
                return _with_one_origin(placements, layouts) if self._pairs else layouts
            if not (roomier := _roomier(edges)):
                break
            manners[len(routed) - 1] = roomier
            placements = self._placements(tuple(manners))
        return None


def _manners(diagrams: Sequence[Diagram], page: Page) -> Sequence[Manner]:
    if diagrams[0].is_across:
        rows = Manner(False, sinks=True, longest=page.widest - 2 * MARGIN)
        return [Manner(True), Manner(False), rows]
    return _upright_manners(may_straighten=page.column < page.paper_column)


@cache
def _upright_manners(*, may_straighten: bool) -> Sequence[Manner]:
    manners = [Manner(towers, width) for towers, width in product((True, False), _WIDTHS[:-1])]
    manners += (
        Manner(towers, width, is_narrow=True) for width, towers in product(_WIDTHS[2:-1], (True, False))
    )
    # The narrowest breaks many a name, so it comes last, and for boxes side by side before it is for all.
    narrowest = [
        Manner(towers, _WIDTHS[-1], is_narrow=way) for way, towers in product((False, True), (True, False))
    ]
    manners += [manner._replace(sinks=True) for manner in manners if manner.widest in _WIDTHS[2:]]
    manners += [*narrowest, *(manner._replace(sinks=True) for manner in narrowest)]
    if may_straighten:
        manners += [manner._replace(bends=False) for manner in manners]
    return manners


def _all_manners(diagrams: Sequence[Diagram], page: Page) -> Iterator[Sequence[Manner]]:
    """Give the usual manners, and then those that never count as room for more detail.

    These have no U, or any order, or tiers.
    """
    yield (usual := _manners(diagrams, page))
    yield (straight := [manner._replace(bends=False) for manner in usual])
    if diagrams[0].is_across:
        yield [straight[-1]._replace(wraps_outlines=True)]
        return
    yield [Manner(False, width, orders=False, sinks=True) for width in _WIDTHS[2:]]
    yield [Manner(False, width, bends=False, orders=False, sinks=True, rises=True) for width in _WIDTHS[2:]]


def _distinct(candidates: Iterator[list[Placement]], seen: list[object]) -> Iterator[list[Placement]]:
    for placements in candidates:
        if (key := [(one.boxes, one.manner.has_narrow_labels) for one in placements]) not in seen:
            seen.append(key)
            yield placements


def _equal_manners(placements: Sequence[Placement]) -> Sequence[Manner]:
    """Give the manners that differ from theirs only in what these diagrams don't have."""
    has_towers = has_u = has_inputs = False
    for placement in placements:
        has_towers |= placement.has_towers
        has_u |= placement.is_u
        has_inputs |= placement.chains.inputs > 1
    return _variants(placements[0].manner, has_towers, has_u, has_inputs)


@lru_cache(maxsize=1024)
def _variants(manner: Manner, has_towers: bool, has_u: bool, has_inputs: bool) -> Sequence[Manner]:
    ways = product(
        {manner.towers, has_towers}, {manner.bends, has_u}, {manner.sinks, manner.sinks or not has_inputs}
    )
    return [manner._replace(towers=towers, bends=bends, sinks=sinks) for towers, bends, sinks in ways]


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

"""Placing several diagrams so that the boxes that they share are at one height.

Each is first placed alone. What must stay above what becomes a constraint, shared boxes are tied together,
and everything moves down as little as that allows. Only then do the side chains get their final x.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import permutations

from ..common_ranks import Pair, PanelBox
from ..constraints import Constraints
from .cells import CELL, GAP, up_to
from .chains import Item
from .placement import Placer, lower, wrap
from .stacking import gap_between
from .state import Manner, Placement
from .u_shape import bend

# Two of the things that move, and how much nearer the first may come to the second.
_Slack = tuple[Hashable, Hashable, int]


def aligned_placements(
    placers: Sequence[Placer], pairs: Sequence[Pair], manners: Sequence[Manner]
) -> list[Placement] | None:
    """Give the placements, or None if a pair can't be at one height, as when only one is bent into a U."""
    placements = [
        placer.place(manner, {} if pairs else None) for placer, manner in zip(placers, manners, strict=True)
    ]
    aligned = _aligned(_with_equal_heights(placers, placements, pairs), pairs) if pairs else placements
    if aligned is None:
        return None
    if not any(placement.is_u for placement in aligned):
        if manners[0].longest:
            wrap(aligned)
        return aligned
    arms = ({aligned[end.panel].bend.arm_of(end.box) for end in pair[:2]} for pair in pairs if pair.is_same)
    are_alike = all(placement.is_u for placement in aligned) and all(len(both) == 1 for both in arms)
    return aligned if are_alike and bend(aligned) else None


def _aligned(placements: list[Placement], pairs: Sequence[Pair]) -> list[Placement] | None:
    constraints, loose = Constraints(), set[Hashable]()
    for placement in placements:
        slacks = [slack for group in placement.chains.groups for slack in _required(placement, group)]
        for slack in slacks:
            constraints.add(*slack)
        loose |= _loose(placement, slacks)
    if (tied := _tie(placements, pairs, constraints)) is None:
        return None
    for placement in placements:
        for group in placement.chains.groups:
            for slack in _preferred(group):
                constraints.add(*slack)
    constraints.close_up(loose.union(*(both for both in tied if both & loose)))
    shifts = constraints.shifts
    for placement in placements:
        items = (item for group in placement.chains.groups for item in group.items)
        lower(placement, {item: (shifts[item], shifts[_end(item)]) for item in items})
    return placements


def _tie(
    placements: Sequence[Placement], pairs: Sequence[Pair], constraints: Constraints
) -> list[set[Item]] | None:
    """Give the pairs of items that could be tied, or None if two that are the same could not."""

    def item(end: PanelBox) -> Item:
        return placements[end.panel].chains.boxes[end.box]

    def middle(end: PanelBox) -> int:
        return int(sum(placements[end.panel].boxes[end.box][1::2])) // 2

    tied = []
    for first, second, is_same in pairs:
        if constraints.tie(item(first), item(second), middle(second) - middle(first)):
            tied.append({item(first), item(second)})
        elif is_same:
            return None
    return tied


def _with_equal_heights(
    placers: Sequence[Placer], placements: Sequence[Placement], pairs: Sequence[Pair]
) -> list[Placement]:
    """Give placements whose pairs are equally tall, or they could not be both aligned and on the grid."""
    taller: list[dict[int, int]] = [{} for _ in placements]

    def height(end: PanelBox) -> int:
        return taller[end.panel].get(end.box, placements[end.panel].sizes[end.box][1])

    def is_circle(end: PanelBox) -> bool:  # which keeps its size
        return placements[end.panel].diagram.boxes[end.box].form == "circle"

    is_growing = True
    while is_growing:
        is_growing = False
        for end, other in (ends for pair in pairs for ends in permutations(pair[:2])):
            least = up_to(height(end), 2 * CELL) if is_circle(other) else height(other)
            if least > height(end) and not is_circle(end):
                taller[end.panel][end.box], is_growing = least, True
    return [
        placer.place(placement.manner, heights) if heights else placement
        for placer, placement, heights in zip(placers, placements, taller, strict=True)
    ]


def _end(item: Item) -> Hashable:
    """Give what stands for an item's bottom. That of an outline moves apart from its top."""
    return item if item.box is not None else (item, "bottom")


def _apart(above: Item, below: Item, gap: int) -> _Slack:
    return _end(above), below, max(below.y - above.bottom - gap, 0)


def _required(placement: Placement, group: Item) -> Iterator[_Slack]:
    """Give what keeps each item below what feeds it, and inside its outline."""
    for tail, head in group.links:
        yield _apart(tail, head, gap_between(placement, group, tail, head))
    for tail, head in group.across:
        yield _end(tail), head, 0
    if group.outline is not None:
        top, bottom = min(item.y for item in group.items), max(item.bottom for item in group.items)
        for item in group.items:
            yield group, item, item.y - top
            yield _end(item), _end(group), bottom - item.bottom


def _preferred(group: Item) -> Iterator[_Slack]:
    """Give what keeps an item under the one that it had room under."""
    for above, below in permutations(group.items, 2):
        is_in_column = (
            above.x - above.left < below.x + below.right and below.x - below.left < above.x + above.right
        )
        if is_in_column and above.bottom <= below.y:
            yield _apart(above, below, GAP)


def _loose(placement: Placement, slacks: Sequence[_Slack]) -> set[Hashable]:
    """Give what is to stay close to the item below.

    That is an outline's top, a dot, and a chain that sank to its use.
    """
    below, above = defaultdict(list), defaultdict(list)
    for first, second, slack in slacks:
        if not slack:
            below[first].append(second)
            above[second].append(first)
    chains = placement.chains
    held = _reached((item for item in chains.top.items if not item.y), below)
    dots = (item for box, item in chains.boxes.items() if placement.diagram.boxes[box].form == "dot")
    return {*(_reached(held, above) - held), *chains.outlines, *dots}


def _reached(starts: Iterable[Hashable], following: dict[Hashable, list[Hashable]]) -> set[Hashable]:
    pending = list(starts)
    reached = set(pending)
    for current in pending:
        pending += (other for other in following[current] if other not in reached)
        reached.update(following[current])
    return reached

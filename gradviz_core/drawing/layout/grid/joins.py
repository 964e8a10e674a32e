"""Widening a box to lie under the branches that it joins, so that their edges run straight down, in order."""

from collections.abc import Iterator
from itertools import pairwise

from ..geometry import Extent, overlap
from .cells import CELL, GAP, up_to
from .chains import Item
from .sizing import caption_room
from .state import Placement, remembered

_MOST_FOR_A_SMALL_BOX = 2  # branches. It takes so many from above and from the side
_MOST_ON_SHORT = 6  # edges. More may need its sides
_NEAR = 4 * CELL  # a tensor from further above comes in from the side


def widen(placement: Placement, group: Item) -> None:
    """Widen each join of a group, as far as nothing else is there. Needs each item's x and y."""
    if len(group.chains) == 1:
        return
    for item in _widening(placement, group):
        ends = [tail for tail in item.sources if _is_branch_end(group, tail, item)]
        is_small = placement.diagram.boxes[item.number].is_brief
        if len(ends) <= (_MOST_FOR_A_SMALL_BOX if is_small else 1):
            continue
        others, half = list(_others(group, item)), placement.sizes[item.number][0] // 2
        to_left, to_right = caption_room(placement, item.number)
        for end in sorted(ends, key=lambda end: abs(end.x - item.x)):
            left, right = placement.widened.get(item.number, (half, half))
            left, right = max(left, item.x - end.x + GAP), max(right, end.x - item.x + GAP)
            start, stop = item.x - left - to_left, item.x + right + to_right
            room = start - CELL, item.y - CELL + 1, stop + CELL, item.bottom + CELL - 1
            if not any(overlap(room, other) for other in others):
                item.left, item.right = left + to_left, right + to_right
                placement.widened[item.number] = left, right


def shorten(placement: Placement, group: Item) -> None:
    """Take from each widened box the height that its text no longer needs, where all below it can follow."""
    for item in group.items if placement.widened else ():
        if item.is_tensor or item.box not in placement.widened or placement.diagram.is_across:
            continue
        height = up_to(
            placement.diagram.boxes[item.number].size_within(sum(placement.widened[item.number]))[1]
        )
        edges = len(item.sources) + len(item.users) + len(item.entering)
        is_alone = all(
            other is item or other.bottom <= item.y or other.y >= item.bottom for other in group.items
        )
        if is_alone and edges <= _MOST_ON_SHORT and (spare := item.height - height) > 0:
            for other in group.items:
                other.y -= spare if other.y >= item.bottom else 0
            item.height, placement.sizes[item.number] = height, (placement.sizes[item.number][0], height)


@remembered
def _widening(placement: Placement, group: Item) -> list[Item]:
    return [item for item in group.items if len(item.sources) > 1 and _may_widen(placement, group, item)]


def _may_widen(placement: Placement, group: Item, item: Item) -> bool:
    if (
        item.box is None
        or item.is_tensor
        or item.box in placement.chains.tags
        or group in placement.bend.holders
    ):
        return False
    touches = any(placement.touches(link[0]) for pair, link in group.links.items() if item in pair)
    return placement.diagram.boxes[item.box].form == "box" and not touches


def _is_branch_end(group: Item, tail: Item, head: Item) -> bool:
    chain = group.chains[tail.chain]
    if tail.chain == head.chain:
        return chain[chain.index(head) - 1] is tail
    gap = head.y - tail.bottom
    return tail is chain[-1] and not tail.is_for_step and gap >= GAP and (gap <= _NEAR or not tail.is_tensor)


def _others(group: Item, item: Item) -> Iterator[Extent]:
    """Give the other items, and the lines on which the other chains run down."""
    yield from (other.extent for other in group.items if other is not item)
    for chain in group.chains:
        if item in chain:
            continue
        yield from ((above.x, above.y, above.x, below.y) for above, below in pairwise(chain))
        last = chain[-1]
        ends = [head.y for head in last.users if head is not item]
        if last.leaving:
            ends.append(max(other.bottom for other in group.items))
        if ends:
            yield last.x, last.y, last.x, max(ends)

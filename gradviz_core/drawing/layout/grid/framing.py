"""A group's own size, around its items.

An outline's header is at the top of the page. In the grid's frame that is its start, end or left side.
"""

from itertools import pairwise

from ..diagram import HeaderWidths
from ..geometry import HEADER_ROW
from .cells import CELL, up_to
from .chains import Item
from .state import Placement, remembered

_HEADER_MARGIN = 20  # beside each half of a header


def set_height(placement: Placement, group: Item) -> None:
    """Give a group its height, and move its items below its header. Needs each item's y."""
    above, below = (0, 0) if group.outline is None else _padding(placement, group, group.outline)
    start, end = min([item.y for item in group.items]), max([item.y + item.height for item in group.items])
    if group in placement.rows:
        above, below = above + CELL, below + CELL
    if placement.diagram.is_across and group.outline is not None and group not in placement.bend.holders:
        lacking = max(_header_length(placement.header(group.outline)) - above - below - end + start, 0)
        above, below = above + up_to(lacking / 2), below + up_to(lacking / 2)
    for item in group.items:
        item.y += above - start
    group.height = above + end - start + below


def set_width(placement: Placement, group: Item) -> None:
    """Give a group its room to either side of its main chain. Needs each item's x, and the group's lanes."""
    side = group.lanes if group.outline is None else group.lanes + CELL
    group.left = max([item.left - item.x for item in group.items]) + side + group.label_lane
    group.right = max([item.right + item.x for item in group.items]) + side
    if group.outline is None:
        return
    header = placement.header(group.outline)
    links = (group.links[pair] for pair in pairwise(group.chains[0]))
    widest_label = max((placement.diagram.edges[edges[0]].label_width for edges in links), default=0)
    group.right = max(group.right, up_to(widest_label + CELL))
    if placement.diagram.is_across:
        if placement.bend.is_upward(group):
            group.right += _header_height(header) - CELL
        else:
            group.left += _header_height(header) - CELL
        return
    left, right = (up_to(half + _HEADER_MARGIN) for half in _halves(header))
    if len(group.chains) == 1 and group.outline not in placement.narrow_outlines:
        left = right = max(left, right, up_to(widest_label + CELL))
    group.left, group.right = max(group.left, left), max(group.right, right)


def header_drop(placement: Placement, outline: int) -> float:
    """Give how far down the page a header is moved. In the lower arm of a U it makes way for the skips."""
    if not placement.diagram.is_across or not placement.bend.is_upward(placement.chains.outlines[outline]):
        return 0
    left, _, right, _ = placement.outlines[outline]
    return right - left - _header_height(placement.header(outline))


def bottom_of_u(placement: Placement, outline: int, top: float, floor: float) -> float:
    """Give where an outline ends that holds both arms of a U, if all inside it ends at ``floor``."""
    header = placement.header(outline)
    if placement.diagram.is_across:
        return max(floor + CELL, top + _header_length(header))
    return floor + (_header_height(header) if placement.diagram.direction == "up" else CELL)


def _padding(placement: Placement, group: Item, outline: int) -> tuple[int, int]:
    """Give the room above an outline's items and below them.

    Edges that fork or turn there need a cell more.
    """
    header, (turns_above, turns_below) = placement.header(outline), _turns(placement, group)
    turns_above |= _rows(header) > 1 and _begins_with_dot(placement, group)
    above, below = (_header_height(header) if has else CELL for has in _ends_with_header(placement, group))
    return above + CELL * turns_above + placement.slack, below + CELL * turns_below + placement.slack


@remembered
def _turns(placement: Placement, group: Item) -> tuple[bool, bool]:
    """Say whether edges fork or turn above an outline's items, and whether they do below them."""
    if _begins_with_dot(placement, group):
        return bool(group.loops), bool(group.loops)
    first, entering = group.chains[0][0], [edge for item in group.items for edge in item.entering]
    tensors = {placement.diagram.edges[edge].tensor for edge in entering}
    forks_further_in = first.box is None and len(entering) == len(first.entering)
    forks = len(tensors) < len(entering) and not forks_further_in
    exits = sum(bool(item.leaving) for item in group.items)
    return forks or len(group.chains) > 1, bool(group.loops) or exits > 1


def _begins_with_dot(placement: Placement, group: Item) -> bool:
    first = group.chains[0][0]
    return first.box is not None and placement.diagram.boxes[first.box].form == "dot"


def _ends_with_header(placement: Placement, group: Item) -> tuple[bool, bool]:
    """Say whether an outline's start will be at the top of the page, and whether its end will."""
    direction = placement.diagram.direction
    if placement.diagram.is_across:
        return False, False
    if group in placement.bend.holders:
        return direction == "down", direction == "down"
    is_start = (direction == "down") != placement.bend.is_upward(group)
    return is_start, not is_start


def _rows(header: HeaderWidths) -> int:
    return max(len(header.left), len(header.right), 1)


def _halves(header: HeaderWidths) -> tuple[int, int]:
    first_right = header.right[0] if header.right else 0
    return max(header.left, default=0), max([*header.right, first_right + header.badge + 6])


def _header_height(header: HeaderWidths) -> int:
    return up_to(_rows(header) * HEADER_ROW + 8)


def _header_length(header: HeaderWidths) -> int:
    return up_to(sum(_halves(header)) + _HEADER_MARGIN + CELL)

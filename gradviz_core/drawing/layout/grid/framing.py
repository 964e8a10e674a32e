"""A group's own size, around its items."""

from collections import Counter
from itertools import pairwise

from ..diagram import HeaderWidths
from ..geometry import HEADER_ROW
from .cells import CELL, up_to
from .chains import Item
from .state import Placement


def set_height(placement: Placement, group: Item) -> None:
    """Give a group its height, and move its items below its header. Needs each item's y."""
    above, below = (0, 0) if group.outline is None else _padding(placement, group, group.outline)
    shift = above - min(item.y for item in group.items)
    for item in group.items:
        item.y += shift
    group.height = max(item.bottom for item in group.items) + below


def set_width(placement: Placement, group: Item) -> None:
    """Give a group its room to either side of its main chain. Needs each item's x, and the group's lanes."""
    side = group.lanes if group.outline is None else group.lanes + CELL
    group.left = max(item.left - item.x for item in group.items) + side
    group.right = max(item.right + item.x for item in group.items) + side
    if group.outline is None:
        return
    header = placement.header(group.outline)
    first_right = header.right[0] if header.right else 0
    links = (group.links[pair] for pair in pairwise(group.chains[0]))
    widest_label = max((placement.diagram.edges[edges[0]].label_width for edges in links), default=0)
    left = up_to(max(header.left, default=0) + 20)
    right = max(up_to(max([*header.right, first_right + header.badge + 6]) + 20), up_to(widest_label + CELL))
    if len(group.chains) == 1 and group.outline not in placement.narrow_outlines:
        left = right = max(left, right)
    group.left, group.right = max(group.left, left), max(group.right, right)


def _padding(placement: Placement, group: Item, outline: int) -> tuple[int, int]:
    """Give the room above an outline's items and below them.

    Edges that fork or turn there need a cell more.
    """
    header, first = placement.header(outline), group.chains[0][0]
    rows = max(len(header.left), len(header.right), 1)
    if first.box is not None and placement.diagram.boxes[first.box].form == "dot":
        turns_above, turns_below = bool(group.loops) or rows > 1, bool(group.loops)
    else:
        entering = [edge for item in group.items for edge in item.entering]
        tensors = Counter(placement.diagram.edges[edge].tensor for edge in entering)
        forks_further_in = first.box is None and len(entering) == len(first.entering)
        forks = any(count > 1 for count in tensors.values()) and not forks_further_in
        turns_above = forks or len(group.chains) > 1
        turns_below = bool(group.loops) or sum(bool(item.leaving) for item in group.items) > 1
    # The header is at the top of the page, where an outline in the second arm of a U ends.
    is_upward = placement.bend.is_upward(group)
    above = CELL if is_upward else _header_height(header)
    below = _header_height(header) if is_upward or group in placement.bend.holders else CELL
    return above + CELL * turns_above + placement.slack, below + CELL * turns_below + placement.slack


def _header_height(header: HeaderWidths) -> int:
    return up_to(max(len(header.left), len(header.right), 1) * HEADER_ROW + 8)


def bottom_of_u(placement: Placement, outline: int, top: float, floor: float) -> float:
    """Give where an outline ends that holds both arms of a U, if all inside it ends at ``floor``."""
    return floor + CELL

"""Where the side chains of a group stand beside its main chain, and the room for the edges that pass them."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ..diagram import Diagram
from ..geometry import Extent
from .cells import CELL, GAP, up_to
from .chains import Item
from .state import Placement

_STAY, _DOWN, _UP = [0], range(0, 600, GAP), range(0, -600, -GAP)


class _Wish(NamedTuple):
    """Where a side chain would like to stand."""

    gap: int  # from any other
    near: int  # the x of what it joins
    keeps_left: bool
    leans_left: bool  # if both sides are as good, as for the query beside the key and the value
    reach: int  # how far down its last edge runs
    drops: Sequence[int]  # by how much it may move down, the best first


def spread(placement: Placement, group: Item, *, keeps_y: bool = False) -> None:
    """Give each side chain its x, as near as there is room, and the group its lanes. Needs each item's y.

    Some chains get a new y too, unless ``keeps_y``.
    """
    is_u = group is placement.chains.top and placement.is_u
    group.lanes = _lanes_width(placement, group, is_u)
    main = group.chains[0]
    taken = [*(item.extent for item in main), *((a.x, a.y, a.x, b.y) for a, b in pairwise(main))]
    placed, above_u = set(main), 0
    for chain in sorted(group.chains[1:], key=lambda chain: all(item.is_tensor for item in chain)):
        before = [tail for tail, head in group.links if head in chain and tail not in chain]
        after = [head for tail, head in group.links if tail in chain and head not in chain]
        width = max(item.left for item in chain)
        end = above_u + width + max(item.right for item in chain) + GAP
        floor = int(min((top for left, top, right, _ in taken if left < end and right > above_u), default=0))
        # A chain may reach the U by tags, from above.
        if is_u and not before and not after and (not keeps_y or chain[-1].bottom <= floor):
            rise = 0 if keeps_y else floor - GAP - chain[-1].bottom
            for item in chain:
                item.x, item.y = above_u + width, item.y + rise
            above_u = end
        else:
            is_fed = bool(before) or any(item.entering for item in chain)
            may_rise = placement.manner.rises and bool(after) and not is_fed
            drops: Sequence[int]
            if may_rise:
                drops = _UP
            elif before and not after:
                drops = _DOWN
            else:
                drops = _STAY
            is_tower = any(tail in chain for tail, _ in group.across)
            wish = _Wish(
                gap=GAP + group.lanes + (CELL if is_tower else 0),
                near=next((item.x for item in (*after, *before) if item in placed), 0),
                keeps_left=is_tower,
                leans_left=_ran_before_main(group, chain),
                reach=chain[-1].bottom
                if may_rise
                else max([chain[-1].bottom, *(item.y - CELL for item in after)]),
                drops=_STAY if keeps_y else drops,
            )
            _put_beside(chain, wish, taken, placement.page.widest_row)
            if after and not may_rise:
                taken.append((chain[-1].x, chain[-1].y, chain[-1].x, wish.reach))
        taken += (item.extent for item in chain)
        placed.update(chain)


def _ran_before_main(group: Item, chain: list[Item]) -> bool:
    """Say whether one of several side chains comes before the main chain's item beside it."""
    rival = next((item for item in group.chains[0] if item.y >= chain[0].y), chain[0])
    return len(group.chains) > 2 and (chain[0].first.box or 0) < (rival.first.box or 0)


def _put_beside(chain: list[Item], wish: _Wish, taken: list[Extent], widest: int) -> None:
    """Put a chain where the picture grows least, at the first of its drops that keeps that narrow enough."""
    is_tensor = all(item.is_tensor for item in chain)
    gap, margin = (GAP, CELL // 2) if is_tensor else (wish.gap, CELL - 1)
    parts = [(item.left, item.right, item.y - margin, item.bottom + margin) for item in chain]
    parts.append((0, 0, chain[0].y, wish.reach))
    low, high = min(extent[0] for extent in taken), max(extent[2] for extent in taken)
    left, right = max(part[0] for part in parts), max(part[1] for part in parts)

    def width(x: float) -> float:
        return max(high, x + right) - min(low, x - left)

    def cost(x: float) -> tuple[bool, float, bool]:
        distance = abs(x - wish.near) * (1 if is_tensor or wish.near else 0.01)
        return wish.keeps_left and x > 0, width(x) + distance, (x < 0) != wish.leans_left

    if wish.drops[-1] < 0:  # its edge may have to come down outside
        widest -= 2 * wish.gap
    for drop in wish.drops:
        barred = [(-CELL - right, CELL + left)] + [
            (other[0] - gap - part_right, other[2] + gap + part_left)
            for part_left, part_right, top, bottom in parts
            for other in taken
            if other[1] < bottom + drop and other[3] > top + drop
        ]
        x = min((x for ends in barred for x in ends if not any(a < x < b for a, b in barred)), key=cost)
        if width(x) <= max(widest, high - low):
            break
    for item in chain:
        item.x, item.y = int(x), item.y + drop


def _lanes_width(placement: Placement, group: Item, is_u: bool) -> int:
    """Give the room to leave on each side of a chain, for the edges that skip along it."""
    edges = placement.diagram.edges
    width = 0 if is_u else CELL * math.ceil(_most_passing(placement.diagram, group) / 2) + placement.slack
    if placement.manner.slack > 1:  # some label had no place beside its edge
        links = (*group.links.values(), *group.loops.values(), *(item.entering for item in group.items))
        needed = (edges[number] for link in links for number in link if not edges[number].is_label_optional)
        width += up_to(max((edge.label_width for edge in needed), default=0))
    return width


def _most_passing(diagram: Diagram, group: Item) -> int:
    """Give the most tensors that pass beside the items at any one height."""
    edges, straight = diagram.edges, {pair for chain in group.chains for pair in pairwise(chain)}
    chain_of = {item: chain for chain in group.chains for item in chain}
    spans: dict[int | None, tuple[int, int]] = {}

    def passes(tensor: int | None, *ys: int) -> None:
        ys += spans.get(tensor, ())
        spans[tensor] = min(ys), max(ys)

    for (tail, head), numbers in (*group.links.items(), *group.loops.items()):
        is_branch = chain_of[tail] is not chain_of[head] and (
            head is chain_of[head][0] or tail is chain_of[tail][-1]
        )
        is_near, first = (tail, head) in straight or is_branch, head.first.box
        for edge in map(edges.__getitem__, numbers):
            is_through = (edge.tail, edge.head) == (tail.last.box, first)
            forks_inside = edge.head != first and any(
                edges[other].tensor == edge.tensor and edges[other].head == first for other in numbers
            )
            if edge.kind == "loop" or not (is_near and (is_through or forks_inside)):
                passes(edge.tensor, tail.bottom, head.y + head.height // 2)
    entered = {item: {edges[number].tensor for number in item.entering} for item in group.items}
    users = Counter(tensor for tensors in entered.values() for tensor in tensors)
    for item, tensors in entered.items():
        for tensor in tensors:
            if users[tensor] > 1 and item is not chain_of[item][0]:
                passes(tensor, 0, item.y + item.height // 2)
    return max((sum(a <= y < b for a, b in spans.values()) for y, _ in spans.values()), default=0)

"""Where the side chains of a group stand beside its main chain, and the room for the edges that pass them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ..diagram import Diagram
from ..geometry import Extent, hull, moved, overlap, sign
from .cells import CELL, GAP, up_to
from .chains import Item
from .ordering import LEFT, RIGHT, branches
from .sizing import pitch_after
from .state import Placement

_FAR = 10**6
_STAY, _DOWN, _UP = [0], range(0, 600, GAP), range(0, -600, -GAP)


class _Wish(NamedTuple):
    """Where a side chain would like to stand."""

    gap: int  # from any other
    lanes: int  # more, where edges pass
    passing: Sequence[tuple[int, int]]  # the heights between which they do
    reach: int  # how far down its last edge runs
    drops: Sequence[int]  # by how much it may move down, the best first

    def gap_at(self, top: float, bottom: float) -> int:
        return self.gap + (self.lanes if any(a < bottom and top < b for a, b in self.passing) else 0)


class _Trial(NamedTuple):
    """A branch on one side of the main chain."""

    places: list[tuple[int, int]]  # the x and the drop of each chain, from the inside out
    chains: list[list[Item]]
    taken: list[Extent]


def spread(placement: Placement, group: Item, *, keeps_y: bool = False) -> None:
    """Give each side chain its x, as near as there is room, and the group its lanes. Needs each item's y.

    Some chains get a new y too, unless ``keeps_y``.
    """
    passing = _passing(placement.diagram, group)
    group.lanes, group.label_lane = _lanes_width(placement, group, passing), _label_lane(placement, group)
    if len(group.chains) > 1 or max(Counter(placement.manner.crowded).values(), default=0) > 2:
        group.lanes, group.label_lane = group.lanes + group.label_lane, 0
    for (tail, _), link in group.links.items():
        for edge in (
            placement.diagram.edges[number] for number in link if number in placement.manner.crowded
        ):
            tail.label = max(tail.label, (pitch_after(edge) - CELL, edge.label_height + CELL))
    main = group.chains[0]
    taken, placed = list(_taken_by(main, 0, 0, main[-1].bottom)), set(main)
    for branch in branches(placement, group):
        items = {item for chain in branch.chains for item in chain}
        sides = [branch.side] if branch.side else [RIGHT, LEFT]
        if not branch.side and placement.manner.orders:
            sides = _side_of_source(group, items, placed) or sides
        wishes = [(chain, _wish(placement, group, chain, passing, keeps_y)) for chain in branch.chains]
        trials = (_tried(wishes[::side], side, taken, placement.page.widest_row) for side in sides)
        best = min(trials, key=lambda trial: _width(trial.taken))
        for chain, (x, drop) in zip(best.chains, best.places, strict=True):
            for item in chain:
                item.x, item.y = x, item.y + drop
        taken = best.taken
        placed |= items
        if placement.manner.widest is not None and len(last := best.chains[-1]) == 1 and last[0].is_input:
            _slide_inwards(placement, last[0], taken)


def _slide_inwards(placement: Placement, item: Item, taken: list[Extent]) -> None:
    """Move an input towards the main chain as far as it is free to, while its edge stays where it is."""
    if item.left != item.right:  # it has a caption
        return
    at, side = taken.index(item.extent), sign(item.x)
    others = [extent for extent in taken if extent[0] != item.x and extent != item.extent]
    for shift in range(item.left - GAP, 0, -CELL):
        left, top, right, bottom = moved(item.extent, -side * shift, 0)
        if not any(
            overlap((left - CELL, top - CELL + 1, right + CELL, bottom + CELL - 1), other) for other in others
        ):
            item.left, item.right = item.left + side * shift, item.right - side * shift
            placement.widened[item.number], taken[at] = (item.left, item.right), item.extent
            return


def _side_of_source(group: Item, items: set[Item], placed: set[Item]) -> list[int]:
    """Give the side of the side chain that feeds a branch, if one does."""
    sources = (tail for tail, head in group.links if head in items and tail in placed)
    return next(([sign(source.x)] for source in sources if source.x), [])


def _tried(wishes: list[tuple[list[Item], _Wish]], side: int, taken: list[Extent], widest: int) -> _Trial:
    trial = _Trial([], [chain for chain, _ in wishes], list(taken))
    for chain, wish in wishes:
        x, drop = _beside(chain, wish, side, trial.taken, widest)
        trial.places.append((x, drop))
        trial.taken.extend(_taken_by(chain, x, drop, wish.reach))
    return trial


def _wish(
    placement: Placement, group: Item, chain: list[Item], passing: Sequence[tuple[int, int]], keeps_y: bool
) -> _Wish:
    before = [tail for tail, head in group.links if head in chain and tail not in chain]
    after = [head for tail, head in group.links if tail in chain and head not in chain]
    is_fed = bool(before) or any(item.entering for item in chain)
    drops: Sequence[int] = _STAY
    reach = max([chain[-1].bottom, *(item.y - CELL for item in after)])
    if placement.manner.rises and after and not is_fed and not keeps_y:
        drops, reach = _UP, chain[-1].bottom
    elif before and not after and not keeps_y:
        drops = _DOWN
    is_tower = any(tail in chain for tail, _ in group.across)
    is_beside_use = any(item.y < chain[-1].bottom for item in after)
    gap = CELL if placement.manner.is_narrow and not is_beside_use and not chain[-1].is_tensor else GAP
    if placement.slack or len(set(placement.manner.crowded)) < len(placement.manner.crowded) or group.across:
        passing = [(0, _FAR)]
    return _Wish(gap + (CELL if is_tower else 0), group.lanes, passing, reach, drops)


def _taken_by(chain: list[Item], x: int, drop: int, reach: int) -> Iterator[Extent]:
    """Give the room that a chain takes at that place: its items, and the line through them."""
    for item in chain:
        yield x - item.left, item.y + drop, x + item.right, item.bottom + drop
        if item.label[0]:
            yield x, item.bottom + drop, x + item.label[0], item.bottom + drop + item.label[1]
    yield x, chain[0].y + drop, x, reach + drop


def _width(taken: list[Extent]) -> float:
    left, _, right, _ = hull(taken)
    return right - left


def _beside(chain: list[Item], wish: _Wish, side: int, taken: list[Extent], widest: int) -> tuple[int, int]:
    """Give the x just beyond all that is on that side, at the first drop that keeps the picture narrow."""
    margin = CELL // 2 if all(item.is_tensor for item in chain) else CELL - 1
    # Each part has the room that it needs towards the main chain, its top and its bottom.
    parts = [
        (item.left if side == RIGHT else item.right, item.y - margin, item.bottom + margin) for item in chain
    ]
    parts.append((0, chain[0].y, wish.reach))
    if side == LEFT:
        parts += (
            (item.label[0], item.bottom, item.bottom + item.label[1]) for item in chain if item.label[0]
        )
    if wish.drops[-1] < 0:  # its edge may have to come down outside
        widest -= 2 * (wish.gap + wish.lanes)
    for drop in wish.drops:
        distances = [inner + CELL for inner, _, _ in parts] + [
            (right if side == RIGHT else -left)
            + wish.gap_at(max(upper, top + drop), min(lower, bottom + drop))
            + inner
            for inner, top, bottom in parts
            for left, upper, right, lower in taken
            if upper < bottom + drop and lower > top + drop
        ]
        x = side * int(max(distances))
        if _width([*taken, *_taken_by(chain, x, drop, wish.reach)]) <= max(widest, _width(taken)):
            break
    return x, drop


def _lanes_width(placement: Placement, group: Item, passing: Sequence[tuple[int, int]]) -> int:
    """Give the room to leave on each side of a chain, for the edges that skip along it."""
    if group in placement.bend.holders:  # its skips run between the arms
        return 0 if group.outline is None else placement.slack
    most = max((sum(a <= y < b for a, b in passing) for y, _ in passing), default=0)
    return CELL * math.ceil(most / 2) + placement.slack


def _label_lane(placement: Placement, group: Item) -> int:
    """Give the width for labels that more height did not help. At last each group on their way has it."""
    edges = placement.diagram.edges
    times = Counter(placement.manner.crowded)
    wide = [at for link in (*group.links.values(), *group.loops.values()) for at in link if times[at] > 1]
    wide += (at for item in group.items for at in (*item.entering, *item.leaving) if times[at] > 2)
    return up_to(max((edges[at].label_width + CELL for at in wide), default=0))


def _passing(diagram: Diagram, group: Item) -> list[tuple[int, int]]:
    """Give for each tensor that passes beside the items the heights between which it does."""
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
    return list(spans.values())

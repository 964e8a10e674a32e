"""Where the side chains of a group stand beside its main chain, and the room for the edges that pass them."""

import math
from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ..geometry import Extent, moved, overlap, sign
from .cells import CELL, GAP, up_to
from .chains import Item
from .ordering import LEFT, RIGHT, branches
from .sizing import pitch_after
from .state import Placement, remembered

_FAR = 10**6
_STAY, _DOWN, _UP = [0], range(0, 600, GAP), range(0, -600, -GAP)


class _Wish(NamedTuple):
    """Where a side chain would like to stand."""

    gap: int  # from any other
    lanes: int  # more, where edges pass
    passing: Sequence[tuple[int, int]]  # the heights between which they do
    reach: int  # how far down its last edge runs
    drops: Sequence[int]  # by how much it may move down, the best first
    least: int = 0  # from the main chain

    def is_passed(self, top: float, bottom: float) -> bool:
        return any(a < bottom and top < b for a, b in self.passing)


class _Taken(NamedTuple):
    """The room that the chains placed so far take."""

    extents: list[Extent]
    # For each side: how far each extent reaches to it, with its top and its bottom. The farthest is last.
    left: list[tuple[float, float, float]]
    right: list[tuple[float, float, float]]

    @property
    def width(self) -> float:
        return self.left[-1][0] + self.right[-1][0]

    def with_more(self, extents: list[Extent]) -> "_Taken":
        to_left, to_right = self.left.copy(), self.right.copy()
        for left, top, right, bottom in extents:
            insort(to_left, (-left, top, bottom))
            insort(to_right, (right, top, bottom))
        return _Taken(self.extents + extents, to_left, to_right)


_NOTHING = _Taken([], [], [])


class _SideChain(NamedTuple):
    items: list[Item]
    before: list[Item]  # the items of other chains that feed it
    after: list[Item]  # and those that it feeds
    is_fed: bool
    is_tower: bool


class _Branch(NamedTuple):
    chains: list[_SideChain]
    side: int
    sources: list[Item]  # those that are placed before it


class _Trial(NamedTuple):
    """A branch on one side of the main chain."""

    places: list[tuple[int, int]]  # the x and the drop of each chain, from the inside out
    chains: list[list[Item]]
    taken: _Taken


def spread(placement: Placement, group: Item, *, keeps_y: bool = False) -> None:
    """Give each side chain its x, as near as there is room, and the group its lanes. Needs each item's y.

    Some chains get a new y too, unless ``keeps_y``.
    """
    passing = _passing(placement, group)
    group.lanes, group.label_lane = _lanes_width(placement, group, passing), 0
    if placement.manner.crowded:
        _make_room_for_labels(placement, group)
    if len(group.chains) == 1:
        return
    main = group.chains[0]
    taken = _NOTHING.with_more(_taken_by(main, 0, 0, main[-1].bottom))
    for branch in _branches(placement, group):
        sides = [branch.side] if branch.side else [RIGHT, LEFT]
        if not branch.side and placement.manner.orders:  # It stands with the side chain that feeds it.
            sides = next(([sign(source.x)] for source in branch.sources if source.x), sides)
        wishes = [(chain.items, _wish(placement, group, chain, passing, keeps_y)) for chain in branch.chains]
        if len(sides) > 1 and (x := _x_of_use(placement, group, branch)):
            sides, wishes[0] = [sign(x)], (wishes[0][0], wishes[0][1]._replace(least=abs(x)))
        best = _tried(wishes[:: sides[0]], sides[0], taken, placement.widest_row)
        if len(sides) > 1 and best.taken.width > taken.width:
            other = _tried(wishes[:: sides[1]], sides[1], taken, placement.widest_row)
            best = other if other.taken.width < best.taken.width else best
        for chain, (x, drop) in zip(best.chains, best.places, strict=True):
            for item in chain:
                item.x, item.y = x, item.y + drop
        taken = best.taken
        if placement.manner.widest is not None and len(last := best.chains[-1]) == 1 and last[0].is_input:
            taken = _slid_inwards(placement, last[0], taken)


def _x_of_use(placement: Placement, group: Item, branch: _Branch) -> int:
    """Give the x of the box inside an outline that an input goes to, so that it can stand over that."""
    last = branch.chains[0].items[-1]
    if not last.is_input or len(last.users) != 1 or not placement.manner.orders:
        return 0
    path = placement.chains.boxes[placement.diagram.edges[group.links[last, last.users[0]][0]].head].path
    return sum(item.x for item in path[: path.index(last.users[0])])


def _make_room_for_labels(placement: Placement, group: Item) -> None:
    crowded = placement.manner.crowded
    group.label_lane = _label_lane(placement, group)
    if len(group.chains) > 1 or max(Counter(crowded).values()) > 2:
        group.lanes, group.label_lane = group.lanes + group.label_lane, 0
    for (tail, _), link in group.links.items():
        for edge in (placement.diagram.edges[number] for number in link if number in crowded):
            tail.label = max(tail.label, (pitch_after(edge) - CELL, edge.label_height + CELL))


@remembered
def _branches(placement: Placement, group: Item) -> list[_Branch]:
    def side_chain(chain: list[Item]) -> _SideChain:
        before = [source for item in chain for source in item.sources if source.chain != item.chain]
        after = [user for item in chain for user in item.users if user.chain != item.chain]
        is_fed = bool(before) or any(item.entering for item in chain)
        return _SideChain(chain, before, after, is_fed, any(tail in chain for tail, _ in group.across))

    found, placed = [], set[int]()
    for chains, side in branches(placement, group):
        own = {chain[0].chain for chain in chains}
        sources = [tail for tail, head in group.links if head.chain in own and tail.chain in placed]
        found.append(_Branch(list(map(side_chain, chains)), side, sources))
        placed |= own
    return found


def _slid_inwards(placement: Placement, item: Item, taken: _Taken) -> _Taken:
    """Move an input towards the main chain as far as it is free to, and give the room that is then taken.

    Its edge stays where it is.
    """
    if item.left != item.right:  # it has a caption
        return taken
    extents = list(taken.extents)
    at, side = extents.index(item.extent), sign(item.x)
    others = [extent for extent in extents if extent[0] != item.x and extent != item.extent]
    for shift in range(item.left - GAP, 0, -CELL):
        left, top, right, bottom = moved(item.extent, -side * shift, 0)
        if not any(
            overlap((left - CELL, top - CELL + 1, right + CELL, bottom + CELL - 1), other) for other in others
        ):
            item.left, item.right = item.left + side * shift, item.right - side * shift
            placement.widened[item.number], extents[at] = (item.left, item.right), item.extent
            return _NOTHING.with_more(extents)
    return taken


def _tried(wishes: list[tuple[list[Item], _Wish]], side: int, taken: _Taken, widest: int) -> _Trial:
    places = []
    for chain, wish in wishes:
        x, drop = _beside(chain, wish, side, taken, widest)
        places.append((x, drop))
        taken = taken.with_more(_taken_by(chain, x, drop, wish.reach))
    return _Trial(places, [chain for chain, _ in wishes], taken)


def _wish(
    placement: Placement, group: Item, chain: _SideChain, passing: Sequence[tuple[int, int]], keeps_y: bool
) -> _Wish:
    manner, last = placement.manner, chain.items[-1]
    drops: Sequence[int] = _STAY
    ys = [item.y for item in chain.after]
    reach = max(last.bottom, max(ys) - CELL) if ys else last.bottom
    if last.box is not None and placement.diagram.boxes[last.box].form == "dot":
        # It takes no room, so it may as well stand clear of an outline that its edge enters from the side.
        reach = max([reach, *(item.bottom - CELL for item in chain.after if item.box is None)])
    if manner.rises and ys and not chain.is_fed and not keeps_y:
        drops, reach = _UP, last.bottom
    elif chain.before and not ys and not keeps_y:
        drops = _DOWN
    is_beside_use = bool(ys) and min(ys) < last.bottom
    gap = CELL if manner.is_narrow and not is_beside_use and not last.is_tensor else GAP
    if placement.diagram.is_across:  # Boxes stand far enough apart for one edge to pass.
        passing = []
    if manner.slack or len(set(manner.crowded)) < len(manner.crowded) or group.across:
        passing = [(0, _FAR)]
    return _Wish(gap + (CELL if chain.is_tower else 0), group.lanes, passing, reach, drops)


def _taken_by(chain: list[Item], x: int, drop: int, reach: int) -> list[Extent]:
    """Give the room that a chain takes at that place: its items, and the line through them."""
    taken: list[Extent] = []
    for item in chain:
        bottom = item.y + item.height + drop
        taken.append((x - item.left, item.y + drop, x + item.right, bottom))
        if item.label[0]:
            taken.append((x, bottom, x + item.label[0], bottom + item.label[1]))
    taken.append((x, chain[0].y + drop, x, reach + drop))
    return taken


def _beside(chain: list[Item], wish: _Wish, side: int, taken: _Taken, widest: int) -> tuple[int, int]:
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
    if len(wish.drops) == 1:
        return side * _distance(parts, wish, side, taken, 0), 0
    if wish.drops[-1] < 0:  # its edge may have to come down outside
        widest -= 2 * (wish.gap + wish.lanes)
    own = _NOTHING.with_more(_taken_by(chain, 0, 0, wish.reach))
    # The least and the most x at which the chain makes the picture no wider than it may be.
    allowed = max(widest, taken.width)
    least = taken.right[-1][0] + own.left[-1][0] - allowed
    most = allowed - taken.left[-1][0] - own.right[-1][0]
    farthest = most if side == RIGHT else -least
    for drop in wish.drops if own.width <= allowed else ():
        if least <= (x := side * _distance(parts, wish, side, taken, drop, farthest)) <= most:
            return x, drop
    return side * _distance(parts, wish, side, taken, wish.drops[-1]), wish.drops[-1]


def _distance(
    parts: list[tuple[int, int, int]],
    wish: _Wish,
    side: int,
    taken: _Taken,
    drop: int,
    farthest: float = _FAR,
) -> int:
    """Give how far from the main chain these parts must stand. It stops once that is beyond ``farthest``."""
    most: float = max(max(parts)[0] + CELL, wish.least)
    lanes, reaches = wish.lanes, taken.right if side == RIGHT else taken.left
    for inner, start, end in parts:
        top, bottom, room = start + drop, end + drop, inner + wish.gap
        for reach, upper, lower in reversed(reaches):
            if reach + room + lanes <= most:
                break
            if upper < bottom and lower > top:
                is_passed = lanes and wish.is_passed(max(upper, top), min(lower, bottom))
                most = max(most, reach + room + (lanes if is_passed else 0))
                if int(most) > farthest:
                    return int(most)
    return int(most)


def _lanes_width(placement: Placement, group: Item, passing: Sequence[tuple[int, int]]) -> int:
    """Give the room to leave on each side of a chain, for the edges that skip along it."""
    if group in placement.bend.holders:  # its skips run between the arms
        return 0 if group.outline is None else placement.slack
    most = max([0, *[sum([a <= y < b for a, b in passing]) for y, _ in passing]])
    return CELL * math.ceil(most / 2) + placement.slack


def _label_lane(placement: Placement, group: Item) -> int:
    """Give the width for labels that more height did not help. At last each group on their way has it."""
    edges = placement.diagram.edges
    times = Counter(placement.manner.crowded)
    wide = [at for link in (*group.links.values(), *group.loops.values()) for at in link if times[at] > 1]
    wide += (at for item in group.items for at in (*item.entering, *item.leaving) if times[at] > 2)
    return up_to(max((edges[at].label_width + CELL for at in wide), default=0))


def _passing(placement: Placement, group: Item) -> list[tuple[int, int]]:
    """Give for each tensor that passes beside the items the heights between which it does."""
    spans = []
    for pairs in _passing_between(placement, group):
        ys: list[int] = []
        for tail, head in pairs:
            ys += tail.bottom if tail else 0, head.y + head.height // 2
        spans.append((min(ys), max(ys)))
    return spans


@remembered
def _passing_between(placement: Placement, group: Item) -> list[list[tuple[Item | None, Item]]]:
    """Give for each such tensor the items that it joins. None stands for the top of the group."""
    edges, straight = placement.diagram.edges, {pair for chain in group.chains for pair in pairwise(chain)}
    chain_of = {item: chain for chain in group.chains for item in chain}
    pairs: dict[int | None, list[tuple[Item | None, Item]]] = defaultdict(list)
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
                pairs[edge.tensor].append((tail, head))
    entered = {
        item: {edges[number].tensor for number in item.entering} for item in group.items if item.entering
    }
    users = Counter(tensor for tensors in entered.values() for tensor in tensors)
    for item, tensors in entered.items():
        for tensor in tensors:
            if users[tensor] > 1 and item is not chain_of[item][0]:
                pairs[tensor].append((None, item))
    return list(pairs.values())

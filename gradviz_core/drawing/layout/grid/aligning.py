"""Placing several scenes so that the boxes that they share are at one height.

Each is first placed alone. What must stay above what becomes a constraint, shared boxes are tied together,
and everything moves down as little as that allows. Only then do the side lines get their final x.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import permutations

from ...scene.parts import Scene
from ..common_ranks import Pair, SceneBox
from ..constraints import Constraints
from .cells import CELL, GAP, up_to
from .chains import Item
from .placement import Manner, Placement

# Two of the things that move, and how much nearer the first may come to the second.
_Slack = tuple[Hashable, Hashable, int]


def level_placements(
    scenes: Sequence[Scene], pairs: Sequence[Pair], manners: Sequence[Manner]
) -> list[Placement] | None:
    """None, if the same box can't be level in these manners, as when only one scene is bent into a U."""
    placements = [Placement(scene, manner) for scene, manner in zip(scenes, manners, strict=True)]
    if not pairs:
        return placements
    placements = _with_equal_heights(placements, pairs)
    constraints, loose = Constraints(), set[Hashable]()
    for placement in placements:
        slacks = [one for level in placement.levels for one in _required(placement, level)]
        for slack in slacks:
            constraints.add(*slack)
        loose |= _loose(placement, slacks)

    def item(one: SceneBox) -> Item:
        return placements[one.scene].chains.boxes[one.box]

    def middle(one: SceneBox) -> int:
        return int(sum(placements[one.scene].boxes[one.box][1::2])) // 2

    tied = []
    for one, other, is_same in pairs:
        if constraints.tie(item(one), item(other), middle(other) - middle(one)):
            tied.append({item(one), item(other)})
        elif is_same:
            return None
    for placement in placements:
        for level in placement.levels:
            for slack in _preferred(placement, level):
                constraints.add(*slack)
    constraints.close_up(loose.union(*(both for both in tied if both & loose)))
    for placement in placements:
        items = (item for level in placement.levels for item in level.items)
        placement.lower({one: (constraints.shifts[one], constraints.shifts[_end(one)]) for one in items})
    return placements


def _with_equal_heights(placements: Sequence[Placement], pairs: Sequence[Pair]) -> list[Placement]:
    """Otherwise two boxes could not be both level and on the grid. A circle keeps its size."""
    taller: list[dict[int, int]] = [{} for _ in placements]

    def height(one: SceneBox) -> int:
        return taller[one.scene].get(one.box, placements[one.scene].sizes[one.box][1])

    def is_circle(one: SceneBox) -> bool:
        return "sign" in placements[one.scene].scene.boxes[one.box].variants

    is_growing = True
    while is_growing:
        is_growing = False
        for one, other in (ends for pair in pairs for ends in permutations(pair[:2])):
            least = up_to(height(one), 2 * CELL) if is_circle(other) else height(other)
            if least > height(one) and not is_circle(one):
                taller[one.scene][one.box], is_growing = least, True
    return [
        Placement(placement.scene, placement.manner, heights) if heights else placement
        for placement, heights in zip(placements, taller, strict=True)
    ]


def _end(item: Item) -> Hashable:
    """An item stands for its own top. The bottom of an outline moves apart from that."""
    return item if item.box is not None else (item, "bottom")


def _apart(upper: Item, lower: Item, gap: int) -> _Slack:
    return _end(upper), lower, max(lower.y - upper.y - upper.height - gap, 0)


def _required(placement: Placement, level: Item) -> Iterator[_Slack]:
    """Each item stays below what feeds it, and inside its outline."""
    for tail, head in level.links:
        is_up = head.box in placement.upward and head.y + head.height <= tail.y
        yield _apart(*((head, tail) if is_up else (tail, head)), placement.gap(level, tail, head))
    if level.outline is not None:
        top, bottom = min(one.y for one in level.items), max(one.y + one.height for one in level.items)
        for item in level.items:
            yield level, item, item.y - top
            yield _end(item), _end(level), bottom - item.y - item.height


def _preferred(placement: Placement, level: Item) -> Iterator[_Slack]:
    """The skips of a U stay level, and an item that found room under another stays there."""
    for left, right in placement.rungs if level.outline is None else ():
        yield level.chains[0][right], level.chains[0][left], 0
    for upper, lower in permutations(level.items, 2):
        is_in_line = (
            upper.x - upper.left < lower.x + lower.right and lower.x - lower.left < upper.x + upper.right
        )
        if is_in_line and upper.y + upper.height <= lower.y:
            yield _apart(upper, lower, GAP)


def _loose(placement: Placement, slacks: Sequence[_Slack]) -> set[Hashable]:
    """What is to stay close to the item below: an outline's top, a dot, and a line that sank to its use."""
    below, above = defaultdict(list), defaultdict(list)
    for upper, lower, slack in slacks:
        if not slack:
            below[upper].append(lower)
            above[lower].append(upper)
    chains = placement.chains
    held = _reached((item for item in chains.top.items if not item.y), below)
    dots = (item for box, item in chains.boxes.items() if placement.scene.boxes[box].role == "dot")
    return {*(_reached(held, above) - held), *chains.outlines, *dots}


def _reached(starts: Iterable[Hashable], following: dict[Hashable, list[Hashable]]) -> set[Hashable]:
    pending = list(starts)
    found = set(pending)
    for one in pending:
        pending += (other for other in following[one] if other not in found)
        found.update(following[one])
    return found

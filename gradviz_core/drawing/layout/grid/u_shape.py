"""Bending straight placements into a U: down the left and up the right, with each skip's ends at one height.

The second arm is turned over and moved aside, and both arms are stretched until the skips are level. The
panels of a comparison are all stretched alike, so what was at one height stays so.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..geometry import Extent, hull, moved, overlap
from . import framing
from .cells import CELL, GAP, up_to
from .chains import Item
from .state import Placement

_NARROWEST_BETWEEN, _WIDEST_BETWEEN = 5 * CELL, 11 * CELL  # the two arms


class _Mark(NamedTuple):
    """A height on one arm that is to be level with one on the other."""

    y: float
    cut: float  # from where the arm may be lowered for that


_Stretch = list[tuple[float, float]]  # each height from which an arm is lowered, and by how much


def bend(placements: Sequence[Placement]) -> bool:
    """Bend the placements, and say whether that left each outline with only its own boxes.

    Needs their bends, and the extents of a straight placement.
    """
    for placement in placements:
        _turn_over(placement)
    down, up = _stretches(sorted(level for placement in placements for level in _levels(placement)))
    for placement in placements:
        _stretch(placement, down, up)
    arms = [_extents(placement, side) for placement in placements for side in (-1, 1)]
    _, top, _, floor = hull(extent for arm in arms for extent in arm)
    top, floor = top // CELL * CELL, up_to(floor)
    for placement in placements:
        _close(placement, _spread_arms(placement), floor)
    _put_above(placements, top)
    for placement in placements:
        tables = placement.boxes, placement.captions, placement.outlines
        left, top, right, bottom = hull(extent for table in tables for extent in table.values())
        placement.width, placement.height = int(right - left), int(bottom - top)
    return all(map(_holds_only_its_own, placements))


def _loose(placement: Placement) -> list[list[Item]]:
    """Give the chains that no edge joins to the U. They may reach it by tags."""
    top = placement.chains.top
    joined = set(top.chains[0])
    for _ in top.chains:
        joined.update(item for link in (*top.links, *top.across) if joined & {*link} for item in link)
    return [chain for chain in top.chains if chain[0] not in joined]


def _arm(placement: Placement, side: int) -> list[Item]:
    """Give the items of one arm, or of the bottom, with all inside them."""
    bend, loose = placement.bend, {item for chain in _loose(placement) for item in chain}
    outer = (item for group in bend.holders for item in group.items if item not in bend.holders)
    own = (item for item in outer if item not in loose and bend.arm_of(item.first.box) == side)
    return [inner for item in own for inner in item.within]


def _parts(placement: Placement, item: Item) -> Iterator[tuple[dict[int, Extent], int]]:
    """Give the table and the key of an item's extent, and of its caption and tags."""
    if item.outline is not None:
        yield placement.outlines, item.outline
        return
    yield placement.boxes, item.number
    if item.number in placement.captions:
        yield placement.captions, item.number
    for edge in placement.chains.tags.get(item.number, ()):
        yield placement.boxes, placement.diagram.edges[edge].tail


def _extent(placement: Placement, item: Item) -> Extent:
    table, key = next(_parts(placement, item))
    return table[key]


def _extents(placement: Placement, side: int) -> list[Extent]:
    return [table[key] for item in _arm(placement, side) for table, key in _parts(placement, item)]


def _move(placement: Placement, item: Item, x: float, y: float) -> None:
    for table, key in _parts(placement, item):
        table[key] = moved(table[key], x, y)


def _turn_over(placement: Placement) -> None:
    for item in _arm(placement, 1):
        for table, key in _parts(placement, item):
            left, top, right, bottom = table[key]
            table[key] = left, -bottom, right, -top


def _levels(placement: Placement) -> Iterator[tuple[_Mark, _Mark]]:
    """Give the two ends of each skip, and of each outline that holds both arms."""
    for holder in placement.bend.holders[:-1]:
        _, top, _, bottom = _extent(placement, holder)
        yield _Mark(top, top), _Mark(-bottom, -bottom)
    passed = set(placement.bend.holders)

    def mark(path: list[Item]) -> _Mark:
        _, top, _, bottom = _extent(placement, path[0])
        # An outline moves as a whole, unless an earlier skip holds it in place.
        free = [item for item in path if item not in passed] or path[:1]
        passed.update(path)
        return _Mark(top + (bottom - top) // 2 // CELL * CELL, _extent(placement, free[-1])[1])

    for rung in placement.bend.rungs:
        start, end = (placement.chains.boxes[box].path for box in rung)
        if entered := [holder for holder in placement.bend.holders if holder in end and holder not in start]:
            fork = _extent(placement, entered[0].chains[0][0])[1] - CELL  # it branches off inside that
            yield _Mark(fork, fork), mark(end)
        elif all(holder in end for holder in placement.bend.holders if holder in start):
            yield mark(start), mark(end)


def _stretches(levels: Sequence[tuple[_Mark, _Mark]]) -> tuple[_Stretch, _Stretch]:
    last = levels[0]
    down: _Stretch = []
    up: _Stretch = [(float("-inf"), last[0].y - last[1].y)]
    for left, right in levels[1:]:
        if left.cut > last[0].y and right.cut > last[1].y:  # or it would undo the last, of another panel
            lead = left.y + _shift(down, left.y) - right.y - _shift(up, right.y)
            down.append((left.cut, max(-lead, 0)))
            up.append((right.cut, max(lead, 0)))
            last = left, right
    return down, up


def _shift(stretch: _Stretch, y: float) -> float:
    return sum(shift for cut, shift in stretch if cut <= y)


def _stretch(placement: Placement, down: _Stretch, up: _Stretch) -> None:
    for side, stretch in ((-1, down), (1, up)):
        for item in _arm(placement, side):
            left, top, right, bottom = _extent(placement, item)
            if item.outline is None:
                _move(placement, item, 0, _shift(stretch, (top + bottom) / 2))
            else:
                top, bottom = top + _shift(stretch, top), bottom + _shift(stretch, bottom - 1)
                placement.outlines[item.outline] = left, top, right, bottom
    for holder in placement.bend.holders:
        if holder.outline is not None:
            left, top, right, bottom = placement.outlines[holder.outline]
            top = min(top + _shift(down, top), _shift(up, -bottom) - bottom)
            placement.outlines[holder.outline] = left, top, right, top


def _spread_arms(placement: Placement) -> int:
    """Move the second arm to the right of the first, and give by how much."""
    rungs = (edge for edge in placement.diagram.edges if (edge.tail, edge.head) in placement.bend.rungs)
    least = GAP if placement.diagram.is_across else _NARROWEST_BETWEEN
    between = up_to(max([least, *(edge.label_width + GAP for edge in rungs)]))
    if placement.manner.widest is not None:
        between = min(between, _WIDEST_BETWEEN)
    span = up_to(hull(_extents(placement, -1))[2] + between - hull(_extents(placement, 1))[0], 2 * CELL)
    for item in _arm(placement, 1):
        _move(placement, item, span, 0)
    return span


def _close(placement: Placement, span: int, floor: float) -> None:
    """Put the bottom of the U under its arms, and the outlines that hold both around it all."""
    left, right = 0.0, float(span)
    floor += GAP + placement.slack
    for item in _arm(placement, 0):
        left, top, right, bottom = hull(_extents(placement, 0))
        floor += CELL if right - left + 2 * GAP > span and not placement.diagram.is_across else 0
        top, bottom = top // CELL * CELL, up_to(bottom)
        _move(placement, item, span // 2, floor - top)
        left, right, floor = left + span // 2, right + span // 2, floor + bottom - top
    for holder in placement.bend.holders:
        if holder.outline is not None:
            own_left, top, own_right, _ = placement.outlines[holder.outline]
            left, right = (
                min(own_left, left // CELL * CELL - CELL),
                max(own_right + span, up_to(right) + CELL),
            )
            floor = framing.bottom_of_u(placement, holder.outline, top, floor)
            placement.outlines[holder.outline] = left, top, right, floor


def _put_above(placements: Sequence[Placement], top: float) -> None:
    """Put the loose chains above the U, and beside them the inputs of its first arm, all in the top row.

    A U that runs across has no length to spare, so there the loose chains stand along its first arm.
    """
    top = min([top, *(extent[1] for placement in placements for extent in placement.outlines.values())])
    loose = [
        [inner for chain in _loose(placement) for item in chain for inner in item.within]
        for placement in placements
    ]
    length = max(
        (_extent(one, item)[3] + GAP for one, items in zip(placements, loose, strict=True) for item in items),
        default=0,
    )
    is_across = placements[0].diagram.is_across
    length = 0 if is_across else length
    for placement, items in zip(placements, loose, strict=True):
        inputs = [item for item in _arm(placement, -1) if item.is_input and not item.y]
        if items:
            left, _, right, _ = hull(table[key] for item in items for table, key in _parts(placement, item))
            if is_across:
                holders = (_extent(placement, holder) for holder in placement.bend.holders[:-1])
                shift = -up_to(right + CELL - hull([*_extents(placement, -1), *holders])[0])
            else:
                shift = up_to(max((_extent(placement, item)[2] + GAP for item in inputs), default=0) - left)
            for item in items:
                _move(placement, item, shift, top - length)
        for item in inputs:
            _move(placement, item, 0, top - length - _extent(placement, item)[1])


def _holds_only_its_own(placement: Placement) -> bool:
    for holder in placement.bend.holders[:-1]:
        own, extent = {*holder.within, *holder.path}, _extent(placement, holder)
        others = (item for item in placement.chains.top.within if item not in own)
        if any(overlap(extent, _extent(placement, item)) for item in others):
            return False
    return True

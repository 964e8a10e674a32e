"""A place for an edge's label: beside its way, and clear of every box, way and other label."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ..diagram import Size
from ..geometry import Extent, Point, hull, overlap

_GAP = 6
_UNNOTICED = 24  # width that is not worth a worse place
_CLEAR = 10
_MISTAKEN, _FALSE = 48, 120  # A place that is not clear of another way is as bad as so much more width.
_PITCH = 3  # between the places that are tried beside an upright part
_SHIFTS = sorted(range(-96, 97, 12), key=abs)  # and from the middle of a horizontal one


def label_place(
    way: Sequence[Point], size: Size, taken: Sequence[Extent], others: Sequence[Extent], *, is_own: bool
) -> Extent | None:
    """Give the first free place of those that widen the picture least.

    It keeps away from the ``others``, which are the ways and labels that it could be taken to belong to.
    That is worth more width if the label ``is_own``, and so would be false of any other way.
    """
    width, height = size
    xs, ys = [x for x, _ in way], [y for _, y in way]
    reach = _grown(
        (min(xs) - width, min(ys) - height, max(xs) + width, max(ys) + height),
        _GAP + 2 * _CLEAR,
        _GAP + 2 * _CLEAR,
    )
    near, rivals = ([extent for extent in extents if overlap(reach, extent)] for extents in (taken, others))
    low, _, high, _ = hull(taken)
    best, least = None, math.inf
    for left, top in _corners(way, width, height):
        place = left, top, left + width, top + height
        cost = max(low - left, left + width - high, _UNNOTICED)
        if cost >= least - _UNNOTICED or any(overlap(_grown(place, 3, 2), extent) for extent in near):
            continue
        if any(overlap(_grown(place, 2 * _CLEAR, _CLEAR), extent) for extent in rivals):
            cost += _FALSE if is_own else _MISTAKEN
        if cost < least - _UNNOTICED:
            best, least = place, cost
        if least == _UNNOTICED:
            break
    return best


def _grown(extent: Extent, x: float, y: float) -> Extent:
    return extent[0] - x, extent[1] - y, extent[2] + x, extent[3] + y


def past(way: Sequence[Point], junctions: Sequence[Point]) -> Sequence[Point]:
    """Give the rest of a way, from the last of these junctions that lies on it."""
    for at in reversed(range(len(way) - 1)):
        (a, b), (c, d) = way[at : at + 2]
        passed = [(x, y) for x, y in junctions if min(a, c) <= x <= max(a, c) and min(b, d) <= y <= max(b, d)]
        if passed:
            return [max(passed, key=lambda point: abs(point[0] - a) + abs(point[1] - b)), *way[at + 1 :]]
    return way


def _corners(way: Sequence[Point], width: int, height: int) -> Iterator[Point]:
    """Give the places to try: by a long horizontal part, by an upright one, and by any horizontal one."""
    parts = list(pairwise(way))
    horizontal = [(min(x, far), max(x, far), y) for (x, y), (far, far_y) in parts if y == far_y]
    for left, right, y in horizontal:
        if right - left >= width + 2 * _GAP:
            middle = (left + right - width) / 2
            for start in (middle + shift for shift in _SHIFTS if left <= middle + shift <= right - width):
                yield from ((start, y - height - 4), (start, y + 4))
    for side in (_GAP, -_GAP - width):
        for (x, y), (far_x, far) in parts:
            if x == far_x:
                tops = range(int(min(y, far)) + _GAP, int(max(y, far)) - height, _PITCH)
                yield from ((x + side, top) for top in (tops if far > y else reversed(tops)))
    for left, right, y in horizontal:
        for start in (left + _GAP, right - _GAP - width):
            yield from ((start, y - height - 4), (start, y + 4))

"""A place for an edge's text: beside the edge, and clear of every box, line and other text."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from ..geometry import Extent, Point

_GAP = 6
_STEP = 6


def label_place(way: Sequence[Point], size: tuple[int, int], taken: Sequence[Extent]) -> Extent | None:
    width, height = size[0], size[1] - 3  # a line's letters are less tall than the line
    xs, ys = [x for x, _ in way], [y for _, y in way]
    reach = min(xs) - width - _GAP, min(ys) - height - _GAP, max(xs) + width + _GAP, max(ys) + height + _GAP
    near = [one for one in taken if _overlap(reach, one)]
    for left, top in _corners(way, width, height):
        padded = left - 3, top - 2, left + width + 3, top + height + 2
        if not any(_overlap(padded, one) for one in near):
            return left, top, left + width, top + height
    return None


def past(way: Sequence[Point], junctions: Sequence[Point]) -> Sequence[Point]:
    """The rest of the way, from the last of these that lies on it."""
    for at in reversed(range(len(way) - 1)):
        (a, b), (c, d) = way[at : at + 2]
        passed = [(x, y) for x, y in junctions if min(a, c) <= x <= max(a, c) and min(b, d) <= y <= max(b, d)]
        if passed:
            return [max(passed, key=lambda one: abs(one[0] - a) + abs(one[1] - b)), *way[at + 1 :]]
    return way


def _overlap(one: Extent, other: Extent) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def _corners(way: Sequence[Point], width: int, height: int) -> Iterator[Point]:
    """Over a level stretch that is long enough, or else beside an upright one, the right side first."""
    segments = list(pairwise(way))
    for (x, y), (far, _) in (one for one in segments if abs(one[1][0] - one[0][0]) >= width + 2 * _GAP):
        middle = (x + far - width) / 2
        for shift in sorted(range(-96, 97, 2 * _STEP), key=abs):
            if min(x, far) <= middle + shift <= max(x, far) - width:
                yield from ((middle + shift, y - height - 4), (middle + shift, y + 4))
    for side in (_GAP, -_GAP - width):
        for (x, y), (_, far) in (one for one in segments if one[0][0] == one[1][0]):
            tops = range(int(min(y, far)) + _STEP, int(max(y, far)) - height, _STEP // 2)
            yield from ((x + side, top) for top in (tops if far > y else reversed(tops)))
    for (x, y), (far, _) in (one for one in segments if one[0][1] == one[1][1]):
        for left in (min(x, far) + _GAP, max(x, far) - _GAP - width):
            yield from ((left, y - height - 4), (left, y + 4))

"""Where the insets stand: beside the overview as far as they fit, and then under it.

The page is filled in bands of one or two columns, of which the first begins with the overview. Each inset in
turn is tried under each column, beside a lone one, and in a band of its own. The shortest ways are kept.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations
from typing import NamedTuple

from .diagram import Size

GAP = 10
_LEAST_COLUMN, _MOST_STRETCH = 220, 140
_WAYS_KEPT = 12
_LEVEL = 80  # px
_NOTICED, _NOTICED_IF_ROOMY = 20, 200  # px of height. For less, the order of reading counts more


class PartPlace(NamedTuple):
    left: int
    top: int
    width: int
    height: int


_Column = tuple[int, ...]  # its parts
Bands = tuple[tuple[_Column, ...], ...]


class Columns(NamedTuple):
    places: list[PartPlace]  # of the overview, and then of each inset
    width: int
    height: int

    def is_lone(self, number: int) -> bool:
        """Say whether nothing stands beside a part."""
        own = self.places[number]
        others = (place for place in self.places if place is not own)
        return not any(
            place.top < own.top + own.height and own.top < place.top + place.height for place in others
        )


def room_for_inset(overview: int, widest: int) -> int:
    """Give the width that an inset should keep to: that beside the overview, or else half the page."""
    beside = widest - overview - GAP
    return beside if beside >= _LEAST_COLUMN else (widest - GAP) // 2


def in_bands(sizes: Sequence[Size], widest: int, *, is_roomy: bool = False) -> Bands:
    """Give the best way to arrange an overview, whose size is the first, and its insets.

    If the page ``is_roomy``, their order is worth more height.
    """
    noticed = _NOTICED_IF_ROOMY if is_roomy else _NOTICED

    def cost(bands: Bands) -> int:
        height = sum(_height_of(sizes, band) for band in bands)
        return height + noticed * _steps_back(reading_order(sizes, bands))

    ways: list[Bands] = [(((0,),),)]
    for number in range(1, len(sizes)):
        longer = (bands for way in ways for bands in _with_part(way, number))
        fitting = (
            bands
            for bands in longer
            if all(len(band) == 1 or _width_of(sizes, band) <= widest for band in bands)
        )
        ways = sorted(fitting, key=cost)[:_WAYS_KEPT]
    return ways[0]


def reading_order(sizes: Sequence[Size], bands: Bands) -> list[int]:
    """Give the parts from the top. Those that begin at about one height go from the left."""
    places, top = list[tuple[int, int]](), 0
    for band in bands:
        for side, column in enumerate(band):
            tops = accumulate((sizes[at][1] + GAP for at in column), initial=top)
            places += ((y - _LEVEL * (not side), at) for y, at in zip(tops, column, strict=False))
        top += _height_of(sizes, band)
    return [at for _, at in sorted(places)]


def renumbered(bands: Bands, order: Sequence[int]) -> Bands:
    """Give the same bands for parts that have been put in this order."""
    return tuple(tuple(tuple(map(order.index, column)) for column in band) for band in bands)


def _steps_back(order: Sequence[int]) -> int:
    return sum(a > b for a, b in combinations(order, 2))


def in_columns(sizes: Sequence[Size], bands: Bands) -> Columns:
    """Give the place of each part."""
    whole, places, top = max(_width_of(sizes, band) for band in bands), dict[int, PartPlace](), 0
    for band in bands:
        left = (whole - _width_of(sizes, band)) // 2
        for column in band:
            y, room = top, _width_of(sizes, [column])
            for number in column:
                width, height = sizes[number]
                width = room if room - width <= _MOST_STRETCH else width
                places[number] = PartPlace(left + (room - width) // 2, y, width, height)
                y += height + GAP
            left += room + GAP
        top += _height_of(sizes, band)
    return Columns([places[number] for number in range(len(sizes))], whole, top - GAP)


def _width_of(sizes: Sequence[Size], band: Sequence[_Column]) -> int:
    return sum(max(sizes[at][0] for at in column) + GAP for column in band) - GAP


def _height_of(sizes: Sequence[Size], band: Sequence[_Column]) -> int:
    return max(sum(sizes[at][1] + GAP for at in column) for column in band)


def stacked(places: Sequence[PartPlace]) -> Columns:
    """Give the same parts one under the other, around the middle of the first, which stays where it is."""
    middle, top, moved = places[0].left + places[0].width // 2, places[0].top, []
    for place in places:
        moved.append(place._replace(left=middle - place.width // 2, top=top))
        top += place.height + GAP
    return Columns(moved, max(place.width for place in places), top - GAP - places[0].top)


def _with_part(bands: Bands, part: int) -> Iterator[Bands]:
    for at, band in enumerate(bands):
        changed: list[tuple[_Column, ...]] = [(*band, (part,))] if len(band) == 1 else []
        changed += (
            (*band[:side], (*band[side], part), *band[side + 1 :]) for side in reversed(range(len(band)))
        )
        yield from ((*bands[:at], own, *bands[at + 1 :]) for own in changed)
    yield (*bands, ((part,),))

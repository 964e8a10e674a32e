"""Where the insets stand: beside the overview as far as they fit, and then under it.

The page is filled in bands of two columns. The first band has the overview on its left. An inset goes where
it adds the least height, and one that fits no column begins a new band.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .diagram import Size

GAP = 14
_LEAST_COLUMN = 220


class PartPlace(NamedTuple):
    left: int
    top: int
    width: int
    height: int


class Columns(NamedTuple):
    places: list[PartPlace]  # of the overview, and then of each inset
    width: int
    height: int


@dataclass
class _Column:
    room: int
    parts: list[int] = field(default_factory=list)
    height: int = 0


def room_for_inset(overview: int, widest: int) -> int:
    """Give the width that an inset should keep to: that beside the overview, or else half the page."""
    beside = widest - overview - GAP
    return beside if beside >= _LEAST_COLUMN else (widest - GAP) // 2


def in_columns(sizes: Sequence[Size], widest: int) -> Columns:
    """Give the places of an overview, whose size is the first, and of its insets."""
    (width, height), half = sizes[0], (widest - GAP) // 2
    beside = widest - width - GAP
    bands = [[_Column(width, [0], height + GAP), _Column(beside)]]
    if beside < _LEAST_COLUMN:
        bands[0] = [_Column(0, [0], height + GAP)]
    for number, (width, height) in enumerate(sizes[1:], 1):
        fitting = [(band, column) for band in bands for column in band if width <= column.room]
        if fitting:
            column = min(fitting, key=lambda place: (_growth(place[0], place[1], height), place[1].height))[1]
        else:
            column = _Column(max(width, half))
            bands.append([column, _Column(widest - column.room - GAP)])
        column.parts.append(number)
        column.height += height + GAP

    widths = [[max(sizes[at][0] for at in column.parts) for column in band if column.parts] for band in bands]
    whole = max(sum(band) + GAP * (len(band) - 1) for band in widths)
    places, top = dict[int, PartPlace](), 0
    for band, own in zip(bands, widths, strict=True):
        left = (whole - sum(own) - GAP * (len(own) - 1)) // 2
        for column, width in zip(band, own, strict=False):
            y = top
            for number in column.parts:
                places[number] = PartPlace(left, y, width, sizes[number][1])
                y += sizes[number][1] + GAP
            left += width + GAP
        top += max(column.height for column in band)
    return Columns([places[number] for number in range(len(sizes))], whole, top - GAP)


def stacked(places: Sequence[PartPlace]) -> Columns:
    """Give the same parts one under the other, around the middle of the first, which stays where it is."""
    middle, top, moved = places[0].left + places[0].width // 2, places[0].top, []
    for place in places:
        moved.append(place._replace(left=middle - place.width // 2, top=top))
        top += place.height + GAP
    return Columns(moved, max(place.width for place in places), top - GAP - places[0].top)


def _growth(band: list[_Column], column: _Column, height: int) -> int:
    """Give how much taller a band gets if one of its columns takes a part."""
    return max(column.height + height + GAP - max(other.height for other in band), 0)

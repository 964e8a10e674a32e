"""Where the labels stand in a box that has a heading. This goes by their widths alone.

The title, the setting and the name share a row if there is room. If not, the name goes down a row, or else
the setting, or else both.
"""

from functools import lru_cache
from typing import NamedTuple

from ..measures import LABEL_HEIGHT, LETTER

_PADDING = 10
_SPACE, _MARKER = 8, 10  # between the parts of a heading, and for the sign that a box opens
_TAG_HEIGHT = 18


class Widths(NamedTuple):
    title: int
    setting: int
    name: int
    rest: tuple[int, ...]  # of the labels under the heading
    has_marker: bool
    is_tag: bool
    letters: int = 0  # of its insets. They take the marker's place

    @property
    def marker(self) -> int:
        return self.letters * (LETTER + 2) or (_MARKER if self.has_marker else 0)

    @property
    def margin(self) -> int:
        """Give the room to the right of the name."""
        return _PADDING - 2 + self.marker

    def needed_for(self, *parts: int) -> int:
        """Give the width of a box that has these in one row."""
        return sum(part + _SPACE for part in parts if part) - _SPACE + _PADDING + self.margin


class LabelPlace(NamedTuple):
    row: int
    x: int  # from the box's left. A name's is from its right


class Arrangement(NamedTuple):
    places: list[LabelPlace]  # of the title, the setting, the name and then the rest
    rows: int
    size: tuple[int, int]


def arranged(widths: Widths, width: float) -> Arrangement:
    """Give the arrangement that comes nearest to that width."""
    title, setting, name = widths[:3]
    beside, below = LabelPlace(0, _PADDING + title + _SPACE), LabelPlace(1, _PADDING)
    if widths.needed_for(title, setting, name) <= width:
        setting_place, name_row = beside, 0
    elif widths.needed_for(title, setting) <= width:
        setting_place, name_row = beside, 1
    elif widths.needed_for(title, name) <= width or not name:
        setting_place, name_row = below, 0
    else:
        setting_place, name_row = below, 1 if widths.needed_for(setting, name) <= width else 2
    places = [LabelPlace(0, _PADDING), setting_place, LabelPlace(name_row, widths.margin)]
    first = 1 + max((place.row for place, part in zip(places, widths[:3], strict=True) if part), default=0)
    places += (LabelPlace(first + row, _PADDING) for row in range(len(widths.rest)))
    rows = first + len(widths.rest)
    height = _TAG_HEIGHT if widths.is_tag else rows * LABEL_HEIGHT + 6
    return Arrangement(places, rows, (_width_of(widths, places), height))


@lru_cache(maxsize=4096)
def wraps_of(widths: Widths) -> tuple[tuple[int, tuple[int, int]], ...]:
    """Give each width at which the arrangement changes, with the size from there on. The widest is first."""
    title, setting, name = widths[:3]
    rows = (title, setting, name), (title, setting), (title, name), (setting, name)
    limits = sorted({0, *(widths.needed_for(*row) for row in rows)}, reverse=True)
    return tuple((limit, arranged(widths, limit).size) for limit in limits)


def _width_of(widths: Widths, places: list[LabelPlace]) -> int:
    title, setting, name, *rest = places
    from_left = [(title, widths.title), (setting, widths.setting)]
    from_left = [(place, part) for place, part in from_left if part] + list(
        zip(rest, widths.rest, strict=True)
    )
    ends = {place.row: place.x + part + _SPACE for place, part in from_left}
    needed = [end + _PADDING - _SPACE + (0 if row else widths.marker) for row, end in ends.items()]
    if widths.name:
        needed.append(ends.get(name.row, _PADDING) + widths.name + name.x)
    return max(needed, default=0)

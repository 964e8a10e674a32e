"""Where the labels stand in a box that has a heading.

The title, the setting and the name share a row if there is room. If not, the name goes down a row, or else
the setting, or else both. A label that is too wide even alone is broken into lines.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import NamedTuple

from msgspec import Struct

from ..measures import LABEL_HEIGHT
from .breaking import OVERHANG, formula_lines, line_width, lines_of
from .labels import Label

MARKER = 10  # for the sign that a box opens
_PADDING, _CENTRED_PADDING = 10, 5
_SPACE = 8  # between the parts of a heading
_SPACE_BEFORE_NAME = 20  # more
_TAG_HEIGHT = 18
_BROKEN_WIDTHS = range(480, 119, -24)  # those that the grid gives a box
_WIDEST_STATEMENT = 312  # a variable with its formula beside it
_WIDEST_EQUATION, _HANG = 504, 14
_WIDEST_LIST = 270
_UNLIMITED = 100_000
_GOING_ON = ("layers", "detail")
_BREAKABLE = ("heading", "setting", "name", "layers", "detail", "weight")  # The others are values.


class BoxText(Struct, frozen=True, cache_hash=True):
    labels: tuple[Label, ...]  # the title, the setting, the name and then the rest
    marker: int  # the room at the right of the title, for the sign that it opens or its insets' letters
    is_tag: bool
    is_centred: bool  # or else the name is at the right, and all else at the left
    formula: int | None = None  # the label that is one
    has_spare_name: bool = False  # as a norm's is, which is not worth a row
    equations: int = 0  # Those after the first have two labels each, which follow the name.

    @property
    def sides(self) -> list[tuple[int, int]]:
        """Give the two labels of each equation."""
        later = range(_NAME + 1, _NAME + 2 * self.equations - 1, 2)
        return [(_TITLE, _SETTING), *((at, at + 1) for at in later)]

    def is_formula(self, at: int) -> bool:
        return at == self.formula or any(at == right for _, right in self.sides[1:])

    @property
    def padding(self) -> int:
        return _CENTRED_PADDING if self.is_centred else _PADDING


class Line(NamedTuple):
    label: Label
    row: int
    left: float  # from the box's left


class Arrangement(NamedTuple):
    lines: list[list[Line]]  # of each label
    rows: int
    size: tuple[int, int]


_Row = list[tuple[int, Label]]  # each line, with the number of its label
_TITLE, _SETTING, _NAME = range(3)


class _Measured(Struct, frozen=True):
    rows: list[_Row]
    size: tuple[int, int]


@lru_cache(maxsize=4096)
def arranged(text: BoxText, width: float) -> Arrangement:
    """Give the arrangement that comes nearest to that width."""
    measured = _measured(text, width)
    rows, size = measured.rows, measured.size
    width = max(width, size[0])
    lines: list[list[Line]] = [[] for _ in text.labels]
    for number, row in enumerate(rows):
        left: float = text.padding + _hang(text, row[0][0])
        if text.is_centred:
            left += (width - _needed(text, row)) / 2
        for at, line in row:
            if at == _NAME and not text.is_centred:
                left = width - _margins(text, row[0][0]) + text.padding - line_width(line)
            lines[at].append(Line(line, number, left))
            left += line_width(line) + _SPACE
    return Arrangement(lines, len(rows), size)


@lru_cache(maxsize=4096)
def _measured(text: BoxText, width: float) -> _Measured:
    """Give an arrangement's rows and size. Most are only tried, and their lines need no places."""
    rows = _rows(text, width)
    height = _TAG_HEIGHT if text.is_tag else len(rows) * LABEL_HEIGHT + 6
    return _Measured(rows, (max([_needed(text, row) for row in rows]), height))


@lru_cache(maxsize=4096)
def wraps_of(text: BoxText) -> tuple[tuple[int, tuple[int, int]], ...]:
    """Give each width at which the arrangement changes, with the size from there on. The widest is first."""
    widths, sizes = [_UNLIMITED], [_measured(text, _UNLIMITED).size]

    def add_if_narrower(width: int) -> bool:
        if width >= sizes[-1][0] or (size := _measured(text, width).size)[0] >= sizes[-1][0]:
            return False
        widths.append(width)
        sizes.append(size)
        return True

    # Each is the next that is narrower, for as long as no label has to be broken.
    whole = max(_needed(text, [(at, label)]) for at, label in enumerate(text.labels))
    while sizes[-1][0] > whole:
        if not add_if_narrower(sizes[-1][0] - 1):
            break
    for least in _BROKEN_WIDTHS:
        if least >= sizes[-1][0]:
            continue
        is_worth_more = not has_whole_words(text, least) and has_whole_words(text, least + OVERHANG)
        add_if_narrower(least + OVERHANG if is_worth_more else least)
    # A label that can't be broken leaves more room for the others. A formula and a list go by their room.
    goes_by_room = text.formula is not None or any(label.style == "layers" for label in text.labels)
    sizes = [
        _measured(text, size[0]).size if goes_by_room or size[0] > width else size
        for width, size in zip(widths, sizes, strict=True)
    ]
    return tuple((size[0], size) for size in sizes)


def has_whole_words(text: BoxText, width: float) -> bool:
    lines = [(at, line) for row in _measured(text, width).rows for at, line in row if not text.is_formula(at)]
    return all(line.text.endswith(" ") for (at, line), (following, _) in pairwise(lines) if at == following)


def _equation_rows(text: BoxText, left: int, right: int, width: float) -> list[_Row]:
    """Give the rows of an equation. Its formula begins beside its name, unless that takes more rows."""
    room = min(width, _WIDEST_EQUATION) - _margins(text, left)
    name, formula = text.labels[left], text.labels[right]
    rows = [[(left, line)] for line in formula_lines(name, room, widest=room)]
    if not formula.text:
        return rows
    below = formula_lines(formula, room - _HANG, widest=room)
    beside = room - line_width(rows[-1][0][1]) - _SPACE
    first, *rest = formula_lines(formula, room - _HANG, widest=room, indent=room - _HANG - beside)
    if line_width(first) <= beside and (not rest or len(rest) < len(below)):
        rows[-1].append((right, first))
        below = tuple(rest)
    return [*rows, *([(right, line)] for line in below)]


def _hang(text: BoxText, at: int) -> int:
    """Give the indent of a row that begins with this label. An equation's later rows have one."""
    return _HANG if text.equations and any(at == right for _, right in text.sides) else 0


def _rows(text: BoxText, width: float) -> list[_Row]:
    def lines(at: int) -> list[_Row]:
        label = text.labels[at]
        room = width - _margins(text, at)
        if at == text.formula:
            return [[(at, line)] for line in formula_lines(label, room)]
        if label.style == "layers" and width == _UNLIMITED:  # A list alone does not make a box wide.
            room = _WIDEST_LIST
        if line_width(label) <= room or label.style not in _BREAKABLE or text.is_tag:
            return [[(at, label)]]
        return [[(at, line)] for line in lines_of(label, room)]

    def share(row: _Row, part: list[_Row]) -> bool:
        """Put a part of one line at the end of a row, if there is room."""
        fits = len(part) == 1 and _needed(text, row + part[0]) <= width
        if fits:
            row += part[0]
        return fits

    if text.equations:
        rows = [row for sides in text.sides for row in _equation_rows(text, *sides, width)]
        others = range(_NAME + 2 * text.equations - 1, len(text.labels))
        return rows + [row for at in others for row in lines(at)]
    rows = lines(_TITLE)
    last_of_title = rows[-1]
    if text.labels[_SETTING].text:
        setting = lines(_SETTING)
        is_long = text.formula == _SETTING and _needed(text, last_of_title + setting[0]) > _WIDEST_STATEMENT
        if (
            text.formula == _SETTING
            and len(setting) > 1
            and not is_long
            and share(last_of_title, setting[:1])
        ):
            rows += setting[1:]
        elif is_long or not share(last_of_title, setting):
            rows += setting
    rest = [row for at in range(_NAME + 1, len(text.labels)) for row in lines(at)]
    if text.labels[_NAME].text:
        name = lines(_NAME)
        if not share(last_of_title, name) and not share(rows[-1], name):
            # It does not part a box's words from the list that goes on with them.
            listed = list(takewhile(lambda row: row[0][1].style in _GOING_ON, rest))
            rows, rest = rows + listed, rest[len(listed) :]
            # A place in a list is not worth two rows.
            is_place = len(name) > 1 and text.labels[_NAME].text[-1].isdigit() and not text.is_centred
            is_spare = text.has_spare_name or is_place
            if not (listed and share(rows[-1], name)) and not is_spare:
                rows += name
    return rows + rest


def _margins(text: BoxText, at: int) -> int:
    """Give the room on both sides of a row that begins with this label."""
    padding = 2 * _CENTRED_PADDING if text.is_centred else 2 * _PADDING - 2
    return padding + text.marker if at == _TITLE else padding


def _needed(text: BoxText, row: Sequence[tuple[int, Label]]) -> int:
    """Give the width of a box that has this row."""
    width = _margins(text, row[0][0]) + _hang(text, row[0][0]) - _SPACE
    for _, line in row:
        width += line_width(line) + _SPACE
    # Close behind a list, or behind the end of a broken text, a name would read as going on with it.
    (first, line), (last, _) = row[0], row[-1]
    goes_on = first not in (_TITLE, _NAME) and (line.style == "layers" or line != text.labels[first])
    return width + _SPACE_BEFORE_NAME if goes_on and last == _NAME else width

"""Breaking a label into lines, for where it is too wide. Its lines together are still its text."""

import re
from functools import lru_cache
from itertools import accumulate, pairwise

from .labels import Label, width_of

# Where a line may end, the best first: between words, but not in brackets, after an arrow or at a number;
# at any space but in a shape; and between the parts of a name.
_BREAKS = (
    re.compile(
        r"(?<=[^→] )(?<!dilation )(?<!kernel )(?<!\bno )(?<!\bby )(?<!\btop )(?<! [0-9] )"
        r"(?![^()]*\))(?![\N{MULTIPLICATION SIGN}/↑·])"
    ),
    re.compile(r"(?<=[^→] )(?![0-9\N{EN DASH}, ]*\))"),
    re.compile(r"(?<=\w[._-])(?=[^\W\d])|(?<=[a-z0-9])(?=[A-Z][a-z])"),
)
_FORMULA_BREAKS = re.compile(
    r"(?<=, )(?<!:, )(?![0-9]\))|(?<=[^=] )(?=[+\N{MINUS SIGN}·/@%&|=≠<≤>≥←]+ )|(?<=\w{4}\()(?!…)"
)
_WIDEST_FORMULA = 300  # 41 characters
_LINE_COST = 12  # that of a break in four brackets
_NARROW = 125
OVERHANG = 24  # so much more width is given to a name or a formula, if it then stays whole


@lru_cache(maxsize=4096)
def lines_of(label: Label, width: float) -> tuple[Label, ...]:
    """Give a label's lines, each as long as that width allows. A space at a break stays on the first line."""
    lines = [""]
    for word in _words(label, label.text, width, 0):
        if lines[-1] and width_of((lines[-1] + word).rstrip(), label.style) > width:
            lines.append("")
        lines[-1] += word
    return (label,) if len(lines) == 1 else tuple(Label(line, label.style) for line in lines)


@lru_cache(maxsize=4096)
def formula_lines(
    label: Label, width: float, *, widest: float = _WIDEST_FORMULA, indent: float = 0
) -> tuple[Label, ...]:
    """Give a formula's lines: as few as can be, each ending in as few brackets as can be.

    The first begins after an ``indent``.
    """
    text, room = label.text, min(width, widest)
    if label.width + indent <= min(width, widest + OVERHANG):
        return (label,)
    # By each place where a line may end: the least cost of the lines up to there, and where they begin.
    best: dict[int, tuple[float, tuple[int, ...]]] = {0: (0, ())}
    for end, cut in formula_breaks(text).items():
        ways = []
        for start, (cost, starts) in best.items():
            spare = room - width_of(text[start:end].rstrip(), label.style) - (0 if start else indent)
            ways.append(
                (cost + cut + _LINE_COST + (spare / room) ** 2 - 100 * min(spare, 0), (*starts, start))
            )
        best[end] = min(ways)
    starts = best[len(text)][1]
    return tuple(Label(text[start:end], label.style) for start, end in pairwise([*starts, len(text)]))


def formula_breaks(text: str) -> dict[int, int]:
    """Give each place where a line of a formula may end, with what a break there costs."""
    depths = list(accumulate((character in "([") - (character in ")]") for character in text))
    # A product holds together better than a sum, and a function with its first argument best.
    return {
        end: 3 * depths[end - 1] + 2 * text.startswith(("·", "/", "@"), end) + 6 * (text[end - 1] == "(")
        for end in [*(found.start() for found in _FORMULA_BREAKS.finditer(text)), len(text)]
    }


def narrow_lines(label: Label) -> tuple[Label, ...]:
    """Give the lines of an edge's label where room is short."""
    return lines_of(label, _NARROW) if label.style == "detail" else (label,)


def line_width(line: Label) -> int:
    return width_of(line.text.rstrip(), line.style)


@lru_cache(maxsize=4096)
def breaks(text: str, tier: int) -> tuple[int, ...]:
    return tuple(found.start() for found in _BREAKS[tier].finditer(text))


def _words(label: Label, text: str, width: float, tier: int) -> list[str]:
    """Give a text in parts, each cut only as finely as it must be to fit."""
    if tier == len(_BREAKS) or width_of(text.rstrip(), label.style) <= width:
        return [text]
    cuts = breaks(text, tier)
    parts = (text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    return [word for part in parts for word in _words(label, part, width, tier + 1)]

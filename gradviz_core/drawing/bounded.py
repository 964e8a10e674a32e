"""A picture that is folded to fit a width and a height with text that can be read, or says what it needs."""

from collections.abc import Callable, Sequence

from ..config.options import Options
from ..picture.bounds import Bounds
from ..picture.model import Picture, box_count, natural_size
from ..picture.page import PAGE, Page
from .layout.diagram import ACROSS

_MOST_RETRIES = 2
_LARGER_TEXT = (11, 9)  # pt
_WORTH_A_ROW = 1.2  # times the size of the text

_Measure = Callable[[Picture], Sequence[int]]  # the size of a picture with all that stands under it


def within_bounds(options: Options, draw: Callable[[Page], Picture], measure: _Measure) -> Picture:
    """Give the picture with the most detail that fits. If none fits, it has a warning."""
    bounds = Bounds.of(options)
    picture = _folded(bounds, draw, measure)
    if bounds.height and options.direction in ACROSS:
        # Shorter rows may show as much, and fill the height with larger text.
        for text in (text for text in _LARGER_TEXT if text > PAGE.text * bounds.scale(measure(picture))):
            other = draw(bounds.page(text))
            is_larger = bounds.scale(measure(other)) > bounds.scale(measure(picture)) * _WORTH_A_ROW
            if is_larger and box_count(other) >= box_count(picture):
                picture = other
        if bounds.needed(measure(picture)) != bounds:  # Then one long row, such as a U, may shrink less.
            longer = draw(bounds.page(PAGE.smallest_printed_text / 2)._replace(tallest=bounds.page().tallest))
            picture = max(picture, longer, key=lambda one: bounds.scale(measure(one)))
    warning = _too_small(options, bounds, measure(picture))
    return picture._replace(warning="\n".join(filter(None, [picture.warning, warning])))


def _folded(bounds: Bounds, draw: Callable[[Page], Picture], measure: _Measure) -> Picture:
    """Give a picture for the bounds. A long footer is known only afterwards, and then takes from its room."""
    page = bounds.page()
    pictures = [draw(page)]
    while bounds.height and len(pictures) <= _MOST_RETRIES:
        excess = measure(pictures[-1])[1] - int(bounds.height * PAGE.text / PAGE.smallest_printed_text)
        if excess <= 0:
            return pictures[-1]
        drawn = max(natural_size(panel.svg)[1] for panel in pictures[-1].panels) - page.title
        page = page._replace(tallest=min(page.tallest, drawn) - excess // len(pictures[-1].panels))
        pictures.append(draw(page))
    return max(pictures, key=lambda picture: bounds.scale(measure(picture)))


def _too_small(options: Options, bounds: Bounds, size: Sequence[int]) -> str:
    if (needed := bounds.needed(size)) == bounds:
        return ""
    sides = [
        (name, getattr(options, name), room, least)
        for name, room, least in zip(bounds._fields, bounds, needed, strict=True)
        if room
    ]
    given = " and ".join(f"a {name} of {written}" for name, written, _, _ in sides)
    more = " and ".join(f"a {name} of {least:g}pt" for name, _, room, least in sides if least > room)
    text = int(10 * PAGE.text * bounds.scale(size)) / 10
    return (
        f"At {given} the text is {text} pt, because the picture can't be folded further. "
        f'For {PAGE.smallest_printed_text} pt, give it {more}, or draw less with "depth" or "focus".'
    )

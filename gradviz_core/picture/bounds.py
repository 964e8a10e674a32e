"""The room that the options ``width`` and ``height`` give a picture, and how large its text is there."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..config.options import Options
from ..config.parsers import points
from .page import PAGE, Page

_FOOTER = 27  # px, for one row


class Bounds(NamedTuple):
    """In pt. Either is 0 if it is not given, or means nothing without a page, as "80%" does."""

    width: float
    height: float

    @classmethod
    def of(cls, options: Options) -> "Bounds":
        return cls(points(options.width), points(options.height))

    def page(self, text: float = PAGE.smallest_printed_text) -> Page:
        """Give the page whose pictures have text of at least that size within the bounds."""
        page = PAGE._replace(scrolls=False)
        if self.width:
            page = page.with_width(min(int(self.width * PAGE.text / text), 2 * PAGE.widest))
        if self.height:
            tallest = int(self.height * PAGE.text / text) - PAGE.title - _FOOTER
            page = page._replace(tallest=tallest, comfortable=min(tallest, PAGE.comfortable))
        return page

    def scale(self, size: Sequence[float]) -> float:
        """Give the pt for each px of a picture of that size. Its text never grows beyond 12 pt."""
        return min([1, *(room / own for room, own in zip(self, size, strict=True) if room)])

    def needed(self, size: Sequence[float]) -> "Bounds":
        """Give the least bounds that hold these, and in which a picture of that size can be read."""
        scale = PAGE.smallest_printed_text / PAGE.text
        width, height = (
            room and max(room, math.ceil(own * scale)) for room, own in zip(self, size, strict=True)
        )
        return Bounds(width, height)

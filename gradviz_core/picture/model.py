"""A finished picture, and its stored form: one SVG, with its texts and its other pictures in it."""

import re
from html import escape, unescape
from typing import NamedTuple

from .text import printable

_END = "</svg>"
_INNER, _OTHER, _TEXT = "<defs>\n", "<symbol>\n", "<desc>"


class Picture(NamedTuple):
    svg: str = ""
    footer: str = ""  # for under it
    inner_pictures: tuple["Picture", ...] = ()  # what its folded boxes open, and theirs, by data-inside
    warning: str = ""  # from drawing it. It is not part of the stored form
    message: str = ""  # for under the whole figure: the error that was raised, or how the panels differ
    title: str = ""  # of its panel in a comparison
    others: tuple["Picture", ...] = ()  # the other panels
    names: str = ""  # for Find and links, as ``names`` describes them
    table: str = ""  # of its layers, as ``table`` packs it

    @property
    def panels(self) -> tuple["Picture", ...]:
        return self, *self.others

    def without_images(self) -> "Picture":
        """Give only the tables, each with the title of its panel."""
        first, *others = (Picture(title=panel.title, table=panel.table) for panel in self.panels)
        return first._replace(others=tuple(others))

    def pack(self) -> str:
        texts = [self.footer, self.message, self.title, self.names, self.table]
        while texts and not texts[-1]:
            texts.pop()
        parts = [f"{_TEXT}{escape(printable(text), quote=False)}</desc>\n" for text in texts]
        parts += (f"{_INNER}{inner_picture.pack()}\n</defs>\n" for inner_picture in self.inner_pictures)
        parts += (f"{_OTHER}{other.pack()}\n</symbol>\n" for other in self.others)
        return f"{self.svg.removesuffix(_END)}{''.join(parts)}{_END}"


def unpack(text: str) -> Picture:
    own, *others = text.removesuffix(_END).split(_OTHER)
    first, *inner = own.split(_INNER)
    svg, *texts = first.split(_TEXT)
    texts += [""] * 5  # empty ones at the end are not stored
    footer, message, title, names, table = (unescape(part.removesuffix("</desc>\n")) for part in texts[:5])
    inner_pictures = tuple(unpack(part.removesuffix("\n</defs>\n")) for part in inner)
    panels = tuple(unpack(part.removesuffix("\n</symbol>\n")) for part in others)
    return Picture(svg + _END, footer, inner_pictures, "", message, title, panels, names, table)


class CachedPicture(NamedTuple):
    """A picture, and all else that a page needs to know of its graph."""

    picture: Picture
    description: str
    warning: str


def box_count(picture: Picture) -> int:
    return sum(panel.svg.count('<g class="gradviz-node') for panel in picture.panels)


def natural_size(svg: str) -> list[int]:
    """Give an SVG's own width and height."""
    return [int(size) for size in re.findall(r' (?:width|height)="([0-9]+)"', svg.partition("\n")[0])[:2]]

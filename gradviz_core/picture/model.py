"""A finished picture, and its stored form: one SVG, with the footer and the inner pictures in it."""

from html import escape, unescape
from typing import NamedTuple

from .text import printable

_END = "</svg>"
_INNER = "<defs>\n"


class Picture(NamedTuple):
    svg: str = ""
    footer: str = ""  # for under it
    inner_pictures: tuple["Picture", ...] = ()  # what its folded boxes open, and theirs, by data-inside
    warning: str = ""  # from drawing it. It is not part of the stored form

    def pack(self) -> str:
        footer = f"<desc>{escape(printable(self.footer), quote=False)}</desc>\n" if self.footer else ""
        inner = "".join(f"{_INNER}{inner_picture.pack()}\n</defs>\n" for inner_picture in self.inner_pictures)
        return f"{self.svg.removesuffix(_END)}{footer}{inner}{_END}"


def unpack(text: str) -> Picture:
    first, *rest = text.removesuffix(_END).split(_INNER)
    svg, _, footer = first.partition("<desc>")
    inner_pictures = tuple(unpack(inner.removesuffix("\n</defs>\n")) for inner in rest)
    return Picture(svg + _END, unescape(footer.removesuffix("</desc>\n")), inner_pictures)


class CachedPicture(NamedTuple):
    """A picture, and all else that a page needs to know of its graph."""

    picture: Picture
    description: str
    warning: str

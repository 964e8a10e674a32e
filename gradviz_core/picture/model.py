"""A finished picture, and its stored form: one SVG, with the footer and the inner pictures in it."""

from html import escape, unescape
from typing import NamedTuple

from .text import printable

_END = "</svg>"
_INNER, _NAMES = "<defs>\n", "<metadata>"


class Picture(NamedTuple):
    svg: str = ""
    footer: str = ""  # for under it
    inner_pictures: tuple["Picture", ...] = ()  # what its folded boxes open, and theirs, by data-inside
    warning: str = ""  # from drawing it. It is not part of the stored form
    names: str = ""  # as ``names`` describes them

    def pack(self) -> str:
        footer = f"<desc>{escape(printable(self.footer), quote=False)}</desc>\n" if self.footer else ""
        footer += f"{_NAMES}{escape(self.names, quote=False)}</metadata>\n" if self.names else ""
        inner = "".join(f"{_INNER}{inner_picture.pack()}\n</defs>\n" for inner_picture in self.inner_pictures)
        return f"{self.svg.removesuffix(_END)}{footer}{inner}{_END}"


def unpack(text: str) -> Picture:
    first, *rest = text.removesuffix(_END).split(_INNER)
    first, _, names = first.partition(_NAMES)
    svg, _, footer = first.partition("<desc>")
    inner_pictures = tuple(unpack(inner.removesuffix("\n</defs>\n")) for inner in rest)
    footer, names = unescape(footer.removesuffix("</desc>\n")), unescape(names.removesuffix("</metadata>\n"))
    return Picture(svg + _END, footer, inner_pictures, names=names)


class CachedPicture(NamedTuple):
    """A picture, and all else that a page needs to know of its graph."""

    picture: Picture
    description: str
    warning: str

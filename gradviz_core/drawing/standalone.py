"""A picture as a file that stands alone: an SVG with its styles and its footer, and that SVG as PNG or PDF.

Typst does the converting. It carries the font that the boxes were sized for, and keeps text as text in a PDF.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from ..config.options import Options
from ..picture.model import Picture
from ..picture.stylesheet import colours, standalone_css
from .scene.parts import Label, text_size, wrapped
from .svg import text_element

_PAGE = (8.4 * 72, 10 * 72)  # at the scale of CSS pixels this fills a page, less room for a caption
_MARGIN = 4
_PADDING, _GAP, _TITLE, _WIDEST_ROW = 8, 12, 30, 1100  # of a comparison
_PLAIN = Options()
# Of a PNG, which takes four bytes for each while it is made.
_MOST_PIXELS = 100_000_000


def size_of(svg: str) -> tuple[int, int]:
    width, height = map(int, re.findall(r' (?:width|height)="([0-9]+)"', svg.partition("\n")[0]))
    return width, height


def least_width(picture: Picture) -> int:
    return size_of((_joined(picture, 0) if picture.others else picture).svg)[0]


def standalone_svg(
    picture: Picture, options: Options = _PLAIN, texts: Sequence[str] = (), width: int = 0
) -> str:
    """``texts`` go under the footer, each from a new line. A narrower picture is padded to ``width``."""
    error = picture.message * (not picture.others)
    if picture.others:  # text of 12 px is to be 7 pt or more
        is_upright = options.direction in ("down", "up")
        picture = _joined(picture, (width * 12 // 7 or _WIDEST_ROW) * is_upright)
    head, _, body = picture.svg.removesuffix("</svg>").partition("\n")
    own, height = size_of(picture.svg)
    room, least = (max(own, width) - 8, 20) if width else (own, 44)
    lines = tuple(Label(line.text, "invalid") for line in wrapped([error], room, least))
    lines += wrapped([picture.footer], room, least)
    lines += tuple(Label(line.text, "setting") for text in texts for line in wrapped([text], room, least))
    if lines or width:
        wide, tall = max(own, width, text_size(lines)[0] + 8), text_size(lines)[1] + 12 * bool(lines)
        box = f"{(own - wide) // 2} 0 {wide} {height + tall}"
        head = f'{head.partition("width=")[0]}width="{wide}" height="{height + tall}" viewBox="{box}">'
        body += f"{text_element(lines, (own / 2, height + tall / 2))}\n"
    scheme = "dark" if options.colors == "dark" else "light"
    background = f'<rect x="-100%" width="300%" height="100%" fill="{colours(scheme)["background"]}"/>\n'
    body = body if options.background == "none" else background + body
    return f"{head}\n<style>{standalone_css(scheme)}</style>\n{body}</svg>\n"


def _joined(picture: Picture, widest: int) -> Picture:
    """The panels of a comparison as one picture: in a row if that fits, and else in a column."""
    panels, sizes = picture.panels, [size_of(panel.svg) for panel in picture.panels]
    titles = [(Label(panel.title, "title"),) for panel in panels]
    widths = [
        max(width, text_size(title)[0]) + 2 * _PADDING
        for (width, _), title in zip(sizes, titles, strict=True)
    ]
    is_row = sum(widths) + _GAP * (len(panels) - 1) + 2 <= widest
    widths = widths if is_row else [max(widths)] * len(panels)
    footers = [
        wrapped([panel.footer], width - 2 * _PADDING, 1) for panel, width in zip(panels, widths, strict=True)
    ]
    below = max(text_size(footer)[1] for footer in footers)
    parts, x, y, wide, tall = [], 1, 1, 0, 0
    for panel, (width, height), frame, title, footer in zip(
        panels, sizes, widths, titles, footers, strict=True
    ):
        bottom = _TITLE + height + _PADDING
        wide, tall = x + frame + 1, y + bottom + below + _PADDING * bool(below) + 1
        body = panel.svg.removesuffix("</svg>").partition("\n")[2]
        parts.append(
            f'<g class="gradviz-panel" transform="translate({x} {y})">'
            f'<rect class="gradviz-frame" width="{frame}" height="{tall - y - 1}" rx="10"/>'
            f"{text_element(title, (_PADDING + text_size(title)[0] / 2, _TITLE / 2))}"
            f"{text_element(footer, (frame / 2, bottom + text_size(footer)[1] / 2))}"
            f'<g transform="translate({(frame - width) // 2} {_TITLE})">\n{body}</g></g>\n'
        )
        x, y = (wide + _GAP - 1, y) if is_row else (x, tall + _GAP - 1)
    head = f'{picture.svg.partition("width=")[0]}width="{wide}" height="{tall}" viewBox="0 0 {wide} {tall}">'
    return Picture(f"{head}\n{''.join(parts)}</svg>", picture.message)


def with_width(svg: str, points: float) -> str:
    width, height = size_of(svg)
    size = f' width="{points:g}pt" height="{points * height / width:.1f}pt"'
    return svg.replace(f' width="{width}" height="{height}"', size, 1)


def to_png(svg: str, points: float = 0, dpi: int | None = None) -> bytes:
    """By default at twice the size, for dense screens. ``points`` is its width."""
    width, height = size_of(svg)
    scale = points / width or 1
    most = 72 * (_MOST_PIXELS / width / height) ** 0.5 / scale
    return _converted(svg, scale, not points, format="png", ppi=min(dpi or (192 if points else 144), most))


def to_pdf(svg: str, points: float = 0, *, fit_page: bool = False) -> bytes:
    """With a point for each pixel, unless it has a width in ``points``, or must be smaller to fit a page."""
    fitting = (most / (size + 2 * _MARGIN) for most, size in zip(_PAGE, size_of(svg), strict=True))
    scale = min(1, *fitting) if fit_page else points / size_of(svg)[0] or 1
    return _converted(svg, scale, not points, format="pdf")


def _converted(svg: str, scale: float, has_margin: bool, **how: Any) -> bytes:
    import typst

    background = re.search(r'</style>\n<rect x="-100%"[^>]* fill="(#[0-9a-f]+)"', svg)
    fill = f'rgb("{background[1]}")' if background else "none"
    page = (
        "#set document(date: none)\n"  # so that equal graphs give equal files
        f"#set page(width: auto, height: auto, margin: {has_margin * _MARGIN * scale:f}pt, fill: {fill})\n"
        f'#image(bytes(sys.inputs.svg), format: "svg", width: {size_of(svg)[0] * scale:f}pt)'
    )
    inputs = {"svg": svg.encode(errors="backslashreplace").decode()}
    data = typst.compile(page.encode(), sys_inputs=inputs, ignore_system_fonts=_has_glyphs(svg), **how)
    assert isinstance(data, bytes)
    return data


def _has_glyphs(text: str) -> bool:
    """Whether Typst's own font will do. Then the file is the same on every machine."""
    beyond_cyrillic = (character for character in set(text) if character > "\u04ff")
    return all(unicodedata.category(character)[0] == "P" or character == "∂" for character in beyond_cyrillic)

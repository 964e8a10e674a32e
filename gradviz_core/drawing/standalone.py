"""A picture as a file that stands alone: an SVG with its styles and its footer, and that SVG as PNG or PDF.

Typst does the converting. It carries the font that the boxes were sized for, and keeps text as text in a PDF.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from ..config.options import Options
from ..picture.model import Picture, natural_size
from ..picture.page import PAGE
from ..picture.stylesheet import colours, standalone_css
from .scene.labels import Label, size_of, wrapped
from .svg import text_element

_MARGIN = 4
_PADDING, _GAP, _TITLE = 8, 12, 30  # of a comparison
_PLAIN = Options()
# Of a PNG, which takes four bytes for each while it is made.
_MOST_PIXELS = 100_000_000


def standalone_svg(
    picture: Picture, options: Options = _PLAIN, texts: Sequence[str] = (), width: int = 0
) -> str:
    """Give the picture with its styles, and under it its footer and ``texts``, each from a new row.

    A narrower picture is padded to ``width``.
    """
    error = "" if picture.others else picture.message
    if picture.others:
        widest_row = PAGE.widest_for(width) or PAGE.widest_panel_row
        picture = _joined(picture, widest_row if options.direction in ("down", "up") else 0)
    head, _, body = picture.svg.removesuffix("</svg>").partition("\n")
    own, height = natural_size(picture.svg)
    room, least = (max(own, width) - 8, 20) if width else (own, 44)
    labels = [*wrapped([error], room, least, "invalid"), *wrapped([picture.footer], room, least)]
    labels += (label for text in texts for label in wrapped([text], room, least, "setting"))
    if labels or width:
        text_width, text_height = size_of(labels)
        wide, below = max(own, width, text_width + 8), text_height + 12 if labels else 0
        box = f"{(own - wide) // 2} 0 {wide} {height + below}"
        head = f'{head.partition("width=")[0]}width="{wide}" height="{height + below}" viewBox="{box}">'
        body += f"{text_element(labels, (own / 2, height + below / 2))}\n"
    scheme = "dark" if options.colors == "dark" else "light"
    if options.background != "none":
        body = f'<rect x="-100%" width="300%" height="100%" fill="{colours(scheme)["background"]}"/>\n{body}'
    return f"{head}\n<style>{standalone_css(scheme)}</style>\n{body}</svg>\n"


def _joined(picture: Picture, widest: int) -> Picture:
    """Give the panels of a comparison as one picture: in a row if that fits, and else in a column."""
    panels, sizes = picture.panels, [natural_size(panel.svg) for panel in picture.panels]
    titles = [(Label(panel.title, "bold"),) for panel in panels]
    widths = [
        max(width, size_of(title)[0]) + 2 * _PADDING for (width, _), title in zip(sizes, titles, strict=True)
    ]
    is_row = sum(widths) + _GAP * (len(panels) - 1) + 2 <= widest
    if not is_row:
        widths = [max(widths)] * len(panels)
    footers = [
        wrapped([panel.footer], width - 2 * _PADDING, 1) for panel, width in zip(panels, widths, strict=True)
    ]
    if below := max(size_of(footer)[1] for footer in footers):
        below += _PADDING
    parts, x, y, wide, tall = [], 1, 1, 0, 0
    for panel, (width, height), frame, title, footer in zip(
        panels, sizes, widths, titles, footers, strict=True
    ):
        bottom = _TITLE + height + _PADDING
        wide, tall = x + frame + 1, y + bottom + below + 1
        body = panel.svg.removesuffix("</svg>").partition("\n")[2]
        parts.append(
            f'<g class="gradviz-panel" transform="translate({x} {y})">'
            f'<rect class="gradviz-frame" width="{frame}" height="{tall - y - 1}" rx="10"/>'
            f"{text_element(title, (_PADDING + size_of(title)[0] / 2, _TITLE / 2))}"
            f"{text_element(footer, (frame / 2, bottom + size_of(footer)[1] / 2))}"
            f'<g transform="translate({(frame - width) // 2} {_TITLE})">\n{body}</g></g>\n'
        )
        x, y = (wide + _GAP - 1, y) if is_row else (x, tall + _GAP - 1)
    head = f'{picture.svg.partition("width=")[0]}width="{wide}" height="{tall}" viewBox="0 0 {wide} {tall}">'
    return Picture(f"{head}\n{''.join(parts)}</svg>", picture.message)


def with_width(svg: str, points: float) -> str:
    width, height = natural_size(svg)
    size = f' width="{points:g}pt" height="{points * height / width:.1f}pt"'
    return svg.replace(f' width="{width}" height="{height}"', size, 1)


def to_png(svg: str, points: float = 0, dpi: int | None = None) -> bytes:
    """Give a PNG that is ``points`` wide. By default it has twice the size, for dense screens."""
    width, height = natural_size(svg)
    scale = points / width or 1
    most = 72 * (_MOST_PIXELS / width / height) ** 0.5 / scale
    return _converted(svg, scale, not points, format="png", ppi=min(dpi or (192 if points else 144), most))


def to_pdf(svg: str, points: float = 0, *, fit_page: bool = False) -> bytes:
    """Give a PDF with a point for each pixel, unless it has a width in ``points`` or must fit a page."""
    fitting = (
        most / (size + 2 * _MARGIN) for most, size in zip(PAGE.sheet_of_paper, natural_size(svg), strict=True)
    )
    scale = min(1, *fitting) if fit_page else points / natural_size(svg)[0] or 1
    # pdfTeX warns of a later version.
    return _converted(svg, scale, not points, format="pdf", pdf_standards="1.5")


def _converted(svg: str, scale: float, has_margin: bool, **how: Any) -> bytes:
    import typst

    background = re.search(r'</style>\n<rect x="-100%"[^>]* fill="(#[0-9a-f]+)"', svg)
    fill = f'rgb("{background[1]}")' if background else "none"
    margin = _MARGIN * scale if has_margin else 0
    page = (
        "#set document(date: none)\n"  # so that equal graphs give equal files
        f"#set page(width: auto, height: auto, margin: {margin:f}pt, fill: {fill})\n"
        f'#image(bytes(sys.inputs.svg), format: "svg", width: {natural_size(svg)[0] * scale:f}pt)'
    )
    inputs = {"svg": svg.encode(errors="backslashreplace").decode()}
    data = typst.compile(page.encode(), sys_inputs=inputs, ignore_system_fonts=_has_glyphs(svg), **how)
    assert isinstance(data, bytes)
    return data


def _has_glyphs(text: str) -> bool:
    """Say whether Typst's own font will do. Then the file is the same on every machine."""
    beyond_cyrillic = (character for character in set(text) if character > "\u04ff")
    return all(unicodedata.category(character)[0] == "P" or character == "∂" for character in beyond_cyrillic)

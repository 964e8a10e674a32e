"""A picture as the element that the script brings to life. It is complete without the script."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from html import escape, unescape

from ..config.options import Options
from ..config.parsers import points
from ..picture.bounds import Bounds
from ..picture.maths import prose_html, without_marks
from ..picture.model import Picture, natural_size
from ..picture.page import PAGE
from ..picture.text import listing, printable

_NAMESPACE = ' xmlns="http://www.w3.org/2000/svg"'  # HTML needs none
_OPERATION = re.compile(
    r'<g class="gradviz-node gradviz-(?:op|module)(?![^"]*quiet)(?:[^<\n]*+<)+?text[^>]*>([^<]*)'
)
_TAG = re.compile(r"<[^<>]+>")
_QUOTE_IN_TEXT = re.compile(r'>[^<>"]*+"')


def figure_width(options: Options) -> str:
    """Give the width for the figure element, which only a float has, since that is as wide as its content."""
    return options.width if options.align in ("left", "right") else ""


def shown_width(size: Sequence[int], options: Options) -> str:
    """Give the width at which a picture of that size keeps to the option ``height``, or else ``width``."""
    if not options.height:
        return options.width
    bounds = Bounds.of(options)
    scale = bounds.scale(size) if bounds.width else min(bounds.scale(size), points("1px"))
    return f"{size[0] * scale:.1f}pt"


def labelled(svg: str, alt: str) -> str:
    """Give the SVG with a role, a name, and a description that lists what it shows."""
    names = list(dict.fromkeys(map(unescape, _OPERATION.findall(svg))))
    description = f"<desc>Shows {escape(listing(names), quote=False)}.</desc>" if names else ""
    head, _, rest = svg.partition("\n")
    head = head.replace("<svg", f'<svg role="img" aria-label="{escape(printable(alt))}"', 1)
    return f"{head}\n{description}{rest}"


def viewer_html(picture: Picture, alt: str, options: Options) -> str:
    sizes = [natural_size(panel.svg) for panel in picture.panels]
    across, along = (max, sum) if options.direction in ("right", "left") else (sum, max)
    size = across(width for width, _ in sizes), along(height for _, height in sizes)
    width = "100%" if figure_width(options) and not options.height else shown_width(size, options)
    message = prose_html(picture.message)
    if picture.others:
        return _panels(picture, alt, options, width) + (message and f'<p class="gradviz-notes">{message}</p>')
    return _viewer(picture, alt, options, width) + (message and f'<p class="gradviz-raised">{message}</p>')


def _panels(picture: Picture, alt: str, options: Options, width: str) -> str:
    """Give a comparison's panels with their widths, by which the stylesheet gives them all one scale."""
    widths = [natural_size(panel.svg)[0] for panel in picture.panels]
    is_upright = options.direction in ("down", "up")
    row = (
        round(sum(widths) * PAGE.least_scale) + PAGE.panel_margins * len(widths) if is_upright else PAGE.vast
    )
    panels = "".join(
        f'<div class="gradviz-panel" style="--_width:{own}"><p title="{escape(panel.title)}">'
        f"{escape(panel.title)}</p>{_viewer(panel, f'{panel.title}. {alt}', options, '')}</div>"
        for panel, own in zip(picture.panels, widths, strict=True)
    )
    style = f"--_row:{row}px;--_widest:{max(widths)}" + (width and f";width:{_within_column(width, options)}")
    return f'<div class="gradviz-panels" style="{style}">{panels}</div>'


def _viewer(picture: Picture, alt: str, options: Options, width: str) -> str:
    # Only the stylesheet knows whether a float stands alone, and so whether its picture is to fill it.
    fills = width == "100%" and figure_width(options)
    if fills:
        svg = _sized(picture.svg).replace(" fill=", " data-fills fill=", 1)
    else:
        svg = _sized(picture.svg, _within_column(width, options))
    svg = labelled(svg, alt).replace(">\n<", "><")
    is_upright = options.direction in ("down", "up")
    vast = " gradviz-vast" if natural_size(picture.svg)[0] > PAGE.vast and is_upright else ""
    flags = " data-source" if options.include_source else ""
    if not is_upright:
        flags += " data-sideways"
    if picture.table:
        flags += " data-table"
    if picture.names:
        flags += f" data-names='{_single_quotable(picture.names)}'"
    if options.has_listing and not width.endswith("%"):
        flags += f' style="contain-intrinsic-width:{width or _room_beside_code(picture)}"'
    footer = picture.footer and f'<p class="gradviz-notes">{prose_html(picture.footer)}</p>'
    return (
        f'<gradviz-viewer data-search-exclude{flags}><div class="gradviz-view{vast}">{svg}</div>'
        f"{footer}{_inner_pictures_html(picture)}</gradviz-viewer>\n"
    )


def _within_column(width: str, options: Options) -> str:
    """Give a width that keeps to the column. The room of a picture with a height may be a whole slide."""
    return f"min({width},100%)" if width and options.height else width


def _single_quotable(text: str) -> str:
    """Give text for an attribute in single quotes, since JSON is full of the other kind."""
    return escape(text, quote=False).replace("'", "&#39;")


def _room_beside_code(picture: Picture) -> str:
    """Give a width that is enough for the inner pictures too, so that none scrolls for the code's sake."""
    widest = max(natural_size(shown.svg)[0] for shown in (picture, *picture.inner_pictures))
    return f"{max(round(widest * PAGE.least_scale), PAGE.controls)}px"


def _sized(svg: str, width: str = "") -> str:
    natural = natural_size(svg)[0]
    if width:
        sizing = f' tabindex="0" style="width:{width}"'
    elif natural > PAGE.narrowest_column:  # it may have to scroll, for which the keyboard needs the focus
        sizing = f' tabindex="0" style="min-width:{round(natural * PAGE.least_scale)}px"'
    else:
        sizing = ""
    # Shapes are black by default, which would show until a stylesheet has loaded.
    return svg.replace(_NAMESPACE, f' fill="none"{sizing}', 1)


def _inner_pictures_html(picture: Picture) -> str:
    """Give the inner pictures as JSON in a template.

    Outside one, Material's instant navigation would run the JSON as an inline script.
    """
    if not picture.inner_pictures:
        return ""
    data = ",".join(map(_inner_picture_json, picture.inner_pictures))
    return f'<template><script type="application/json">[{data}]</script></template>'


@lru_cache(maxsize=256)  # layers of one kind give the same pictures in every model
def _inner_picture_json(inner_picture: Picture) -> str:
    entry = [_single_quoted(_sized(inner_picture.svg)), printable(without_marks(inner_picture.footer))]
    data = json.dumps(entry, ensure_ascii=False, separators=(",", ":"))
    # Only "</" can end a script element, and only "<!" can keep it from ending.
    return data.replace("</", "<\\/").replace("<!", "\\u003c!")


def _single_quoted(svg: str) -> str:
    """Give the SVG with single quotes, which JSON need not escape. No attribute holds a user's text."""
    if not _QUOTE_IN_TEXT.search(svg):  # as usual, and ten times as quick
        return svg.replace('"', "'").replace(">\n<", "><")
    return _TAG.sub(lambda tag: tag[0].replace('"', "'"), svg).replace(">\n<", "><")

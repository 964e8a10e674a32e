"""A picture as the element that the script brings to life. It is complete without the script."""

import json
import re
from functools import lru_cache
from html import escape, unescape

from ..config.options import Options
from ..picture.model import Picture
from ..picture.text import listing, printable

# To fit its column a picture shrinks until its smallest text is 10 px. Past that it scrolls.
_LEAST_SCALE = 10 / 12
_VAST_WIDTH = 1800
_NARROWEST_COLUMN = 280
_FRAME = 28  # around a panel
_CONTROLS_WIDTH = 240
_NAMESPACE = ' xmlns="http://www.w3.org/2000/svg"'  # HTML needs none
_OPERATION = re.compile(r'<g class="gradviz-node gradviz-(?:op|module)(?![^"]*quiet).*?<text[^>]*>([^<]*)')
_TAG = re.compile(r"<[^<>]+>")
_QUOTE_IN_TEXT = re.compile(r'>[^<>"]*+"')


def figure_width(options: Options) -> str:
    """A float is only as wide as its content, so there the width goes on the figure."""
    return options.width if options.align in ("left", "right") else ""


def labelled(svg: str, alt: str) -> str:
    """With a role, a name, and a description that lists what it shows."""
    names = list(dict.fromkeys(map(unescape, _OPERATION.findall(svg))))
    description = f"<desc>Shows {escape(listing(names), quote=False)}.</desc>" if names else ""
    head, _, rest = svg.partition("\n")
    head = head.replace("<svg", f'<svg role="img" aria-label="{escape(printable(alt))}"', 1)
    return f"{head}\n{description}{rest}"


def viewer_html(picture: Picture, alt: str, options: Options) -> str:
    width, message = "100%" if figure_width(options) else options.width, escape(picture.message)
    if picture.others:
        return _panels(picture, alt, options, width) + (message and f'<p class="gradviz-notes">{message}</p>')
    return _viewer(picture, alt, options, width) + (message and f'<p class="gradviz-raised">{message}</p>')


def _panels(picture: Picture, alt: str, options: Options, width: str) -> str:
    """The stylesheet needs their widths, to give them one scale both in a row and in a column."""
    widths = [natural_size(panel.svg)[0] for panel in picture.panels]
    is_upright = options.direction in ("down", "up")
    row = round(sum(widths) * _LEAST_SCALE) + _FRAME * len(widths) if is_upright else _VAST_WIDTH
    panels = "".join(
        f'<div class="gradviz-panel" style="--_width:{own}"><p title="{escape(panel.title)}">'
        f"{escape(panel.title)}</p>{_viewer(panel, f'{panel.title}. {alt}', options, '')}</div>"
        for panel, own in zip(picture.panels, widths, strict=True)
    )
    style = f"--_row:{row}px;--_widest:{max(widths)}" + (width and f";width:{width}")
    return f'<div class="gradviz-panels" style="{style}">{panels}</div>'


def _viewer(picture: Picture, alt: str, options: Options, width: str) -> str:
    svg = labelled(_sized(picture.svg, width), alt).replace(">\n<", "><")
    is_upright = options.direction in ("down", "up")
    vast = " gradviz-vast" if natural_size(picture.svg)[0] > _VAST_WIDTH and is_upright else ""
    flags = (" data-source" if options.include_source else "") + (" data-sideways" if not is_upright else "")
    flags += picture.names and f" data-names='{_single_quotable(picture.names)}'"
    if options.has_listing and not width.endswith("%"):
        flags += f' style="contain-intrinsic-width:{width or _room_beside_code(picture)}"'
    footer = picture.footer and f'<p class="gradviz-notes">{escape(picture.footer)}</p>'
    return (
        f'<gradviz-viewer data-search-exclude{flags}><div class="gradviz-view{vast}">{svg}</div>'
        f"{footer}{_inner_pictures_html(picture)}</gradviz-viewer>\n"
    )


def _single_quotable(text: str) -> str:
    """JSON is full of the other quote."""
    return escape(text, quote=False).replace("'", "&#39;")


def _room_beside_code(picture: Picture) -> str:
    """Enough for the pictures that it opens too, so that neither has to scroll for the code's sake."""
    widest = max(natural_size(one.svg)[0] for one in (picture, *picture.inner_pictures))
    return f"{max(round(widest * _LEAST_SCALE), _CONTROLS_WIDTH)}px"


def natural_size(svg: str) -> list[int]:
    return [int(size) for size in re.findall(r' (?:width|height)="([0-9]+)"', svg[:200])[:2]]


def _sized(svg: str, width: str = "") -> str:
    natural = natural_size(svg)[0]
    if width:
        sizing = f' tabindex="0" style="width:{width}"'
    elif natural > _NARROWEST_COLUMN:  # it may have to scroll, for which the keyboard needs the focus
        sizing = f' tabindex="0" style="min-width:{round(natural * _LEAST_SCALE)}px"'
    else:
        sizing = ""
    # Shapes are black by default, which would show until a stylesheet has loaded.
    return svg.replace(_NAMESPACE, f' fill="none"{sizing}', 1)


def _inner_pictures_html(picture: Picture) -> str:
    """In a template, or Material's instant navigation would run the JSON as an inline script."""
    if not picture.inner_pictures:
        return ""
    data = ",".join(map(_inner_picture_json, picture.inner_pictures))
    return f'<template><script type="application/json">[{data}]</script></template>'


@lru_cache(maxsize=256)  # layers of one kind give the same pictures in every model
def _inner_picture_json(inner_picture: Picture) -> str:
    entry = [_single_quoted(_sized(inner_picture.svg)), printable(inner_picture.footer)]
    data = json.dumps(entry, ensure_ascii=False, separators=(",", ":"))
    # Only "</" can end a script element, and only "<!" can keep it from ending.
    return data.replace("</", "<\\/").replace("<!", "\\u003c!")


def _single_quoted(svg: str) -> str:
    """Which JSON need not escape. No attribute holds a user's text."""
    if not _QUOTE_IN_TEXT.search(svg):  # as usual, and ten times as quick
        return svg.replace('"', "'").replace(">\n<", "><")
    return _TAG.sub(lambda tag: tag[0].replace('"', "'"), svg).replace(">\n<", "><")

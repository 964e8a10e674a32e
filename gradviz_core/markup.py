"""A picture or a problem as HTML, for every host, and a picture as a file that stands alone."""

import os
import re
from functools import cache
from html import escape
from pathlib import Path

from .drawing.palette import STYLESHEET, light_colours, standalone_css
from .drawing.picture import Picture
from .drawing.scene import printable, text_size, wrapped
from .drawing.svg import text_element
from .hashing import hash_file
from .options import Options
from .problem import Problem
from .result import Result

__all__ = [
    "STYLESHEET",
    "error_parts",
    "figure_html",
    "figure_width",
    "language_of",
    "page_html",
    "result_html",
    "standalone_svg",
    "stylesheet_hash",
]

# A picture may shrink this far to fit its column. Past that it scrolls, and stays legible.
_LEAST_SCALE = 0.8
_VAST_WIDTH = 1800


@cache
def stylesheet_hash() -> str:
    return hash_file(STYLESHEET) or ""


def language_of(code: str) -> str:
    """For highlighting."""
    return "pycon" if code.startswith(">>>") else "python"


def _labelled(svg: str, alt: str, style: str = "") -> str:
    style = style and f' style="{style}"'
    return svg.replace("<svg", f'<svg role="img" aria-label="{escape(printable(alt))}"{style}', 1)


def figure_width(options: Options) -> str:
    """A float is only as wide as its content, so there the width goes on the figure."""
    return options.width if options.align in ("left", "right") else ""


def figure_html(content: str, caption: str, options: Options) -> str:
    """For hosts that have no figures of their own. Both texts are HTML."""
    classes = ["gradviz", *options.class_, *[f"align-{options.align}"] * bool(options.align)]
    anchor = f' id="{escape(options.name)}"' if options.name else ""
    anchor += figure_width(options) and f' style="width:{options.width}"'
    caption = caption and f"<figcaption>{caption}</figcaption>\n"
    return f'<figure class="{" ".join(classes)}"{anchor}>\n{content}{caption}</figure>\n'


def _picture_html(picture: Picture, alt: str, options: Options) -> str:
    svg = picture.svg
    natural = int(re.findall(r' width="([0-9]+)"', svg[:200])[0])
    width = "100%" if figure_width(options) else options.width
    style = f"width:{width}" if width else f"min-width:{round(natural * _LEAST_SCALE)}px"
    vast = " gradviz-vast" * (natural > _VAST_WIDTH and options.direction in ("down", "up"))
    note = picture.note and f'<p class="gradviz-notes" data-search-exclude>{escape(picture.note)}</p>\n'
    return f'<div class="gradviz-view{vast}" data-search-exclude>{_labelled(svg, alt, style)}</div>\n{note}'


def error_parts(problem: Problem, root: Path) -> tuple[str, str, str]:
    """An error box's title, message and details. It is published, so it names files from the docs root."""

    def text(value: str) -> str:
        value = value.replace(f"{root}{os.sep}", "").replace(f"{root.parent}{os.sep}", f"..{os.sep}")
        return "\n".join(printable(line.expandtabs()) for line in value.split("\n"))

    return text(f"No autograd graph: {problem.place}"), text(problem.message), text(problem.details)


def result_html(result: Result, options: Options, root: Path) -> str:
    """The picture, the error box, or nothing."""
    if not result.problem:
        return result.svg and _picture_html(result.picture, result.alt, options)
    title, message, details = map(escape, error_parts(result.problem, root))
    paragraphs = "".join(f"<p>{line}</p>" for line in [f"<strong>{title}</strong>", *message.split("\n")])
    details = details and f"<pre>{details}</pre>"
    return f'<div class="gradviz-error" data-search-exclude>{paragraphs}{details}</div>\n'


def _with_note(picture: Picture) -> str:
    """Written under the picture, for where no page does that."""
    if not picture.note:
        return picture.svg
    head, _, rest = picture.svg.removesuffix("</svg>").partition("\n")
    width, height = map(int, re.findall(r' (?:width|height)="([0-9]+)"', head))
    lines = wrapped([picture.note], width)
    wide, tall = max(width, text_size(lines)[0] + 8), text_size(lines)[1] + 12
    size = (
        f'width="{wide}" height="{height + tall}" viewBox="{(width - wide) // 2} 0 {wide} {height + tall}">'
    )
    text = text_element(lines, (width / 2, height + tall / 2))
    return f"{head.partition('width=')[0]}{size}\n{rest}{text}\n</svg>"


def standalone_svg(picture: Picture, alt: str) -> str:
    head, _, rest = _labelled(_with_note(picture), alt).partition("\n")
    background = f'<rect x="-100%" width="300%" height="100%" fill="{light_colours()["background"]}"/>'
    return f"{head}\n<style>{standalone_css()}</style>\n{background}\n{rest}\n"


def page_html(picture: Picture, alt: str, options: Options, source: str) -> str:
    code = f"<pre><code>{escape(source)}</code></pre>\n" if options.include_source else ""
    figure = figure_html(_picture_html(picture, alt, options), escape(options.caption), options)
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(printable(options.caption or alt))}</title>\n"
        f"<style>\nbody {{ font-family: sans-serif; }}\n{STYLESHEET.read_text('utf-8')}</style>\n"
        f"{code}{figure}</html>\n"
    )

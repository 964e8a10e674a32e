"""A picture or a problem as HTML, for every host, and a picture as a file that stands alone."""

import base64
import os
from collections.abc import Sequence
from html import escape
from pathlib import Path

from ..cache.checkout import Checkout
from ..config.options import Options
from ..errors import Problem
from ..hashing import relative
from ..picture.assets import ASSETS, SCRIPT, STYLESHEET, inline_assets
from ..picture.model import Picture
from ..picture.text import printable
from .listing import printed_html, with_listing
from .result import Result
from .tables import captioned_tables, tables_html
from .viewer import figure_width, labelled, viewer_html

__all__ = [
    "ASSETS",
    "DETAILS",
    "OUTDATED",
    "SCRIPT",
    "STYLESHEET",
    "collapsed",
    "error_parts",
    "figure_html",
    "figure_width",
    "inline_assets",
    "language_of",
    "notebook_html",
    "page_html",
    "result_html",
    "standalone_svg",
]

DETAILS = "<details><summary>Autograd graph</summary>\n"
OUTDATED = "Out of date: this picture may no longer match the code."
_PAGE_STYLE = """\
body { margin: 16px; background: var(--gradviz-background); color: var(--gradviz-text); }
body { font-family: system-ui, sans-serif; }
main:has(pre, h1) { max-width: 80em; margin: auto; }
pre { max-width: 60em; margin: auto; padding: 12px; font: 13px/1.5 var(--gradviz-font); }
pre { white-space: pre-wrap; overflow-wrap: anywhere; }
code { font: inherit; }
"""
_NOTEBOOK_STYLE = "style~.gradviz-live{display:block!important}style~.gradviz-still{display:none}"


def language_of(code: str) -> str:
    """Give the name of the lexer that highlights this code."""
    return "pycon" if code.startswith(">>>") else "python"


def _notes_html(options: Options, notes: Sequence[str] | None = None) -> str:
    texts = map(escape, options.note_texts) if notes is None else notes
    items = "".join(f'<li class="gradviz-note">{text}</li>' for text in texts)
    return items and f'<ol class="gradviz-note-list">{items}</ol>'


def figure_html(content: str, caption: str, options: Options, notes: Sequence[str] | None = None) -> str:
    """Give a figure element, for hosts that have none of their own.

    All texts are HTML. With no ``notes``, the options' own are used as plain text.
    """
    caption += _notes_html(options, notes)
    classes = ["gradviz", *options.class_, *([f"align-{options.align}"] if options.align else [])]
    anchor = f' id="{escape(options.name)}"' if options.name else ""
    anchor += figure_width(options) and f' style="width:{options.width}"'
    caption = caption and f"<figcaption>{caption}</figcaption>\n"
    return f'<figure class="{" ".join(classes)}"{anchor}>\n{content}{caption}</figure>\n'


def collapsed(html: str, options: Options) -> str:
    """Give the HTML inside a details element, if the options ask for that.

    The code must go in with its figure, since the viewer looks for it just before the figure.
    """
    return f"{DETAILS}{html}</details>\n" if options.collapse and not options.nofigs else html


def error_parts(problem: Problem, root: Path, is_serving: bool = False) -> tuple[str, str, str]:
    """Give an error box's title, message and details. A built site gets only the place and the kind."""

    def text(value: str) -> str:
        return "\n".join(printable(line.expandtabs()) for line in value.split("\n"))

    path = problem.place.path
    if os.path.isabs(path):
        path = os.path.basename(path) if Checkout(root).lies_outside(path) else relative(path, root)
    title = text(f"No autograd graph: {problem.place._replace(path=path)}")
    if is_serving:
        return title, text(problem.message), text(problem.details)
    return title, text(f"{problem.kind}. The build's log has the details."), ""


def outdated_html(result: Result) -> str:
    return f'<p class="gradviz-outdated" data-search-exclude>{OUTDATED}</p>\n' if result.is_outdated else ""


def result_html(result: Result, options: Options, root: Path, is_serving: bool = False) -> str:
    """Give the picture, the error box, or nothing."""
    if not result.problem or (result.is_outdated and result.svg):
        return result.svg and outdated_html(result) + viewer_html(result.picture, result.alt, options)
    title, message, details = map(escape, error_parts(result.problem, root, is_serving))
    paragraphs = "".join(f"<p>{line}</p>" for line in [f"<strong>{title}</strong>", *message.split("\n")])
    details = details and f"<pre>{details}</pre>"
    return f'<div class="gradviz-error" data-search-exclude>{paragraphs}{details}</div>\n'


def standalone_svg(picture: Picture, alt: str) -> str:
    from ..drawing import standalone  # which a warm HTML build does without

    return labelled(standalone.standalone_svg(picture), alt)


def _lone_figure(picture: Picture, alt: str, options: Options, code: str) -> str:
    if options.nofigs and options.table:
        return code + captioned_tables(tables_html(picture, options), escape(options.caption), options)
    figure = figure_html(viewer_html(picture, alt, options), escape(options.caption), options)
    return collapsed(with_listing(code, figure, options) + tables_html(picture, options), options)


def _code_html(source: str, options: Options) -> str:
    return f"<pre><code>{escape(source)}</code></pre>\n" if options.include_source else ""


def notebook_html(picture: Picture, alt: str, options: Options, source: str) -> str:
    """Give the viewer with its assets, since any other output may be cleared, and an image to stand in.

    An untrusted notebook loses its style elements and the tags of an inline SVG, but not that SVG's words. So
    the viewer is hidden, and shows only after a style element of its own.
    """
    if options.nofigs and options.table:
        return inline_assets() + _lone_figure(picture, alt, options, _code_html(source, options))
    svg = base64.b64encode(standalone_svg(picture, alt).encode(errors="backslashreplace")).decode()
    width = f"width:{options.width}" if options.width else "max-width:100%"
    image = f'<img alt="{escape(printable(alt))}" style="{width}" src="data:image/svg+xml;base64,{svg}">'
    code, caption = _code_html(source, options), options.caption and f"<p>{escape(options.caption)}</p>"
    caption += _notes_html(options) + tables_html(picture, options)
    return (
        f"{inline_assets()}<style>{_NOTEBOOK_STYLE}</style>"
        '<div class="gradviz-live" hidden="hidden" style="display:none">'  # sanitizers keep one or the other
        f"{_lone_figure(picture, alt, options, code)}</div>"
        f'<div class="gradviz-still">{collapsed(code + image + caption, options)}</div>'
    )


def page_html(picture: Picture, alt: str, options: Options, source: str, printed: str = "") -> str:
    """Give a whole page with one figure."""
    code = _code_html(source, options) + printed_html(printed)
    return whole_page(options.caption or alt, _lone_figure(picture, alt, options, code), options.colors)


def whole_page(title: str, content: str, colors: str) -> str:
    """Give a page that needs no other file. With the colours "auto" it follows the system into dark mode."""
    return (
        '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(printable(title))}</title>\n"
        f'<link rel="icon" href="data:,">\n<style>\n{_PAGE_STYLE}</style>\n{inline_assets()}'
        f'<body data-theme="{colors}">\n<main>\n{content}</main>\n</html>\n'
    )

"""The figures that changed, as lines of text, as Markdown, and as a page that shows each before and after."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from html import escape
from typing import NamedTuple

from msgspec.structs import replace

from ..config.options import Options
from ..drawing.about import description
from ..drawing.comparison.changes import on_one_footing, shown_in_both
from ..drawing.renderer import Renderer
from ..errors import GradvizError
from ..graph.model import Graph
from ..picture.text import counted, printable
from .html import figure_html, whole_page
from .viewer import viewer_html

_MOST_IN_LINE = 3  # changes
_PLAIN = re.compile(r"(?!.*www\.)[\w ,;.()\"'=-]*")


class FigureChange(NamedTuple):
    page: str
    name: str
    changes: list[str]
    before: Graph | None
    after: Graph | None
    options: Options

    @property
    def label(self) -> str:
        return printable(", ".join(filter(None, [self.page, self.name])))

    @property
    def summary(self) -> str:
        shown, rest = self.changes[:_MOST_IN_LINE], len(self.changes) - _MOST_IN_LINE
        if rest > 0:
            shown.append(f"and {counted(rest, 'more change')}")
        return printable("; ".join(shown))


def markdown_report(figures: Sequence[FigureChange], troubles: Sequence[str]) -> str:
    rows = [f"- {_code(figure.label)}: {_markdown(figure.summary)}\n" for figure in figures]
    rows += [f"- **Error:** {_markdown(printable(trouble))}\n" for trouble in troubles]
    return "\n".join(filter(None, [f"### {_heading(figures, troubles)}\n", "".join(rows)]))


def html_report(figures: Sequence[FigureChange], troubles: Sequence[str]) -> str:
    heading = _heading(figures, troubles)
    parts = [f"<h1>{heading}</h1>\n"]
    parts += (f'<div class="gradviz-error"><p>{escape(printable(text))}</p></div>\n' for text in troubles)
    with closing(Renderer()) as renderer:
        for figure in figures:
            items = "".join(f"<li>{escape(printable(change))}</li>" for change in figure.changes)
            parts += [f"<h2>{escape(figure.label)}</h2>\n<ul>{items}</ul>\n", *_pictures(figure, renderer)]
    return whole_page(heading, "".join(parts), "auto")


def _heading(figures: Sequence[FigureChange], troubles: Sequence[str]) -> str:
    if troubles and not figures:
        return "The figures could not all be compared"
    return f"{counted(len(figures), 'figure')} changed" if figures else "No figure changed"


def _pictures(figure: FigureChange, renderer: Renderer) -> Iterator[str]:
    """Give a comparison for each of the figure's panels, or else each version of it by itself."""
    before, after = figure.before, figure.after
    if before and after and len(before.panels) == len(after.panels):
        with suppress(GradvizError):
            pairs = zip(before.panels, after.panels, strict=True)
            yield from [_comparison(old, new, figure.options, renderer) for old, new in pairs]
            return
    for caption, graph in (("Before", before), ("After", after)):
        if graph:
            try:
                yield _picture(graph, shown_in_both(figure.options, graph, graph), caption, renderer)
            except GradvizError as error:
                yield f'<div class="gradviz-error"><p>{caption}: {escape(printable(str(error)))}</p></div>\n'


def _comparison(old: Graph, new: Graph, options: Options, renderer: Renderer) -> str:
    before, after = on_one_footing(old, new)
    both = replace(before, title="Before", others=(replace(after, title="After"),))
    return _picture(both, shown_in_both(options, old, new), new.title, renderer)


def _picture(graph: Graph, options: Options, caption: str, renderer: Renderer) -> str:
    picture = renderer.picture(graph, options, inner_pictures=True)
    return figure_html(viewer_html(picture, description(graph), options), escape(printable(caption)), options)


def _markdown(text: str) -> str:
    """Give the text so that it is no markup, no link and no mention of anybody."""
    return text.replace("_", r"\_") if _PLAIN.fullmatch(text) else _code(text)


def _code(text: str) -> str:
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"

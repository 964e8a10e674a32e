"""Saving one graph to a file, in the format that its name asks for."""

import math
import warnings
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..cache.store import write_atomically
from ..config.options import Options
from ..drawing import standalone
from ..drawing.about import description
from ..drawing.bounded import within_bounds
from ..drawing.renderer import Renderer
from ..errors import GradvizError
from ..graph import claims, serialize
from ..graph.model import Graph
from ..picture.bounds import Bounds
from ..picture.model import Picture, natural_size
from ..picture.page import PAGE, Page
from . import html
from .table_files import TABLE_FORMATS
from .tables import TitledTable, tables_of
from .viewer import labelled

FORMATS = ("svg", "png", "pdf", "dot", "json", "html", *TABLE_FORMATS)


def format_of(path: Path) -> str:
    format_ = path.suffix.lower().removeprefix(".")
    if format_ not in FORMATS:
        endings = ", ".join(f".{name}" for name in FORMATS)
        raise GradvizError(f'"{path.name}" does not say which format to write. End it with one of {endings}.')
    return format_


class Files:
    """One graph in any format. Its picture is laid out once, as a notebook asks for two formats."""

    def __init__(
        self,
        graph: Graph,
        options: Options,
        source: str = "",
        *,
        python: str = "",
        viewer: bool = True,
        on_page: bool = True,
    ) -> None:
        """Check the graph's claims, and draw nothing yet.

        ``source`` is the code that the HTML may show, and ``python`` what runs of each of its rows, if that
        differs. Only the ``viewer`` needs the inner pictures. An image that is ``on_page``, as in a notebook,
        leaves its caption and its size to that page.
        """
        claims.check(graph, options.expect, options.aliases)
        self._graph, self._options, self._source = graph, options, source
        self._python = python or source
        self._viewer, self._on_page = viewer, on_page
        self._alt = options.alt or description(graph)

    @cached_property
    def _picture(self) -> Picture:
        return _warned(self._drawn())

    @cached_property
    def tables(self) -> list[TitledTable]:
        """Give the tables of layers, whether or not the options ask for them."""
        if self._options.table:
            return tables_of(self._picture)
        return Files(self._graph, replace(self._options, table=True), viewer=False).tables

    def _drawn(self, page: Page | None = None) -> Picture:
        with closing(Renderer()) as renderer:
            return renderer.picture(
                self._graph, self._options, inner_pictures=self._viewer, code=self._python, page=page
            )

    def render(self, format_: str, printed: str = "") -> bytes:
        if format_ in ("svg", "png", "pdf"):
            return self._image(format_)
        if format_ in TABLE_FORMATS:
            text = TABLE_FORMATS[format_](self.tables)
        elif format_ == "json":
            text = serialize.dumps(self._graph)
        elif format_ == "dot":
            with closing(Renderer()) as renderer:
                text = renderer.dot(self._graph, self._options)
        else:
            text = html.page_html(self._picture, self._alt, self._options, self._source, printed)
        return text.encode(errors="backslashreplace")

    def _image(self, format_: str) -> bytes:
        options, bounds = self._options, Bounds(0, 0) if self._on_page else Bounds.of(self._options)
        texts = [f"{number}. {text}" for number, text in enumerate(options.note_texts, 1)]
        if not self._on_page:
            texts.append(options.caption)
        if any(bounds):
            svg, points = self._within(bounds, texts)
        else:
            svg, points = standalone.standalone_svg(self._picture, options, texts), 0
        if points or format_ == "pdf":
            width, height = natural_size(svg)
            self._check_height(height * (points / width or 1))
        if format_ == "png":
            return standalone.to_png(svg, points, None if self._on_page else options.dpi)
        if format_ == "pdf":
            return standalone.to_pdf(svg, points)
        svg = standalone.with_width(svg, points) if points else svg
        return labelled(svg, self._alt).encode(errors="backslashreplace")

    def _within(self, bounds: Bounds, texts: Sequence[str]) -> tuple[str, float]:
        """Give the SVG that is folded for the bounds, and its width in points."""

        def padded(picture: Picture, width: float) -> str:
            return standalone.standalone_svg(picture, self._options, texts, math.ceil(width))

        def size(picture: Picture) -> list[int]:
            """Give its size with the text under it in rows as long as the bounds allow."""
            own = natural_size(padded(picture, bounds.width))
            if bounds.width and bounds.height:
                scale = max(bounds.scale(own), least_scale)
                return [own[0], natural_size(padded(picture, bounds.width // scale))[1]]
            return (
                own
                if bounds.width or bounds.scale(own) >= least_scale
                else natural_size(padded(picture, PAGE.column))
            )

        least_scale = PAGE.smallest_printed_text / PAGE.text
        picture = _warned(within_bounds(self._options, self._drawn, size))
        scale = bounds.scale(sides := size(picture))
        if not bounds.width:
            return padded(picture, sides[0]), sides[0] * scale
        # A picture that the height makes narrower is padded. Longer rows of text only make it shorter.
        svg = padded(picture, bounds.width / scale - 1e-6)
        while bounds.height and (sides := natural_size(svg))[1] * bounds.width > bounds.height * sides[0]:
            svg = padded(picture, sides[0] + 1)
        return svg, bounds.width

    def _check_height(self, points: float) -> None:
        if not self._options.height and points > (most := PAGE.sheet_of_paper[1]):
            warnings.warn(
                f"The picture is {points:.0f} pt tall, and a page has room for about {most:.0f}. To have it "
                f'folded to fit, give it a "height", such as "{most:.0f}pt".',
                stacklevel=2,
            )

    def for_notebook(self) -> str:
        text = html.notebook_html(self._picture, self._alt, self._options, self._source)
        return text.encode(errors="backslashreplace").decode()


def _warned(picture: Picture) -> Picture:
    if picture.warning:
        warnings.warn(picture.warning, stacklevel=3)
    return picture


def save(
    graph: Graph, options: Options, path: Path, source: str = "", printed: str = "", python: str = ""
) -> None:
    """Write a graph to a file. A write that fails leaves the old one whole."""
    format_ = format_of(path)
    drawn = Files(graph, options, source, python=python, viewer=format_ == "html", on_page=False)
    data = drawn.render(format_, printed)
    try:
        write_atomically(path.resolve(), data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None

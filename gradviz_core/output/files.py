"""Saving one graph to a file, in the format that its name asks for."""

import math
import re
import warnings
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..cache.store import write_atomically
from ..config.options import Options
from ..drawing import standalone
from ..drawing.about import description
from ..drawing.renderer import Renderer
from ..errors import GradvizError
from ..graph import claims, serialize
from ..graph.model import Graph
from ..picture.model import Picture
from ..picture.page import PAGE, Page
from . import html
from .table_files import TABLE_FORMATS
from .tables import TitledTable, tables_of
from .viewer import labelled

FORMATS = ("svg", "png", "pdf", "dot", "json", "html", *TABLE_FORMATS)
_POINTS = {"pt": 1, "px": 0.75, "pc": 12, "in": 72, "cm": 72 / 2.54, "mm": 72 / 25.4}


def format_of(path: Path) -> str:
    format_ = path.suffix.lower().removeprefix(".")
    if format_ not in FORMATS:
        endings = ", ".join(f".{name}" for name in FORMATS)
        raise GradvizError(f'"{path.name}" does not say which format to write. End it with one of {endings}.')
    return format_


class Files:
    """One graph in any format. Its picture is laid out once, as a notebook asks for two formats."""

    def __init__(
        self, graph: Graph, options: Options, source: str = "", *, viewer: bool = True, on_page: bool = True
    ) -> None:
        """Check the graph's claims, and draw nothing yet.

        ``source`` is the code that the HTML may show, and only the ``viewer`` needs the inner pictures. An
        image that is ``on_page``, as in a notebook, leaves its caption and its size to that page.
        """
        claims.check(graph, options.expect)
        self._graph, self._options, self._source = graph, options, source
        self._viewer, self._on_page = viewer, on_page
        self._alt = options.alt or description(graph)

    @cached_property
    def _picture(self) -> Picture:
        return self._drawn(PAGE)

    @cached_property
    def tables(self) -> list[TitledTable]:
        """Give the tables of layers, whether or not the options ask for them."""
        if self._options.table:
            return tables_of(self._picture)
        return Files(self._graph, replace(self._options, table=True), viewer=False).tables

    def _drawn(self, page: Page) -> Picture:
        with closing(Renderer()) as renderer:
            picture = renderer.picture(
                self._graph, self._options, inner_pictures=self._viewer, code=self._source, page=page
            )
        if picture.warning:
            warnings.warn(picture.warning, stacklevel=2)
        return picture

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
        options, points = self._options, 0 if self._on_page else _points(self._options.width)
        texts = [f"{number}. {text}" for number, text in enumerate(options.note_texts, 1)]
        if not self._on_page:
            texts.append(options.caption)
        picture = self._fitted(points) if points else self._picture
        svg = standalone.standalone_svg(picture, options, texts, math.ceil(points))
        if format_ == "png":
            return standalone.to_png(svg, points, None if self._on_page else options.dpi)
        if format_ == "pdf":
            return standalone.to_pdf(svg, points)
        svg = standalone.with_width(svg, points) if points else svg
        return labelled(svg, self._alt).encode(errors="backslashreplace")

    def _fitted(self, points: float) -> Picture:
        widest = PAGE.widest_for(points)
        picture = self._drawn(PAGE.with_width(min(widest, 2 * PAGE.widest)))
        if (width := standalone.least_width(picture)) > widest:
            text, smallest = PAGE.text, PAGE.smallest_printed_text
            warnings.warn(
                f"At a width of {self._options.width} the text is {points * text / width:.1f} pt, "
                f"because the picture can't be folded further. For {smallest} pt, give it "
                f'{math.ceil(width * smallest / text)}pt, or draw less with "depth" or "focus".',
                stacklevel=2,
            )
        return picture

    def for_notebook(self) -> str:
        text = html.notebook_html(self._picture, self._alt, self._options, self._source)
        return text.encode(errors="backslashreplace").decode()


def _points(length: str) -> float:
    """Give a length in points, or 0 for one such as "80%", which means nothing without a page."""
    number, unit = re.findall(r"([0-9.]*)(.*)", length)[0]
    return float(number) * _POINTS[unit] if unit in _POINTS else 0


def save(graph: Graph, options: Options, path: Path, source: str = "", printed: str = "") -> None:
    """Write a graph to a file. A write that fails leaves the old one whole."""
    format_ = format_of(path)
    data = Files(graph, options, source, viewer=format_ == "html", on_page=False).render(format_, printed)
    try:
        write_atomically(path.resolve(), data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None

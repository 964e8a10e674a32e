"""Saving one graph to a file, in the format that its name asks for."""

from contextlib import closing
from functools import cached_property
from pathlib import Path

from ..config.options import Options
from ..drawing.renderer import Renderer
from ..drawing.scene.wording import description
from ..drawing.standalone import standalone_svg, to_pdf, to_png
from ..errors import GradvizError
from ..graph import claims, serialize
from ..graph.model import Graph
from ..picture.model import Picture
from . import html

FORMATS = ("svg", "png", "pdf", "dot", "json", "html")


def format_of(path: Path) -> str:
    format_ = path.suffix.lower().removeprefix(".")
    if format_ not in FORMATS:
        endings = ", ".join(f".{name}" for name in FORMATS)
        raise GradvizError(f'"{path.name}" does not say which format to write. End it with one of {endings}.')
    return format_


class Files:
    """One graph in any format. Its picture is laid out once, as a notebook asks for two formats."""

    def __init__(self, graph: Graph, options: Options, source: str = "", *, viewer: bool = True) -> None:
        """``source`` is the code that the HTML may show. Only the ``viewer`` needs the inner pictures."""
        claims.check(graph, options.expect)
        self._graph, self._options, self._source, self._viewer = graph, options, source, viewer
        self._alt = options.alt or description(graph)

    @cached_property
    def _picture(self) -> Picture:
        with closing(Renderer()) as renderer:
            return renderer.picture(
                self._graph, self._options, inner_pictures=self._viewer, code=self._source
            )

    def render(self, format_: str) -> bytes:
        if format_ in ("png", "pdf"):
            return (to_png if format_ == "png" else to_pdf)(standalone_svg(self._picture))
        if format_ == "json":
            text = serialize.dumps(self._graph)
        elif format_ == "dot":
            with closing(Renderer()) as renderer:
                text = renderer.dot(self._graph, self._options)
        elif format_ == "svg":
            text = html.standalone_svg(self._picture, self._alt)
        else:
            text = html.page_html(self._picture, self._alt, self._options, self._source)
        return text.encode(errors="backslashreplace")

    def for_notebook(self) -> str:
        text = html.notebook_html(self._picture, self._alt, self._options, self._source)
        return text.encode(errors="backslashreplace").decode()


def save(graph: Graph, options: Options, path: Path, source: str = "") -> None:
    format_ = format_of(path)
    data = Files(graph, options, source, viewer=format_ == "html").render(format_)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)

"""A graph and its options in, a picture out."""

from collections.abc import Sequence

from ..config.options import Options
from ..graph.model import Graph
from ..picture.model import Picture
from .fit import Fitter
from .inner_pictures import Kept, with_inner_pictures
from .layout.dot_writer import to_dot
from .layout.graphviz_client import GraphvizClient
from .scene.source_rows import with_rows
from .svg import to_svg


class Renderer:
    def __init__(self, dot: str | None = None, import_path: Sequence[str] = ()) -> None:
        self._graphviz = GraphvizClient(dot, import_path)
        self._kept: Kept = {}

    def preload(self) -> None:
        self._graphviz.preload()

    def close(self) -> None:
        self._graphviz.close()

    def picture(
        self, graph: Graph, options: Options, *, inner_pictures: bool = False, code: str = ""
    ) -> Picture:
        """For a page, which supplies the stylesheet. ``inner_pictures`` adds what its folded boxes open.

        ``code`` is what the page shows with it, for boxes to point into.
        """
        main = Fitter(self._graphviz, options).fit(with_rows(graph, code))
        parts = with_inner_pictures(main, options, self._graphviz, self._kept) if inner_pictures else [main]
        first, *rest = (
            Picture(to_svg(part.scene, part.layout), " ".join(part.scene.footer)) for part in parts
        )
        return Picture(first.svg, first.footer, tuple(rest))

    def dot(self, graph: Graph, options: Options) -> str:
        """With text and colours, for the user's own Graphviz."""
        return to_dot(Fitter(self._graphviz, options).scene_of(graph), options.direction, styled=True)

"""A graph and its options in, a picture out."""

import re
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from ..hashing import hash_data, hash_own_code
from ..options import Options
from ..packed_graph import PackedGraph
from .engine import Engine
from .picture import Picture

if TYPE_CHECKING:
    from ..graph import Graph
    from .insides import Insides

_PNG = {"dpi": "144", "pad": "0.1"}  # twice the size, for dense screens
# In inches at most. At the scale of CSS pixels this fills a page, less room for a caption.
_PRINT = {"size": "8.4,10"}


class Painter:
    """Imports what folds and lays out only when it draws, so that a warm build does not pay for it."""

    def __init__(self, dot: str | None = None, import_path: Sequence[str] = ()) -> None:
        self._engine = Engine(dot, import_path)

    def warm_up(self) -> None:
        """Load now what the first picture would have to wait for."""
        import_module(".insides", __package__)
        self._engine.warm_up()  # only now, so that torch has a core to itself while it loads

    def close(self) -> None:
        self._engine.close()

    @cached_property
    def _insides(self) -> "Insides":
        from .insides import Insides

        return Insides(self._engine)

    @cached_property
    def _version(self) -> list[str]:
        return [hash_own_code(["drawing/**/*.py", "static/*.css"]), self._engine.version]

    def address(self, graph: PackedGraph, options: Options, code: str = "") -> str:
        return hash_data([self._version, options.changed("drawing"), code, graph.digest])

    def picture(self, graph: "Graph", options: Options, *, insides: bool = False, code: str = "") -> Picture:
        """For a page, which supplies the stylesheet. ``insides`` adds what its folded boxes open.

        ``code`` is what the page shows with it, for boxes to point into.
        """
        from .composer import Composer
        from .source_rows import with_rows
        from .svg import to_svg

        main = Composer(self._engine, options).compose(with_rows(graph, code))
        parts = self._insides.linked(main, options) if insides else [main]
        first, *rest = (
            Picture(to_svg(part.scene, part.layout), " ".join(part.scene.notes)) for part in parts
        )
        return Picture(first.svg, first.note, tuple(rest))

    def rendered(self, graph: "Graph", options: Options, format_: str, *, for_print: bool = False) -> bytes:
        """As "dot", or as Graphviz draws our layout in "png" or "pdf"."""
        from .composer import Composer
        from .dot import to_dot
        from .pinned import ENGINE, to_pinned_dot

        composer = Composer(self._engine, options)
        if format_ == "dot":
            return to_dot(composer.scene_of(graph)[1], options.direction, painted=True).encode()
        composition = composer.compose(graph)
        canvas = _PNG if format_ == "png" else _PRINT if for_print else {}
        source = to_pinned_dot(composition.scene, composition.layout, canvas)
        data = self._engine.render(source, format_, options.timeout, ENGINE)
        # Blanks, so that equal graphs give equal files and the PDF's offsets still hold.
        return re.sub(rb"/CreationDate \(D:[^)]*\)", lambda match: b" " * len(match[0]), data)

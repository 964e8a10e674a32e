"""``draw()`` and ``record()``, for notebooks and scripts."""

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from ..blocks.embedded import EmbeddedGraph
from ..config.options import RECORDED, Options, find_option
from ..drawing.about import description, gap_warning
from ..errors import GradvizError
from ..graph.model import Graph
from ..graph.packed import PackedGraph
from ..output import files
from ..output.table_files import as_text
from ..output.tables import TitledTable, lone_tables_html

# These say what to draw, and the graph holds what came of them.
_SETTLED = ("output", "compare", "raises", "show-output")
_OF_A_CALL = ("allow-empty", "timeout", "compare", "raises")


class TableText(str):
    """A table of layers as text, which a notebook shows as HTML."""

    _tables: Sequence[TitledTable] = ()

    @classmethod
    def of(cls, tables: Sequence[TitledTable]) -> "TableText":
        text = cls(as_text(tables).rstrip())
        text._tables = tables
        return text

    def _repr_html_(self) -> str:
        return lone_tables_html(self._tables)

    def __repr__(self) -> str:
        return str(self)


class Drawing:
    """A picture that shows itself in a notebook. It holds no tensor, so it keeps no graph alive."""

    def __init__(self, graph: Graph, written: Mapping[str, object], source: str = "") -> None:
        """Hold the graph with its options. A site puts the ``written`` ones over its own defaults."""
        self._graph, self._source = graph, source
        self._options = Options().updated(written)
        values = {
            option.name: getattr(self._options, option.attribute) for option in map(find_option, written)
        }
        self._written = {name: value for name, value in values.items() if name not in _SETTLED}
        self._files = files.Files(graph, self._options, source)

    @property
    def table(self) -> str:
        """Give the table of layers as text. A notebook shows it as HTML."""
        return TableText.of(self._files.tables)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ``.svg``, ``.png``, ``.pdf``, ``.dot``, ``.json`` or ``.html`` file.

        A ``.csv``, ``.md`` or ``.tex`` file gets the table of layers.
        """
        files.save(self._graph, self._options, Path(path), self._source)

    def _embedded(self) -> EmbeddedGraph:
        return EmbeddedGraph(PackedGraph.of(self._graph).text, self._source, self._written)

    def _repr_html_(self) -> str:
        return self._embedded().html(self._files.for_notebook())

    def _draw(self) -> None:
        """Lay the picture out now, so that an error is raised here and not once for each format."""
        self._files.render("svg")

    def _repr_svg_(self) -> str | None:
        return None if self._options.nofigs else self._files.render("svg").decode()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]] | None:
        """Give a PNG, for sites that show only images. It has two pixels for each of the picture's."""
        if self._options.nofigs:
            return None
        png = self._files.render("png")
        return png, {"width": int.from_bytes(png[16:20]) // 2}

    def _repr_pdf_(self) -> bytes | None:
        """Give a PDF, for LaTeX. With it, nbconvert needs no Inkscape for the SVG."""
        return None if self._options.nofigs else self._files.render("pdf")

    def __repr__(self) -> str:
        return str(self.table) if self._options.nofigs else f"<{description(self._graph)}>"


def record() -> AbstractContextManager[None]:
    """Record the code in a ``with`` statement, so that ``draw()`` can show all that a block would.

    That is its modules, frozen parts, inputs, values and gradients. It covers the calling thread.

    Example:
        >>> with record():
        ...     loss = criterion(model(x), y)
        ...     loss.backward()
        >>> draw(loss, show_values=True, show_grads=True)
    """
    from ..recording.capture.in_process import recording

    return recording(RECORDED)


def draw(outputs: object = None, /, *inputs: object, **options: object) -> Drawing:
    """Draw an autograd graph. Its tensors and modules are named after the caller's variables.

    Args:
        outputs: A tensor, or tensors in containers or other objects. Or a model or a function, which is
            called and recorded, and whose result is drawn.
        inputs: The arguments for that call. For keywords, use ``draw(lambda: model(x, labels=y))``.
        options: A block's options for drawing and for the page, such as ``depth=2``, ``show_saved=True`` or
            ``caption="..."``, and also ``allow_empty`` and ``timeout``. ``show_inputs`` and ``show_values``
            need a recording: pass the model, or run the code under ``record()``. ``compare`` takes the place
            of ``outputs``: two or three tensors or functions, in a tuple or by title in a dict. With
            ``raises``, the call must raise that exception.

    Returns:
        A drawing, which shows itself in a notebook and has ``save(path)`` and ``table``.

    Raises:
        ValueError: If an option is wrong, or there is nothing to draw.

    Example:
        >>> draw(model, x, depth=2).save("model.svg")
    """
    from ..recording.capture import in_process

    for option in map(find_option, options):
        about_code = option.group == "running" or option.name == "include-source"
        about_code = about_code or (option.name == "nofigs" and not options.get("table"))
        if about_code and option.name not in _OF_A_CALL:
            raise GradvizError(f'"{option.attribute}" is an option for the code of a block. Remove it.')
    written = {name: value for name, value in options.items() if value is not None}
    parts = written.pop("compare", None)
    parsed = Options().updated(written if parts is None else {**written, "compare": "..."})
    parsed.check_subject()
    variables = in_process.variables_of(sys._getframe(1))
    if parts is not None:
        graph = in_process.graph_of_comparison(parts, outputs, variables, parsed.recorded)
    elif parsed.raises:
        graph = in_process.graph_of_error(outputs, inputs, variables, parsed.raises, parsed.recorded)
    elif in_process.is_call(outputs, inputs):
        graph = in_process.graph_of_call(outputs, inputs, variables, parsed.allow_empty, parsed.recorded)
    else:
        graph = in_process.graph_of(outputs, variables, parsed.allow_empty, parsed.recorded)
    for name in ("inputs", "values"):
        if getattr(parsed, f"show_{name}") and any(name not in panel.recorded for panel in graph.panels):
            raise GradvizError(
                f'"show_{name}" has to watch the code run, and draw() comes after the run. Use '
                'draw(model, x), or run the code under "with record():".'
            )
    if parsed.show_grads and "grads" not in graph.recorded:
        raise GradvizError('"show_grads" shows .grad, and no leaf has one. Call backward() before draw().')
    if parsed.show_memory and "memory" not in graph.recorded:
        raise GradvizError(
            '"show_memory" measures the saved tensors, and backward() has freed them. Call draw() before it.'
        )
    if warning := gap_warning(graph, parsed):
        warnings.warn(warning, stacklevel=2)
    drawing = Drawing(graph, written)
    if "IPython" in sys.modules and sys.modules["IPython"].get_ipython():
        drawing._draw()
    return drawing

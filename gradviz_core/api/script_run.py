"""Figures from a script that another tool runs cell by cell in this process, as sphinx-gallery does."""

from collections.abc import Iterable
from contextlib import ExitStack, closing, suppress
from typing import Any

from .. import machine
from ..blocks.embedded import EmbeddedGraph
from ..config.options import RECORDED, Options
from ..errors import GradvizError
from ..graph import serialize
from ..graph.packed import PackedGraph
from ..output.files import Files
from ..torchviz.reader import read_torchviz
from .draw import Drawing


class ScriptRecording:
    def __init__(self, variables: dict[str, Any], figures: Iterable[Options], calls_draw: bool) -> None:
        """Start listening for what the ``figures`` need.

        If the script calls ``draw()``, that would find this recording, and so it must hold all that
        ``record()`` keeps.
        """
        from ..execution.interpreter.cells import CellInterpreter
        from ..recording.capture.in_process import script_recorder

        recorder = script_recorder()
        self._script = ExitStack()
        self._cell = ExitStack()
        asked = RECORDED if calls_draw else [name for options in figures for name in options.recorded]
        self._interpreter = self._script.enter_context(closing(CellInterpreter(recorder, variables)))
        self._script.enter_context(recorder.listening(asked))
        self._script.callback(self.end_cell)

    def begin_cell(self, text: str, first_line: int, last_value: str) -> None:
        self._cell.enter_context(self._interpreter.watching_cell(text, first_line, last_value))

    def end_cell(self) -> None:
        self._cell.close()

    def figure(self, options: Options, source: str) -> EmbeddedGraph:
        """Give the figure of the last cell. A failure costs this figure, and not the script."""
        try:
            graph = self._interpreter.draw(options)
        except GradvizError as error:
            return EmbeddedGraph(source=source, error=str(error))
        except Exception as error:
            name, code = ("compare", options.compare) if options.compare else ("output", options.output)
            what = f'The "{name}" option, {code},' if code else "Drawing the graph"
            cause = f"{what} raised {type(error).__name__}"
            advice = "It can use the variables that the script has after the code block above."
            whole = machine.keep(f"{cause}: {error}. {advice}")
            return EmbeddedGraph(source=source, error=f"{cause}. {advice}", whole_error=whole)
        return EmbeddedGraph(PackedGraph.of(graph).text, source)

    def close(self) -> None:
        self._script.close()


def figure_of(value: object) -> EmbeddedGraph | None:
    """Give the figure for what ``draw()`` or ``make_dot()`` gave, ours or torchviz's.

    Any other value gives None.
    """
    if isinstance(value, Drawing):
        return value._embedded()
    if getattr(type(value), "__name__", "") == "Digraph":
        with suppress(GradvizError, AttributeError):  # a graph of something else
            graph = read_torchviz(value.source)  # type: ignore[attr-defined]
            has = {
                "show-saved": any(edge.kind == "saved" for edge in graph.edges),
                "show-attrs": any(node.attrs for node in graph.nodes),
            }
            return EmbeddedGraph(PackedGraph.of(graph).text, options=has)
    return None


def thumbnail(figure: EmbeddedGraph, options: Options) -> bytes | None:
    """Give the figure as a PNG, or None if it can't be drawn. The page will say what is wrong."""
    with suppress(GradvizError):
        return Files(serialize.loads(figure.graph), options, viewer=False).render("png")
    return None

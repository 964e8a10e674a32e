"""A graph and its options in, a picture out."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from ..config.options import Options
from ..graph import patterns
from ..graph.model import ForwardPass, Graph
from ..graph.variables import with_variables
from ..picture.model import Picture
from .comparison.panels import fit_panels
from .fit import WIDEST, Fitted, Fitter
from .inner_pictures import Kept, with_inner_pictures
from .layout.dot.graphviz_client import GraphvizClient
from .layout.dot.writer import to_dot
from .linked import with_boxes_for_links
from .names.sheets import figure_names
from .scene.footer import KEPT
from .scene.parts import Scene
from .scene.source_rows import with_rows
from .scene.wording import why_no_gradients
from .svg import to_svg

_NO_GRADIENTS = "Gradients are not shown, since the code ran no backward pass."


class Renderer:
    def __init__(self, dot: str | None = None, import_path: Sequence[str] = ()) -> None:
        self._graphviz = GraphvizClient(dot, import_path)
        self._kept: Kept = {}

    def preload(self) -> None:
        self._graphviz.preload()

    def close(self) -> None:
        self._graphviz.close()

    def picture(
        self,
        graph: Graph,
        options: Options,
        *,
        inner_pictures: bool = False,
        code: str = "",
        widest: int = WIDEST,
    ) -> Picture:
        """For a page, which supplies the stylesheet. ``inner_pictures`` adds what its folded boxes open.

        ``code`` is what the page shows with it, for boxes to point into.
        """
        draw = partial(self._picture, graph, inner_pictures=inner_pictures, code=code, widest=widest)
        shown = _possible(graph, options)
        picture = with_boxes_for_links(draw, graph, shown)
        if shown is options or not options.footer:
            return picture
        if graph.others:
            return picture._replace(message=f"{picture.message} {_NO_GRADIENTS}".strip())
        return picture._replace(footer=f"{picture.footer} {_NO_GRADIENTS}".strip())

    def _picture(
        self, graph: Graph, options: Options, inner_pictures: bool, code: str, widest: int
    ) -> Picture:
        graphs = [with_rows(panel, code) for panel in graph.panels]
        mains, message = self._fitted(graphs, options, widest)
        # A comparison says once what holds for all its panels, but for their totals.
        common = [one for one in mains[0].scene.footer if all(one in main.scene.footer for main in mains)]
        common = [one for one in common if graph.others and not one.startswith(KEPT)]
        panels, lost = [], []
        for panel, main in zip(graph.panels, mains, strict=True):
            parts = (
                with_inner_pictures(main, options, self._graphviz, self._kept) if inner_pictures else [main]
            )
            first, *rest = (
                Picture(to_svg(part.scene, part.layout), " ".join(part.scene.footer)) for part in parts
            )
            footer = " ".join(one for one in main.scene.footer if one not in common)
            names = figure_names(parts, is_complete=bool(options.links)) if inner_pictures else ""
            panels.append(Picture(first.svg, footer, tuple(rest), title=panel.title, names=names))
            lost.append(_unmatched(panel, options, main.scene))
        warning = "\n".join(line for pattern, line in lost[0].items() if all(pattern in one for one in lost))
        return panels[0]._replace(
            warning=warning, message=" ".join([*message, *common]), others=tuple(panels[1:])
        )

    def _fitted(
        self, graphs: Sequence[Graph], options: Options, widest: int
    ) -> tuple[list[Fitted], list[str]]:
        if len(graphs) == 1:
            return [Fitter(self._graphviz, options, widest).fit(graphs[0])], graphs[0].error.splitlines()
        panels, summary = fit_panels(graphs, options, self._graphviz, widest)
        return panels, [summary] * options.footer

    def dot(self, graph: Graph, options: Options) -> str:
        """With text and colours, for the user's own Graphviz. A comparison gives a graph for each panel."""
        options = _possible(graph, options)
        if graph.others:
            panels = fit_panels(graph.panels, options, self._graphviz, WIDEST)[0]
            scenes = [(one.scene, [panel.title]) for one, panel in zip(panels, graph.panels, strict=True)]
        else:
            scenes = [(Fitter(self._graphviz, options).scene_of(graph), graph.error.splitlines())]
        titled = (replace(scene, footer=(*texts, *scene.footer)) for scene, texts in scenes)
        return "".join(to_dot(scene, options.direction, styled=True) for scene in titled)


def _possible(graph: Graph, options: Options) -> Options:
    """Turn "show-grads" off where they were left out, or the picture would say that nothing gets one."""
    return options.updated({"show-grads": False}) if why_no_gradients(graph, options) else options


def _unmatched(graph: Graph, options: Options, scene: Scene) -> dict[tuple[str, str], str]:
    """A line for each pattern of "notes" and "hide" that names nothing."""
    if not options.notes and not options.hide:
        return {}
    noted = {number for box in scene.boxes for number in box.notes}
    noted.update(number for outline in scene.outlines for number in outline.notes)
    lost = [("notes", pattern) for at, pattern in enumerate(options.note_patterns, 1) if at not in noted]
    graph, calls = with_variables(graph, ("*",))[0], graph.calls or ()
    forward = graph.forward or ForwardPass()
    names = {call.name for call in forward.calls} | {tensor.name for tensor in forward.tensors}
    for pattern in options.hide:
        is_known = patterns.matching_nodes(pattern, graph.nodes) or patterns.matching_calls(pattern, calls)
        lost += [] if is_known or patterns.matches_any(pattern, names) else [("hide", pattern)]
    return {one: str(patterns.unmatched(*one, calls, graph.nodes, bool(options.focus))) for one in lost}

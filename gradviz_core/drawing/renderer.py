"""A graph and its options in, a picture out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace as replace_options
from functools import partial
from typing import NamedTuple

from ..config.options import Options
from ..graph.model import Graph
from ..graph.select import Selector
from ..picture.model import Picture, natural_size
from ..picture.page import PAGE, Page
from .about import why_no_gradients
from .bounded import within_bounds
from .comparison.panels import fit_panels
from .dot_export import exported
from .figure import Figure, fit_figure
from .fit import Fitter
from .folding.picks import can_expand
from .framing import figure_svg
from .inner_pictures import Kept, with_inner_pictures
from .latex import typeset
from .layout.dot.graphviz_client import GraphvizClient
from .linked import link_patterns, with_boxes_for_links
from .names.sheets import figure_names
from .scene.parts import Sentence
from .scene.source_rows import with_rows
from .standalone import standalone_svg
from .subject import Subject, with_modules
from .svg import to_svg
from .word_checks import word_warnings

_NO_GRADIENTS = "Gradients are not shown, since no backward pass was recorded."


class _Panel(NamedTuple):
    """One of a figure's graphs, ready for any options."""

    graph: Graph
    selector: Selector
    is_inferred: bool

    @classmethod
    def of(cls, stored: Graph, options: Options) -> "_Panel":
        graph = with_modules(stored)
        return cls(
            graph, Selector(graph, options.aliases), is_inferred=stored.calls is None and bool(graph.calls)
        )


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
        page: Page | None = None,
    ) -> Picture:
        """Give the picture for a page, which supplies the stylesheet.

        ``inner_pictures`` adds what its folded boxes open. ``code`` is what the page shows with it, for boxes
        to point into. Without a ``page``, it is folded for the option ``height``, or else for a usual column.
        """
        if page is None:
            on_page = partial(self.picture, graph, options, inner_pictures=inner_pictures, code=code)
            if not options.height:
                return on_page(page=PAGE)
            return within_bounds(
                options,
                lambda page: on_page(page=page),
                lambda one: natural_size(standalone_svg(one, options)),
            )
        panels = [_Panel.of(with_rows(panel, code), options) for panel in graph.panels]

        def draw(options: Options) -> Picture:
            return self._picture(panels, options, inner_pictures, page)

        shown = _possible(graph, options)
        picture = with_boxes_for_links(draw, [panel.selector for panel in panels], shown)
        if shown is options or not options.footer:
            return picture
        if graph.others:
            return picture._replace(message=f"{picture.message} {_NO_GRADIENTS}".strip())
        return picture._replace(footer=f"{picture.footer} {_NO_GRADIENTS}".strip())

    def dot(self, graph: Graph, options: Options) -> str:
        """Give DOT with text and colours, for the user's own Graphviz.

        A comparison has a graph for each panel.
        """
        title, options = options.title, replace_options(_possible(graph, options), title="", insets=())
        subjects = _subjects([_Panel.of(panel, options) for panel in graph.panels], options)
        if graph.others:
            fitted = fit_panels(subjects, options, self._graphviz, PAGE)[0]
            scenes = [(panel.scene, [panel.subject.graph.title]) for panel in fitted]
        else:
            scenes = [
                (
                    Fitter(self._graphviz, options).scene_of(subjects[0]),
                    [*filter(None, [typeset(title or "", "title")]), *graph.error.splitlines()],
                )
            ]
        return "".join(exported(scene, options.direction, texts) for scene, texts in scenes)

    def _picture(
        self, panels: Sequence[_Panel], options: Options, inner_pictures: bool, page: Page
    ) -> Picture:
        subjects = _subjects(panels, options)
        fitters = [Fitter(self._graphviz, subject.options, page) for subject in subjects]
        if len(subjects) == 1:
            figures = [fit_figure(fitters[0], subjects[0])]
            message, common = subjects[0].graph.error.splitlines(), []
        else:
            mains, summary = fit_panels(subjects, options, self._graphviz, page)
            figures = [Figure([main]) for main in mains]
            message = [summary] if options.footer else []
            # A comparison says once what holds for all its panels, but for their totals.
            footers = [main.scene.footer for main in mains]
            common = [
                said for said in footers[0] if not said.is_total and all(said in own for own in footers)
            ]
        pictures = []
        for fitter, (parts, frames, bands) in zip(fitters, figures, strict=True):
            main, count = parts[0], len(parts)
            if inner_pictures:
                parts = with_inner_pictures(parts, options, self._graphviz, self._kept)
            inner = (
                Picture(to_svg(part.scene, part.layout, is_inner=True), _joined(part.scene.footer))
                for part in parts[count:]
            )
            footer = _joined(said for said in main.scene.footer if said not in common)
            names = (
                figure_names(parts[:count], parts[count:], link_patterns(options)) if inner_pictures else ""
            )
            svg = figure_svg([(part.scene, part.layout) for part in parts[:count]], frames, bands)
            title, table = main.subject.graph.title, fitter.table(main).pack() if options.table else ""
            pictures.append(Picture(svg, footer, tuple(inner), title=title, names=names, table=table))
        warning = "\n".join(_warnings(panels, figures, options))
        return pictures[0]._replace(
            warning=warning,
            message=" ".join([*message, *(said.text for said in common)]),
            others=tuple(pictures[1:]),
        )


def _joined(sentences: Iterable[Sentence]) -> str:
    return " ".join(sentence.text for sentence in sentences)


def _possible(graph: Graph, options: Options) -> Options:
    """Give the options without "show-grads" if the gradients were left out.

    Otherwise the picture would say that nothing gets one.
    """
    return options.updated({"show-grads": False}) if why_no_gradients(graph, options) else options


def _subjects(panels: Sequence[_Panel], options: Options) -> list[Subject]:
    """Give the subject of each panel. In a comparison, a pattern need only match in one."""
    subjects = []
    for panel in panels:
        own = options
        if len(panels) > 1:
            others = [other for other in panels if other is not panel]
            highlight = (
                pattern
                for pattern in options.highlight
                if panel.selector.things(pattern)
                or not any(other.selector.things(pattern) for other in others)
            )
            expand = (
                pattern
                for pattern in options.expand
                if can_expand(panel.graph, panel.selector, pattern)
                or not any(can_expand(other.graph, other.selector, pattern) for other in others)
            )
            own = replace_options(
                options, highlight=tuple(highlight), expand=tuple(expand), legend=False, insets=(), title=""
            )
        subjects.append(Subject.of(panel.graph, panel.selector, own, is_inferred=panel.is_inferred))
    return subjects


def _warnings(panels: Sequence[_Panel], figures: Sequence[Figure], options: Options) -> Iterator[str]:
    """Give a sentence for each pattern that names nothing, or whose mark is in no panel."""
    yield from word_warnings([figure.parts[0] for figure in figures])
    selectors = [panel.selector for panel in panels]
    written = {"notes": options.note_patterns, "highlight": options.highlight, "hide": options.hide}
    for option, patterns in written.items():
        for pattern in dict.fromkeys(patterns):
            having = [
                part
                for figure, selector in zip(figures, selectors, strict=True)
                if selector.things(pattern)
                for part in figure.parts
            ]
            if not having:
                yield selectors[0].unmatched(option, pattern)
            elif option != "hide" and all(pattern in part.scene.unshown for part in having):
                yield (
                    f'"{option}" names "{pattern}", which the code had but this picture has no box for. '
                    'Change the options that leave it out, such as "hide", "focus" or "show-inputs".'
                )

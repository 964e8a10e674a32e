"""From a subject to a scene and its layout, with as much detail as fits the page.

A small graph gets an operation picture, and a larger one a model picture. For that, folding proposes
candidates. Each is made into a scene, placed, and measured against the page.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from graphlib import CycleError

from msgspec import Struct
from msgspec.structs import replace

from ..config.options import Options
from ..graph.model import Graph
from ..picture.page import PAGE, Page
from .about import check_recorded
from .facts.graph_index import GraphIndex
from .folding.spans import Span
from .layout.dot.graphviz_client import GraphvizClient
from .layout.engines import Engines
from .layout.geometry import Layout
from .measuring import diagram_of
from .models.facts.describer import Describer
from .models.folding.detail import ModelChoice
from .models.folding.opening import Room
from .models.scene.scene import ModelScene
from .operations.folding.choice import Choice
from .operations.scene.scene import OperationScene
from .scene.footer import memory_sentences
from .scene.legend import legend_of
from .scene.notes import with_marks
from .scene.parts import Scene, Sentence
from .subject import Subject

_MOST_BOXES = 60
_MOST_RETRIES = 2
# By the nodes that show. A graph this small is never folded by default, and one this large always is.
_ALWAYS_FULL, _NEVER_FULL = 20, 60
_LEAST_LAYERS = 2


class Fitted(Struct, frozen=True):
    subject: Subject
    choice: Choice | ModelChoice
    scene: Scene
    layout: Layout


class Fitter:
    def __init__(self, graphviz: GraphvizClient, options: Options, page: Page = PAGE) -> None:
        self.options, self._page = options, page
        self._engines = Engines(graphviz, options.direction, options.timeout, page)
        self._index: GraphIndex | None = None
        self._describer: Describer | None = None

    def fit(self, subject: Subject) -> Fitted:
        """Give the picture with the most detail that fits.

        A choice goes by estimates. Where its edges and labels then need more room, fewer boxes are tried.
        """
        first = fitted = self._fitted(subject, self._choose(subject))
        for _ in range(_MOST_RETRIES):
            if not isinstance(choice := fitted.choice, ModelChoice) or self._fits(fitted.layout):
                return fitted
            fewer = choice.folding.choice(partial(self.room, most_boxes=len(choice.folded.boxes) - 1))
            if len(fewer.folded.boxes) >= len(choice.folded.boxes):
                break
            fitted = self._fitted(subject, fewer)
        return fitted if self._fits(fitted.layout) else first

    def _fits(self, layout: Layout) -> bool:
        is_estimated_exactly = self.options.direction != "down"  # Graphviz made the estimate too.
        return is_estimated_exactly or (
            layout.width <= self._page.widest and layout.height <= self._page.tallest
        )

    def inside(self, subject: Subject, outer: ModelChoice, span: Span) -> Fitted:
        """Give the picture that a closed box of a model picture opens into."""
        return self._fitted(subject, outer.folding.inside(span, self.room))

    def scene_of(self, subject: Subject) -> Scene:
        return self.finished_scene(subject, self._choose(subject))

    def finished_scene(self, subject: Subject, choice: Choice | ModelChoice) -> Scene:
        """Give a choice's scene with all that is added once it is chosen: footer, marks and legend."""
        draft = self._draft(choice)
        is_inner = isinstance(choice, ModelChoice) and choice.is_inner
        scene = draft.finished(subject.is_inferred and not is_inner)
        if self.options.footer and self.options.show_memory:
            scene = replace(scene, footer=(*scene.footer, *self._memory(choice)))
        if subject.selector and self.options.picked:
            scene = with_marks(scene, draft.matches_of, subject.selector, self.options)
        return replace(scene, legend=legend_of(scene)) if self.options.legend else scene

    def is_for_operations(self, subject: Subject) -> bool:
        """Say whether the subject gets an operation picture."""
        options = self.options
        if options.detail != "auto":
            return options.detail != "modules"
        if options.depth is not None or subject.size > _NEVER_FULL:
            return False
        if subject.size <= _ALWAYS_FULL:
            return self._page.widest >= PAGE.widest or self.room(subject.operations) != "too much"
        is_about_autograd = (
            options.show_saved
            or options.show_attrs
            or options.show_values
            or options.show_grads
            or options.show_flags
            or options.show_inputs
            or options.theme == "classic"
        )
        if subject.layers >= _LEAST_LAYERS and not is_about_autograd:
            return False
        return self.room(subject.operations) != "too much"

    def room(self, choice: Choice | ModelChoice, most_boxes: int = _MOST_BOXES) -> Room:
        """Give how much of the page a choice would take."""
        if isinstance(choice, ModelChoice) and len(choice.folded.boxes) > most_boxes:
            return "too much"
        page, estimate = self._page, self._engines.estimate(diagram_of(self._draft(choice).scene))
        tallest = page.tallest - page.legend if self.options.legend else page.tallest
        if not estimate or estimate.across > page.widest or estimate.along > tallest:
            return "too much"
        if estimate.is_u:
            return "u"
        return "all" if estimate.is_cramped or estimate.along > page.comfortable else "little"

    def _choose(self, subject: Subject) -> Choice | ModelChoice:
        check_recorded(subject.graph, self.options)
        with suppress(CycleError):  # no autograd graph has a cycle, but a file may
            if not self.is_for_operations(subject):
                return subject.model_folding().choice(self.room)
        return subject.operations

    def _fitted(self, subject: Subject, choice: Choice | ModelChoice) -> Fitted:
        scene = self.finished_scene(subject, choice)
        return Fitted(subject, choice, scene, self._engines.layout(diagram_of(scene)))

    def _draft(self, choice: Choice | ModelChoice) -> OperationScene | ModelScene:
        if isinstance(choice, ModelChoice):
            units = choice.folded.units
            if not self._describer or self._describer.units is not units:  # Candidates share their spans.
                self._describer = Describer(units)
            return ModelScene(choice, self._index_of(units.graph), self._describer, self.options)
        return OperationScene(choice, self._index_of(choice.folded.full), self.options)

    def _memory(self, choice: Choice | ModelChoice) -> Iterator[Sentence]:
        if not isinstance(choice, ModelChoice):
            graph = choice.folded.full
            return memory_sentences(self._index_of(graph), range(len(graph.nodes)))
        units = choice.folded.units
        is_part = choice.is_inner or choice.focus is not None
        members = units.nodes_of(choice.folded.root.shown) if is_part else range(len(units.graph.nodes))
        return memory_sentences(self._index_of(units.graph), members)

    def _index_of(self, graph: Graph) -> GraphIndex:
        if not self._index or self._index.graph is not graph:
            self._index = GraphIndex(graph)
        return self._index

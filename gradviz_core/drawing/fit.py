"""From a subject to a scene and its layout, with as much detail as fits the page.

A small graph gets an operation picture, and a larger one a model picture. For that, folding proposes
candidates. Each is made into a scene, placed, and measured against the page.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from graphlib import CycleError

from msgspec import Struct
from msgspec.structs import replace

from ..config.options import Options
from ..errors import GradvizError
from ..graph.model import Graph
from ..picture.page import PAGE, Page
from ..picture.table import LayerTable
from .about import check_recorded
from .facts.graph_index import GraphIndex
from .folding.inference import inference_of
from .folding.spans import Span
from .latex import typeset
from .layout.diagram import Diagram
from .layout.dot.graphviz_client import GraphvizClient
from .layout.engines import Engines, Estimate
from .layout.geometry import Layout
from .measuring import diagram_of
from .models.facts.describer import Describer
from .models.facts.insets import InsetFacts
from .models.facts.picture import PictureFacts
from .models.facts.relatives import relatives_of
from .models.facts.title import Prefix, shared_prefix
from .models.folding.detail import Measure, ModelChoice, ModelFolding
from .models.folding.folded import FoldedModel
from .models.folding.opening import Room
from .models.scene.headings import frame_of
from .models.scene.scene import ModelScene
from .models.scene.titles import Titles
from .operations.folding.choice import Choice
from .operations.scene.scene import OperationScene
from .scene.flops import flops_sentences, flops_text
from .scene.footer import memory_sentences
from .scene.legend import legend_of
from .scene.notes import with_marks
from .scene.parts import InsetFrame, Scene, Sentence, Title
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
    # By a box's number and that of a step: the inner picture of a step whose sizes are not the drawn one's.
    step_pictures: Mapping[tuple[int, int], int] = {}


class Fitter:
    def __init__(self, graphviz: GraphvizClient, options: Options, page: Page = PAGE) -> None:
        self.options, self.page = options, page
        self._engines = Engines(graphviz, options.direction, options.timeout, page)
        self._index: GraphIndex | None = None
        self._describer: Describer | None = None
        self._prefix = Prefix()
        # Fitting comes back to the same candidates, on other pages and with fewer words.
        self._facts: dict[FoldedModel, PictureFacts] = {}
        self._drafts: dict[Hashable, ModelScene] = {}
        self._diagrams: dict[ModelScene, Diagram] = {}

    def on(self, page: Page) -> "Fitter":
        """Give a fitter for another page, which shares with this one all that they work out.

        Its options may then be changed, but only in what is worded and not in the facts that they ask for.
        """
        other = copy(self)
        other.page, other._engines = page, self._engines.on(page)
        return other

    def turned(self) -> "Fitter":
        """Give a fitter like this one, for a picture that is to run to the right."""
        other = copy(self)
        other.options, other._engines = self.options.updated({"direction": "right"}), self._engines.turned()
        return other

    def fit(self, subject: Subject, folding: ModelFolding | None = None) -> Fitted:
        """Give the picture with the most detail that fits, with no insets.

        A choice goes by estimates. Where its edges and labels then need more room, fewer boxes are tried.
        If even the outermost row is too wide, its small parts are gathered in boxes.
        """
        first = fitted = self.fitted(subject, folding.choice(self.room) if folding else self._choose(subject))
        for _ in range(_MOST_RETRIES):
            if not isinstance(choice := fitted.choice, ModelChoice) or self.fits(fitted.layout):
                return fitted
            fewer = choice.folding.choice(partial(self.room, most_boxes=len(choice.folded.boxes) - 1))
            if len(fewer.folded.boxes) >= len(choice.folded.boxes):
                break
            fitted = self.fitted(subject, fewer)
        if self.fits(fitted.layout):
            return fitted
        if isinstance(choice := first.choice, ModelChoice) and first.layout.width > self.page.widest:
            gathered = self.fitted(subject, choice.folding.choice(self.room, gathers=True))
            if self.fits(gathered.layout):
                return gathered
        return first

    @property
    def tallest(self) -> int:
        """Give the page's height, less what a legend takes."""
        return self.page.tallest - self.page.legend if self.options.legend else self.page.tallest

    def fits(self, layout: Layout) -> bool:
        return layout.width <= self.page.widest and layout.height <= self.page.tallest

    def inside(self, subject: Subject, outer: ModelChoice, span: Span) -> Fitted:
        """Give the picture that a closed box of a model picture opens into."""
        return self.fitted(subject, outer.folding.inside(span, self.room))

    def lacks_ingredients(self, choice: ModelChoice) -> bool:
        """Say whether any box could tell more of what it consists of."""
        has_all = self._model_scene(choice).facts.ingredients.keys() <= choice.letters.keys()
        return not has_all or bool(relatives_of(choice))

    def reshapes_in(self, choice: ModelChoice) -> int:
        return sum(bool(edge.reshaped) for edge in self._model_scene(choice).facts.edges)

    def scene_of(self, subject: Subject) -> Scene:
        return self.finished_scene(subject, self._choose(subject))

    def finished_scene(self, subject: Subject, choice: Choice | ModelChoice) -> Scene:
        """Give a choice's scene with all that is added once it is chosen: footer, marks and legend."""
        draft = self._draft(choice)
        is_inner = isinstance(choice, ModelChoice) and choice.is_inner
        scene = draft.finished(subject.is_inferred and not is_inner)
        if self.options.title and not scene.is_model:
            scene = replace(scene, title=Title(typeset(self.options.title, "title")))
        if self.options.show_flops and (title := scene.title):
            scene = replace(
                scene, title=title._replace(numbers=(*title.numbers, flops_text(subject.flops.flops)))
            )
        scene = replace(scene, footer=(*scene.footer, *self._totals(subject, choice, scene)))
        if subject.selector and self.options.picked:
            scene = with_marks(scene, draft.matches_of, subject.selector, self.options)
        return replace(scene, legend=legend_of(scene)) if self.options.legend and not is_inner else scene

    def with_insets(self, overview: Fitted, insets: Sequence[Fitted]) -> Fitted:
        """Give an overview with the footer and the legend of the whole figure. Its layout has no legend."""
        choices = [part.choice for part in (overview, *insets) if isinstance(part.choice, ModelChoice)]
        own, *others = map(self._model_scene, choices)
        scene = overview.scene
        footer = own.footer(overview.subject.is_inferred, others, has_title=scene.title is not None)
        footer += tuple(self._totals(overview.subject, overview.choice, scene))
        if not scene.legend:
            return replace(overview, scene=replace(scene, footer=footer))
        boxes = tuple(box for part in (overview, *insets) for box in part.scene.boxes)
        layout = self._engines.layout(diagram_of(replace(scene, legend=())))
        scene = replace(scene, footer=footer, legend=legend_of(replace(scene, boxes=boxes)))
        return replace(overview, scene=scene, layout=layout)

    def table(self, main: Fitted) -> LayerTable:
        """Give the table of a picture's layers. Those of an operation picture are a model picture's."""
        subject, choice = main.subject, main.choice
        if isinstance(choice, ModelChoice):
            return self._model_scene(choice).table(subject.flops)
        try:
            layers = subject.model_folding().choice(self.room)
        except CycleError:
            raise GradvizError("A graph with a cycle has no table of layers. Save it again.") from None
        table = self._model_scene(layers).table(subject.flops)
        return table._replace(rows=tuple(row._replace(boxes=()) for row in table.rows))

    def frame(self, facts: InsetFacts, letter: str) -> InsetFrame:
        return frame_of(facts, letter, Titles(self.options, self._prefix, {}), self.options)

    def model_choice(self, subject: Subject, measure: Measure) -> ModelChoice | None:
        """Give the overview of a figure that may have insets, or None if it gets an operation picture."""
        check_recorded(subject.graph, self.options)
        with suppress(CycleError):
            if not self.is_for_operations(subject):
                return subject.model_folding().choice(measure, has_insets=True)
        return None

    def is_for_operations(self, subject: Subject) -> bool:
        """Say whether the subject gets an operation picture."""
        options = self.options
        if options.detail != "auto":
            return options.detail != "modules"
        is_folded_by_author = options.insets or options.group or options.fold or subject.picks.words.unrolled
        if options.depth is not None or is_folded_by_author or subject.size > _NEVER_FULL:
            return False
        if options.shows_frozen and inference_of(subject.graph):  # It has no operations to show.
            return False
        # A layer's inner picture has no selector, and is there to show its operations.
        is_about_code = options.counts_flops or subject.graph.is_documented
        if is_about_code and subject.selector and not options.is_about_autograd:
            return False
        if subject.size <= _ALWAYS_FULL:
            is_roomy = self.page.widest >= PAGE.widest and self.page.tallest >= PAGE.tallest
            return is_roomy or self.room(subject.operations) != "too much"
        if subject.layers >= _LEAST_LAYERS and not options.is_about_autograd:
            return False
        return self.room(subject.operations) != "too much"

    def room(self, choice: Choice | ModelChoice, most_boxes: int = _MOST_BOXES) -> Room:
        """Give how much of the page a choice would take."""
        return self.room_of(self.estimate(choice, most_boxes))

    def estimate(self, choice: Choice | ModelChoice, most_boxes: int = _MOST_BOXES) -> Estimate | None:
        if not isinstance(choice, ModelChoice):
            return self._engines.estimate(diagram_of(self._draft(choice).scene))
        if len(choice.folded.boxes) > most_boxes:
            return None
        if (draft := self._model_scene(choice)) not in self._diagrams:
            self._diagrams[draft] = diagram_of(draft.scene)
        return self._engines.estimate(self._diagrams[draft])

    def room_of(self, estimate: Estimate | None) -> Room:
        page = self.page
        if not estimate or estimate.across > page.widest or estimate.along > self.tallest:
            return "too much"
        if estimate.has_levels:
            return "levels"
        return "all" if estimate.is_cramped or estimate.along > page.comfortable else "little"

    def _choose(self, subject: Subject) -> Choice | ModelChoice:
        check_recorded(subject.graph, self.options)
        with suppress(CycleError):  # no autograd graph has a cycle, but a file may
            if not self.is_for_operations(subject):
                return subject.model_folding().choice(self.room)
        return subject.operations

    def fitted(self, subject: Subject, choice: Choice | ModelChoice) -> Fitted:
        scene = self.finished_scene(subject, choice)
        return Fitted(subject, choice, scene, self._engines.layout(diagram_of(scene)))

    def _draft(self, choice: Choice | ModelChoice) -> OperationScene | ModelScene:
        if isinstance(choice, ModelChoice):
            return self._model_scene(choice)
        return OperationScene(choice, self._index_of(choice.folded.full), self.options)

    def _model_scene(self, choice: ModelChoice) -> ModelScene:
        folded, units = choice.folded, choice.folded.units
        if not self._describer or self._describer.units is not units:  # Candidates share their spans.
            self._describer, self._prefix = Describer(units), shared_prefix(units)
        key = folded, self.options, *choice.letters.items(), choice.inset_blocks, choice.has_ingredients
        if not (draft := self._drafts.get(key)):
            index = self._index_of(units.graph)
            if folded not in self._facts:
                self._facts[folded] = PictureFacts(choice, index, self._describer, self.options)
            draft = ModelScene(choice, index, self._facts[folded], self.options, self._prefix)
            self._drafts[key] = draft
        return draft

    def _totals(self, subject: Subject, choice: Choice | ModelChoice, scene: Scene) -> Iterator[Sentence]:
        """Give the end of the footer. The box that opens an inner picture has the FLOPs of all of that."""
        is_inner = not subject.selector or (isinstance(choice, ModelChoice) and choice.is_inner)
        if self.options.footer and self.options.show_flops and not is_inner:
            yield from flops_sentences(subject.flops, is_in_title=scene.title is not None)
        if self.options.footer and self.options.show_memory:
            yield from self._memory(choice)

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

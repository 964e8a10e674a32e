"""From a graph and its options to a scene and its layout, with as much detail as fits.

A small graph gets an operation picture, and a larger one a model picture. For that, folding proposes
candidates. Each is made into a scene, placed, and measured against the column.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from graphlib import CycleError

from msgspec import Struct
from msgspec.structs import replace

from ..config.options import Options
from ..graph.model import Graph
from .folding.spans import Span
from .layout.common_ranks import Steps, common_ranks
from .layout.dot.graphviz_client import GraphvizClient, LayoutError
from .layout.dot.layout import Layouts, with_legend
from .layout.geometry import Layout
from .layout.grid.layout import grid_layout, grid_layouts, placements
from .models.folding import selected
from .models.folding.detail import ModelChoice
from .models.folding.opening import Room
from .models.scene.scene import ModelScene
from .operations.folding.choice import Choice, matches_of_boxes, matches_of_nodes
from .operations.scene.classic_theme import classic_scene
from .operations.scene.default_theme import auto_scene
from .operations.scene.footer import footer_of
from .scene.graph_index import GraphIndex
from .scene.legend import legend_of
from .scene.notes import with_marks
from .scene.parts import Scene
from .scene.ranks import least_length
from .scene.wording import check_recorded
from .subject import Subject

WIDEST = 760  # at which text of 12 px shrinks to 11 in a column of 700
_TALLEST = 1350  # which leaves room, in 1,400 px, for the footer
_COMFORTABLE = 1000
_MOST_BOXES = 60
# By the nodes that show. A graph this small is never folded by default, and one this large always is.
_ALWAYS_FULL, _NEVER_FULL = 20, 60
_LEAST_LAYERS = 2


class Fitted(Struct, frozen=True):
    subject: Subject
    choice: Choice | ModelChoice
    scene: Scene
    layout: Layout


class Fitter:
    def __init__(self, graphviz: GraphvizClient, options: Options, widest: int = WIDEST) -> None:
        self.options, self._widest, self._column = options, widest, widest * 700 // WIDEST
        self._layouts = Layouts(graphviz, options.direction, options.timeout)
        self._is_upright = options.direction in ("down", "up")
        self._graph_index: GraphIndex | None = None

    def fit(self, subject: Subject) -> Fitted:
        return self._fitted(subject, self._choose(subject))

    def scene_of(self, subject: Subject) -> Scene:
        return self.finished_scene(subject, self._choose(subject))

    def inside(self, subject: Subject, outer: ModelChoice, span: Span) -> Fitted:
        return self._fitted(subject, outer.folding.inside(span, self.room))

    def _fitted(self, subject: Subject, choice: Choice | ModelChoice) -> Fitted:
        scene = self.finished_scene(subject, choice)
        return Fitted(subject, choice, scene, with_legend(scene, self.layout_of(scene)))

    def layout_of(self, scene: Scene) -> Layout:
        layout = grid_layout(scene, self._column, self._widest) if self._is_ours(scene) else None
        return layout or self._layouts.finished(scene, self._column if self._is_upright else _TALLEST)

    def level_layouts_of(self, scenes: Sequence[Scene], steps: Sequence[Steps]) -> list[Layout]:
        """With the boxes that they share at one height."""
        ranks, pairs = common_ranks(scenes, steps, is_upright=self._is_upright)
        found = grid_layouts(scenes, pairs, self._column, self._widest) if self._is_ours(scenes[0]) else None
        return found or self._layouts.level(scenes, self._column if self._is_upright else _TALLEST, ranks)

    def _is_ours(self, scene: Scene) -> bool:
        """Whether to lay it out ourselves."""
        return scene.is_model and self.options.direction == "down"

    def _choose(self, subject: Subject) -> Choice | ModelChoice:
        check_recorded(subject.graph, self.options)
        with suppress(CycleError):  # no autograd graph has a cycle, but a file may
            if not self.is_for_operations(subject):
                return subject.model_folding().choice(self.room)
        return subject.operations

    def is_for_operations(self, subject: Subject) -> bool:
        options = self.options
        if options.detail != "auto":
            return options.detail != "modules"
        if options.depth is not None or subject.size > _NEVER_FULL:
            return False
        if subject.size <= _ALWAYS_FULL and self._widest < WIDEST:
            return self._graphviz_room(self._scene(subject.operations)) != "too much"
        if subject.size <= _ALWAYS_FULL:
            return True
        asks = (
            options.show_saved,
            options.show_attrs,
            options.show_values,
            options.show_grads,
            options.show_flags,
        )
        is_about_autograd = any(asks) or options.show_inputs or options.theme == "classic"
        if subject.layers >= _LEAST_LAYERS and not is_about_autograd:
            return False
        return self._graphviz_room(self._scene(subject.operations)) != "too much"

    def _index_of(self, graph: Graph) -> GraphIndex:
        if not self._graph_index or self._graph_index.graph is not graph:
            self._graph_index = GraphIndex(graph)
        return self._graph_index

    def finished_scene(self, subject: Subject, choice: Choice | ModelChoice) -> Scene:
        options = self.options
        if isinstance(choice, ModelChoice):
            scene = self._model_scene(choice).finished(subject.is_inferred and not choice.is_inner)
            matches_of = partial(selected.matches_of, choice.folded)
        else:
            scene = self._scene(choice)
            index = self._index_of(choice.folded.full)
            scene = replace(scene, footer=footer_of(choice, subject.is_inferred, scene, index, options))
            matches_of = partial(matches_of_nodes if scene.is_unfolded else matches_of_boxes, choice.folded)
        if subject.selector and options.picked:
            scene = with_marks(scene, matches_of, subject.selector, options)
        return replace(scene, legend=legend_of(scene) if options.legend else ())

    def _model_scene(self, choice: ModelChoice) -> ModelScene:
        return ModelScene(choice, self._index_of(choice.folded.units.graph), self.options)

    def _scene(self, choice: Choice) -> Scene:
        options, folded = self.options, choice.folded
        is_classic = options.theme == "classic"
        shows = (
            options.show_inputs,
            options.show_values,
            options.show_grads,
            options.show_flags,
            options.show_memory,
            options.show_frozen and any(edge.cut for edge in folded.edges),
        )
        # torchviz's boxes have no place for these.
        if is_classic and folded.is_whole and not any(shows) and options.labels != "forward":
            scene = classic_scene(folded.full, options)
        else:
            scene = auto_scene(choice, self._index_of(folded.full), options)
        return replace(scene, classic=is_classic, backward=options.arrows == "backward")

    def room(self, choice: ModelChoice) -> Room:
        if len(choice.folded.boxes) > _MOST_BOXES:
            return "too much"
        scene = self._model_scene(choice).scene
        if not self._is_ours(scene):
            return self._graphviz_room(scene)
        if not (placement := next(placements(scene, self._column, self._widest), None)):
            return "too much"
        room = self._room_for(placement.width + 8, placement.height + 8)
        if room == "too much" or placement.is_u:
            return room if room == "too much" else "u"
        return "all" if placement.is_cramped else room

    def _graphviz_room(self, scene: Scene) -> Room:
        """A picture that runs sideways will scroll, so there the two bounds change places."""
        if len(scene.edges) > 120 or least_length(scene, int(self._is_upright), 18) > _TALLEST:
            return "too much"
        try:
            layout = self._layouts.rough(scene)
        except LayoutError:
            return "too much"
        return self._room_for(*(layout.width, layout.height)[:: 1 if self._is_upright else -1])

    def _room_for(self, across: float, along: float) -> Room:
        if across > self._widest or along > _TALLEST - (60 if self.options.legend else 0):
            return "too much"
        return "little" if along <= _COMFORTABLE else "all"

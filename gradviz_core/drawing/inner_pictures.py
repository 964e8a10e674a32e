"""The pictures that folded boxes open, down to single operations.

A block of a model picture opens into a model picture. A layer is taken out as a graph of its own, stripped of
its path and its place in the run, and fitted like any other. Equal layers then give equal graphs, which share
one picture. Small ones are kept for the next figure too, since a site draws the same layers again and again.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import islice

from msgspec.structs import replace

from ..config.options import Options
from ..graph.model import ForwardCall, Graph
from .facts.graph_index import GraphIndex
from .fit import Fitted, Fitter
from .folding.anonymous import anonymous
from .folding.derived import Stub
from .folding.excerpt import Excerpts, Outside, without_forward_pass
from .folding.hidden import without_hidden
from .folding.picks import Picks
from .folding.spans import Span, has_modules, only_part
from .folding.words import ByPart, Given, Words
from .layout.dot.graphviz_client import GraphvizClient
from .layout.errors import LayoutError
from .models.folding.detail import ModelChoice
from .models.folding.units import ModelUnits
from .resized_steps import resized_steps
from .scene.parts import Box
from .subject import Subject

# In all the inner pictures of a figure. The outer ones come first, so the smallest boxes stay closed.
_MOST_BOXES = 1200
_MOST_OPERATIONS = 60  # a layer with more nodes opens into its forward calls first
_OUTER_ONLY = (
    "detail",
    "depth",
    "expand",
    "fold",
    "keep",
    "rename",
    "group",
    "fill",
    "focus",
    "highlight",
    "notes",
    "expect",
    "legend",
    "insets",
    "title",
    "table",
)
_MOST_NODES_KEPT, _MOST_PICTURES_KEPT = 200, 100

# By the graph's repr, which unlike its equality tells 0.0 from -0.0.
Kept = dict[tuple[str, Options], Fitted]


def with_inner_pictures(
    parts: Sequence[Fitted], options: Options, graphviz: GraphvizClient, kept: Kept
) -> list[Fitted]:
    """Give a figure's parts and then the inner ones, with each box that opens pointing at its own."""
    return _Pictures(parts, Fitter(graphviz, _for_inner_pictures(options)), kept).all()


class _Pictures:
    def __init__(self, parts: Sequence[Fitted], fitter: Fitter, kept: Kept) -> None:
        self._pictures, self._fitter, self._kept, self._spent = list(parts), fitter, kept, 0
        self._first_inner, self._opened_count, self._most = len(parts), 0, _MOST_BOXES
        self._numbers: dict[Hashable, int | None] = {}
        self._excerpts: dict[int, Excerpts] = {}  # by the id of a graph that a picture keeps alive
        self._indices: dict[int, GraphIndex] = {}

    def all(self) -> list[Fitted]:
        self._open_new()
        # Steps come last, so that they take no room from any other picture.
        self._most = self._spent + _MOST_BOXES
        for number, _ in enumerate(self._pictures):  # which grows on the way
            self._add_steps(number)
            self._open_new()
        return self._pictures

    def _open_new(self) -> None:
        """Give an inner picture to each box of the pictures that are new, and of those that this adds."""
        while (number := self._opened_count) < len(self._pictures):
            fitted = self._pictures[number]
            boxes = list(fitted.scene.boxes)
            for position, box in enumerate(boxes):
                if box.node is not None and box.role == "node" and box.computes:
                    boxes[position] = replace(box, inner_picture=self._of_step(number, box, None))
            self._pictures[number] = replace(fitted, scene=replace(fitted.scene, boxes=tuple(boxes)))
            self._opened_count += 1

    def _add_steps(self, number: int) -> None:
        """Give a picture of its own to each step that has other layers and other sizes than the drawn one."""
        fitted, pictures = self._pictures[number], {}
        for position, box in enumerate(fitted.scene.boxes):
            if box.inner_picture is not None and box.node is not None:
                for step in resized_steps(fitted.choice, box.node):
                    if self._spent <= self._most and (own := self._of_step(number, box, step)) is not None:
                        pictures[position, step] = own
        self._pictures[number] = replace(fitted, step_pictures=pictures)

    def _of_step(self, number: int, box: Box, step: int | None) -> int | None:
        """Give the number of the inner picture that a box opens, if it opens. With no step, the drawn one."""
        assert box.node is not None
        fitted, is_main = self._pictures[number], number < self._first_inner
        choice = fitted.choice
        if not isinstance(choice, ModelChoice):
            if box.kind != "module":
                return None
            items = choice.folded.nodes[box.node].items
            members = [index for item in items for index in item.steps[-1 if step is None else step]]
            return self._of_nodes(fitted.subject, choice.folded.full, members, is_main)
        units, region = choice.folded.units, choice.folded.boxes[box.node].region
        assert region
        span = only_part(region.shown_step if step is None else region.steps[step])
        members = units.nodes_of(span)
        is_small = len(members) <= _MOST_OPERATIONS and not has_modules(span)
        if span.size > 1 and span is not choice.folded.root.shown and not (is_small and members):
            return self._added(
                self._key(units, span), lambda: self._fitter.inside(fitted.subject, choice, span)
            )
        is_several = sum(units.graph.nodes[index].kind in ("op", "leaf") for index in members) > 1
        if is_several or (box.kind == "module" and members):
            return self._of_nodes(fitted.subject, units.graph, members, is_main)
        return None

    def _key(self, units: ModelUnits, span: Span) -> Hashable:
        """Give a key that is equal for blocks that would give the same picture."""
        options = self._fitter.options
        if options.show_values or options.show_grads or options.show_memory or options.show_flags:
            return span
        statements = (unit.statement for unit in units.within(span) if unit.statement is not None)
        lines = frozenset(units.forward.statements[number].line for number in statements)
        looks = tuple(
            (
                unit.shape,
                unit.is_reached,
                unit.variables,
                # Formulas have the numbers, and an attention says whether it is causal.
                unit.forward_call is not None and _said_of(units.forward.calls[unit.forward_call]),
                *((taken.shape, taken.cut) for taken in unit.inputs),
            )
            for unit in units.shown_within(span)
        )
        calls = (unit.forward_call for unit in units.within(span) if options.show_flops)
        flops = tuple(units.forward.calls[call].flops for call in calls if call is not None)
        return span.token, span.variant, lines, looks, flops

    def _of_nodes(self, subject: Subject, graph: Graph, members: list[int], is_main: bool) -> int | None:
        own = (node for node in graph.nodes if not isinstance(node, Stub))
        if not is_main and next(islice(own, len(members), None), None) is None:  # They are all that it has.
            return None
        if self._spent > self._most and len(members) > 100:  # too costly even to look up
            return None
        if id(graph) not in self._excerpts:
            self._excerpts[id(graph)] = Excerpts(without_forward_pass(graph))
        excerpt = self._excerpts[id(graph)].of(members, lambda _, enters: Outside("in" if enters else "out"))
        if self._fitter.options.show_memory:
            excerpt = self._counted_as_outside(excerpt, graph, members)
        excerpt = without_hidden(excerpt, subject.picks.hidden)
        part, names = anonymous(excerpt), subject.picks.words.names.for_excerpt(excerpt)
        if not self._fitter.options.shows_variables:  # they would only tell equal layers apart
            part = replace(part, nodes=tuple(replace(node, variables=()) for node in part.nodes))
        return self._added((part, *names.nodes.items()), lambda: self._opened(part, names))

    def _counted_as_outside(self, excerpt: Graph, graph: Graph, members: list[int]) -> Graph:
        """Give the excerpt with only those bytes to count that its box has."""
        if id(graph) not in self._indices:
            self._indices[id(graph)] = GraphIndex(graph)
        storages = list(graph.storages)
        for number in self._indices[id(graph)].counted_elsewhere(members):
            storages[number] = replace(storages[number], is_counted_outside=True)
        return replace(excerpt, storages=tuple(storages))

    def _added(self, key: Hashable, draw: Callable[[], Fitted | None]) -> int | None:
        """Give the number of the picture with this key, which is drawn if it is new and there is room."""
        if key not in self._numbers:
            try:
                inner = draw() if self._spent <= self._most else None
            except LayoutError:
                inner = None
            self._numbers[key] = len(self._pictures) - self._first_inner if inner else None
            if inner:
                self._spent += len(inner.scene.boxes)
                self._pictures.append(inner)
        return self._numbers[key]

    def _opened(self, graph: Graph, names: ByPart[Given]) -> Fitted | None:
        """Give a layer's picture, unless that would be one folded box again."""
        options = self._fitter.options
        subject = Subject(graph, options, picks=Picks(words=Words(names)))
        key = (repr(graph), options) if len(graph.nodes) <= _MOST_NODES_KEPT and not names else None
        inner = (key and self._kept.get(key)) or self._fitter.fit(subject)
        if len(self._kept) > _MOST_PICTURES_KEPT:
            self._kept.clear()
        if key:
            self._kept[key] = inner
        folds = [box for box in inner.scene.boxes if box.computes]
        return inner if len(folds) != 1 or folds[0].kind == "op" or inner.scene.outlines else None


def _said_of(call: ForwardCall) -> Hashable:
    return call.arguments, call.is_causal


def _for_inner_pictures(options: Options) -> Options:
    kept = {name: value for name, value in options.changed("drawing").items() if name not in _OUTER_ONLY}
    return Options(
        timeout=options.timeout,
        title="",
        include_source=options.include_source,
        show_frozen=options.shows_frozen,
    ).updated(kept)

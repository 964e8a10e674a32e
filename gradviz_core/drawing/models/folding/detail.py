"""From the options to the folded graph of a model picture."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property

from ....config.options import Options
from ....graph import patterns
from ....graph.model import Graph
from ...folding.faults import faults_of
from ...folding.frozen import for_drawing
from ...folding.inferred import with_inferred_calls
from ...folding.regions import Region
from ...folding.spans import Span
from .boxes import fold, model_of
from .folded import FoldedModel
from .from_forward import add_forward_pass, is_complete
from .from_nodes import add_nodes
from .opening import Opener, Room
from .scopes import nest
from .units import ModelUnits

# A longer row is cut into stretches and pieces, so that opening a box never adds more than fits.
_LONGEST_ROW = 28


@dataclass(frozen=True)
class ModelChoice:
    """A folded graph, with what the options made of it."""

    folded: FoldedModel
    marked_units: Set[int] = frozenset()
    marked_calls: Set[int] = frozenset()
    focus: str = ""  # in words
    inferred: bool = False  # the modules come from the names of parameters
    is_inner: bool = False


Measure = Callable[[ModelChoice], Room]


class ModelFolding:
    def __init__(
        self,
        graph: Graph,
        options: Options,
        focus: int | None = None,
        words: str = "",
        kept: Set[int] = frozenset(),
    ) -> None:
        """``focus`` is the one call to draw, and the ``kept`` nodes are never left out.

        It raises CycleError for a graph that has a cycle.
        """
        self._options, self._words = options, words
        self._inferred = graph.calls is None
        if not is_complete(graph):
            graph = with_inferred_calls(for_drawing(graph, options))
        calls = graph.calls or ()
        self._inferred &= bool(calls)
        self._expanded = {
            call for pattern in options.expand for call in patterns.modules("expand", pattern, calls)
        }
        self._graph = graph
        self._calls, nodes = self._matching(options.picked)
        faults = faults_of(graph, options)
        # What a unit keeps for backward must not be put down to its neighbour.
        savers = (
            {e.head for e in graph.edges if e.kind == "saved"}
            if options.show_saved or options.show_memory
            else ()
        )
        self.units = units = ModelUnits(graph, {*nodes, *faults, *savers, *kept}, self._calls, options.hide)
        if graph.forward:
            add_forward_pass(
                units, graph.forward, frozen=options.show_frozen is not False, constants=options.show_inputs
            )
        else:
            add_nodes(units)
        units.finish()
        self._marked = self._marked_units(nodes, options.picked)
        for pattern in options.highlight:
            is_named = any(patterns.matches_name(pattern, unit.name) for unit in units.sequence)
            if not is_named and not any(self._matching([pattern])):
                raise patterns.unmatched("highlight", pattern, calls, graph.nodes)
        self._apart = self._marked | {
            at for at, unit in enumerate(units.sequence) if not faults.isdisjoint(unit.nodes)
        }
        self._wanted = set(self._apart)
        self._focused = set() if focus is None else {focus}

    def set_apart(self, units: Set[int], wanted: Set[int]) -> None:
        """Before any choice: these are kept out of repeats, and the way to the ``wanted`` is opened first."""
        self._apart |= units
        self._wanted |= wanted

    @cached_property
    def _root(self) -> Span:
        whole = nest(self.units, self._apart, self._calls | self._expanded)
        return next(
            (one for one in _spans(whole) if one.kind == "module" and one.call in self._focused), whole
        )

    def choice_where(self, is_open: Callable[[Region], bool], like: Region) -> ModelChoice:
        """With the regions open that another picture, whose root is ``like``, has open."""
        opened = set[Region]()
        root = Region([self._root], self._root, like.repeats, like.longest)
        for region in (pending := [root]):
            if region is root or (region.kind != "unit" and is_open(region)):
                opened.add(region)
                pending += region.children
        return self._chosen(root, opened | self._kept_open(root))

    def _chosen(self, root: Region, opened: Set[Region]) -> ModelChoice:
        folded = fold(self.units, root, opened, self._focused | self._calls | self._expanded)
        return ModelChoice(folded, self._marked, self._calls, self._words, self._inferred)

    def _matching(self, some: Sequence[str]) -> tuple[set[int], set[int]]:
        """The calls and the nodes."""
        graph = self._graph
        return (
            {call for pattern in some for call in patterns.matching_calls(pattern, graph.calls or ())},
            {node for pattern in some for node in patterns.matching_nodes(pattern, graph.nodes)},
        )

    def _marked_units(self, nodes: Set[int], some: Sequence[str]) -> set[int]:
        return {
            at
            for at, unit in enumerate(self.units.sequence if some else ())
            if not nodes.isdisjoint(unit.nodes)
            or (not unit.left_out and any(patterns.matches_name(pattern, unit.name) for pattern in some))
        }

    def highlighting(self, choice: ModelChoice, some: Sequence[str]) -> ModelChoice:
        """The same folding, with only these patterns marked."""
        calls, nodes = self._matching(some)
        return replace(choice, marked_units=self._marked_units(nodes, some), marked_calls=calls)

    def choice(self, measure: Measure) -> ModelChoice:
        options, chosen = self._options, self._chosen
        if options.detail == "modules" or options.depth is not None:
            root = Region([self._root], self._root)
            return chosen(
                root,
                self._down_to(root, 1 if options.depth is None else options.depth) | self._kept_open(root),
            )
        # Gradients and values differ from step to step, which is what the reader is there to see.
        is_unrolled = (options.show_grads or options.show_values) and len(self.units.sequence) <= 5000
        for repeats in (False, True) if is_unrolled else (True,):
            choice = self._auto(Region([self._root], self._root, repeats, _LONGEST_ROW), chosen, measure)
            is_cut_up = any(box.region and box.region.kind == "piece" for box in choice.folded.boxes)
            if repeats or (not is_cut_up and measure(choice) != "too much"):
                break
        return choice

    def inside(self, span: Span, measure: Measure) -> ModelChoice:
        """What a shut box opens into."""

        def chosen(root: Region, opened: Set[Region]) -> ModelChoice:
            return ModelChoice(fold(self.units, root, opened), is_inner=True)

        root = Region([span], span, longest=_LONGEST_ROW)
        return chosen(
            root, Opener(self.units, root, lambda opened: measure(chosen(root, opened)), set()).best(set())
        )

    def _auto(
        self, root: Region, chosen: Callable[[Region, Set[Region]], ModelChoice], measure: Measure
    ) -> ModelChoice:
        wanted = set(self._wanted)
        for span in _spans(self._root) if self._calls else ():
            if span.kind == "module" and span.call in self._calls:
                wanted.update(one.start for one in _spans(span) if one.kind == "unit")
        opener = Opener(self.units, root, lambda opened: measure(chosen(root, opened)), wanted)
        return chosen(root, opener.best(self._kept_open(root)))

    def _kept_open(self, root: Region) -> set[Region]:
        """The expanded modules, and all that is around them."""
        opened = set[Region]()

        def holds_one(region: Region) -> bool:
            if sum(map(holds_one, region.children)) or not self._expanded.isdisjoint(region.calls):
                opened.add(region)
            return region in opened

        if self._expanded:
            holds_one(root)
        return opened

    def _down_to(self, root: Region, depth: int) -> set[Region]:
        opened, model = set[Region](), model_of(self.units, root)

        def visit(region: Region, level: int) -> bool:
            if region.kind == "module":
                level = 0 if region is model else level
                if level < depth and (region is model or region.has_modules):
                    opened.add(region)
                    for child in region.children:
                        visit(child, level + 1)
            elif region.kind not in ("unit", "statement"):
                is_several = len(region.children) > 1 and (region.is_series or region.has_modules)
                if (
                    sum(visit(child, level) for child in region.children)
                    or is_several
                    or region.kind == "whole"
                ):
                    opened.add(region)
            return region in opened

        visit(root, 1)
        return opened


def _spans(span: Span) -> list[Span]:
    found = [span]
    for one in found:
        found += one.children
    return found

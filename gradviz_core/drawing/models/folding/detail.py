"""From the options to the folded graph of a model picture."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

from msgspec.structs import replace

from ....config.options import Options
from ....graph.model import Graph
from ....graph.selection import Selection
from ...folding.derived import nodes_with_any
from ...folding.faults import faults_of
from ...folding.focus import Focus
from ...folding.frozen import as_nodes
from ...folding.hidden import hidden_nodes
from ...folding.picks import Picks
from ...folding.regions import Region
from ...folding.spans import Span, all_spans
from .blocks import Blocks
from .boxes import fold, model_of
from .documented import as_formulas, own_regions
from .flops import SpanFlops
from .folded import FoldedModel
from .from_forward import add_forward_pass, is_complete
from .from_nodes import add_nodes
from .groups import add_groups
from .insets import InsetChooser
from .opening import Opener, Room
from .paragraphs import arrange_paragraphs
from .reshapes import rearranging_calls
from .scopes import nest
from .selected import selected_units
from .traits import unwrapped
from .units import ModelUnits
from .unrolling import cells_of_steps, holds_steps, number_steps
from .worded import tag_units

# A longer row is divided into stretches and pieces, so that opening a box never adds more than fits.
_LONGEST_ROW = 28
_MOST_UNROLLED = 5000  # units


@dataclass(frozen=True)
class ModelChoice:
    """A folded graph, and the folding that can open its boxes."""

    folded: FoldedModel
    folding: "ModelFolding"
    focus: Focus | None = None
    is_inner: bool = False  # it shows the inside of a closed box
    is_inset: bool = False  # and stands beside the overview, for one block and not for any like it
    letters: Mapping[int, str] = field(default_factory=dict)  # by box, those of its insets
    inset_blocks: tuple[Span, ...] = ()  # by letter
    has_ingredients: bool = False  # A closed box says what it consists of, or what it is like.


Measure = Callable[[ModelChoice], Room]


class ModelFolding:
    def __init__(
        self,
        graph: Graph,
        options: Options,
        picks: Picks,
        focus: Focus | None = None,
        kept: Set[int] = frozenset(),
    ) -> None:
        """Put a graph in sequence, or raise CycleError. The ``kept`` nodes are never left out."""
        self._options, self._picks, self._focus = options, picks, focus
        self._root_call = None  # in any other graph, the focus is an excerpt already
        if not is_complete(graph):
            graph = as_nodes(graph, options, picks)
        elif focus:
            self._root_call = focus.index
        faults = faults_of(graph, options)
        self.units = _units_of(graph, options, picks, {*faults, *kept})
        if picks.words.unrolled:
            number_steps(self.units)
        if picks.words.has_texts:
            tag_units(self.units)
        self.grouping = add_groups(self.units)
        self._apart = selected_units(self.units, picks.picked)
        if faults:
            self._apart.update(
                at for at, unit in enumerate(self.units.sequence) if not faults.isdisjoint(unit.nodes)
            )
        self._wanted = {*self._apart, *(group.first for group in self.units.groups)}
        self.blocks = Blocks(self.units)
        # A figure tries the same regions, with the same ones open, at several widths.
        self._main_region, self._inset_region = cache(_fitted_region), cache(_fitted_region)
        self._fold = cache(partial(fold, self.units))

    def set_apart(self, units: Set[int], wanted: Set[int]) -> None:
        """Keep these units out of repeats, and open the way to the ``wanted`` first.

        Call it before any choice.
        """
        self._apart |= units
        self._wanted |= wanted

    def choice(self, measure: Measure, *, has_insets: bool = False, gathers: bool = False) -> ModelChoice:
        """Give the main picture. If it ``has_insets``, blocks are left closed for them.

        If it ``gathers``, the small parts between a row's main ones may share a box.
        """
        options = self._options
        if options.detail == "modules" or options.depth is not None:
            root = Region([self._root], self._root)
            opened = self._down_to(root, 1 if options.depth is None else options.depth)
            return self._chosen(root, opened | self._kept_open(root))
        # Gradients and values differ from step to step, which is what the reader is there to see.
        if (options.show_grads or options.show_values) and len(self.units.sequence) <= _MOST_UNROLLED:
            unrolled = self._fitting(measure, repeats=False, has_insets=False, gathers=False)
            has_pieces = any(box.region and box.region.kind == "piece" for box in unrolled.folded.boxes)
            if not has_pieces and measure(unrolled) != "too much":
                return unrolled
        return self._fitting(measure, repeats=True, has_insets=has_insets, gathers=gathers)

    def choice_where(self, is_open: Callable[[Region], bool], like: Region) -> ModelChoice:
        """Give the picture with the regions open that another, whose root is ``like``, has open."""
        root = Region([self._root], self._root, like.repeats, like.longest, like.gathers)
        opened, pending = set[Region](), [root]
        for region in pending:
            if region is root or (region.kind != "unit" and is_open(region)):
                opened.add(region)
                pending += region.children
        return self._chosen(root, opened | self._kept_open(root))

    def with_open(self, choice: ModelChoice, block: Span) -> ModelChoice | None:
        """Give the main picture with a block open in its place, or None if that has no box to itself."""
        closed, root = {box.region for box in choice.folded.boxes if box.region}, choice.folded.root
        regions = [root]
        for region in regions:
            regions += () if region in closed else region.children
        own = (region for region in closed if self.blocks.module_in(region.shown) is block)
        more = set[Region]().union(*(unwrapped(region, series=False) for region in own))
        return self._chosen(root, set(regions) - closed | more) if more else None

    def inside(self, span: Span, measure: Measure) -> ModelChoice:
        """Give the picture that a closed box opens into."""
        root = _fitted_region(span, True)

        def chosen(opened: Set[Region]) -> ModelChoice:
            return ModelChoice(self._fold(root, frozenset(opened)), self, is_inner=True)

        opener = Opener(self.blocks, root, lambda opened: measure(chosen(opened)), set())
        return chosen(opener.best("alone", set()))

    def inset(self, block: Span, measure: Measure) -> ModelChoice:
        """Give the picture of a block, for beside the overview."""
        root, outlined = self._inset_region(block, True), frozenset(self._picks.picked.calls - {block.call})

        def chosen(opened: Set[Region]) -> ModelChoice:
            folded = self._fold(root, frozenset(opened), outlined)
            return ModelChoice(folded, self, is_inner=True, is_inset=True)

        opener = Opener(self.blocks, root, lambda opened: measure(chosen(opened)), self._all_wanted())
        return chosen(opener.best("inset", set(), self._picks.insets))

    def inset_chooser(self, overview: FoldedModel) -> InsetChooser:
        return InsetChooser(self.blocks, overview, self._all_wanted())

    @cached_property
    def flops(self) -> SpanFlops:
        return SpanFlops(self.units)

    @cached_property
    def _root(self) -> Span:
        whole = nest(self.units, self._apart, {*self._picks.picked.calls, *self._picks.expanded})
        if self._root_call is None:
            return whole
        modules = (span for span in all_spans(whole) if span.kind == "module")
        return next((span for span in modules if span.call == self._root_call), whole)

    def _chosen(self, root: Region, opened: Set[Region]) -> ModelChoice:
        outlined = {*self._picks.picked.calls, *self._picks.expanded}
        if self._root_call is not None:
            outlined.add(self._root_call)
        return ModelChoice(self._fold(root, frozenset(opened), frozenset(outlined)), self, self._focus)

    def _fitting(self, measure: Measure, *, repeats: bool, has_insets: bool, gathers: bool) -> ModelChoice:
        """Give the picture with as much open as fits."""
        root = self._main_region(self._root, repeats, gathers)
        kept_open, wanted = self._kept_open(root), self._all_wanted()

        def room(opened: Set[Region]) -> Room:
            return measure(self._chosen(root, opened))

        if self.units.graph.is_documented and is_complete(self.units.graph) and not self._focus:
            kept_open |= own_regions(self.blocks, root)
            if not (wanted or self._picks.insets) and (
                plain := as_formulas(self.blocks, root, kept_open, room)
            ):
                return self._chosen(root, plain)
        opener = Opener(self.blocks, root, room, wanted)
        closed = self._picks.insets | cells_of_steps(self.units, self._root)
        opened = opener.best("overview" if has_insets else "alone", kept_open, closed)
        return self._chosen(root, opened)

    def _all_wanted(self) -> set[int]:
        """Give the units that should have boxes, with all those of a module that should have one."""
        wanted = set(self._wanted)
        if picked := self._picks.picked.calls:
            for span in all_spans(self._root):
                if span.kind == "module" and span.call in picked:
                    wanted.update(inner.start for inner in all_spans(span) if inner.kind == "unit")
        return wanted

    def _kept_open(self, root: Region) -> set[Region]:
        """Give the expanded modules, groups and loops, and all that is around them."""
        opened, expanded, words = set[Region](), self._picks.expanded, self._picks.words

        def visit(region: Region) -> None:
            if region.shown.is_closed and region is not root:
                return
            for child in region.children:
                visit(child)
            is_asked = region.kind == "group" or not expanded.isdisjoint(region.calls)
            if is_asked or not opened.isdisjoint(region.children) or holds_steps(self.units, region.shown):
                opened.add(region)

        if expanded or words.unrolled or any(rule.is_expanded for rule in words.groups):
            visit(root)
        return opened

    def _down_to(self, root: Region, depth: int) -> set[Region]:
        """Give the regions to open so that the modules at this level have boxes."""
        opened, model = set[Region](), model_of(self.units, root)

        def visit(region: Region, level: int) -> None:
            if region.kind == "module":
                level = 0 if region is model else level
                if level < depth and (region is model or region.has_modules):
                    opened.add(region)
                    for child in region.children:
                        visit(child, level + 1)
            elif region.kind not in ("unit", "statement"):
                for child in region.children:
                    visit(child, level)
                is_several = len(region.children) > 1 and (region.is_series or region.has_modules)
                if is_several or region.kind == "whole" or not opened.isdisjoint(region.children):
                    opened.add(region)

        visit(root, 1)
        return opened


def _fitted_region(span: Span, repeats: bool, gathers: bool = False) -> Region:
    return Region([span], span, repeats, _LONGEST_ROW, gathers)


def _units_of(graph: Graph, options: Options, picks: Picks, kept: set[int]) -> ModelUnits:
    kept |= {index for index in nodes_with_any(graph, picks.picked) if graph.nodes[index].kind != "saved"}
    if options.show_saved or options.show_memory:
        # What a unit keeps for backward must not be put down to its neighbour.
        kept.update(edge.head for edge in graph.edges if edge.kind == "saved")
    if not graph.forward:  # the hidden nodes are gone already
        units = ModelUnits(graph, replace(picks.picked, nodes=kept), Selection(), picks.words)
        add_nodes(units)
    else:
        hidden = replace(picks.hidden, nodes=hidden_nodes(graph, picks.hidden))
        calls = {*picks.picked.forward_calls, *rearranging_calls(graph)}
        units = ModelUnits(graph, replace(picks.picked, nodes=kept, forward_calls=calls), hidden, picks.words)
        add_forward_pass(units, frozen=options.show_frozen is not False, constants=options.show_inputs)
        if not graph.error:
            units.leave_out_unread()
    units.follow_gradient()
    if units.is_formulas:
        arrange_paragraphs(units, selected_units(units, picks.picked))
    return units

"""The facts of the edges: which boxes touch, the shape where it changes, and why a gradient ends."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence, Set
from functools import cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ....config.options import Options
from ....graph.model import Cut, Edge, Shape
from ...facts.gradients import Gradients, crossing_gradients
from ...facts.graph_index import GraphIndex, numel
from ...folding.layer_kinds import is_reshape, is_resize
from ...folding.regions import Steps
from ...folding.spans import Input
from ..folding.folded import FoldedModel, ModelEdge
from ..folding.loops import is_recurrence
from ..folding.traits import rearranger_of
from .boxes import BoxFacts
from .edge_ends import EdgeEnds, end_of
from .edge_names import EdgeNames

_MOST_NAMED = 2  # results of equations, on one edge
_TALLEST_STACK = 9
_TALL_STACK = 7  # from here on, the next layer with weights begins a new one


class EdgeFacts(Struct, frozen=True):
    tail: int
    head: int
    is_loop: bool
    is_cut: bool
    tensor: int  # equal for the edges that carry the same one
    # What must be said of it. Each is empty where the reader would take it for granted.
    leaves: Steps | None
    enters: Steps | None
    is_to_next_step: bool  # an arrow back whose step has weights of its own
    is_delay: bool  # it hands on what a step got, as what the next reads from two steps back
    cuts: Set[Cut]
    gradients: Sequence[Gradients]
    begins: tuple[int, ...] = ()  # the outlines of the stacks in which it stands for each step's own input
    is_to_every_step: bool = False  # of a stack that its tensor also begins
    may_touch: bool = False  # its boxes are stacked, with nothing between
    # How many tensors it carries, or the variable of its one and the shapes that its tail gave.
    tensors: int = 1
    variable: str = ""
    given: str = ""  # what the author calls that variable
    arguments: Sequence[str] = ()  # what its head calls its tensors, where that tells its edges apart
    early_operation: str = ""  # that gave it, if its tail is loose operations that go on after that
    is_part: bool = False  # of a tuple, whose other parts the same operation gave
    shapes: Sequence[Shape] = ()
    scales: Sequence[Shape] = ()  # of several tensors that are a pyramid, the largest first
    is_from_each: bool = False  # of several steps side by side, so it stands for one tensor from each
    is_changed: bool = False  # by its tail, or by the stack that ends there
    reshaped: Sequence[Shape] = ()  # the shapes that its head takes, if those are others
    is_shape_above: bool = False  # on the box of its input
    rearrangers: Sequence[str] = ()  # the classes that reshape it, if they do nothing else

    @property
    def has_remarks(self) -> bool:
        return bool(
            self.leaves
            or self.enters
            or self.early_operation
            or self.is_to_next_step
            or self.is_delay
            or self.is_to_every_step
            or self.cuts
            or self.gradients
        )


class _Shapes(NamedTuple):
    """Those of an edge's tensors at its two ends."""

    given: tuple[Shape, ...]
    taken: tuple[Shape, ...]
    reshaped: tuple[Shape, ...]  # those that are taken in another shape than they were given


class ModelEdges:
    def __init__(
        self, folded: FoldedModel, boxes: Sequence[BoxFacts | None], index: GraphIndex, options: Options
    ) -> None:
        """Prepare the edges of a picture. ``boxes`` has None for a tensor or a dot."""
        self._folded, self._units, self._boxes, self._index = folded, folded.units, boxes, index
        self._into: dict[int, list[ModelEdge]] = defaultdict(list)
        self._out = Counter(edge.tail for edge in folded.edges)
        for edge in folded.edges:
            self._into[edge.head].append(edge)
        self._ends = EdgeEnds(folded, boxes, has_formulas=options.labels != "backward")
        self._names = EdgeNames(folded, boxes, self._ends)
        self._shapes = cache(self._find_shapes)
        self._given: dict[int, set[frozenset[Shape]]] = defaultdict(set)  # by box, for each edge
        for edge in folded.edges:
            self._given[edge.tail].add(frozenset(self._shapes(edge).given))
        self._crossing = self._crossing_edges() if options.show_grads else {}

    def facts(self) -> list[EdgeFacts]:
        tensors: dict[object, int] = {}
        stacks: dict[int, list[int]] = {}  # by its last box
        indexing: set[int] = set()  # the tensors whose edge to an index has its label
        edges = []
        for edge in sorted(self._folded.edges, key=lambda edge: edge.head):
            carried, is_cut = self._ends.carried(edge), all(map(self._units.cut_of, edge.inputs))
            key = edge.tail, is_cut, edge.is_loop, carried if self._folded.boxes[edge.tail].region else None
            facts = self._with_remarks(edge, is_cut, tensors.setdefault(key, len(tensors)))
            stack = stacks.get(edge.tail, [edge.tail])
            # Even where its boxes may touch, since a layout may part them.
            facts = self._with_shape(facts, edge, stack, len(carried))
            if self._makes_indices(edge):
                # Their shape is no reshape of what the tail gave, and one label does for all such edges.
                facts = replace(facts, reshaped=())
                if facts.tensor in indexing:
                    facts = replace(facts, variable="", shapes=(), is_changed=False, cuts=set())
                indexing.add(facts.tensor)
            if (
                not facts.has_remarks
                and not self._names.is_asked(facts.variable)
                and self._may_touch(edge, stack)
            ):
                stacks[edge.head] = [*stack, edge.head]
                facts = replace(facts, may_touch=True, variable="")
            edges.append(facts)
        return edges

    def _makes_indices(self, edge: ModelEdge) -> bool:
        """Say whether an edge brings only indices that were computed from the integers that its tail gave."""

        def is_computed(taken: Input) -> bool:
            tensors, given = self._units.forward.tensors, self._ends.as_given(edge, taken)
            names = (unit.name for unit in self._ends.units_on_way(edge, taken))
            is_integer = (
                bool(tensors) and given.tensor is not None and "float" not in tensors[given.tensor].dtype
            )
            return is_integer and not all(is_reshape(name) or is_resize(name) for name in names)

        return all(taken.before and is_computed(taken) for taken in edge.inputs)

    def _crossing_edges(self) -> dict[tuple[int, int], list[Edge]]:
        """Give autograd's edges by the units that they join."""
        sequence, graph, crossing = self._units.sequence, self._index.graph, defaultdict(list)
        unit_of = {node: position for position, unit in enumerate(sequence) for node in unit.nodes}
        for edge in graph.edges:
            tail, head = unit_of.get(edge.tail), unit_of.get(edge.head)
            if edge.kind != "flow" or tail is None or head is None:
                continue
            is_shared_weight = sequence[tail].kind == "op" and graph.nodes[edge.tail].name == "AccumulateGrad"
            if not is_shared_weight:
                crossing[tail, head].append(edge)
        return crossing

    def _with_remarks(self, edge: ModelEdge, is_cut: bool, tensor: int) -> EdgeFacts:
        head, leaves = self._folded.boxes[edge.head], edge.leaves
        entered = (
            steps for series, steps in edge.enters.items() if series in head.series and not steps.parallel
        )
        return EdgeFacts(
            edge.tail,
            edge.head,
            edge.is_loop,
            is_cut,
            tensor,
            leaves=None if not leaves or leaves.parallel or leaves.is_usual_exit else leaves,
            enters=next((steps for steps in entered if not steps.is_all), None),
            is_to_next_step=edge.is_loop and not is_recurrence(self._units, head.series[-1].shown),
            is_delay=edge.skips_a_step and head.kind == "dot" and not edge.is_loop,
            is_from_each=bool(leaves and leaves.parallel and leaves.is_all and not edge.enters),
            begins=edge.begins,
            is_to_every_step=self._also_begins(edge),
            cuts=self._cuts(edge),
            early_operation=self._early_operation(edge),
            gradients=self._gradients(edge) if self._crossing else (),
        )

    def _also_begins(self, edge: ModelEdge) -> bool:
        """Say whether an edge goes to each step of a stack whose first step has that tensor as its input."""
        stacks = [series for series, steps in edge.enters.items() if steps.is_all and not steps.parallel]
        return bool(stacks) and any(
            self._folded.outlines[outline].region in stacks
            and self._ends.carried(other) == self._ends.carried(edge)
            for other in self._folded.edges
            if other.tail == edge.tail
            for outline in other.begins
        )

    def _early_operation(self, edge: ModelEdge) -> str:
        tail, sources = self._folded.boxes[edge.tail], {taken.source for taken in edge.inputs}
        if not tail.region or tail.region.kind != "statement" or self._units.is_formulas:
            return ""
        if any(end_of(tail, source) == source + 1 for source in sources):
            return ""
        return self._units.sequence[max(sources)].name

    def _cuts(self, edge: ModelEdge) -> set[Cut]:
        """Give the reasons to write where the gradient ends. A hatched box or an input gives its own."""
        cuts = {taken.cut for taken in edge.inputs}
        if "" in cuts or not any(self._units.sequence[taken.user].is_reached for taken in edge.inputs):
            return set()
        if any(other.is_loop for other in self._into[edge.tail]):  # The arrow back says it.
            return set()
        if self._folded.boxes[edge.tail].kind == "input" or self._units.is_formulas:
            cuts.discard("integer")
        if "no_grad" in cuts and any(self._says_no_grad(other.tail) for other in self._into[edge.tail]):
            cuts.discard("no_grad")  # The tail itself may have run with gradients on.
        return cuts - {"constant", "frozen"}

    def _says_no_grad(self, number: int) -> bool:
        """Say whether a box has weights that are cut off, or ends a plain chain from such a one."""
        if not (box := self._boxes[number]) or box.is_reached:
            return False
        if box.has_parameters:
            return not box.is_frozen
        return len(edges := self._into[number]) == 1 and self._says_no_grad(edges[0].tail)

    def _gradients(self, edge: ModelEdge) -> list[Gradients]:
        tail, nodes = self._folded.boxes[edge.tail], self._index.graph.nodes
        if tail.kind == "dot":  # the arrows into the dot say it
            return []
        by_tail: dict[tuple[int, Hashable], list[Edge]] = defaultdict(list)
        for maker, user in sorted({(taken.maker, taken.user) for taken in edge.inputs}):
            face = self._units.sequence[maker].face
            for crossing in self._crossing.get((maker, user), ()):
                # The same tensor of each step is made at the same distance from the step's end.
                before = (nodes[face or crossing.tail].order or 0) - (nodes[crossing.tail].order or 0)
                by_tail[crossing.tail, (end_of(tail, maker) - maker, before, crossing.output_nr)].append(
                    crossing
                )
        is_spread = any(len(steps.numbers) > 1 for steps in edge.enters.values())
        return crossing_gradients(self._index, by_tail, is_spread=is_spread)

    def _may_touch(self, edge: ModelEdge, stack: list[int]) -> bool:
        """Say whether an edge joins two layers of a plain chain.

        A new stack begins where the shape changes most.
        """
        tail, head = self._boxes[edge.tail], self._boxes[edge.head]
        if not tail or not head or not _is_stackable(tail) or not _is_stackable(head):
            return False
        if (
            len(stack) >= _TALLEST_STACK
            or edge.is_loop
            or self._out[edge.tail] > 1
            or len(self._into[edge.head]) > 1
        ):
            return False
        if self._folded.boxes[edge.tail].outline != self._folded.boxes[edge.head].outline:
            return False
        if any(box.description.formula and box.description.formula.earlier for box in (tail, head)):
            return False
        if tail.is_operation and len(self._into[edge.tail]) > 1:  # a join
            return False
        are_cut_off = all(box.is_frozen or not box.is_reached for box in (tail, head))
        if any(taken.cut for taken in edge.inputs) and not are_cut_off:
            return False
        if self._shapes(edge).reshaped or len(self._ends.carried(edge)) > 1:
            return False
        # Unlike a layer's settings, a formula does not tell the shape of its result.
        entering = {shape for other in self._into[edge.tail] for shape in self._shapes(other).taken}
        if tail.description.formula and entering and entering.isdisjoint(self._shapes(edge).given):
            return False
        if tail.description.settings.is_bidirectional:  # It gives twice the width that it says.
            return False
        kind = head.description.kind
        if kind == "conv" and head.description.settings.stride:
            return False
        if kind in ("conv", "linear") and len(stack) >= _TALL_STACK:
            return False
        return len(stack) == 1 or tail.description.kind != "pool"

    def _with_shape(self, facts: EdgeFacts, edge: ModelEdge, stack: list[int], tensors: int) -> EdgeFacts:
        """Give an edge its shapes. They are news unless all that enters its ``stack``'s boxes has them."""
        tail, head = self._folded.boxes[edge.tail], self._folded.boxes[edge.head]
        facts = replace(facts, arguments=self._names.arguments(edge))
        if tensors > 1 and (results := self._names.of_equations(edge)):
            return self._between_equations(facts, edge, results)
        if self._units.is_formulas and head.series and len(facts.arguments) == 1:  # one for each step
            tensors = 1
        if tensors > 1 and tail.region:
            names = facts.arguments or self._names.several_names(edge)
            return replace(facts, tensors=tensors, arguments=names, scales=self._scales(edge, tensors))
        shapes = self._shapes(edge)
        entering = [set(self._shapes(other).taken) for box in stack for other in self._into[box]]
        if edge.is_loop and len(self._into[edge.head]) > 1:  # It brings what the first step got.
            entering = [
                set(self._shapes(other).taken) for other in self._into[edge.head] if other is not edge
            ]
        if (
            len(self._given[edge.tail]) > 1 and not edge.is_loop
        ):  # A shape on one of its edges would pass for all that it gives.
            entering = []
        is_known = bool(self._into[stack[0]] and entering) and all(
            known == set(shapes.given) for known in entering
        )
        variable = self._names.variable(edge) or self._names.state_name(edge)
        if not variable and len(self._given[edge.tail]) > 1:
            variable = self._names.result_name(edge)
        return replace(
            facts,
            variable="" if head.kind == "output" else variable,
            is_part=edge.inputs[-1].source in self._units.with_several_results,
            shapes=shapes.given,
            is_shape_above=self._units.is_formulas
            and tail.kind in ("input", "leaf")
            and len(tail.tensors) == 1,
            is_changed=bool(tail.region) and head.kind != "output" and not is_known,
            reshaped=shapes.reshaped,
            rearrangers=self._rearrangers(edge) if shapes.reshaped else (),
        )

    def _between_equations(self, facts: EdgeFacts, edge: ModelEdge, names: Sequence[str]) -> EdgeFacts:
        """Give an edge whose tensors the formulas at its ends name. It only tells which way they go."""
        given = set(self._shapes(edge).given)
        entering = {shape for other in self._into[edge.tail] for shape in self._shapes(other).taken}
        return replace(
            facts,
            arguments=names if self._out[edge.tail] > 1 and len(names) <= _MOST_NAMED else (),
            shapes=tuple(given),
            is_changed=len(given) == 1 and given != entering,
        )

    def _rearrangers(self, edge: ModelEdge) -> list[str]:
        """Give the modules that rearrange an edge's tensor, if those are the same in each step."""
        ways = set()
        for taken in edge.inputs:
            names = (rearranger_of(self._units, unit) for unit in self._ends.units_on_way(edge, taken))
            ways.add(tuple(dict.fromkeys(filter(None, names))))
        return list(ways.pop()) if len(ways) == 1 else []

    def _scales(self, edge: ModelEdge, tensors: int) -> list[Shape]:
        """Give the sides of an edge's tensors if they are images, each at a scale of its own."""
        given, _, reshaped = self._shapes(edge)
        scales = {shape[2:] for shape in given if len(shape) > 3}
        is_pyramid = len(set(map(numel, scales))) == len(given) == tensors and not reshaped
        return sorted(scales, key=numel, reverse=True) if is_pyramid else []

    def _find_shapes(self, edge: ModelEdge) -> _Shapes:
        """Give an edge's shapes. Where the steps differ in size, only those of the shown step count."""
        inputs, tail, head = edge.inputs, self._folded.boxes[edge.tail], self._folded.boxes[edge.head]
        for series in head.series:
            if not series.shown.exact and series in tail.series:
                step = series.shown_step
                inputs = [taken for taken in inputs if step.start <= taken.user < step.end]
        pairs: dict[tuple[Shape, Shape], None] = {}
        for taken in inputs:
            arriving = self._as_taken(edge, taken).shape
            if (given := self._ends.as_given(edge, taken).shape) is not None and arriving is not None:
                pairs[given, given if head.kind == "dot" else arriving] = None
        return _Shapes(
            tuple(given for given, _ in pairs),
            tuple(arriving for _, arriving in pairs),
            tuple(arriving for given, arriving in pairs if given != arriving),
        )

    def _as_taken(self, edge: ModelEdge, taken: Input) -> Input:
        """Give a tensor as it arrives, before any transpose or index that the head's formula has."""
        if helper := self._ends.helper_at(self._folded.boxes[edge.head], taken.user):
            taken = taken.entering(helper.start)
        if not taken.before or not (formula := self._ends.formula(edge.head)):
            return taken
        is_integer = taken.result is not None and "int" in self._units.forward.tensors[taken.result].dtype
        if is_integer and taken.result in formula.indexed:
            return self._ends.as_given(edge, taken)
        given, link = self._ends.as_given(edge, taken), taken
        while link.before and link is not given:
            is_said, link = link.tensor in formula.transposed, link.before
            if is_said:
                taken = link
        return taken


def _is_stackable(box: BoxFacts) -> bool:
    return (box.is_layer or box.description.kind == "conv") and not box.sign and not box.series

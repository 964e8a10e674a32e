"""The facts of the edges: which boxes touch, the shape where it changes, and why a gradient ends."""

from bisect import bisect_right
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
from ...folding.layer_kinds import is_reshape, is_resize, is_transpose
from ...folding.regions import Steps
from ...folding.spans import Input
from ..folding.folded import FoldedModel, ModelBox, ModelEdge
from ..folding.loops import is_recurrence
from ..folding.traits import rearranger_of
from ..folding.variables import is_vague, telling_name
from .boxes import BoxFacts
from .descriptions import Function, NamedModule, Operation
from .formulas import Formula
from .parameters import weight_name
from .terms import edge_operands

_MOST_NAMED = 3  # tensors on one edge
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
    is_changed: bool = False  # by its tail, or by the stack that ends there
    reshaped: Sequence[Shape] = ()  # the shapes that its head takes, if those are others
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
        self._has_formulas = options.labels != "backward"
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
            carried, is_cut = self._carried(edge), all(map(self._units.cut_of, edge.inputs))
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
            if not facts.has_remarks and not self._is_asked(facts.variable) and self._may_touch(edge, stack):
                stacks[edge.head] = [*stack, edge.head]
                facts = replace(facts, may_touch=True, variable="")
            edges.append(facts)
        return edges

    def _makes_indices(self, edge: ModelEdge) -> bool:
        """Say whether an edge brings only indices that were computed from the integers that its tail gave."""

        def is_computed(taken: Input) -> bool:
            tensors, link, names = self._units.forward.tensors, taken, []
            given = self._as_given(edge, taken)
            while link is not given and link.before:
                names.append(self._units.sequence[link.maker].name)
                link = link.before
            is_integer = (
                bool(tensors) and given.tensor is not None and "float" not in tensors[given.tensor].dtype
            )
            return is_integer and not all(is_reshape(name) or is_resize(name) for name in names)

        return all(taken.before and is_computed(taken) for taken in edge.inputs)

    def _state_name(self, edge: ModelEdge) -> str:
        """Give the variable of what an arrow back carries, where even "hidden" tells what that is."""
        tensors, tensor = self._units.forward.tensors, self._as_given(edge, edge.inputs[-1]).tensor
        if not edge.is_loop or not tensors or tensor is None:
            return ""
        names = (*tensors[tensor].variables, *tensors[tensor].library_variables)
        return next((name for name in reversed(names) if name.startswith("hidden")), "")

    def _result_name(self, edge: ModelEdge) -> str:
        """Give a library's name for one of the several results of a module, which go different ways."""
        region, tensors = self._folded.boxes[edge.tail].region, self._units.forward.tensors
        if not region or region.kind != "module" or len(self._given[edge.tail]) < 2 or not tensors:
            return ""
        given = {self._as_given(edge, taken).tensor for taken in edge.inputs}
        if len(given) > 1 or (tensor := given.pop()) is None:
            return ""
        head = self._folded.boxes[edge.head].region
        call = head and self._units.module_of(head.shown)
        taken_as = (name.partition("[")[0] for name, own in (call.inputs if call else ()) if own == tensor)
        telling = (name for name in taken_as if name.isalpha() and not is_vague(name))
        return telling_name(tensors[tensor]) or next(telling, "")

    def _is_asked(self, variable: str) -> bool:
        return variable in self._units.words.names.variables or variable in self._units.words.unrolled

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

    def _carried(self, edge: ModelEdge) -> frozenset[tuple[int, int | None]]:
        """Give the tensors that leave the first step or instance of an edge's tail."""
        tail, first = self._folded.boxes[edge.tail], min(taken.source for taken in edge.inputs)
        end = _end_of(tail, first)
        leaving = (self._as_given(edge, taken) for taken in edge.inputs if taken.source < end)
        return frozenset((given.maker, given.tensor) for given in leaving)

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
            self._folded.outlines[outline].region in stacks and self._carried(other) == self._carried(edge)
            for other in self._folded.edges
            if other.tail == edge.tail
            for outline in other.begins
        )

    def _early_operation(self, edge: ModelEdge) -> str:
        tail, sources = self._folded.boxes[edge.tail], {taken.source for taken in edge.inputs}
        if not tail.region or tail.region.kind != "statement":
            return ""
        if any(_end_of(tail, source) == source + 1 for source in sources):
            return ""
        return self._units.sequence[max(sources)].name

    def _cuts(self, edge: ModelEdge) -> set[Cut]:
        """Give the reasons to write where the gradient ends. A hatched box or an input gives its own."""
        cuts = {taken.cut for taken in edge.inputs}
        if "" in cuts or not any(self._units.sequence[taken.user].is_reached for taken in edge.inputs):
            return set()
        if any(other.is_loop for other in self._into[edge.tail]):  # The arrow back says it.
            return set()
        if self._folded.boxes[edge.tail].kind == "input":
            cuts.discard("integer")
        return cuts - {"constant", "frozen"}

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
                by_tail[crossing.tail, (_end_of(tail, maker) - maker, before, crossing.output_nr)].append(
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
        if tail.is_operation and len(self._into[edge.tail]) > 1:  # a join
            return False
        are_cut_off = all(box.is_frozen or not box.is_reached for box in (tail, head))
        if any(taken.cut for taken in edge.inputs) and not are_cut_off:
            return False
        if self._shapes(edge).reshaped or len(self._carried(edge)) > 1:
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
        facts = replace(facts, arguments=self._arguments(edge))
        if tensors > 1 and tail.region:
            names = facts.arguments or self._several_names(edge)
            return replace(facts, tensors=tensors, arguments=names, scales=self._scales(edge, tensors))
        shapes = self._shapes(edge)
        entering = [set(self._shapes(other).taken) for box in stack for other in self._into[box]]
        if edge.is_loop:  # It brings what the first step got.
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
        variable = self._variable(edge) or self._state_name(edge) or self._result_name(edge)
        return replace(
            facts,
            variable="" if head.kind == "output" else variable,
            is_part=edge.inputs[-1].source in self._units.with_several_results,
            shapes=shapes.given,
            is_changed=bool(tail.region) and head.kind != "output" and not is_known,
            reshaped=shapes.reshaped,
            rearrangers=self._rearrangers(edge) if shapes.reshaped else (),
        )

    def _rearrangers(self, edge: ModelEdge) -> list[str]:
        """Give the modules that rearrange an edge's tensor, if those are the same in each step."""
        ways = set()
        for taken in edge.inputs:
            link, given, names = taken, self._as_given(edge, taken), []
            while link is not given and link.before:
                names.append(rearranger_of(self._units, self._units.sequence[link.maker]))
                link = link.before
            ways.add(tuple(dict.fromkeys(filter(None, reversed(names)))))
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
            if (given := self._as_given(edge, taken).shape) is not None and arriving is not None:
                pairs[given, given if head.kind == "dot" else arriving] = None
        return _Shapes(
            tuple(given for given, _ in pairs),
            tuple(arriving for _, arriving in pairs),
            tuple(arriving for given, arriving in pairs if given != arriving),
        )

    def _as_given(self, edge: ModelEdge, taken: Input) -> Input:
        """Give a tensor as it left the box that it comes from, before any reshape on its way."""
        tail = self._folded.boxes[edge.between[0][0] if edge.between else edge.tail]
        is_loose = tail.region is not None and tail.region.kind == "statement"
        end = taken.source + 1 if is_loose else _end_of(tail, taken.source)
        return taken.entering(max(end, self._folded.root.shown.start))

    def _as_taken(self, edge: ModelEdge, taken: Input) -> Input:
        """Give a tensor as it arrives, before any transpose or index that the head's formula has."""
        formula = self._formula(edge.head)
        is_indexed = formula and taken.result is not None and taken.result in formula.indexed
        if is_indexed and "int" in self._units.forward.tensors[taken.result or 0].dtype:
            return self._as_given(edge, taken)
        if formula and taken.before and formula.transposed:
            is_turned = is_transpose(self._units.sequence[taken.maker].name)
            if (
                is_turned
                and taken.tensor in formula.transposed
                and taken.maker > self._as_given(edge, taken).maker
            ):
                return taken.before
        return taken

    def _formula(self, number: int) -> Formula | None:
        box = self._boxes[number]
        return box.description.formula if box and not box.sign and self._has_formulas else None

    def _arguments(self, edge: ModelEdge) -> list[str]:
        """Give the names that an edge's head has for its tensors, unless the reader can tell without."""
        if not (head := self._boxes[edge.head]):
            return []
        tensors = {taken.result for taken in edge.inputs}
        names = [
            role for tensor, roles in head.description.roles.items() if tensor in tensors for role in roles
        ]
        if (formula := self._formula(edge.head)) and len(edge_operands(formula.whole)) > 1:
            names = [operand.name for operand in formula.operands if operand.tensor in tensors]
        is_told = len(names) == 1 or self._folded.boxes[edge.tail].kind == "input"
        return [] if is_told and self._names_on(edge.tail).issuperset(names) else names

    def _several_names(self, edge: ModelEdge) -> list[str]:
        """Give the names of the few tensors of one edge, if each has its own."""
        carried, known = self._carried(edge), self._units.forward.tensors
        if len(carried) > _MOST_NAMED or not known:
            return []
        tensors = sorted((maker, known[at].place or 0, at) for maker, at in carried if at is not None)
        names = [telling_name(known[at]) for _, _, at in tensors]
        return names if all(names) and len(set(names)) == len(carried) else []

    def _names_on(self, number: int) -> set[str]:
        if not (box := self._boxes[number]):
            return {weight_name(unit.name) for unit in self._folded.boxes[number].tensors}
        if box.sign or box.series:
            return set()
        formula = self._formula(number)
        names = {box.path, _name_of(box).rpartition(".")[2], *box.variables, *box.description.variables}
        if isinstance(box.description, Operation) and not formula:
            names.add(box.description.word.function)
        return names | {formula.name if formula else ""}

    def _variable(self, edge: ModelEdge) -> str:
        """Give what the author calls the result of a box, unless the box has that in its own name."""
        region, box, taken = self._folded.boxes[edge.tail].region, self._boxes[edge.tail], edge.inputs[-1]
        if not region or not box or not region.shown.start <= taken.source < region.shown.end:
            return ""
        source = self._units.sequence[taken.source]
        variables = source.variables
        if edge.is_part or taken.source in self._units.with_several_results:
            variables = (source.parts[taken.result],) if taken.result in source.parts else ()
        if not variables:
            return ""
        (variable,) = variables
        if self._is_asked(variable):
            is_on_box = variable in (*box.variables, *box.description.variables) and not box.series
            return "" if is_on_box and not box.sign else variable
        is_said = any(variable in name for name in (box.path, *box.variables, *box.weights))
        if not box.series and not box.sign:  # a circle has no room for a name
            is_said |= variables == box.description.variables or variable == _name_of(box)
        return "" if is_said else variable


def _name_of(box: BoxFacts) -> str:
    match box.description:
        case Function(name=name) | NamedModule(class_name=name):
            return name
    return ""


def _is_stackable(box: BoxFacts) -> bool:
    return (box.is_layer or box.description.kind == "conv") and not box.sign and not box.series


def _end_of(box: ModelBox, position: int) -> int:
    """Give the end of the step or instance that holds the unit at this position."""
    steps = box.region.steps if box.region else []
    at = bisect_right(steps, position, key=lambda step: step.start)
    # A first step may run a function in a way of its own.
    extras = box.region.extras if box.region else ()
    ends = (span.end for span in extras if span.kind == "function" and span.start <= position < span.end)
    return max(steps[at - 1].end if at else 0, position + 1, *ends)

"""The units of a model picture, in sequence: tensors that go in, then forward calls, then outputs.

A call that only reshapes, drops out, or works on indices or constants is left out. It keeps its place in the
sequence, but whatever takes its result is joined to what it took.
"""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from ....graph.model import Call, Cut, ForwardPass, Graph, Mark, ModuleSetup, Parameter, Shape
from ....graph.op_names import is_shape_only
from ....graph.selection import Selection
from ...folding.cuts import nearer_cut
from ...folding.inference import inference_of
from ...folding.layer_kinds import LeftOut, is_dropout, is_random, is_reshape, is_resize, kind_of_operation
from ...folding.spans import Input, Span
from ...folding.words import Words
from .reshapes import is_copy, is_shuffle, keeps_size
from .setups import Setups

# More leaves than this would be a crowd, so they go inside the boxes that use them.
MOST_LEAVES = 8
_LONGEST_SHUFFLE = 6  # calls
_MOST_NUMBERS = 2  # in a tensor that only holds a setting


class Unit(Struct, eq=False):
    kind: Literal["op", "input", "leaf", "output"]
    name: str
    shape: Shape | None = None  # of its first result
    nodes: list[int] = field(default_factory=list)  # with the weights that it is the first to use
    face: int | None = None  # the node that gives its result
    call: int | None = None  # of the innermost module
    statement: int | None = None
    checkpoint: int | None = None
    marks: tuple[Mark, ...] = ()
    forward_call: int | None = None
    library_function: int | None = None  # that it ran in
    tensors: Sequence[
        int
    ] = ()  # of the forward pass: the one that it is, or the buffers and constants it takes
    variables: tuple[str, ...] = ()  # of its result, if they say anything
    parts: Mapping[int | None, str] = {}  # by result: the variables that a tuple was unpacked into
    inputs: list[Input] = field(default_factory=list)
    weights: list[int] = field(default_factory=list)
    left_out: LeftOut = ""
    is_reached: bool = False  # by the gradient
    changes_tokens: bool = False  # or labels or pixels, which are integers and yet no mere indices
    is_derived: bool = False  # a backward pass made it
    step: int = 0  # of a loop that is unrolled, from 1
    ends_equation: bool = False  # in a figure of formulas
    tag: Hashable = None  # what the author's words make of it. No repeat has steps whose tags differ

    def name_of(self, result: int | None) -> str:
        """Give what the picture calls one of its results, or the tensor that it is."""
        return self.name if self.kind != "op" else self.parts.get(result) or "".join(self.variables)


class GroupPlace(NamedTuple):
    """Where one box of the option ``group`` lies in the sequence."""

    line: int
    anchor: Hashable  # tells its first member from the spans around that or in it
    first: int  # this and the next are units that show
    last: int


class Argument(Struct, frozen=True, gc=False):
    """Something that a unit takes. With no maker and no weight, it is a constant."""

    maker: int | None = None
    result: int | None = None
    shape: Shape | None = None
    cut: Cut = ""
    is_integer: bool = False
    weight: int | None = None


def _is_worth_showing(constant: Unit) -> bool:
    """Say whether a constant is a kernel, a mask or the like, and no mere number or reshape of one."""
    if is_random(constant.name):
        return True
    sizes = (size if isinstance(size, int) else 1 for size in constant.shape or ())
    is_move = is_reshape(constant.name) or constant.name == "getitem"
    return math.prod(sizes) > _MOST_NUMBERS and not is_move and "empty" not in constant.name


class ModelUnits:
    def __init__(self, graph: Graph, kept: Selection, hidden: Selection, words: Words) -> None:
        """Begin an empty sequence. What is ``kept``, or is directly in such a module that has no
        weights, is never left out.

        Both selections have their nodes by this graph's own numbers.
        """
        self.graph, self._kept, self._hidden = graph, kept, hidden
        self.calls: Sequence[Call] = graph.calls or ()
        self.forward = graph.forward or ForwardPass()
        self.inference = inference_of(graph)  # It is drawn as if the gradient went everywhere.
        # A loss or a single layer in API docs. What it does to its targets and masks is half of what it says.
        has_layers = any(call.parameters for call in self.calls if call.caller is not None)
        self.is_formulas = graph.is_documented and not has_layers and graph.forward is not None
        self.inlined: set[int] = set()  # the function calls that are written out where they are made
        # Equal for the operations, and the calls of helpers, that are written as formulas in one box.
        self.paragraphs: dict[Unit | int, int] = {}
        self.call_terms: set[int] = set()  # the calls of helpers that are terms of an equation
        self.said_reshapes: set[Unit] = set()  # No edge shows how the results of these are rearranged.
        self.sequence: list[Unit] = []
        self.words, self.groups = words, list[GroupPlace]()  # each group after those inside it
        # The graph's parameters, then the other leaves that have no box.
        self.weights = list(graph.parameters)
        self.parameters = set(range(len(self.weights)))
        self._has_hidden = bool(hidden)
        self._parameters_in: dict[Span, set[int]] = {}

    def add_weight(self, weight: Parameter, *, is_parameter: bool) -> int:
        if is_parameter:
            self.parameters.add(len(self.weights))
        self.weights.append(weight)
        return len(self.weights) - 1

    def add(self, unit: Unit, arguments: Sequence[Argument] = (), left_out: LeftOut = "") -> int:
        """Put a unit at the end, joined to what it takes, and give its position."""
        position, inputs, takes_only_indices = len(self.sequence), unit.inputs, True
        for given in arguments:
            if given.weight is not None:
                unit.weights.append(given.weight)
            if (maker := given.maker) is None:
                continue
            made, result, shape, cut = self.sequence[maker], given.result, given.shape, given.cut
            if not made.left_out:
                inputs.append(Input(maker, result, position, shape, cut, result, maker))
            elif made.left_out == "constant":
                continue
            else:
                if made.left_out != "hidden":
                    unit.weights += made.weights
                for taken in made.inputs:
                    nearer = nearer_cut(cut, taken.cut)
                    inputs.append(
                        Input(taken.source, taken.result, position, shape, nearer, result, maker, taken)
                    )
            if not given.is_integer and made.left_out != "index":
                takes_only_indices = False
        # A tensor may come both as itself and through a mask of it, and only the latter is cut.
        if len(inputs) > 2:
            unit.inputs = list(
                {(taken.source, taken.result, bool(taken.cut)): taken for taken in inputs}.values()
            )
        if unit.kind == "op" and not self._is_kept(unit):
            unit.left_out = left_out or self._why_left_out(unit, arguments, takes_only_indices)
        if unit.left_out == "reshape" and len(unit.inputs) == 1 and unit.inputs[0].before:
            self._keep_if_shuffle(unit)
        if self._has_hidden and not unit.left_out and self._is_hidden(unit):
            unit.left_out = "hidden"
        self.sequence.append(unit)
        return position

    def _is_kept(self, unit: Unit) -> bool:
        kept = self._kept
        return (
            not kept.nodes.isdisjoint(unit.nodes)
            or (unit.call in kept.calls and not self.calls[unit.call or 0].parameters)
            or unit.forward_call in kept.forward_calls
        )

    def _is_hidden(self, unit: Unit) -> bool:
        hidden, nodes = self._hidden, self.graph.nodes
        if unit.kind != "op":
            is_named = unit.face in hidden.nodes or not hidden.tensors.isdisjoint(unit.tensors)
            return is_named and unit.kind != "output"
        if unit.call in hidden.calls or unit.forward_call in hidden.forward_calls:
            return True
        # To hide the view that linear() ends in is not to hide the layer.
        made = [index for index in unit.nodes if nodes[index].order is not None]
        working = [index for index in made if not is_shape_only(nodes[index].name)]
        return all(index in hidden.nodes for index in working) if working else unit.face in hidden.nodes

    def _why_left_out(self, unit: Unit, arguments: Sequence[Argument], takes_only_indices: bool) -> LeftOut:
        if (live := len(unit.inputs) + len(unit.weights)) > 1:
            live = len({(taken.source, taken.result) for taken in unit.inputs}) + len(set(unit.weights))
        if unit.marks or (unit.nodes and not live):
            return ""
        if not live and not (self.is_formulas and _is_worth_showing(unit)):
            return "constant"
        if not live:
            return ""
        # An embedding is a layer, even if its table is a buffer, as a codebook may be.
        is_layer = kind_of_operation(unit.name) == "embedding"
        has_box = unit.weights or unit.nodes or is_layer or unit.changes_tokens or self.is_formulas
        if takes_only_indices and not (has_box or self._appends(unit, live)):
            return "index"
        module = "" if unit.call is None else self.calls[unit.call].kind
        if live == 1 and is_dropout(unit.name, module) and not self.is_formulas:
            return "dropout"
        if is_reshape(unit.name) or self._does_nothing(unit):
            return "reshape" if 1 in (live, len(arguments)) else ""
        # A list of one is the first step of a list that grows.
        is_join = unit.name in ("cat", "stack") and len(arguments) == 1
        is_gather = unit.name == "getitem" and len(arguments) > 1
        if not is_resize(unit.name) or live > 1 or is_join:
            return ""
        if not unit.inputs:  # Part of a weight goes with the weight, into the box that uses it.
            return "reshape"
        return "reshape" if not is_gather and keeps_size(unit.inputs[0].shape, unit.shape) else ""

    def _does_nothing(self, unit: Unit) -> bool:
        """Say whether a module's settings have turned an operation into a mere copy."""
        if unit.call is None or unit.forward_call is None or unit.name not in ("div", "pad"):
            return False
        return is_copy(unit.name, self.forward.calls[unit.forward_call])

    def _appends(self, unit: Unit, live: int) -> bool:
        """Say whether a unit joins indices that were computed to others, as a decoder does its next token."""
        is_computed = (self.sequence[taken.source].kind == "op" for taken in unit.inputs)
        return unit.name == "cat" and live > 1 and any(is_computed)

    def _keep_if_shuffle(self, unit: Unit) -> None:
        """Let a reshape stand for those before it, if together they shuffle a tensor."""
        link = taken = unit.inputs[0]
        names, shapes = [unit.name], [taken.shape, unit.shape]
        while link.before and len(names) < _LONGEST_SHUFFLE:
            names.insert(0, self.sequence[link.maker].name)
            link = link.before
            shapes.insert(0, link.shape)
            if is_shuffle(names, shapes):
                unit.name, unit.left_out = "shuffle", ""
                unit.inputs = [replace(taken, shape=link.shape)]
                return

    def leave_out_unread(self) -> None:
        """Leave out the writes to parts of a tensor that nothing reads, and all that only leads to them.

        Autograd has their nodes, since it does not tell the parts of a tensor apart.
        """
        if all(unit.name != "setitem" for unit in self.sequence):
            return
        users = Counter(taken.source for unit in self.sequence if not unit.left_out for taken in unit.inputs)
        orphans = set[int]()
        for position in reversed(range(len(self.sequence))):
            unit = self.sequence[position]
            is_unread = not users[position] and (unit.name == "setitem" or position in orphans)
            if is_unread and unit.kind == "op" and not unit.left_out and not self._is_kept(unit):
                unit.left_out = "unread"
                users.subtract(taken.source for taken in unit.inputs)
                orphans.update(taken.source for taken in unit.inputs)

    def follow_gradient(self) -> None:
        """Mark the units that the gradient reaches, going back from the outputs."""
        for unit in reversed(self.sequence):
            if unit.kind == "output" or (unit.nodes and "frozen" not in unit.marks):
                unit.is_reached = True
            if unit.is_reached:
                for taken in unit.inputs:
                    if not taken.cut:  # The maker may be left out and have no node, as dropout in eval mode.
                        self.sequence[taken.source].is_reached = True
                        self.sequence[taken.maker].is_reached = True

    def reorder(self, order: Sequence[int]) -> dict[int, int]:
        """Put the units in this order, and give their new positions. Call it before any span is kept."""
        new, moved = {old: position for position, old in enumerate(order)}, dict[int, Input]()
        inputs = [taken for unit in self.sequence for taken in unit.inputs]  # keeps their ids in use

        def move(taken: Input) -> Input:
            if id(taken) not in moved:
                places = {name: new[getattr(taken, name)] for name in ("source", "user", "maker")}
                moved[id(taken)] = replace(taken, before=taken.before and move(taken.before), **places)
            return moved[id(taken)]

        for taken in inputs:  # in order, so that a long way through reshapes needs no deep recursion
            move(taken)
        for unit in self.sequence:
            unit.inputs = list(map(move, unit.inputs))
        self.sequence[:] = [self.sequence[old] for old in order]
        for name, member in vars(ModelUnits).items():
            if isinstance(member, cached_property):
                vars(self).pop(name, None)
        return new

    def cut_of(self, taken: Input) -> Cut:
        """Give the reason why no gradient goes back along an input, or nothing if one does."""
        return taken.cut or ("" if self.sequence[taken.user].is_reached else "constant")

    def paragraph_of(self, span: Span) -> int | None:
        """Give the paragraph of an operation or of a helper's call, if that is written as a formula."""
        if span.kind == "unit":
            return self.paragraphs.get(self.sequence[span.start])
        is_helper = span.kind == "function" and not span.is_library and span.call is not None
        return self.paragraphs.get(span.call or 0) if is_helper else None

    def within(self, span: Span) -> list[Unit]:
        return self.sequence[span.start : span.end]

    def shown_within(self, span: Span) -> list[Unit]:
        return [unit for unit in self.sequence[span.start : span.end] if not unit.left_out]

    def nodes_of(self, span: Span) -> list[int]:
        return [index for unit in self.within(span) for index in unit.nodes]

    def weights_used(self, span: Span) -> set[int]:
        return {weight for unit in self.within(span) for weight in unit.weights}

    def parameters_of(self, span: Span) -> set[int]:
        """Give the parameters of a span. A module's are those that it owns, used or not."""
        if span.kind == "module" and span.call is not None and self.calls[span.call].module is not None:
            return set(self.calls[span.call].parameters)
        if span.kind == "unit":
            return self.parameters.intersection(self.sequence[span.start].weights)
        if span not in self._parameters_in:
            self._parameters_in[span] = set[int]().union(*map(self.parameters_of, span.children))
        return set(self._parameters_in[span])

    def feeds(self, earlier: Span, later: Span) -> bool:
        """Say whether a span depends on an earlier one, directly or not."""
        fed = set[int]()

        def is_fed(inputs: Sequence[Input]) -> bool:
            return any(earlier.start <= taken.source < earlier.end or taken.source in fed for taken in inputs)

        for position in range(earlier.end, later.start):
            if is_fed(self.sequence[position].inputs):
                fed.add(position)
        return is_fed(later.inputs)

    def module_of(self, span: Span) -> Call | None:
        """Give the call of the module that a span is, if it is one."""
        return self.calls[span.call] if span.kind == "module" and span.call is not None else None

    def class_of(self, span: Span) -> str:
        return self.calls[span.call].kind if span.kind == "module" and span.call is not None else ""

    def function_of(self, span: Span) -> str:
        """Give the name of the function that a span is a call of. A library's method has its class too."""
        if span.kind != "function" or span.call is None:
            return ""
        if span.is_library:
            return self.forward.library_functions[span.call].removesuffix(".__init__")
        return self.forward.functions[span.call].name.rpartition(".")[2]

    def setup_of(self, call: Call | None) -> ModuleSetup:
        return ModuleSetup() if not call or call.module is None else self.forward.modules[call.module]

    @cached_property
    def setups(self) -> Setups:
        return Setups(self.calls, self.forward.modules, [unit.call for unit in self.sequence])

    @cached_property
    def trainable(self) -> set[int]:
        """Give the weights that get a gradient."""
        nodes = self.graph.nodes
        leaves = (nodes[edge.tail] for edge in self.graph.edges if edge.kind == "flow")
        weights = {leaf.parameter for leaf in leaves if leaf.parameter is not None}
        weights.update(range(len(self.graph.parameters), len(self.weights)))
        for unit in self.sequence:
            # A Function or a reentrant checkpoint makes the nodes of its weights during backward.
            if unit.is_reached and (unit.marks or (unit.checkpoint or 0) < 0 or self.inference):
                weights.update(unit.weights)
        return {weight for weight in weights if not self.weights[weight].frozen}

    @cached_property
    def with_several_results(self) -> set[int]:
        """Give the units of which more than one result is used."""
        results = {(taken.source, taken.result) for taken in self.shown_inputs}
        return {source for source, count in Counter(source for source, _ in results).items() if count > 1}

    @cached_property
    def computing_calls(self) -> set[int | None]:
        """Give the module calls that run an operation of their own that shows, or call another module."""
        return {unit.call for unit in self.sequence if not unit.left_out} | {
            call.caller for call in self.calls
        }

    @cached_property
    def shown_inputs(self) -> list[Input]:
        """Give all the inputs of the units that show."""
        return [taken for unit in self.sequence if not unit.left_out for taken in unit.inputs]

"""The line of units of a model picture: tensors that go in, then forward calls, then outputs.

A call that only reshapes, drops out, or works on indices or constants is left out. It keeps its place in the
line, but whatever takes its result is joined to what it took.
"""

from collections.abc import Sequence, Set
from functools import cached_property
from typing import Literal

from msgspec import Struct, field

from ....graph.model import Call, Cut, Graph, Mark, Parameter, Shape
from ....graph.patterns import matches_name, matching_nodes
from ...folding.hidden import hidden_calls
from ...folding.layer_kinds import LeftOut, is_dropout, is_reshape
from ...folding.spans import Input, Span

# More leaves than this would be a crowd, so they go inside the boxes that use them.
MOST_LEAVES = 8


class Unit(Struct, eq=False):
    kind: Literal["op", "input", "leaf", "output"]
    name: str
    shape: Shape | None = None  # of its first result
    nodes: list[int] = field(default_factory=list)  # with the weights that it is the first to use
    face: int | None = None  # the node that gives its result
    call: int | None = None
    statement: int | None = None
    checkpoint: int | None = None
    marks: tuple[Mark, ...] = ()
    variable: str = ""  # of a statement that ends here, if that says anything
    inputs: list[Input] = field(default_factory=list)
    weights: list[int] = field(default_factory=list)
    left_out: LeftOut = ""
    is_reached: bool = False  # by the gradient
    is_derived: bool = False  # a backward pass made it


class Argument(Struct, frozen=True):
    """With no maker and no weight, it is a constant."""

    maker: int | None = None
    result: int | None = None
    shape: Shape | None = None
    cut: Cut = ""
    is_integer: bool = False
    weight: int | None = None


class ModelUnits:
    def __init__(self, graph: Graph, kept: Set[int], kept_calls: Set[int], hide: Sequence[str]) -> None:
        """What has one of the ``kept`` nodes, or is directly in one of those calls, is never left out."""
        self.graph, self._kept, self._kept_calls = graph, kept, kept_calls
        self.calls: Sequence[Call] = graph.calls or ()
        self._hide, self._hidden_calls = hide, hidden_calls(self.calls, hide)
        self._hidden_nodes = {node for pattern in hide for node in matching_nodes(pattern, graph.nodes)}
        self.sequence: list[Unit] = []
        # The graph's parameters, then the other leaves that have no box.
        self.weights = list(graph.parameters)
        self.parameters = set(range(len(self.weights)))

    def add_weight(self, weight: Parameter, *, is_parameter: bool) -> int:
        if is_parameter:
            self.parameters.add(len(self.weights))
        self.weights.append(weight)
        return len(self.weights) - 1

    def add(self, unit: Unit, arguments: Sequence[Argument] = (), left_out: LeftOut = "") -> int:
        position, inputs, is_index = len(self.sequence), unit.inputs, True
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
                unit.weights += made.weights if made.left_out != "hidden" else ()
                for one in made.inputs:
                    nearer = _nearer(cut, one.cut)
                    inputs.append(Input(one.source, one.result, position, shape, nearer, result, maker, one))
            is_index &= given.is_integer or made.left_out == "index"
        # A tensor may come both as itself and through a mask of it, and only the latter is cut.
        if len(inputs) > 2:
            unit.inputs = list({(one.source, one.result, bool(one.cut)): one for one in inputs}.values())
        if unit.kind == "op" and self._kept.isdisjoint(unit.nodes) and unit.call not in self._kept_calls:
            unit.left_out = left_out or self._why_left_out(unit, len(arguments), is_index)
        if self._hide and not unit.left_out and self._is_hidden(unit):
            unit.left_out = "hidden"
        self.sequence.append(unit)
        return position

    def _is_hidden(self, unit: Unit) -> bool:
        is_named = unit.face in self._hidden_nodes or any(matches_name(one, unit.name) for one in self._hide)
        return unit.kind != "output" and (is_named or unit.call in self._hidden_calls)

    def _why_left_out(self, unit: Unit, arguments: int, is_index: bool) -> LeftOut:
        if (live := len(unit.inputs) + len(unit.weights)) > 1:
            live = len({(one.source, one.result) for one in unit.inputs}) + len(set(unit.weights))
        if unit.marks or (unit.nodes and not live):
            return ""
        if not live:
            return "constant"
        if is_index and not unit.weights and not unit.nodes:
            return "index"
        if live == 1 and is_dropout(unit.name, "" if unit.call is None else self.calls[unit.call].kind):
            return "dropout"
        # A list of one is the first step of a list that grows.
        is_join = unit.name in ("cat", "stack") and (arguments == 1 or live > 1)
        return "reshape" if is_reshape(unit.name) and not is_join and 1 in (live, arguments) else ""

    def finish(self) -> "ModelUnits":
        """Follows the gradient back from the outputs."""
        for unit in reversed(self.sequence):
            unit.is_reached |= unit.kind == "output" or (bool(unit.nodes) and "frozen" not in unit.marks)
            for one in unit.inputs if unit.is_reached else ():
                self.sequence[one.source].is_reached |= not one.cut
        return self

    def cut_of(self, one: Input) -> Cut:
        return one.cut or ("" if self.sequence[one.user].is_reached else "constant")

    def within(self, span: Span) -> list[Unit]:
        return self.sequence[span.start : span.end]

    def nodes_of(self, span: Span) -> list[int]:
        return [index for unit in self.within(span) for index in unit.nodes]

    def weights_used(self, span: Span) -> set[int]:
        return {weight for unit in self.within(span) for weight in unit.weights}

    def parameters_of(self, span: Span) -> set[int]:
        """A module's are those that it owns, used or not."""
        if span.kind == "module" and span.call is not None and self.calls[span.call].module is not None:
            return set(self.calls[span.call].parameters)
        if span.kind == "unit":
            return self.parameters.intersection(self.sequence[span.start].weights)
        return set[int]().union(*map(self.parameters_of, span.children))

    @cached_property
    def takers(self) -> list[Input]:
        """All the inputs of the units that show."""
        return [one for unit in self.sequence if not unit.left_out for one in unit.inputs]


def _nearer(cut: Cut, earlier: Cut) -> Cut:
    return earlier or cut if cut in ("", "constant") else cut

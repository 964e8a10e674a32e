"""The terms of one box, from the recorded arguments of its calls."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Literal

from ....graph.arguments import Dtype, NotRecorded, TensorArgument, arguments_of
from ....graph.model import ForwardCall
from ...folding.layer_kinds import is_resize, is_transpose
from ...folding.spans import Span
from ..folding.origins import Origins
from ..folding.reshapes import keeps_size, regroups, swaps_last_two
from ..folding.units import ModelUnits, Unit
from .helper_calls import arguments_of_helper, results_of
from .named_numbers import NamedNumbers
from .operands import OperandNames
from .signatures import as_product, as_written, filling, in_a_formula, product_of
from .terms import (
    Applied,
    Omitted,
    Plain,
    Symbol,
    Term,
    all_terms,
    applied,
    shortened,
    size_of,
)

# In characters: for a tooltip, and for a mask or the like that has no name.
_MOST_ROOM, _ROOM_OF_CONSTANT = 300, 28
_DEEPEST_CONSTANT = 3
_MOST_ITEMS = 6
_SHORT_MOVES = ("getitem", "unsqueeze")


class CannotBeWritten(Exception):
    """The arguments of a call are unknown, or don't tell all that it depends on."""


def part_of(term: Term, place: int | None) -> Term:
    """Give one of a call's results. A maximum is understood to be its values."""
    is_values = place == 0 and isinstance(term, Applied) and term.function in ("max", "min", "median")
    return term if place is None or is_values else applied("getitem", [term, Plain(place)])


class TermBuilder:
    def __init__(
        self,
        units: ModelUnits,
        origins: Origins,
        names: OperandNames,
        numbers: NamedNumbers,
        span: Span,
    ) -> None:
        self._units, self._origins, self._names, self._numbers = units, origins, names, numbers
        inside = units.shown_within(span)
        self._tensors, self._inside, self._user = units.forward.tensors, inside, inside[-1]
        self._parts = span.children if span.kind == "statement" else [span]
        self._calls: dict[Span, Term] = {}  # of helpers
        self._entering = {taken.result for unit in inside for taken in unit.inputs}
        self._made: dict[Unit, Term] = {}
        self._statement: int | None = None  # of the unit whose term is being built
        self._used: set[Unit] = set()
        self._ways: dict[int, list[int]] = {}  # by the tensor that a box outside gave: the first that arrived
        self._forms: dict[int, set[object]] = {}  # and the ways in which it was reshaped
        self._edge_names: dict[int, str] = {}
        self._other_names: dict[str, int] = {}
        self.transposed: set[int] = set()

    def whole(self) -> Term:
        # The first round finds what enters, which the second has names for.
        self._build_all()
        if not self._units.is_formulas and len(self._used) < len(self._inside) - 1:
            raise CannotBeWritten  # it has several results, as a list has
        names = self._names.of_edges(list(self._ways.values()), self._user, set(self._other_names))
        self._edge_names = dict(zip(self._ways, names, strict=True))
        self.transposed.clear()
        return self._build_all()

    def equations(self) -> Iterator[tuple[str, Term]]:
        """Give the name and the term of each equation of a paragraph."""
        self.whole()
        for part in self._parts:
            unit, is_last = self._units.sequence[part.start], part is self._parts[-1]
            if part in self._calls:
                if part.call not in self._units.call_terms or is_last:
                    yield ", ".join(results_of(self._units, part)), self._calls[part]
            elif unit.ends_equation or is_last:
                yield self._equation(unit)

    def _equation(self, unit: Unit) -> tuple[str, Term]:
        term, results = self._made[unit], self._origins.results(unit)
        if len(results) == 1:
            return unit.name_of(results[0]), self._part(term, results[0])
        if not results or not (unit.parts or unit.variables):
            return "", term
        names = {self._tensors[at].place or 0: unit.parts.get(at, "_") for at in results}
        if not unit.parts:  # Its other results have no box for a user.
            uses = (
                taken for taken in self._units.shown_inputs if self._origins.unit(taken.result or 0) is unit
            )
            names[self._tensors[next(uses).result or 0].place or 0] = unit.variables[0]
        return ", ".join(names.get(place, "_") for place in range(max(names) + 1)), term

    def _build_all(self) -> Term:
        self._made.clear()
        self._calls.clear()
        for part in self._parts:
            if part.kind == "unit":
                unit = self._units.sequence[part.start]
                self._statement = unit.statement
                self._made[unit] = shortened(self._applied(unit, _DEEPEST_CONSTANT), _MOST_ROOM)
            else:
                self._statement = None
                self._calls[part] = self._call_of(part)
                self._made |= dict.fromkeys(self._units.shown_within(part), self._calls[part])
        return self._made[self._user]

    def _call_of(self, helper: Span) -> Term:
        arguments = arguments_of_helper(self._units, self._numbers, helper)
        terms = [self._tensor(own, _DEEPEST_CONSTANT) if isinstance(own, int) else own for own in arguments]
        return applied(self._units.function_of(helper), terms)

    def _applied(self, unit: Unit, depth: int, first: Term | None = None) -> Term:
        """Give the term of a unit's call. ``first`` is that of its tensor, if the caller knows it."""
        if not (call := self._origins.call(unit)):
            raise CannotBeWritten
        if not (arguments := arguments_of(call)):
            if not unit.marks:
                raise CannotBeWritten
            given = (tensor for tensor in call.inputs if self._origins.position(tensor) is not None)
            return applied(unit.name, [*(self._tensor(tensor, depth) for tensor in given), Omitted()])
        if first is None and len(set(arguments.places)) < len(set(call.inputs)):
            raise CannotBeWritten  # it writes to a view, or reads one whose base was written to
        is_condition = bool(call.inputs) and self._tensors[call.inputs[0]].dtype in ("bool", "uint8")
        function, values, keywords = as_written(unit.name, arguments, starts_with_mask=is_condition)
        terms = [self._value(value, call, depth, first) for value in values]
        if function not in ("getitem", "setitem"):
            terms = self._numbers.in_terms(unit, terms)
        if self._units.is_formulas:
            function, terms, keywords = in_a_formula(function, terms, keywords)
        if function == "add" and Plain(0) in terms and len(terms) == 2:  # as sum() and a total begin
            return terms[terms[0] == Plain(0)]
        if self._units.is_formulas and function == "mul" and not keywords:
            return product_of(*terms)
        if function == "einsum" and (product := as_product(terms)):
            return product
        return applied(function, terms, keywords)

    def _value(self, value: object, call: ForwardCall, depth: int, first: Term | None) -> Term:
        if isinstance(value, TensorArgument):
            return first if first and not value.place else self._tensor(call.inputs[value.place], depth)
        if isinstance(value, slice):
            ends = (value.start, value.stop, value.step)
            return applied(":", [self._value(end, call, depth, first) for end in ends])
        if isinstance(value, list | tuple):
            items = [self._value(item, call, depth, first) for item in value]
            if len(items) > _MOST_ITEMS and isinstance(value[0], TensorArgument):
                items[1:-1] = [Omitted()]
            if self._units.is_formulas and len(items) > 1 and all(map(self._is_nameless, items)):
                return Omitted()  # They are the results of a loop.
            return applied("[]" if isinstance(value, list) else "()", items)
        if isinstance(value, NotRecorded):
            return Omitted()
        if isinstance(value, float) and not self._units.graph.is_documented and self._is_eps(value):
            return Symbol("eps", "setting")
        return Plain(value)

    def _is_nameless(self, term: Term) -> bool:
        if not isinstance(term, Symbol) or term.role != "edge":
            return False
        source = self._origins.unit(term.tensor or 0)
        return source is not None and not source.name_of(term.tensor)

    def _is_eps(self, number: float) -> bool:
        call = None if self._user.call is None else self._units.calls[self._user.call]
        settings = self._units.setup_of(call).settings
        return 0 < number < 0.01 and any("eps" in name and value == repr(number) for name, value in settings)

    def _tensor(self, tensor: int, depth: int) -> Term:
        way = self._origins.way(tensor)
        origin, source = way[-1], self._origins.unit(way[-1])
        if source in self._made:
            assert source
            self._used.add(source)
            return self._made_here(source, way)
        if source and not source.left_out and origin in self._entering:
            self._ways.setdefault(origin, way)
            return self._operand(Symbol(self._edge_names.get(origin, ""), "edge", origin), source, way)
        return self._without_edge(way, source, depth)

    def _made_here(self, source: Unit, way: Sequence[int]) -> Term:
        """Give the term of a tensor that this box computes: its name if it has an equation of its own."""
        origin, is_named = way[-1], source.ends_equation
        if helper := next((call for call in self._calls if source in self._units.within(call)), None):
            way = way[: 1 + sum((self._origins.position(at) or 0) >= helper.end for at in way)]
            is_named = helper.call not in self._units.call_terms
        if not is_named:
            term = self._made[source] if helper else self._part(self._made[source], origin)
            return self._reshaped(term, way, is_all_said=True)
        return self._operand(Symbol(source.name_of(origin), "result", origin), source, way)

    def _operand(self, name: Symbol, source: Unit, way: Sequence[int]) -> Term:
        forms = self._forms.setdefault(name.tensor or 0, set())
        forms.add(self._form(way))
        # To say "x - x" of x[:, None] - x[None] would be false.
        is_said = len(forms) > 1 or source in self._units.said_reshapes or self._turns_unseen(way)
        return self._reshaped(name, way, is_all_said=is_said)

    def _turns_unseen(self, way: Sequence[int]) -> bool:
        """Say whether an equation's operand is transposed, and no two shapes on an edge would tell that."""
        units = [unit for unit in map(self._origins.unit, way[:-1]) if unit and is_transpose(unit.name)]
        if not self._units.is_formulas or not units:
            return False
        given, taken = (self._tensors[at].shape for at in (way[-1], way[0]))
        calls = ((unit, self._origins.call(unit)) for unit in units)
        are_short = all(call and swaps_last_two(unit.name, call, unit.shape) for unit, call in calls)
        return given == taken or (are_short and keeps_size(given, taken) and not regroups(given, taken))

    def _without_edge(self, way: Sequence[int], source: Unit | None, depth: int) -> Term:
        """Give the term of a weight, a buffer or a constant, or of a mask that was made of indices."""
        origin = way[-1]
        given = self._tensors[origin]
        if origin in self._names.causal_masks:
            term: Term = self._named("causal_mask", origin, "constant")
        elif given.role in ("parameter", "buffer"):
            name = self._names.of_weight(origin, self._user) or given.role
            term = self._named(name, origin, "weight" if given.role == "parameter" else "buffer")
        elif self._units.is_formulas and source and (number := self._number_in(source, depth)):
            return number
        elif name := self._names.of_constant(way, self._user):
            term = self._named(name, origin, "weight" if given.requires_grad else "constant")
            way = self._names.since_argument(way, self._user)  # Its name is for what it was by then.
        else:
            term = Omitted()
            if source and source.kind == "op" and source.left_out not in ("", "hidden") and depth:
                with suppress(CannotBeWritten):
                    term = self._part(self._applied(source, depth - 1), origin)
            if isinstance(term, Omitted) or size_of(term) > _ROOM_OF_CONSTANT:
                kind = "mask" if given.dtype == "bool" else "indices" if "int" in given.dtype else "tensor"
                term = self._named("…" if given.requires_grad else kind, origin, "constant")
        return self._reshaped(term, way, is_all_said=False)

    def _number_in(self, source: Unit, depth: int) -> Term | None:
        """Give the term of a constant that is one number, if that is short and says how it came about."""
        call = self._origins.call(source)
        arguments = call and arguments_of(call)
        if not arguments or not depth or source.shape is None or any(size != 1 for size in source.shape):
            return None
        if (number := filling(source.name, arguments)) is not None:
            return self._numbers.in_terms(source, [Plain(number)])[0]
        term = self._applied(source, depth - 1)
        return term if Omitted() not in all_terms(term) and size_of(term) <= _ROOM_OF_CONSTANT else None

    def _named(self, name: str, tensor: int, role: Literal["weight", "buffer", "constant"]) -> Symbol:
        while self._other_names.setdefault(name, tensor) != tensor and name != "…":
            name += "\N{PRIME}"
        return Symbol(name, role, tensor)

    def _part(self, term: Term, tensor: int) -> Term:
        return part_of(term, self._tensors[tensor].place)

    def _form(self, way: Sequence[int]) -> object:
        """Give a key that is equal for the ways that end in the same operand."""
        moves = []
        for tensor, earlier in pairwise(way):
            unit = self._origins.unit(tensor)
            assert unit
            is_moved = is_transpose(unit.name) or self._tensors[tensor].shape != self._tensors[earlier].shape
            if is_moved and not (tensor == way[0] and self._is_turned(tensor)):
                call = self._origins.call(unit)
                moves.append(
                    (self._tensors[tensor].shape, call and is_transpose(unit.name) and call.arguments)
                )
        return tuple(moves)

    def _is_turned(self, tensor: int) -> bool:
        """Say whether a tensor is another's transpose, and has no name as that."""
        unit, given = self._origins.unit(tensor), self._tensors[tensor]
        call = unit and self._origins.call(unit)
        is_named = given.variables or given.library_variables
        return bool(unit and call and not is_named and swaps_last_two(unit.name, call, given.shape))

    def _is_own_axis(self, unit: Unit, later: Sequence[int]) -> bool:
        """Say whether an equation's own statement adds an axis to its operand, as in ``a[:, None] - b``."""
        if not self._units.is_formulas or unit.name not in _SHORT_MOVES or unit.statement is None:
            return False
        return unit.statement == self._statement and all(
            self._tensors[at].shape == unit.shape for at in later
        )

    def _reshaped(self, term: Term, way: Sequence[int], *, is_all_said: bool) -> Term:
        """Give a term with what was done to it on its way.

        Unless ``is_all_said``, a reshape goes without saying: an edge shows it, or it only fits a weight.
        """
        for earlier, tensor in pairwise(way[::-1]):
            unit, before, after = self._origins.unit(tensor), self._tensors[earlier], self._tensors[tensor]
            if not unit or not (call := self._origins.call(unit)):
                continue
            is_moved = before.shape != after.shape or is_transpose(unit.name)
            if unit.name in ("detach", "data") and "int" not in before.dtype:
                term = applied("detach", [term])
            elif "float" in before.dtype and "float" not in after.dtype and "complex" not in after.dtype:
                term = applied("to", [term, Plain(Dtype(after.dtype))])
            elif (is_all_said and swaps_last_two(unit.name, call, after.shape)) or (
                tensor == way[0] and self._is_turned(tensor)
            ):
                self.transposed.add(tensor)
                term = applied("mT", [term])
            elif unit.name == "broadcast_tensors" or (len(call.inputs) > 1 and unit.name != "getitem"):
                continue
            elif len(call.inputs) > 1:  # It picks rows of a weight.
                term = self._applied(unit, _DEEPEST_CONSTANT - 1, term)
            elif is_moved and (is_all_said or self._is_own_axis(unit, way[: way.index(tensor)])):
                self.transposed.add(tensor)
                term = self._applied(unit, _DEEPEST_CONSTANT - 1, term)
            elif is_resize(unit.name) and not keeps_size(before.shape, after.shape):  # part of a weight
                term = self._part(self._applied(unit, 0, term), tensor)
        return term

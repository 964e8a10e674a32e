"""What a box of loose operations computes, as a formula that is built from the recorded calls."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from ....graph.arguments import Arguments, Dtype, NotRecorded, TensorArgument, arguments_of
from ....graph.model import ForwardCall
from ...folding.layer_kinds import is_resize, is_transpose, kind_of_operation
from ...folding.naming import without_numbers
from ...folding.spans import Span, only_part
from ..folding.origins import Origins
from ..folding.reshapes import keeps_size, swaps_last_two
from ..folding.statements import has_own_box
from ..folding.units import ModelUnits, Unit
from ..folding.variables import is_vague, library_name
from .operands import LETTERS, OperandNames
from .signatures import as_product, as_written
from .terms import (
    Applied,
    Omitted,
    Plain,
    Symbol,
    Term,
    all_terms,
    applied,
    edge_operands,
    in_common,
    picks_from_weight,
    shortened,
    size_of,
)

# In characters: for a box, for a tooltip, and for a mask or the like that has no name.
_ROOM, _MOST_ROOM, _ROOM_OF_CONSTANT = 104, 300, 28
_DEEPEST_CONSTANT = 3
_MOST_ITEMS, _MOST_SUMMED = 6, 4
_STEPS_COMPARED = 32  # at each end of a long loop
_LONGEST_NAME, _LONGEST_RESULT, _LONGEST_INDEX = 24, 20, 40
_JOINS = ("cat", "stack")


class Formula(Struct, frozen=True):
    name: str  # of its result, if that has one
    term: Term
    whole: Term  # with the inner terms that there is no room for
    transposed: frozenset[int]  # the tensors that arrive transposed, which the formula says itself

    @property
    def operands(self) -> list[Symbol]:
        """Give those that come along an edge."""
        return edge_operands(self.term)

    @property
    def indexed(self) -> list[int | None]:
        """Give the tensors of which it picks a part."""
        picks = (
            own for own in all_terms(self.term) if isinstance(own, Applied) and own.function == "getitem"
        )
        return [table.tensor for pick in picks if isinstance(table := pick.arguments[0], Symbol)]

    @property
    def addend(self) -> Term | None:
        """Give the weight or the buffer, or the slice of one, if all that it does is to add that."""
        term = self.whole
        if not isinstance(term, Applied) or term.function != "add" or not term.is_operator:
            return None
        others = [argument for argument in term.arguments if argument not in self.operands]
        if len(others) != 1 or size_of(table := others[0]) > _LONGEST_NAME:
            return None
        if isinstance(table, Applied) and table.function == "getitem":
            table = table.arguments[0]
        return others[0] if isinstance(table, Symbol) and table.role in ("weight", "buffer") else None


class _CannotBeWritten(Exception):
    """The arguments of a call are unknown, or don't tell all that it depends on."""


class Formulas:
    def __init__(self, units: ModelUnits, origins: Origins) -> None:
        self._units, self._origins, self._names = units, origins, OperandNames(units, origins)
        self._of_span = cache(self._build)

    def of(self, shown: Span, steps: Sequence[Span]) -> Formula | None:
        """Give the formula that holds for all that a box stands for, if that says more than a name does."""
        shown = only_part(shown)
        if shown.kind not in ("unit", "statement") or not (formula := self._of_span(shown)):
            return None
        whole, transposed = formula.whole, set(formula.transposed)
        if len(steps) > 2 * _STEPS_COMPARED:
            steps = [*steps[:_STEPS_COMPARED], *steps[-_STEPS_COMPARED:]]
        for step in map(only_part, steps):
            if step is not shown and step.kind == shown.kind and (other := self._of_span(step)):
                if (
                    other.name
                    and formula.name
                    and without_numbers(other.name) != without_numbers(formula.name)
                ):
                    return None  # They are different statements, which only happen to be alike.
                whole = in_common(whole, other.whole)
                transposed |= other.transposed
        if not isinstance(whole, Applied) or _is_long_sum(whole):
            return None
        if not formula.name and shown.size == 1 and _is_bare(whole):
            return None
        # Such a term can't be broken into lines, and is the first to be cut down.
        has_long_index = any(
            picks_from_weight(term) and size_of(term) > _LONGEST_INDEX for term in all_terms(whole)
        )
        room = min(_ROOM, size_of(whole) - 1) if has_long_index else _ROOM
        return Formula(formula.name, shortened(whole, room), whole, frozenset(transposed))

    def _build(self, span: Span) -> Formula | None:
        inside = self._units.shown_within(span)
        last = inside[-1]
        if span.size == 1 and (kind_of_operation(last.name) or last.marks):
            return None
        results = self._origins.results(last)
        if not results or not (call := self._origins.call(last)) or not arguments_of(call):
            return None
        name = last.variables[0] if last.variables else ""
        if not name and len(results) == 1 and not (span.size == 1 and _goes_by_name(last.name)):
            names = map(library_name, self._units.forward.tensors[results[0]].library_variables)
            name = next((name for name in names if not is_vague(name) and len(name) <= _LONGEST_RESULT), "")
        builder = _Builder(self._units, self._origins, self._names, inside)
        try:
            term = builder.whole()
        except _CannotBeWritten:
            return None
        place = self._units.forward.tensors[results[0]].place
        if name and len(results) == 1:
            term = _part_of(term, place)
        return Formula(name, term, term, frozenset(builder.transposed))


def _part_of(term: Term, place: int | None) -> Term:
    """Give one of a call's results. A maximum is understood to be its values."""
    is_values = place == 0 and isinstance(term, Applied) and term.function in ("max", "min")
    return term if place is None or is_values else applied("getitem", [term, Plain(place)])


def _goes_by_name(function: str) -> bool:
    return function in _JOINS or has_own_box(function)


def _is_long_sum(term: Applied) -> bool:
    """Say whether it only adds up edges that are many, or of which several have mere letters for names."""
    functions = {inner.function for inner in all_terms(term) if isinstance(inner, Applied)}
    operands = [inner for inner in all_terms(term) if not isinstance(inner, Applied)]
    edges = edge_operands(term)
    are_nameless = len(edges) == len(operands) and sum(edge.name in LETTERS for edge in edges) > 1
    is_sum = functions == {"add"} and term.is_operator
    return is_sum and (len(edges) > _MOST_SUMMED or are_nameless)


def _is_bare(term: Applied) -> bool:
    """Say whether the function's name and the edges into its box say it all."""
    operands = [inner for inner in all_terms(term) if isinstance(inner, Symbol)]
    if term.function in _JOINS:
        return all(operand.role == "edge" for operand in operands)
    if has_own_box(term.function):
        return all(operand.role != "weight" for operand in operands)
    return not term.is_operator and len(term.arguments) == 1 and term.arguments[0] in edge_operands(term)


class _Builder:
    """The terms of one box."""

    def __init__(self, units: ModelUnits, origins: Origins, names: OperandNames, inside: Sequence[Unit]):
        self._units, self._origins, self._names = units, origins, names
        self._tensors, self._inside, self._user = units.forward.tensors, inside, inside[-1]
        self._entering = {taken.result for unit in inside for taken in unit.inputs}
        self._made: dict[Unit, Term] = {}
        self._used: set[Unit] = set()
        self._ways: dict[int, list[int]] = {}  # by the tensor that a box outside gave: the first that arrived
        self._forms: dict[int, set[object]] = {}  # and the ways in which it was reshaped
        self._edge_names: dict[int, str] = {}
        self._other_names: dict[str, int] = {}
        self.transposed: set[int] = set()

    def whole(self) -> Term:
        # The first round finds what enters, which the second has names for.
        self._build_all()
        if len(self._used) < len(self._inside) - 1:
            raise _CannotBeWritten  # it has several results, as a list has
        names = self._names.of_edges(list(self._ways.values()), self._user, set(self._other_names))
        self._edge_names = dict(zip(self._ways, names, strict=True))
        self.transposed.clear()
        return self._build_all()

    def _build_all(self) -> Term:
        self._made.clear()
        for unit in self._inside:
            self._made[unit] = shortened(self._applied(unit, _DEEPEST_CONSTANT), _MOST_ROOM)
        return self._made[self._user]

    def _applied(self, unit: Unit, depth: int, first: Term | None = None) -> Term:
        """Give the term of a unit's call. ``first`` is that of its tensor, if the caller knows it."""
        if not (call := self._origins.call(unit)):
            raise _CannotBeWritten
        if not (arguments := arguments_of(call)):
            if not unit.marks:
                raise _CannotBeWritten
            given = (tensor for tensor in call.inputs if self._origins.position(tensor) is not None)
            return applied(unit.name, [*(self._tensor(tensor, depth) for tensor in given), Omitted()])
        if first is None and len(_places_in(arguments)) < len(set(call.inputs)):
            raise _CannotBeWritten  # it writes to a view, or reads one whose base was written to
        is_condition = bool(call.inputs) and self._tensors[call.inputs[0]].dtype in ("bool", "uint8")
        function, values, keywords = as_written(unit.name, arguments, starts_with_mask=is_condition)
        terms = [self._value(value, call, depth, first) for value in values]
        if function == "add" and terms[1:] == [Plain(0)]:  # with which sum() and a running total begin
            return terms[0]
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
            return applied("[]" if isinstance(value, list) else "()", items)
        if isinstance(value, NotRecorded):
            return Omitted()
        if isinstance(value, float) and self._is_eps(value):
            return Symbol("eps", "setting")
        return Plain(value)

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
            return self._reshaped(self._part(self._made[source], origin), way, is_all_said=True)
        if source and not source.left_out and origin in self._entering:
            self._ways.setdefault(origin, way)
            forms = self._forms.setdefault(origin, set())
            forms.add(self._form(way))
            operand = Symbol(self._edge_names.get(origin, ""), "edge", origin)
            # To say "x - x" of x[:, None] - x[None] would be false.
            return self._reshaped(operand, way, is_all_said=len(forms) > 1)
        return self._without_edge(way, source, depth)

    def _without_edge(self, way: Sequence[int], source: Unit | None, depth: int) -> Term:
        """Give the term of a weight, a buffer or a constant, or of a mask that was made of indices."""
        origin = way[-1]
        given = self._tensors[origin]
        if origin in self._names.causal_masks:
            term: Term = self._named("causal_mask", origin, "constant")
        elif given.role in ("parameter", "buffer"):
            name = self._names.of_weight(origin, self._user) or given.role
            term = self._named(name, origin, "weight" if given.role == "parameter" else "buffer")
        elif name := self._names.of_constant(way, self._user):
            term = self._named(name, origin, "weight" if given.requires_grad else "constant")
            way = self._names.since_argument(way, self._user)  # Its name is for what it was by then.
        else:
            term = Omitted()
            if source and source.kind == "op" and source.left_out not in ("", "hidden") and depth:
                with suppress(_CannotBeWritten):
                    term = self._part(self._applied(source, depth - 1), origin)
            if isinstance(term, Omitted) or size_of(term) > _ROOM_OF_CONSTANT:
                kind = "mask" if given.dtype == "bool" else "indices" if "int" in given.dtype else "tensor"
                term = self._named("…" if given.requires_grad else kind, origin, "constant")
        return self._reshaped(term, way, is_all_said=False)

    def _named(self, name: str, tensor: int, role: Literal["weight", "buffer", "constant"]) -> Symbol:
        while self._other_names.setdefault(name, tensor) != tensor and name != "…":
            name += "\N{PRIME}"
        return Symbol(name, role, tensor)

    def _part(self, term: Term, tensor: int) -> Term:
        return _part_of(term, self._tensors[tensor].place)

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

    def _reshaped(self, term: Term, way: Sequence[int], *, is_all_said: bool) -> Term:
        """Give a term with what was done to it on its way.

        Unless ``is_all_said``, a reshape goes without saying: an edge shows it, or it only fits a weight.
        """
        for earlier, tensor in pairwise(way[::-1]):
            unit, before, after = self._origins.unit(tensor), self._tensors[earlier], self._tensors[tensor]
            if not unit or not (call := self._origins.call(unit)):
                continue
            is_moved = before.shape != after.shape or is_transpose(unit.name)
            if unit.name in ("detach", "data"):
                term = applied("detach", [term])
            elif "float" in before.dtype and "float" not in after.dtype and "complex" not in after.dtype:
                term = applied("to", [term, Plain(Dtype(after.dtype))])
            elif is_all_said and swaps_last_two(unit.name, call, after.shape):
                term = applied("mT", [term])
            elif tensor == way[0] and self._is_turned(tensor):
                self.transposed.add(tensor)
                term = applied("mT", [term])
            elif unit.name == "broadcast_tensors" or (len(call.inputs) > 1 and unit.name != "getitem"):
                continue
            elif len(call.inputs) > 1 or (is_all_said and is_moved):  # The first picks rows of a weight.
                term = self._applied(unit, _DEEPEST_CONSTANT - 1, term)
            elif is_resize(unit.name) and not keeps_size(before.shape, after.shape):  # part of a weight
                term = self._part(self._applied(unit, 0, term), tensor)
        return term


def _places_in(arguments: Arguments) -> set[int]:
    values, places = [*arguments.positional, *arguments.keywords.values()], set()
    for value in values:
        if isinstance(value, TensorArgument):
            places.add(value.place)
        elif isinstance(value, list | tuple):
            values += value
    return places

"""What a box of loose operations computes, as a formula that is built from the recorded calls."""

from collections.abc import Sequence
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from ....graph.arguments import arguments_of
from ...folding.layer_kinds import kind_of_operation
from ...folding.naming import without_numbers
from ...folding.spans import Span, only_part
from ..folding.origins import Origins
from ..folding.statements import has_own_box
from ..folding.units import ModelUnits
from ..folding.variables import LETTERS, is_vague, library_name
from .named_numbers import NamedNumbers
from .operands import OperandNames
from .term_builder import CannotBeWritten, TermBuilder, part_of
from .terms import (
    Applied,
    Symbol,
    Term,
    all_terms,
    edge_operands,
    in_common,
    picks_from_weight,
    renamed,
    shortened,
    size_of,
)

# In characters: for a box, and for one in a figure that has only formulas.
_ROOM, _ROOM_OF_EQUATION = 104, 170
_MOST_SUMMED = 4
_STEPS_COMPARED = 32  # at each end of a long loop
_LONGEST_NAME, _LONGEST_RESULT, _LONGEST_INDEX = 24, 20, 40
_JOINS = ("cat", "stack")


class Formula(Struct, frozen=True):
    name: str  # of its result, if that has one
    term: Term
    whole: Term  # with the inner terms that there is no room for
    transposed: frozenset[int] = frozenset()  # the tensors whose last reshape the formula says itself
    earlier: tuple["Formula", ...] = ()  # the equations above it in its box
    is_wide: bool = False  # Its figure has only formulas, so it may take long lines.

    @property
    def equations(self) -> tuple["Formula", ...]:
        return *self.earlier, self

    @property
    def names(self) -> list[str]:
        """Give those of the results of all its equations."""
        return [name for equation in self.equations for name in equation.name.split(", ")]

    @property
    def symbols(self) -> list[Symbol]:
        terms = (term for equation in self.equations for term in all_terms(equation.term))
        return [term for term in terms if isinstance(term, Symbol)]

    @property
    def operands(self) -> list[Symbol]:
        """Give those that come along an edge."""
        return edge_operands(*(equation.term for equation in self.equations))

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


class Formulas:
    def __init__(self, units: ModelUnits, origins: Origins) -> None:
        self._units, self._origins, self._names = units, origins, OperandNames(units, origins)
        self._numbers = NamedNumbers(units)
        self._of_span = cache(self._build)

    def of(self, shown: Span, steps: Sequence[Span]) -> Formula | None:
        """Give the formula that holds for all that a box stands for, if that says more than a name does."""
        shown = only_part(shown)
        is_written = shown.kind in ("unit", "statement") or self._units.paragraph_of(shown) is not None
        if not is_written or not (formula := self._of_span(shown)):
            return None
        if len(steps) > 2 * _STEPS_COMPARED:
            steps = [*steps[:_STEPS_COMPARED], *steps[-_STEPS_COMPARED:]]
        if self._units.is_formulas:
            return self._of_paragraph(shown, formula, steps)
        formula = self._for_all(formula, steps)
        whole, transposed = formula.whole, set(formula.transposed)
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

    def _for_all(self, shown: Formula, steps: Sequence[Span]) -> Formula:
        """Give a formula without its names, if steps that stand side by side each have their own."""
        if len(steps) < 2 or steps[0].kind != "step" or self._units.feeds(*steps[:2]):
            return shown
        formulas = filter(None, (self._of_span(own) for own in map(only_part, steps) if own.kind != "step"))
        names = {" ".join([own.name, *(operand.name for operand in own.operands)]) for own in formulas}
        if len(set(map(without_numbers, names))) < 2 or len(shown.operands) > len(LETTERS):
            return shown
        term = renamed(shown.whole, dict(zip(shown.operands, LETTERS, strict=False)))
        return replace(shown, name="", term=term, whole=term)

    def _of_paragraph(self, shown: Span, formula: Formula, steps: Sequence[Span]) -> Formula | None:
        wholes = [equation.whole for equation in formula.equations]
        for step in map(only_part, steps):
            other = self._of_span(step) if step is not shown and step.kind == shown.kind else None
            if other and len(other.equations) == len(wholes):
                wholes = list(map(in_common, wholes, (equation.whole for equation in other.equations)))
        *earlier, last = (
            Formula(equation.name, shortened(whole, _ROOM_OF_EQUATION), whole)
            for equation, whole in zip(formula.equations, wholes, strict=True)
        )
        return replace(last, transposed=formula.transposed, earlier=tuple(earlier), is_wide=True)

    def _build_paragraph(self, span: Span) -> Formula | None:
        parts = span.children if span.kind == "statement" else [span]
        if self._units.paragraph_of(parts[0]) is None:
            return None
        builder = TermBuilder(self._units, self._origins, self._names, self._numbers, span)
        try:
            *earlier, last = (Formula(name, term, term) for name, term in builder.equations())
        except CannotBeWritten:
            return None
        return replace(last, transposed=frozenset(builder.transposed), earlier=tuple(earlier))

    def _build(self, span: Span) -> Formula | None:
        inside = self._units.shown_within(span)
        last = inside[-1]
        if self._units.is_formulas:
            return self._build_paragraph(span)
        if span.size == 1 and (kind_of_operation(last.name) or last.marks):
            return None
        results = self._origins.results(last)
        if not results or not (call := self._origins.call(last)) or not arguments_of(call):
            return None
        name = last.variables[0] if last.variables else ""
        if not name and len(results) == 1 and not (span.size == 1 and _goes_by_name(last.name)):
            names = map(library_name, self._units.forward.tensors[results[0]].library_variables)
            name = next((name for name in names if not is_vague(name) and len(name) <= _LONGEST_RESULT), "")
        builder = TermBuilder(self._units, self._origins, self._names, self._numbers, span)
        try:
            term = builder.whole()
        except CannotBeWritten:
            return None
        place = self._units.forward.tensors[results[0]].place
        if name and len(results) == 1:
            term = part_of(term, place)
        return Formula(name, term, term, frozenset(builder.transposed))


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

"""The facts of boxes and edges, with the author's words in place of the code's names.

This comes last, since what is said once or twice is settled by the code's own names.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from ....graph.model import Node
from ...facts.sharing import Sharing
from ...folding.layer_kinds import kind_of_operation
from ...folding.regions import Region
from ...folding.spans import Span, only_part
from ...folding.words import Given, loop_variables
from ...latex import at_step, with_step
from ..folding.folded import FoldedModel, ModelBox
from ..folding.origins import Origins
from ..folding.traits import kind_by_class
from ..folding.units import Unit
from ..folding.worded import of_span, of_unit, variables_of
from .boxes import BoxFacts
from .descriptions import Description, Operation, Word
from .edges import EdgeFacts
from .formulas import Formula
from .parameters import weight_name
from .tensors import TensorFacts
from .terms import Applied, Symbol, Term

_MOST_LISTED = 4
_MAIN_KINDS = ("attention", "recurrent", "conv", "embedding", "linear", "norm", "pool", "activation")


class BoxWords(Struct, frozen=True, kw_only=True):
    """What else the author's words mean for a box."""

    fill: str
    called: tuple[str, ...]  # the names that Find and links know it by
    # The code's own names, as far as the author's have taken their place.
    class_name: str
    operation: Word | None
    contents: Sequence[str]  # the classes and operations in a group
    variables: Sequence[str]
    is_step_again: bool = False  # with the weights of an earlier step, which the footer says once for all


class Rewording:
    def __init__(self, folded: FoldedModel) -> None:
        self._folded, self._units, self._words = folded, folded.units, folded.units.words
        self._names = self._words.names
        self._inputs = {(edge.tail, edge.head): edge.inputs for edge in folded.edges}

    def box(self, facts: BoxFacts, region: Region) -> tuple[BoxFacts, BoxWords]:
        span, description = only_part(region.shown_step), facts.description
        last, own = self._units.shown_within(span)[-1], list(variables_of(self._units, span))
        variables = tuple(
            self._variable(name, last, last) for name in description.variables or facts.variables
        )
        formula = description.formula and self._formula(description.formula, last)
        is_loose = span.kind in ("unit", "statement") and not facts.sign
        if formula and description.formula and formula.name != description.formula.name:
            description = replace(
                description, given=Given(formula.name), formula=formula, variables=variables
            )
        elif is_loose and variables != (description.variables or facts.variables):
            description = replace(description, given=Given(", ".join(variables)), variables=variables)
            facts = replace(facts, variables=())
        elif title := description.given:
            text = with_step(title.text, last.step, is_variable=False) if last.step else title.text
            description = replace(description, given=Given(text), formula=None, variables=())
            facts = replace(facts, variables=variables)
        else:
            description = replace(description, formula=formula)
        if facts.addend:
            facts = replace(facts, addend=self._term(facts.addend, last))
        is_step_again = last.step > 1 and facts.sharing == Sharing("same")
        worded = replace(
            facts,
            sharing=None if is_step_again else facts.sharing,
            description=description,
            weights=[self._weights.get(name, name) for name in facts.weights],
            values_of=[self._with_variables(node, last) for node in facts.values_of],
        )
        return worded, replace(self._box_words(facts.description, span, own), is_step_again=is_step_again)

    def _box_words(self, description: Description, span: Span, variables: Sequence[str]) -> BoxWords:
        units, title = self._units, description.given
        named = [name for name in variables if name in self._names.variables or name in self._words.unrolled]
        given = [title, *map(self._names.variables.get, named)]
        is_group = span.group is not None
        return BoxWords(
            fill=self._fill(span, variables) or (self._main_kind(span) if is_group else ""),
            called=tuple(name for one in given if one for name in one.names),
            class_name=units.class_of(span) if title else "",
            operation=description.word
            if title and span.kind == "unit" and isinstance(description, Operation)
            else None,
            contents=list(dict.fromkeys(self._contents(span))) if is_group else (),
            variables=named,
        )

    def _contents(self, span: Span) -> Iterator[str]:
        for part in span.children:
            if part.kind == "unit":
                yield self._units.sequence[part.start].name
            elif name := self._units.class_of(part) or self._units.function_of(part):
                yield name
            else:
                yield from self._contents(part)

    def _main_kind(self, group: Span) -> str:
        """Give the kind of layer whose colour a group takes."""
        kinds = {kind_of_operation(unit.name) for unit in self._units.shown_within(group)}
        kinds.update(kind_by_class(self._units, part) for part in group.children)
        return next((kind for kind in _MAIN_KINDS if kind in kinds), "")

    def tensor(self, facts: TensorFacts, box: ModelBox) -> TensorFacts:
        given = [
            of_unit(self._units, self._names, unit) or self._given_to_stub(unit, name)
            for unit, name in zip(box.tensors, facts.names, strict=True)
        ]
        texts = [self._tensor(*parts) for parts in zip(box.tensors, facts.names, given, strict=True)]
        called = tuple(dict.fromkeys(name for one in given if one for name in one.names))
        return replace(facts, texts=texts, called=called) if texts != list(facts.names) else facts

    def edge(self, facts: EdgeFacts, *, is_operand: bool) -> EdgeFacts:
        if not facts.variable and not facts.arguments:
            return replace(facts, arguments=self._listed(facts)) if facts.tensors > 1 else facts
        taken = self._inputs[facts.tail, facts.head][-1]
        source, user = self._units.sequence[taken.source], self._units.sequence[taken.user]
        variable = self._variable(facts.variable, source, user)
        arguments = [self._variable(name, source, user) for name in facts.arguments]
        # A formula needs its operand's name. Otherwise the author's says more than "query" does.
        if variable != facts.variable and not is_operand:
            arguments = []
        return replace(facts, given=variable if variable != facts.variable else "", arguments=arguments)

    def _listed(self, edge: EdgeFacts) -> list[str]:
        """Give the variables of the tensors that a group hands on, if each has one."""
        region, sequence = self._folded.boxes[edge.tail].region, self._units.sequence
        names = {}
        for taken in self._inputs[edge.tail, edge.head] if region and region.kind == "group" else ():
            source = sequence[taken.source]
            if name := source.parts.get(taken.result) or "".join(source.variables):
                names[name] = self._variable(name, source, sequence[taken.user])
        return list(names.values()) if len(names) == edge.tensors <= _MOST_LISTED else []

    def _variable(self, name: str, source: Unit, user: Unit) -> str:
        """Give the text for a variable, with the step that gave its value if that is in an unrolled loop."""
        given = self._names.variables.get(name) or self._given_to_maker(name, source, user)
        text, is_unrolled = given.text if given else name, name in self._words.unrolled
        if source.step or (is_unrolled and self._step_of_users.get(source) == {1}):
            return with_step(text, source.step, is_variable=is_unrolled)
        if user.step:
            return with_step(text, user.step, is_variable=False)
        if name in self._loop_variables and self._is_from_step_before(source, user):
            return at_step(text, -1, is_offset=True) or text
        return text

    def _is_from_step_before(self, source: Unit, user: Unit) -> bool:
        """Say whether a unit in a repeat that is rolled up takes what was there when its step began."""
        made, used = self._positions[source], self._positions[user]
        return any(made < step.start <= used < step.end for step in self._rolled_steps)

    @cached_property
    def _rolled_steps(self) -> list[Span]:
        regions = (region for box in self._folded.boxes for region in (*box.series, box.region) if region)
        return [step for region in set(regions) if region.kind == "repeat" for step in region.steps]

    @cached_property
    def _positions(self) -> dict[Unit, int]:
        return {unit: position for position, unit in enumerate(self._units.sequence)}

    @cached_property
    def _loop_variables(self) -> set[str]:
        return loop_variables(self._units.graph) & self._names.variables.keys()

    def _given_to_maker(self, name: str, source: Unit, user: Unit) -> Given | None:
        """Give the text of the module that a tensor is named after, as in ``mu = self.mu(h)``."""
        calls, call = self._units.calls, source.call
        while call is not None and calls[call].caller != user.call:
            call = calls[call].caller
        given = None if call is None else self._names.calls.get(call)
        # A text that other modules have too would make two tensors look like one.
        return given if given and self._attributes[given] == {name} else None

    @cached_property
    def _attributes(self) -> dict[Given, set[str]]:
        """Give the attribute names of the modules that have each text."""
        attributes = defaultdict[Given, set[str]](set)
        for call, given in self._names.calls.items():
            attributes[given].add(self._units.calls[call].name.rpartition(".")[2])
        return attributes

    def _given_to_stub(self, unit: Unit, name: str) -> Given | None:
        """Give the text for what enters or leaves a block, by its name there or else by what it is."""
        if unit.name or not unit.inputs:
            return None
        taken, sequence = unit.inputs[0], self._units.sequence
        other = sequence[taken.source if unit.kind == "input" else taken.user]
        is_named_after_it = other.kind != "op" and name in (other.name, weight_name(other.name))
        return (
            of_unit(self._units, self._names, other) if is_named_after_it else self._names.variables.get(name)
        )

    def _tensor(self, unit: Unit, name: str, given: Given | None) -> str:
        text, is_unrolled = given.text if given else name, name in self._words.unrolled
        if unit.kind != "output" and name in self._loop_variables and not is_unrolled:
            return at_step(text, 0) or text
        if unit.kind == "output":
            steps = {self._units.sequence[taken.source].step for taken in unit.inputs} - {0}
        else:
            steps = self._step_of_users.get(unit, set())
            steps = {0} if is_unrolled and steps == {1} else steps
        return with_step(text, min(steps), is_variable=is_unrolled) if len(steps) == 1 else text

    @cached_property
    def _step_of_users(self) -> dict[Unit, set[int]]:
        sequence, steps = self._units.sequence, defaultdict[Unit, set[int]](set)
        for taken in self._units.shown_inputs if self._words.unrolled else ():
            if step := sequence[taken.user].step:
                steps[sequence[taken.source]].add(step)
        return steps

    def _with_variables(self, node: Node, unit: Unit) -> Node:
        return replace(node, variables=tuple(self._variable(name, unit, unit) for name in node.variables))

    def _fill(self, span: Span, variables: Sequence[str]) -> str:
        fills = self._words.fills
        by_variable = (fills.variables[name] for name in variables if name in fills.variables)
        return of_span(self._units, fills, span) or next(by_variable, "") or self._fill_of_parts(span)

    def _fill_of_parts(self, span: Span) -> str:
        """Give the fill of a box's modules if it holds nothing else, as a stage holds only its blocks."""
        fills = self._words.fills.calls
        own = {
            (part.kind == "module" and fills.get(part.call or 0)) or self._fill_of_parts(part)
            for part in (span.children if fills else ())
        }
        return own.pop() if len(own) == 1 else ""

    def _formula(self, formula: Formula, last: Unit) -> Formula:
        name = self._variable(formula.name, last, last)
        return replace(
            formula, name=name, term=self._term(formula.term, last), whole=self._term(formula.whole, last)
        )

    def _term(self, term: Term, user: Unit) -> Term:
        if isinstance(term, Applied):
            arguments = tuple(self._term(argument, user) for argument in term.arguments)
            return replace(term, arguments=arguments, given=self._operations.get(term.function, ""))
        if not isinstance(term, Symbol) or term.tensor is None:
            return term
        source, given = self._origins.unit(term.tensor), self._names.tensors.get(term.tensor)
        if source and source.kind != "op" and term.name in (source.name, weight_name(source.name)):
            return replace(term, name=self._tensor(source, term.name, given))
        if given and term.role != "edge":
            return replace(term, name=given.text)
        return replace(term, name=self._variable(term.name, source or user, user))

    @cached_property
    def _origins(self) -> Origins:
        return Origins(self._units)

    @cached_property
    def _operations(self) -> dict[str, str]:
        """Give the text for each function that has one."""
        units = (unit for unit in self._units.sequence if unit.kind == "op")
        return {unit.name: given.text for unit in units if (given := of_unit(self._units, self._names, unit))}

    @cached_property
    def _weights(self) -> dict[str, str]:
        """Give the text for each short name of a weight, if all the weights with that name have it."""
        texts: dict[str, set[Given | None]] = defaultdict(set)
        for index, tensor in enumerate(self._units.forward.tensors):
            if tensor.maker is None and tensor.name:
                texts[weight_name(tensor.name)].add(self._names.tensors.get(index))
        return {name: given.text for name, (given, *others) in texts.items() if given and not others}

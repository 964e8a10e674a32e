"""The equations of a documented loss or layer.

An equation is a statement of the code, with the earlier ones written into it that only prepared it.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ....graph.arguments import arguments_of
from ...folding.layer_kinds import kind_of_operation
from ...folding.spans import Input
from .parts import Body, BodyPart, DocumentedCode
from .variables import is_vague

# In characters: for one statement, and for several that are written as one.
_LONGEST_STATEMENT, _LONGEST_JOINED = 130, 54
_SIGNS = ("add", "sub", "mul", "div", "pow", "neg", "getitem")
_LONGEST_ARGUMENT = 12
_SLICE = re.compile(r"slice\([^)]*\)")


class Equation(NamedTuple):
    parts: tuple[BodyPart, ...]  # in the order in which they ran
    length: int  # roughly, in characters

    @property
    def last(self) -> BodyPart:
        return self.parts[-1]


def equations_of(code: DocumentedCode, body: Body) -> list[Equation]:
    """Give a body's equations in the order of the code, but a constant just before its first use."""
    return _with_late_constants(_Terms(code, body).equations(), body)


def by_depth(equations: Sequence[Equation], body: Body) -> list[Equation]:
    """Give the equations with each as early as its operands allow, so that two branches go in step."""
    of_part, depths = (
        {part: equation for equation in equations for part in equation.parts},
        dict[BodyPart, int](),
    )
    for equation in equations:
        sources = (body.part_at(taken.source) for part in equation.parts for taken in part.inputs)
        earlier = (of_part[source].last for source in sources if source and source not in equation.parts)
        depths[equation.last] = max((depths[last] + 1 for last in earlier), default=0)
    return _with_late_constants(sorted(equations, key=lambda equation: depths[equation.last]), body)


def _with_late_constants(equations: Sequence[Equation], body: Body) -> list[Equation]:
    order, of_part = list(equations), {part: equation for equation in equations for part in equation.parts}
    for equation in reversed(equations):
        sources = (body.part_at(taken.source) for part in equation.parts for taken in part.inputs)
        users = [of_part[user] for taken in equation.last.uses if (user := body.part_at(taken.user))]
        if users and all(source in equation.parts for source in sources):
            order.remove(equation)
            order.insert(min(map(order.index, users)), equation)
    return order


class _Terms:
    """Which parts of a body are terms of others."""

    def __init__(self, code: DocumentedCode, body: Body) -> None:
        self._code, self._body, self._sequence = code, body, code.units.sequence
        self._into: dict[BodyPart, BodyPart] = {}
        self._lengths = {part: self._length(part) for part in body.parts}
        self._firsts = {part.site: part.start for part in reversed(body.parts)}

    def equations(self) -> list[Equation]:
        # First the code's own statements, so that none is cut for the sake of one before it.
        for joins, room in ((self._is_term, _LONGEST_STATEMENT), (self._only_prepares, _LONGEST_JOINED)):
            for part in self._body.parts:
                if part not in self._into and (user := self._only_user(part)):
                    end = self._end_of(user)
                    length = self._lengths[end] + self._lengths[part] - self._length_of_name(part.uses[0])
                    if length <= room and joins(part, user):
                        self._into[part], self._lengths[end] = end, length
        members: dict[BodyPart, list[BodyPart]] = {
            part: [] for part in self._body.parts if part not in self._into
        }
        for part in self._body.parts:
            members[self._end_of(part)].append(part)
        return [Equation(tuple(parts), self._lengths[end]) for end, parts in members.items()]

    def _end_of(self, part: BodyPart) -> BodyPart:
        while part in self._into:
            part = self._into[part]
        return part

    def _only_user(self, part: BodyPart) -> BodyPart | None:
        """Give the part that a result could be written into, which it can't if it would be there twice."""
        users = {self._body.part_at(taken.user) for taken in part.uses}
        user = users.pop() if len(users) == 1 else None
        if not user or self._code.is_apart(part) or self._code.is_apart(user):
            return None
        if not (part.is_written and user.is_written):
            return None
        unit, taken = self._sequence[part.start], part.uses[0]
        is_asked = unit.tag or not self._code.units.words.variables.isdisjoint(self._code.variables(taken))
        if is_asked or (part.is_operation and unit.name == "setitem"):
            return None
        if len({(use.source, use.result) for use in part.uses}) > 1 or self._code.is_rearranged(
            taken, part, user
        ):
            return None
        call = self._code.origins.call(self._sequence[user.start]) if user.is_operation else None
        if call and (arguments := arguments_of(call)):
            passed = [call.inputs[place] for place in arguments.places]
            is_written_to = self._sequence[user.start].name == "setitem" and passed[0] == taken.tensor
            if is_written_to or len(part.uses) > 1 or passed.count(taken.tensor or 0) > 1:
                return None
        return user

    def _is_layer(self, part: BodyPart) -> bool:
        return part.is_operation and kind_of_operation(self._sequence[part.start].name) not in (
            "",
            "activation",
        )

    def _is_term(self, part: BodyPart, user: BodyPart) -> bool:
        """Say whether the code itself has a part as a term of its user's statement."""
        forward, names = self._code.units.forward, self._code.variables(part.uses[0])
        if not part.is_operation and part.run is not None:  # Its own variables are no business of its caller.
            names = [name for name in names if name in forward.statements[part.run].variables]
        return part.run == user.run and not names

    def _only_prepares(self, part: BodyPart, user: BodyPart) -> bool:
        """Say whether a result has no name that would be missed."""
        taken, end = part.uses[0], self._end_of(user)
        if not part.is_operation or self._is_layer(part) or self._is_layer(user):
            return False
        is_same_round = self._firsts[part.site] < self._firsts[user.site] or not part.is_in_loop
        if part.is_in_loop != user.is_in_loop or not is_same_round:
            return False
        if user.is_operation and taken.entering(part.end).shape != taken.shape:  # which would take a term
            return False
        names = {name for name in self._code.variables(taken) if not is_vague(name, but_letters=True)}
        later = {name for use in end.uses for name in self._code.variables(use)}
        return not names or not names.isdisjoint(later)

    def _length(self, part: BodyPart) -> int:
        """Give roughly how long a part's term is, with names for its operands."""
        units, unit = self._code.units, self._sequence[part.start]
        operands = {(taken.source, taken.result): self._length_of_name(taken) for taken in part.inputs}
        if part.helper is not None:
            return len(units.forward.functions[part.helper].name) + sum(operands.values()) + 5
        call = self._code.origins.call(unit)
        texts = _SLICE.sub(":", (call and call.arguments) or "").split(", ")
        said = (text for text in texts[len(operands) :] if not text.endswith(("=None", "=False", "=True")))
        own = 3 if unit.name in _SIGNS else len(unit.name) + 2
        return own + sum(min(len(text) + 2, _LONGEST_ARGUMENT) for text in said) + sum(operands.values())

    def _length_of_name(self, taken: Input) -> int:
        source = self._sequence[taken.source]
        return len(source.name if source.kind != "op" else next(iter(self._code.variables(taken)), "x"))

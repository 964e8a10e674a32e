"""One name for each result of an equation. A name is given again only once its last value is used up."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence, Set
from itertools import chain, count

from ...folding.spans import Input
from .equations import Equation
from .parts import Body, BodyPart, DocumentedCode
from .units import Unit
from .variables import LETTERS, is_vague

_PRIMES = "\N{PRIME}\N{DOUBLE PRIME}"


def name_results(
    code: DocumentedCode, body: Body, paragraphs: Sequence[Sequence[Equation]], needed: Set[str]
) -> dict[Body, set[str]]:
    """Put the names of a body's results on their units, and give the names that each body in it may not use.

    ``needed`` are those of this body. Call it for the bodies around this one first.
    """
    names = _Names(code, body, [equation for paragraph in paragraphs for equation in paragraph], needed)
    inner = {}
    for paragraph in paragraphs:
        for equation in paragraph:
            if (last := equation.last).inside and not last.is_written:
                inner[last.inside] = names.needed_after(last)
            names.give(last, is_alone=len(paragraph) == 1)
    return inner


class _Names:
    def __init__(
        self, code: DocumentedCode, body: Body, equations: Sequence[Equation], needed: Set[str]
    ) -> None:
        self._code, self._body, self._sequence = code, body, code.units.sequence
        self._turns = {part: turn for turn, equation in enumerate(equations) for part in equation.parts}
        self._needed: dict[str, int] = defaultdict(int)  # by name: the last equation that needs its value
        self._needed.update(dict.fromkeys(needed, len(self._turns)))
        self._of_rounds: dict[Hashable, str] = {}
        tensors = code.units.forward.tensors
        self._in_code = {name for tensor in tensors for name in (tensor.name, *tensor.variables)}
        for part in body.parts:
            for taken in part.inputs:
                if not body.part_at(taken.source):
                    self._hold(self._sequence[taken.source].name_of(taken.result), [taken])

    def needed_after(self, part: BodyPart) -> set[str]:
        return {name for name, turn in self._needed.items() if turn > self._turns[part]}

    def give(self, part: BodyPart, *, is_alone: bool) -> None:
        results: dict[tuple[int, int | None], list[Input]] = defaultdict(list)
        for taken in part.uses:
            results[taken.source, taken.result].append(taken)
        for (source, result), uses in results.items():
            unit = self._sequence[source]
            is_needed = not is_alone or len(results) > 1 or any(self._body.part_at(use.user) for use in uses)
            name = unit.name_of(result) or self._new(part, uses, is_needed=is_needed)
            self._hold(name, uses)
            if name and source in self._code.units.with_several_results:
                unit.parts = {**unit.parts, result: name}
            elif name:
                unit.variables = (name,)

    def _hold(self, name: str, uses: Sequence[Input]) -> None:
        for taken in uses:
            user = self._body.part_at(taken.user)
            self._needed[name] = max(self._needed[name], self._turns[user] if user else len(self._turns))

    def _new(self, part: BodyPart, uses: Sequence[Input], *, is_needed: bool) -> str:
        unit, users = self._sequence[uses[0].source], [self._sequence[taken.user] for taken in uses]
        names = [name for taken in uses for name in self._code.variables(taken)]
        if part.is_operation and (before := self._written_to(unit)):
            names.insert(0 if unit.name == "setitem" else len(names), before)
        if not part.is_written:
            return self._of_titled(part, names, uses)
        names = [name for name in names if is_needed or not is_vague(name)]
        outputs = [user.name for user in users if user.kind == "output"]
        if not is_needed and (not names or names[0] in outputs):
            return ""
        if len(outputs) == len(users) and all(map(is_vague, names)):
            names = outputs
        free = (name for name in self._candidates(names, uses[0]) if self._needed[name] <= self._turns[part])
        if not part.is_in_loop:
            return next(free)
        return self._of_rounds.setdefault((part.site, unit.name, uses[0].source - part.start), next(free))

    def _of_titled(self, part: BodyPart, names: Sequence[str], uses: Sequence[Input]) -> str:
        """Give the code's name for the result of a box that is no formula, if a formula takes that."""
        users = (self._body.part_at(taken.user) for taken in uses)
        if not any(user and user.is_written and not user.is_in_loop for user in users) or part.is_in_loop:
            return ""
        if part.module is not None:
            names = sorted(
                [*names, self._code.units.calls[part.module].name.rpartition(".")[2]], key=is_vague
            )
        free = (name for name in names if name.isidentifier() and self._needed[name] <= self._turns[part])
        return next(free, "")

    def _written_to(self, unit: Unit) -> str:
        """Give the name of the tensor that a unit changes in place, if it does."""
        call = self._code.origins.call(unit)
        if not call or not call.inputs or (call.name != f"{unit.name}_" and unit.name != "setitem"):
            return ""
        first = next((taken for taken in unit.inputs if taken.tensor == call.inputs[0]), None)
        if first and (name := self._sequence[first.source].name_of(first.result)):
            return name
        return next(iter(self._code.units.forward.tensors[call.inputs[0]].variables[::-1]), "")

    def _candidates(self, names: Sequence[str], taken: Input) -> Iterator[str]:
        if not names and self._code.units.forward.tensors[taken.result or 0].dtype == "bool":
            names = ["mask"]
        if names:
            yield names[0]
            yield from (name for name in names if not is_vague(name))
            yield from (names[0] + prime for prime in _PRIMES)
            yield from (f"{names[0]}_{number}" for number in count(4))
        letters = chain(LETTERS, (f"x{number}" for number in count(1)))
        yield from (letter for letter in letters if letter not in self._in_code)

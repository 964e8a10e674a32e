"""Which unit gave each of the author's variables its value."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from ....graph.model import ForwardTensor
from .units import ModelUnits, Unit

# Variables that any tensor might have.
_VAGUE = re.compile(
    r"_*(|[xyhr][0-9]*|out(put)?s?|res(ult)?|ret|te?mp|hidden(_states?)?|inputs?|tensor|kwargs)_*"
)
_LETTER = re.compile(r"[hr][0-9]*|[xy][0-9]+")
_LONGEST_NAME = 20
LONGEST_NAME = 30  # of an operand
LETTERS = tuple("xyzuvw")  # for the operands that have no name
Around = Callable[[int | None], tuple[int, ...]]


def is_vague(name: str, *, but_letters: bool = False) -> bool:
    """Say whether any tensor might have this variable. In a formula, an h or an r may well mean something."""
    return bool(_VAGUE.fullmatch(name)) and not (but_letters and _LETTER.fullmatch(name))


def library_name(variable: str) -> str:
    """Give a library's variable without the ending that all its like have: "query" for "query_states"."""
    return variable.removesuffix("_states").removesuffix("_layer")


def telling_name(tensor: ForwardTensor) -> str:
    """Give the first variable that a tensor was assigned to and that says something, if it has one."""
    names = (*tensor.variables, *map(library_name, tensor.library_variables))
    return next((name for name in names if not is_vague(name) and len(name) <= _LONGEST_NAME), "")


class Variables:
    def __init__(self, units: ModelUnits, around: Around) -> None:
        """Find what each statement gave. ``around`` gives a statement and those that called its function."""
        self._units, self._forward, self._around = units, units.forward, around
        self._asked = units.words.variables
        # By statement: the units in it whose results are used outside it.
        self._leaving: dict[int, set[int]] = defaultdict(set)
        self._containers: set[int] = set()  # the statements that put all their results in one variable
        for taken in units.shown_inputs:
            source, user = units.sequence[taken.source].statement, units.sequence[taken.user].statement
            if source != user:
                for statement in around(source):
                    if statement not in around(user):
                        self._leaving[statement].add(taken.source)

    def put_on_units(self) -> None:
        seen, named = self._seen_results(), dict[Unit, int]()
        for number in sorted(self._leaving, reverse=True):  # so that the outermost wins
            statement = self._forward.statements[number]
            if statement.line is not None and self._units.graph.lines[statement.line].has_several_statements:
                continue
            if len(statement.variables) > 1:
                named |= dict.fromkeys(self._name_parts(seen[number]), number)
            elif statement.variables and (unit := self._result_of(number, seen[number])):
                name = statement.variables[0].removeprefix("self.")
                if unit.name == "setitem":  # Its result is the whole tensor.
                    name = name.partition("[")[0]
                if self._is_better(name, unit):
                    unit.variables, named[unit] = (name,), number
        self._leave_names_to_outputs(named)
        self._name_library_parts()

    def _name_library_parts(self) -> None:
        """Name the results of a split or the like that a library has unpacked."""
        units = self._units
        for taken in units.shown_inputs if self._forward.tensors else ():
            if taken.source in units.with_several_results and taken.result is not None:
                unit, names = (
                    units.sequence[taken.source],
                    self._forward.tensors[taken.result].library_variables,
                )
                if names and taken.result not in unit.parts:
                    unit.parts = {**unit.parts, taken.result: library_name(names[0])}

    def _is_better(self, name: str, unit: Unit) -> bool:
        """Say whether a unit should go by this name. One that an option names comes before any other."""
        return name in self._asked or (not is_vague(name) and self._asked.isdisjoint(unit.variables))

    def has_one_result(self, statement: int) -> bool:
        """Say whether one name can stand for all that a statement gave."""
        return len(self._leaving.get(statement, ())) < 2 or statement in self._containers

    def _seen_results(self) -> dict[int, dict[tuple[int, int | None], str]]:
        """Give for each statement the results that were seen in its variables, as a unit and a tensor."""
        forward, sequence = self._forward, self._units.sequence
        positions = {unit.forward_call: at for at, unit in enumerate(sequence) if unit.kind == "op"}
        seen: dict[int, dict[tuple[int, int | None], str]] = defaultdict(dict)
        for index, tensor in enumerate(forward.tensors):
            if not tensor.variables or tensor.maker is None or tensor.maker not in positions:
                continue
            source: tuple[int, int | None] = positions[tensor.maker], index
            if (unit := sequence[source[0]]).left_out and unit.inputs:
                source = unit.inputs[0].source, unit.inputs[0].result
            for number in self._around(unit.statement):
                names = [name for name in forward.statements[number].variables if name in tensor.variables]
                if names and source[0] in self._leaving.get(number, ()):
                    seen[number][source] = names[0]
        return seen

    def _name_parts(self, seen: dict[tuple[int, int | None], str]) -> Iterator[Unit]:
        """Name the results that a statement unpacked, and give the units that now go by a variable."""
        counts = Counter(position for position, _ in seen)
        for (position, result), name in seen.items():
            unit = self._units.sequence[position]
            unit.parts = {**unit.parts, result: name}
            if counts[position] == 1 and self._is_better(name, unit):
                unit.variables = (name,)
                yield unit

    def _result_of(self, number: int, seen: dict[tuple[int, int | None], str]) -> Unit | None:
        """Give the unit that made the value of a statement's one variable, if that is known.

        A list, an attribute and a late step of a long loop are not seen. They are all that it gave.
        """
        if seen:
            return self._units.sequence[max(position for position, _ in seen)]
        sequence, calls = self._units.sequence, self._units.calls
        unit, function = sequence[max(self._leaving[number])], self._forward.statements[number].function
        call, own = unit.call, None if function is None else self._forward.functions[function].call
        if len(self._leaving[number]) > 1:  # Only a statement's own operations can share a box.
            if any(
                (sequence[at].statement, sequence[at].call) != (number, own) for at in self._leaving[number]
            ):
                return None
            self._containers.add(number)
        while call is not None and call != own:
            if calls[call].module is not None and not calls[call].outputs:  # as when a hook took the result
                return None
            call = calls[call].caller
        return unit

    def _leave_names_to_outputs(self, named: dict[Unit, int]) -> None:
        """Drop a variable that an output's box has. But the last step of a loop must stay like the others."""
        sequence = self._units.sequence
        lines = {unit: self._forward.statements[number].line for unit, number in named.items()}
        runs = Counter((line, unit.variables) for unit, line in lines.items())
        for output in (unit for unit in sequence if unit.kind == "output"):
            for source in (sequence[taken.source] for taken in output.inputs):
                if output.name in source.variables and runs[lines.get(source), source.variables] < 2:
                    source.variables = ()

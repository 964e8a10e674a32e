"""The author's statements and functions around each unit, and the runs of loose operations in a row."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

from ....graph.model import ForwardPass
from ...folding.layer_kinds import kind_of_operation
from ...folding.spans import DEEPEST, Span, joined
from .units import ModelUnits, Unit

# Variables that any tensor might have.
_VAGUE = re.compile(r"_*(|[xyhr][0-9]*|out(put)?s?|res(ult)?|ret|te?mp|hidden(_states?)?|inputs?|kwargs)_*")
_LONGEST_SKIP = 200
_OWN_BOX = re.compile(r"normalize|interpolate|upsample.*|grad|.*(loss|entropy|kl_div).*")


class StatementRuns:
    def __init__(self, units: ModelUnits, forward: ForwardPass) -> None:
        self._line, self._forward = units.sequence, forward
        self.around = cache(self._around)
        last: dict[int, Unit] = {}
        for statement, run in groupby(
            (u for u in units.sequence if not u.left_out), lambda unit: unit.statement
        ):
            last |= dict.fromkeys(self.around(statement), list(run)[-1])
        for number, unit in sorted(last.items(), reverse=True):  # so that the outermost wins
            names = [name.removeprefix("self.") for name in forward.statements[number].variables]
            line = forward.statements[number].line
            is_several = line is not None and units.graph.lines[line].has_several_statements
            if not is_several and not all(map(_VAGUE.fullmatch, names)):
                unit.variable = ", ".join(names)
        # An output has a box of its name. But the last step of a loop must stay like the others.
        lines = {unit: forward.statements[number].line for number, unit in last.items()}
        runs = Counter((line, unit.variable) for unit, line in lines.items())
        for output in (unit for unit in units.sequence if unit.kind == "output"):
            for source in (units.sequence[one.source] for one in output.inputs):
                if (
                    output.name in source.variable.split(", ")
                    and runs[lines.get(source), source.variable] < 2
                ):
                    source.variable = ""

    def _around(self, statement: int | None) -> tuple[int, ...]:
        """It and those that called its function, the outermost first."""
        found: list[int] = []
        while statement is not None and statement not in found:
            found.append(statement)
            function = self._forward.statements[statement].function
            statement = None if function is None else self._forward.functions[function].statement
        return tuple(found[::-1][:DEEPEST])

    def functions(self, statement: int | None) -> list[int]:
        """A module's forward() goes by the module."""
        called = (self._forward.statements[number].function for number in self.around(statement))
        return [
            number
            for number in called
            if number is not None
            and self._forward.functions[number].name.rpartition(".")[2] not in ("forward", "__call__")
        ]

    def _own(self, unit: Unit) -> int | None:
        """None inside a library's module, where the statement is the one that called that."""
        if unit.statement is None:
            return None
        function = self._forward.statements[unit.statement].function
        call = None if function is None else self._forward.functions[function].call
        return unit.statement if call == unit.call else None

    def grouped(self, row: Sequence[Span]) -> list[Span]:
        def key(span: Span) -> object:
            return self._own(self._line[span.start]) if span.kind == "unit" else span

        found = []
        for statement, group in groupby(row, key):
            run = list(group)
            is_named = isinstance(statement, int) and self._line[run[-1].start].variable
            for part in [run] if is_named or len(run) == 1 else list(self._parts(run))[::-1]:
                found.append(part[0] if len(part) == 1 else joined("statement", part))
                found[-1].is_sum = part[-1].is_sum
        return found

    def _parts(self, run: list[Span]) -> Iterator[list[Span]]:
        """From the end. Layers and joins stand alone, and other operations stay with those that they feed."""
        part, needed = list[Span](), set[int]()
        for span in reversed(run):
            stands_alone = self._stands_alone(self._line[span.start], run[0].start)
            if part and (stands_alone or span.start not in needed):
                yield part[::-1]
                part, needed = [], set()
            if stands_alone:
                yield [span]
            else:
                part.append(span)
                needed.update(one.source for one in span.inputs)
        if part:
            yield part[::-1]

    def _stands_alone(self, unit: Unit, start: int) -> bool:
        sources = sorted({one.source for one in unit.inputs})
        is_join = len(sources) > 1 and sources[0] < start
        if is_join and (unit.name == "cat" or (unit.name == "add" and self._is_skip(sources))):
            return True
        return bool(unit.marks or kind_of_operation(unit.name) or _OWN_BOX.fullmatch(unit.name))

    def _is_skip(self, sources: list[int]) -> bool:
        """Whether the last comes from the first, as against a term that is added to a total."""
        pending, seen = [sources[-1]], set[int]()
        while pending and len(seen) < _LONGEST_SKIP:
            for one in self._line[pending.pop()].inputs:
                if one.source == sources[0]:
                    return True
                if one.source > sources[0] and one.source not in seen:
                    seen.add(one.source)
                    pending.append(one.source)
        return False

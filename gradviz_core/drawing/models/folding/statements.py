"""The author's statements and functions around each unit, and the runs of loose operations in a row."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby

from ...folding.layer_kinds import kind_of_operation
from ...folding.spans import DEEPEST, Span, joined
from .units import ModelUnits, Unit
from .variables import Variables

_LONGEST_SKIP, _MOST_PARTS = 200, 3
_OWN_BOX = re.compile(
    r"chunk|.*split.*|unbind|shuffle|normalize|interpolate|upsample.*|grad|.*(loss|entropy|kl_div).*"
)


class StatementRuns:
    def __init__(self, units: ModelUnits) -> None:
        """Put the variables of each statement on the unit that it ends in."""
        self._sequence, self._forward = units.sequence, units.forward
        self.around = cache(self._around)
        self._variables = Variables(units, self.around)
        self._variables.put_on_units()
        self._users: dict[int, set[int]] = defaultdict(set)
        for taken in units.shown_inputs:
            self._users[taken.source].add(taken.user)
        self._skips: dict[tuple[int, int], bool] = {}  # by line, and by place in the statement

    def _around(self, statement: int | None) -> tuple[int, ...]:
        """Give a statement and those that called its function, the outermost first."""
        around: list[int] = []
        while statement is not None and statement not in around:
            around.append(statement)
            function = self._forward.statements[statement].function
            statement = None if function is None else self._forward.functions[function].statement
        return tuple(around[::-1][:DEEPEST])

    def functions(self, statement: int | None) -> list[int]:
        """Give the function calls around a statement, but for forward(), which goes by its module."""
        called = (self._forward.statements[number].function for number in self.around(statement))
        return [
            number
            for number in called
            if number is not None
            and self._forward.functions[number].name.rpartition(".")[2] not in ("forward", "__call__")
        ]

    def _own(self, unit: Unit) -> int | None:
        """Give a unit's statement, or None in a library's module, where that only called the module."""
        if unit.statement is None:
            return None
        function = self._forward.statements[unit.statement].function
        call = None if function is None else self._forward.functions[function].call
        return unit.statement if call == unit.call else None

    def grouped(self, row: Sequence[Span]) -> list[Span]:
        """Give a row with one span for each run of loose operations."""

        def key(span: Span) -> object:
            return self._own(self._sequence[span.start]) if span.kind == "unit" else span

        spans = []
        for statement, group in groupby(row, key):
            run = list(group)
            is_named = (
                isinstance(statement, int)
                and self._sequence[run[-1].start].variables
                and self._variables.has_one_result(statement)
            )
            parts = [run] if is_named or len(run) == 1 else list(self._parts(run, splits_forks=True))[::-1]
            if len(parts) > _MOST_PARTS:  # A library's long method would fill the page.
                parts = list(self._parts(run, splits_forks=False))[::-1]
            for part in parts:
                spans.append(part[0] if len(part) == 1 else joined("statement", part))
                spans[-1].is_sum = part[-1].is_sum
        return spans

    def _parts(self, run: list[Span], *, splits_forks: bool) -> Iterator[list[Span]]:
        """Give a run's parts from the end.

        Layers and joins stand alone, and the rest stay with what they feed. With ``splits_forks``, one that
        feeds another part too ends a part of its own.
        """
        part, held = list[Span](), set[int]()
        for span in reversed(run):
            stands_alone = self._stands_alone(span.start, run[0].start)
            users = self._users[span.start]
            belongs = not users.isdisjoint(held) and (users <= held or not splits_forks)
            if part and (stands_alone or not belongs):
                yield part[::-1]
                part, held = [], set()
            if stands_alone:
                yield [span]
            else:
                part.append(span)
                held.add(span.start)
        if part:
            yield part[::-1]

    def _stands_alone(self, position: int, start: int) -> bool:
        unit = self._sequence[position]
        sources = sorted({taken.source for taken in unit.inputs})
        is_join = len(sources) > 1 and sources[0] < start
        if is_join and (
            unit.name == "cat" or (unit.name == "add" and self._closes_skip(unit, position - start))
        ):
            return True
        return bool(unit.marks or kind_of_operation(unit.name) or _OWN_BOX.fullmatch(unit.name))

    def _closes_skip(self, unit: Unit, place: int) -> bool:
        """Say whether a sum closes a skip.

        Its first run decides for all. By the next, a mask that each layer adds would look like a skip too.
        """
        sources = sorted({taken.source for taken in unit.inputs})
        own = self._own(unit)
        if own is None or (line := self._forward.statements[own].line) is None:
            return self._is_skip(sources)
        if (line, place) not in self._skips:
            self._skips[line, place] = self._is_skip(sources)
        return self._skips[line, place]

    def _is_skip(self, sources: list[int]) -> bool:
        """Say whether the last comes from the first, as against a term that is added to a total."""
        pending, seen = [sources[-1]], set[int]()
        while pending and len(seen) < _LONGEST_SKIP:
            for taken in self._sequence[pending.pop()].inputs:
                if taken.source == sources[0]:
                    return True
                if taken.source > sources[0] and taken.source not in seen:
                    seen.add(taken.source)
                    pending.append(taken.source)
        return False

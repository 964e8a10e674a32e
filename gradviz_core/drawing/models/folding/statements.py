"""The author's statements and functions around each unit, and the runs of loose operations in a row."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import groupby, pairwise

from ...folding.layer_kinds import is_loss, kind_of_operation
from ...folding.spans import Span, joined
from .helpers import functions_around, statements_around
from .reshapes import regroups
from .units import ModelUnits, Unit
from .variables import Variables

_LONGEST_SKIP = 200
_MOST_PARTS = 10  # of different kinds, in one run
_FULL_PART = 4  # operations, after which a library's variable begins a box of its own
# What so many operations take, or what joins so many results, is in none of the steps of a loop.
_LEAST_STEPS = 4
_OWN_BOX = re.compile(
    r"chunk|.*split.*|unbind|shuffle|index_copy|"
    r"normalize|interpolate|upsample.*|grad|.*(loss|entropy|kl_div).*"
)


def has_own_box(function: str) -> bool:
    """Say whether an operation is known by its name, as a layer is, and so is no term of an unnamed run."""
    return bool(_OWN_BOX.fullmatch(function))


def _cut_alike(parts: list[list[Span]]) -> Iterator[list[Span]]:
    """Give the parts, with any that is two others in a row cut in two, if those follow each other often.

    A loop's state feeds no next step from the last one, which would else be grouped in its own way.
    """
    keys = [tuple(span.rough for span in part) for part in parts]
    pairs = Counter(pairwise(keys))
    cuts = {first + second: len(first) for (first, second), count in pairs.items() if count > 1}
    for key, part in zip(keys, parts, strict=True):
        yield from (part[: cuts[key]], part[cuts[key] :]) if key in cuts else [part]


class StatementRuns:
    def __init__(self, units: ModelUnits) -> None:
        """Put the variables of each statement on the unit that it ends in."""
        self._sequence, self._forward = units.sequence, units.forward
        self._units = units
        self.around = cache(partial(statements_around, units.forward))
        self._variables = Variables(units, self.around)
        if not units.is_formulas:
            self._variables.put_on_units()
        self._assigning = {tensor.maker for tensor in units.forward.tensors if tensor.library_variables}
        self._runs = Counter(statement.line for statement in units.forward.statements)
        self._users: dict[int, set[int]] = defaultdict(set)
        for taken in units.shown_inputs:
            self._users[taken.source].add(taken.user)
        self.library_functions = whole_functions(units)
        self._skips: dict[tuple[int, int], bool] = {}  # by line, and by place in the statement

    def functions(self, statement: int | None) -> list[int]:
        """Give the function calls around a statement that are not written out where they are made."""
        called = functions_around(self._forward, self.around(statement))
        return [number for number in called if number not in self._units.inlined]

    def _own(self, unit: Unit) -> int | None:
        """Give a unit's statement, or None in a library's code, which that only called."""
        if unit.statement is None or unit.library_function in self.library_functions:
            return None
        function = self._forward.statements[unit.statement].function
        call = None if function is None else self._forward.functions[function].call
        return unit.statement if call == unit.call else None

    def grouped(self, row: Sequence[Span]) -> list[Span]:
        """Give a row with one span for each run of loose operations."""
        if self._units.is_formulas:
            return self._paragraphs(row)

        def key(span: Span) -> object:
            return self._own(self._sequence[span.start]) if span.kind == "unit" else span

        spans = []
        for statement, group in groupby(row, key):
            run = list(group)
            if len(run) == 1:  # as most are
                spans += run
                continue
            is_named = (
                isinstance(statement, int)
                and self._sequence[run[-1].start].variables
                and self._variables.has_one_result(statement)
                and self._is_named_in_every_run(statement)
                and not self._is_loss_of_layers(run)
            )
            parts = [run] if is_named else list(self._parts(run, splits_forks=True))[::-1]
            # A library's long forward() would fill the page. A loop in it is folded later.
            if len({tuple(span.rough for span in part) for part in parts}) > _MOST_PARTS:
                parts = list(self._parts(run, splits_forks=False))[::-1]
            for part in _cut_alike(parts):
                spans.append(part[0] if len(part) == 1 else joined("statement", part))
                spans[-1].is_sum = part[-1].is_sum
        return spans

    def _paragraphs(self, row: Sequence[Span]) -> list[Span]:
        def key(span: Span) -> object:
            paragraph = self._units.paragraph_of(span)
            return span if paragraph is None else paragraph

        runs = (list(run) for _, run in groupby(row, key))
        return [run[0] if len(run) == 1 else joined("statement", run) for run in runs]

    def _is_loss_of_layers(self, run: Sequence[Span]) -> bool:
        """Say whether a loss compares the results of several layers, which is too much for one formula."""
        names = [self._sequence[span.start].name for span in run]
        return any(map(is_loss, names)) and sum(bool(kind_of_operation(name)) for name in names) > 1

    def _is_named_in_every_run(self, number: int) -> bool:
        """Say whether all runs of a statement's line are grouped alike.

        The last of several blocks can give a caller's variable its value, and the others can't.
        """
        statement = self._forward.statements[number]
        return bool(statement.variables) or self._runs[statement.line] == 1

    def _parts(self, run: list[Span], *, splits_forks: bool) -> Iterator[list[Span]]:
        """Give a run's parts from the end.

        Layers and joins stand alone, and the rest stay with what they feed. With ``splits_forks``, one that
        feeds another part too ends a part of its own.
        """
        part, held = list[Span](), set[int]()
        for span in reversed(run):
            stands_alone = self._stands_alone(span.start, run[0].start)
            users = self._users[span.start]
            may_fork = not splits_forks and len(users) < _LEAST_STEPS
            belongs = not users.isdisjoint(held) and (users <= held or may_fork)
            is_full = len(part) >= _FULL_PART and self._ends_library_statement(span.start, run[0].start)
            is_apart = splits_forks and (is_full or self._is_regrouped(span.start))
            if part and (stands_alone or is_apart or not belongs):
                yield part[::-1]
                part, held = [], set()
            if stands_alone:
                yield [span]
            else:
                part.append(span)
                held.add(span.start)
        if part:
            yield part[::-1]

    def _ends_library_statement(self, position: int, start: int) -> bool:
        """Say whether a library has a variable for a unit's result, and took several operations for it."""
        unit = self._sequence[position]
        return unit.forward_call in self._assigning and any(taken.source >= start for taken in unit.inputs)

    def _is_regrouped(self, position: int) -> bool:
        """Say whether a unit's result is reshaped before its use, which an edge shows best."""
        users = (self._sequence[user] for user in self._users[position])
        links = (taken for user in users for taken in user.inputs if taken.source == position)
        return any(regroups(taken.entering(position + 1).shape, taken.shape) for taken in links)

    def _stands_alone(self, position: int, start: int) -> bool:
        unit = self._sequence[position]
        sources = sorted({taken.source for taken in unit.inputs})
        is_join = len(sources) > 1 and sources[0] < start
        if is_join and (
            unit.name == "cat" or (unit.name == "add" and self._closes_skip(unit, position - start))
        ):
            return True
        if unit.name in ("stack", "cat") and len(sources) >= _LEAST_STEPS:
            return True
        return bool(unit.marks or kind_of_operation(unit.name) or has_own_box(unit.name))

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


def whole_functions(units: ModelUnits) -> set[int]:
    """Give the calls of a library's functions that get a box.

    One that only wraps an operation goes by that. So does one that calls back into the author's code.
    """
    shown = [unit for unit in units.sequence if unit.kind == "op" and not unit.left_out]
    whole, apart = set[int](), set[int]()
    ends: dict[int, int] = {}  # how often the statement had changed when each first ended
    changes, statement = 0, None
    for function, group in groupby(shown, lambda unit: unit.library_function):
        run = list(group)
        for unit in run:
            changes, statement = changes + (unit.statement != statement), unit.statement
        if function is None:
            continue
        # A loop in a library calls it again and again, with none of the author's statements between.
        is_interrupted = ends.setdefault(function, changes) != changes
        if is_interrupted or any(kind_of_operation(unit.name) == "attention" for unit in run):
            apart.add(function)
        elif len(run) > 1:
            whole.add(function)
    return whole - apart

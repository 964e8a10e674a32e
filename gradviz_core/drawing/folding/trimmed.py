"""Finding the loops whose first or last step looks unlike the others, though it ran the same code.

The first step often works on constants, such as a state of zeros, and such operations are left out. The last
lacks what it made for a next step, since no output depends on that. Both are *trimmed* steps. A loop is
known by a module that runs once in each step, its *anchor*.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby, pairwise

from .naming import shared_start
from .spans import Repeat, Span, first_unit, has_modules
from .wiring import Wiring

_LEAST_WHOLE = 2  # steps that are not trimmed
_MOST_LEADS = 8


def find_loops(row: Sequence[Span], tokens: Sequence[Hashable], wiring: Wiring) -> list[Repeat]:
    """Give the loops that equal tokens would not show as one repeat, with no overlap."""
    places: dict[int, list[int]] = defaultdict(list)
    for index, span in enumerate(row):
        if _modules([span]):
            places[span.rough].append(index)
    search, loops = _Search(row, tokens, wiring), list[Repeat]()
    for anchors in sorted(places.values(), key=lambda own: -sum(row[index].size for index in own)):
        for loop in search.around(anchors):
            if all(loop.end <= other.start or other.end <= loop.start for other in loops):
                loops.append(loop)
    return loops


class _Search:
    def __init__(self, row: Sequence[Span], tokens: Sequence[Hashable], wiring: Wiring) -> None:
        self._row, self._tokens, self._wiring = row, tokens, wiring
        # What the author wrote again before or after a loop is no step of it.
        self._codes = [(span.rough, first_unit(span).site) for span in row]

    def around(self, anchors: Sequence[int]) -> Iterator[Repeat]:
        """Give a loop for each run of anchors with the same between them, if it is one."""
        for between, gaps in groupby(pairwise(anchors), lambda gap: self._codes[gap[0] : gap[1]]):
            starts, period = [start for start, _ in gaps], len(between)
            start, end = starts[0], starts[-1] + period
            ways = (self._loop(start - lead, end, period) for lead in self._leads(start, end, period))
            best = max(filter(None, ways), key=lambda loop: len(loop.bounds), default=None)
            if best and (best.before or best.after or self._detaches(best)):
                yield best

    def _leads(self, start: int, end: int, period: int) -> list[int]:
        """Give how many spans before its anchor a step may begin, first where the fewest tensors cross."""
        crossing = self._wiring.crossings(start, min(start + 3 * period, end) + 1)
        anchor = 2 * period if end - start >= 3 * period else period
        return sorted(range(period), key=lambda lead: crossing[anchor - lead])[:_MOST_LEADS]

    def _loop(self, first: int, last_anchor: int, period: int) -> Repeat | None:
        """Give the loop whose steps begin at ``first`` or a period later, and every period from there."""
        codes = self._codes
        if first < 0 or codes[first : first + period] != codes[first + period : first + 2 * period]:
            first += period
        usual, count = codes[first : first + period], (last_anchor - first) // period + 1
        last = first + (count - 1) * period
        if codes[last : last + period] != usual:
            count -= 1
        if count < _LEAST_WHOLE or self._wiring.alike_steps(first, period, count) < count:
            return None
        if self._wiring.series_of(first, period, count) != "repeat":
            return None
        before, after = self._first_step(first, period), self._last_step(first, period, count)
        loop = Repeat(first, period, count, "repeat", True, before, after)
        return loop if self._has_one_setup(loop) or self._detaches(loop) else None

    def _first_step(self, first: int, period: int) -> int:
        """Give how many spans before the whole steps ran the operations of one, shown or left out."""
        row, step = self._row, self._row[first : first + period]
        wanted = [rough for span in step for rough, is_shown in _ran(span) if is_shown][::-1]
        matched = {0}  # how many of them, for each way to tell which of those that are left out count
        for start in reversed(range(first)):
            for rough, is_shown in reversed(list(_ran(row[start]))):
                further = {at + 1 for at in matched if at < len(wanted) and wanted[at] == rough}
                matched = further if is_shown else matched | further
            if len(wanted) in matched:
                is_trimmed = self._codes[start:first] != self._codes[first : first + period]
                feeds = any(
                    row[start].start <= taken.source < step[0].start for span in step for taken in span.inputs
                )
                return first - start if is_trimmed and feeds else 0
            if not matched:
                break
        return 0

    def _last_step(self, first: int, period: int, count: int) -> int:
        """Give how many spans after the whole steps begin another, with all the same modules."""
        end = first + period * count
        step, rest = self._row[first : first + period], self._row[end : end + period - 1]
        length = len(shared_start([self._codes[first : first + period], self._codes[end : end + period - 1]]))
        has_all = _modules(rest[:length]) == _modules(step)
        return length if has_all and self._wiring.goes_on(first, period, count, length) else 0

    def _has_one_setup(self, loop: Repeat) -> bool:
        """Say whether the modules of all steps have the same tokens."""
        steps = (range(start, end) for start, end in pairwise(loop.bounds))
        return (
            len({tuple(self._tokens[at] for at in step if _modules([self._row[at]])) for step in steps}) == 1
        )

    def _detaches(self, loop: Repeat) -> bool:
        """Say whether the same modules run in each step, on something detached from the step before.

        The gradient may then reach only the last, which is no reason to draw that apart.
        """
        steps = [self._row[start:end] for start, end in pairwise(loop.bounds)]
        return all(
            _modules(step) == _modules(before)
            and any(
                taken.cut == "detach" and before[0].start <= taken.source < step[0].start
                for span in step
                for taken in span.inputs
            )
            for before, step in pairwise(steps)
        )


def _modules(spans: Sequence[Span]) -> list[int]:
    """Give which modules these spans are or hold."""
    modules = []
    for span in spans:
        if span.kind == "module":
            modules += [span.module] if span.module else []
        elif has_modules(span):
            modules += _modules(span.children)
    return modules


def _ran(span: Span) -> Iterator[tuple[int, bool]]:
    """Give a rough token of each module and loose operation in a span, and whether that shows."""
    if span.kind not in ("module", "unit"):
        for child in span.children:
            yield from _ran(child)
        return
    yield from ((rough, False) for rough in first_unit(span).left_out_before)
    yield hash((span.rough, first_unit(span).site)) if span.kind == "module" else span.rough, True

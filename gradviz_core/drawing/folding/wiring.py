"""Whether like steps in a row of spans are joined in the same way too.

A step is described by where each of its inputs comes from: itself, an earlier step, or outside. Steps with
equal descriptions are a series, and what they take from earlier steps says which kind.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from .spans import Series, Span

# Query, key and value are three.
LEAST_SIDE_BY_SIDE = 4


@dataclass(frozen=True)
class _Step:
    # The offsets of a span and of its source, which is below 0 in an earlier step.
    inner: list[tuple[int, int]]
    outer: Counter[int]  # for each single operation, how many of its inputs come from before the series

    @property
    def own(self) -> list[tuple[int, int]]:
        return [pair for pair in self.inner if pair[1] >= 0]

    @property
    def carried(self) -> list[tuple[int, int]]:
        return [pair for pair in self.inner if pair[1] < 0]


class Wiring:
    """The sources of each span in a row. Spans are given by their index there."""

    def __init__(self, row: Sequence[Span]) -> None:
        self._row, starts = row, [span.start for span in row]
        all_sources = ([bisect_right(starts, taken.source) - 1 for taken in span.inputs] for span in row)
        # What a module does with its inputs may differ from step to step.
        self._sources = [
            sources if span.kind == "unit" else sorted(set(sources))
            for span, sources in zip(row, all_sources, strict=True)
        ]

    def _step(self, first: int, number: int, period: int) -> _Step:
        step, start = _Step([], Counter()), first + number * period
        for offset in range(period):
            for source in self._sources[start + offset]:
                if source >= first:
                    step.inner.append((offset, source - start))
                elif self._row[start + offset].kind == "unit":
                    step.outer[offset] += 1
        return step

    def alike_steps(self, first: int, period: int, most: int) -> int:
        """Give how many steps are wired alike.

        The first takes from outside what the others carry, or not at all.
        """
        opening, usual = (self._step(first, number, period) for number in (0, 1))
        may_have = usual.outer + Counter(offset for offset, _ in usual.carried)
        if opening.own != usual.own or not usual.outer <= opening.outer <= may_have:
            return 1
        return next((number for number in range(2, most) if self._step(first, number, period) != usual), most)

    def two_back_steps(self, first: int, period: int, most: int) -> int:
        """Give how many steps are wired alike, where each reads the same result of the two before it."""
        if most < 3:
            return 1
        usual = self._step(first, 2, period)
        far = {source + period for _, source in usual.carried if source < -period}
        if not far or not far <= {source for _, source in usual.carried}:
            return 1
        for number in (0, 1):
            within_reach = [pair for pair in usual.inner if pair[1] >= -number * period]
            if self._step(first, number, period).inner != within_reach:
                return 1
        return next((number for number in range(3, most) if self._step(first, number, period) != usual), most)

    def goes_on(self, first: int, period: int, count: int, length: int) -> bool:
        """Say whether the ``length`` spans after these steps are wired as the start of one more."""
        usual, start = self._step(first, count - 1, period), first + count * period
        inner = [
            (offset, source - start)
            for offset in range(length)
            for source in self._sources[start + offset]
            if source >= first
        ]
        return inner == [pair for pair in usual.inner if pair[0] < length]

    def series_of(self, first: int, period: int, count: int) -> Series | None:
        """Give the kind of series that steps which are wired alike make, if any."""
        usual = self._step(first, 1, period)
        if not usual.carried:
            return "parallel"
        reached = {offset for offset, _ in usual.carried}
        for offset, source in usual.own:
            if source in reached:
                reached.add(offset)
        if any(source + period not in reached for _, source in usual.carried):
            return None
        step = self._row[first + period : first + 2 * period]
        if period > 1 and len(reached) == 1 and (total := step[min(reached)]).is_sum:
            carried = (
                taken for taken in total.inputs if self._row[first].start <= taken.source < step[0].start
            )
            if all(taken.user == total.end - 1 for taken in carried):
                return "parallel"  # only the sum of their results is carried
        is_most = 2 * sum(step[offset].size for offset in reached) > sum(span.size for span in step)
        return "repeat" if is_most or count >= LEAST_SIDE_BY_SIDE else None

    def dense_steps(self, first: int, period: int, most: int) -> int:
        """Give how many steps each read the same result of all the steps before them."""
        own = self._step(first, 0, period).own
        reads: set[tuple[int, int]] = set()
        for number in range(1, most):
            step = self._step(first, number, period)
            reads = reads or set(step.carried)
            expected = {
                (offset, source - back * period) for offset, source in reads for back in range(number)
            }
            if not reads or step.own != own or set(step.carried) != expected:
                return number
        return most

    def crossings(self, start: int, end: int) -> list[int]:
        """Give for each place from ``start`` to ``end`` how many of those spans are needed after it."""
        last_use = {source: index for index in range(start, end) for source in self._sources[index]}
        changes = [0] * (end - start + 1)
        for source, index in last_use.items():
            if source >= start:
                changes[source - start + 1] += 1
                changes[index - start + 1] -= 1
        return list(accumulate(changes))

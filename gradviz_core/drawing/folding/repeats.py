"""Finding the repeats in a row of spans.

First it looks for ranges in which the tokens have a period, the longest first. Then ``wiring`` checks that
the steps are joined in the same way too. ``trimmed`` adds the loops whose ends look different. A second
search ignores settings, for a dilation that grows, and a third ignores shapes, for layers that widen.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import accumulate, groupby, pairwise

from .spans import Repeat, Series, Span
from .trimmed import find_loops
from .wiring import LEAST_SIDE_BY_SIDE, Wiring

# Layers of different shapes say more each on its own, for as long as they fit.
_LEAST_SINGLE_OPERATIONS = 5  # side by side
_LEAST_INEXACT, _FEWEST_SPANS = 6, 16
_LEAST_SETUPS = 3
_MOST_STAGES = 6
_LEAST_TWO_BACK = 4  # With fewer steps, each would read all earlier ones.
# The wiring can have a longer period than the tokens, as when two chains take turns.
_MULTIPLES = (1, 2, 3, 4)


def find_repeats(row: Sequence[Span], tokens: Sequence[Hashable]) -> list[Repeat]:
    """Give the repeats in order, and with no overlap. ``tokens`` are those that mind shapes."""
    rough = [span.rough for span in row]
    if len(set(rough)) == len(row):
        return []
    wiring = Wiring(row)
    search = _Search(wiring, row, exact=True)
    same = list(search.among(tokens))
    for loop in find_loops(row, tokens, wiring):
        # An outer loop comes before those inside it.
        if not any(
            _shared(loop, other) and other.end - other.start > loop.end - loop.start for other in same
        ):
            same = _with(loop, same)
    builds = [span.build or token for span, token in zip(row, tokens, strict=True)]
    if len(set(builds)) < len(set(tokens)):
        for repeat in search.among(builds):
            is_found = any(_shared(repeat, other) == repeat.end - repeat.start for other in same)
            if _has_many_setups(repeat, tokens) and not is_found:
                same = _with(repeat, same)
    same = [_with_odd_first(repeat, row, wiring, same) for repeat in same]
    is_most = 2 * sum(repeat.end - repeat.start for repeat in same) > len(row)
    kept = same
    if len(set(rough)) != len(set(tokens)) or not is_most:
        for repeat in _Search(wiring, row, exact=False).among(rough):
            is_list = repeat.series == "parallel" and repeat.period == 1
            if not _is_mostly_in(repeat, same) or (
                is_list and sum(_shared(repeat, own) > 0 for own in same) > 1
            ):
                kept = [*_with(repeat, kept)[:-1], *_by_stage(repeat, row)]
    return sorted(kept, key=lambda repeat: repeat.first)


def _by_stage(repeat: Repeat, row: Sequence[Span]) -> list[Repeat]:
    """Give a repeat of blocks as one for each scale of their images, if several blocks work at each."""
    if repeat.series != "repeat" or repeat.period > 1:
        return [repeat]
    steps = row[repeat.first : repeat.end]
    # A step gives what the next one takes.
    shapes = [step.inputs[0].shape if step.inputs else None for step in (*steps[1:], steps[-1])]
    scales = (shape[2:] if shape and len(shape) > 3 else () for shape in shapes)
    counts = [len(list(run)) for _, run in groupby(scales)]
    if len(counts) > _MOST_STAGES or 2 * len(counts) > repeat.count:
        return [repeat]
    firsts = accumulate(counts, initial=repeat.first)
    stages = zip(firsts, counts, strict=False)
    # Of two steps that run different operations, neither is the usual one.
    return [
        Repeat(first, 1, count, "repeat", exact=False)
        for first, count in stages
        if count > 2 or (count == 2 and row[first].variant == row[first + 1].variant)
    ]


def _with_odd_first(repeat: Repeat, row: Sequence[Span], wiring: Wiring, others: list[Repeat]) -> Repeat:
    """Give steps that each read two back with the like one before them, whose far input has another width."""
    first, count = repeat.first - 1, repeat.count + 1
    if first < 0 or repeat.period > 1 or repeat.before or any(other.end == repeat.first for other in others):
        return repeat
    is_like = (row[first].rough, row[first].variant) == (row[repeat.first].rough, row[repeat.first].variant)
    is_wired = is_like and wiring.two_back_steps(first, 1, count) == count
    return Repeat(first, 1, count, repeat.series, exact=False) if is_wired else repeat


def _shared(one: Repeat, other: Repeat) -> int:
    """Give how many spans are in both."""
    return max(0, min(one.end, other.end) - max(one.start, other.start))


def _with(repeat: Repeat, others: list[Repeat]) -> list[Repeat]:
    """Give the repeats with a new one in place of those that it overlaps."""
    return [*(other for other in others if not _shared(repeat, other)), repeat]


def _is_mostly_in(repeat: Repeat, others: list[Repeat]) -> bool:
    """Say whether half of a repeat lies in others whose steps are no shorter."""
    inside = sum(_shared(repeat, other) for other in others if other.period >= repeat.period)
    return 2 * inside >= repeat.end - repeat.start


def _has_many_setups(repeat: Repeat, tokens: Sequence[Hashable]) -> bool:
    """Say whether the settings change at most steps. One odd layer says more in a box of its own."""
    setups = [tuple(tokens[start:end]) for start, end in pairwise(repeat.bounds)]
    changes = sum(before != after for before, after in pairwise(setups))
    return len(set(setups)) >= _LEAST_SETUPS and 2 * changes > repeat.count


def _periodic(tokens: Sequence[Hashable]) -> set[tuple[int, int, int]]:
    """Give the ranges that hold a period at least twice, as (start, end, period).

    A period shows as the distance to the last equal n-gram, for any n-gram that occurs once in a step.
    """
    runs = set()
    grams = tokens
    for size in (1, 2, 4, 8, 16, 32):
        last: dict[Hashable, int] = {}
        checked: dict[int, int] = {}  # by period, up to where
        for index, gram in enumerate(grams):
            earlier, last[gram] = last.get(gram), index
            if earlier is None or checked.get(period := index - earlier, 0) > earlier:
                continue
            start = end = earlier
            while start and tokens[start - 1] == tokens[start - 1 + period]:
                start -= 1
            while end + period < len(tokens) and tokens[end] == tokens[end + period]:
                end += 1
            checked[period] = end
            if end - start >= period:
                runs.add((start, end + period, period))
        if len(last) == len(grams):
            break
        ids: dict[Hashable, int] = {}
        grams = [ids.setdefault(pair, len(ids)) for pair in zip(grams, grams[size:], strict=False)]
    return runs


class _Search:
    def __init__(self, wiring: Wiring, row: Sequence[Span], *, exact: bool) -> None:
        self._wiring, self._row, self._exact = wiring, row, exact

    def among(self, tokens: Sequence[Hashable]) -> Iterator[Repeat]:
        """Give the repeats, the longest first, so that an outer loop is found before the loops inside it."""
        taken = bytearray(len(tokens))
        for start, end, period in sorted(_periodic(tokens), key=lambda run: (run[0] - run[1], run)):
            for is_taken, group in groupby(bytes(taken[start:end])):
                first, start = start, start + len(list(group))
                if is_taken:
                    continue
                for repeat in self._best(first, start, period):
                    taken[repeat.first : repeat.end] = b"\1" * (repeat.end - repeat.first)
                    yield repeat

    def _best(self, start: int, end: int, period: int) -> list[Repeat]:
        best: list[Repeat] = []
        covered = 0
        for step in (period * multiple for multiple in _MULTIPLES):
            if end - start < 2 * step or 2 * covered > end - start:
                break
            wired = list(self._wired(self._phase(start, end, step), end, step))
            if (size := sum(repeat.end - repeat.first for repeat in wired)) > covered:
                best, covered = wired, size
        return best

    def _phase(self, start: int, end: int, period: int) -> int:
        """Give the start of the first step: the latest of the places that the fewest tensors cross."""
        if not (slack := (end - start) % period):
            return start
        crossing = self._wiring.crossings(start, min(start + 3 * period, end))
        return min(range(start + slack, start - 1, -1), key=lambda first: crossing[first + period - start])

    def _wired(self, first: int, end: int, period: int) -> Iterator[Repeat]:
        wiring = self._wiring

        def steps(first: int, measure: Callable[[int, int, int], int] = wiring.alike_steps) -> int:
            most = (end - first) // period
            return measure(first, period, most) if most > 1 else most

        while end - first >= 2 * period:
            count = steps(first)
            if count == 2 and (longer := steps(first, wiring.two_back_steps)) >= _LEAST_TWO_BACK:
                count = longer
            may_be_dense = count <= 2 and not self._exact
            if may_be_dense and (dense := steps(first, wiring.dense_steps)) >= LEAST_SIDE_BY_SIDE:
                yield Repeat(first, period, dense, "dense", exact=False)
                first += dense * period
                continue
            # What every later step reads from the first makes that one look like part of a pair.
            is_odd_first = count == 2 and steps(first + period) > 2
            series = wiring.series_of(first, period, count) if count > 1 and not is_odd_first else None
            step, next_step = (
                self._row[first : first + period],
                self._row[first + period : first + 2 * period],
            )
            # Of two steps that run different operations, neither is the usual one.
            is_pair_unlike = count == 2 and any(
                a.variant != b.variant for a, b in zip(step, next_step, strict=True)
            )
            if series and not is_pair_unlike and count >= self._least(step, series, count):
                yield Repeat(first, period, count, series, self._exact)
                first += count * period
            else:
                first += period * max(1, count - 1)

    def _least(self, step: Sequence[Span], series: Series, count: int) -> int:
        """Give the fewest such steps that are worth folding."""
        if not self._exact and series == "parallel" and len(step) == 1 and step[0].siblings == count:
            return _LEAST_INEXACT  # More than that would not fit side by side.
        if not self._exact:
            return max(_LEAST_INEXACT, -(-_FEWEST_SPANS // len(step)))
        if series == "parallel":
            if len(step) == 1 and step[0].kind == "unit":  # One box would hide which result goes where.
                return _LEAST_SINGLE_OPERATIONS
            # Of a longer list, such as experts, as few as two may be all that ran.
            listed = (span for span in step if span.siblings >= LEAST_SIDE_BY_SIDE)
            is_all = any(sum(other.rough == span.rough for other in self._row) == count for span in listed)
            return 2 if count < LEAST_SIDE_BY_SIDE and is_all else LEAST_SIDE_BY_SIDE
        size, is_layer = sum(span.size for span in step), len(step) == 1 and step[0].kind == "module"
        return 2 if size > 4 or (is_layer and size > 1) else 3

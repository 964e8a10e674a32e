"""The tree of everything that can be drawn as one box.

In each row of spans, a repeat is replaced by one region that holds one step. A region inside it stands for
its like in every step: those are its instances. Where the steps differ, the usual one is shown, and the
others are lined up with it as far as they go. A row that is still too long is cut where the fewest tensors
cross.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise

from msgspec import Struct

from .repeats import find_repeats
from .spans import Span, SpanKind, joined
from .wiring import Wiring

_PIECES = 6
_LEAST_STRETCH = 4
_LONGEST_COMPARED = 200


@dataclass(eq=False)
class Region:
    spans: list[Span]  # its instances, in order
    shown: Span
    repeats: bool = True  # whether to look for them
    longest: int | None = None  # a longer row is cut up
    extras: list[Span] = field(default_factory=list)  # what other steps have here, and the shown one lacks

    @property
    def kind(self) -> SpanKind:
        return self.shown.kind

    @property
    def is_series(self) -> bool:
        return self.shown.is_series

    @property
    def count(self) -> int:
        return len(self.shown.children) if self.is_series else 1

    @property
    def starts(self) -> list[int]:
        return [span.start for span in self.spans]

    @property
    def length(self) -> int:
        return self.shown.end - self.shown.start

    @property
    def calls(self) -> list[int]:
        """Of a module, by instance."""
        return [span.call for span in self.spans if span.kind == "module" and span.call is not None]

    @cached_property
    def steps(self) -> list[Span]:
        """Of all the instances of a series. For any other region, its instances."""
        return [step for span in self.spans for step in span.children] if self.is_series else self.spans

    @cached_property
    def shown_step(self) -> Span:
        if not self.is_series:
            return self.shown
        counts = Counter(step.variant for step in self.steps)
        # Never the first step, which may lack an input.
        return max(reversed(self.shown.children[1:]), key=lambda step: (counts[step.variant], step.size))

    @cached_property
    def children(self) -> list["Region"]:
        """Of a series: those of one step."""
        if self.kind == "unit":
            return []
        rows = self._arranged()
        model = rows[self.shown_step]
        regions = [Region([], span, self.repeats, self.longest) for span in model]
        roles = list(map(_role, model))
        for step in self.steps:
            for span, (at, is_like) in zip(rows[step], _lined_up(rows[step], roles), strict=True):
                (regions[at].spans if is_like else regions[at].extras).append(span)
        if regions:
            regions[-1].extras += self.extras
        return regions

    def walk(self) -> Iterator["Region"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def has_modules(self) -> bool:
        return has_modules(self.shown)

    def _arranged(self) -> dict[Span, list[Span]]:
        """The row of each step, with its repeats and stretches."""
        if not self.repeats or self.kind in ("stretch", "piece"):
            return {step: step.children for step in self.steps}
        alike: dict[Hashable, list[Span]] = {}
        for step in self.steps:
            alike.setdefault(tuple(span.rough for span in step.children), []).append(step)
        arranged: dict[Span, list[Span]] = {}
        for steps in alike.values():
            model = self.shown_step if self.shown_step in steps else steps[-1]
            columns = zip(*(step.children for step in steps), strict=True)
            tokens = [frozenset(span.token for span in column) for column in columns]
            repeats = find_repeats(model.children, tokens)
            rows = {step: list(step.children) for step in steps}
            for row in rows.values():
                for repeat in reversed(repeats):
                    firsts = range(repeat.first, repeat.end, repeat.period)
                    series = joined(
                        repeat.series, [joined("step", row[at : at + repeat.period]) for at in firsts]
                    )
                    series.exact, row[repeat.first : repeat.end] = repeat.exact, [series]
            cuts = _cuts(rows[model], self.longest) if self.longest else None
            arranged |= {step: _cut_up(row, cuts) if cuts else row for step, row in rows.items()}
        return arranged


def has_modules(span: Span) -> bool:
    return any(child.kind == "module" or has_modules(child) for child in span.children)


def _role(span: Span) -> Hashable:
    """Series are alike whatever their lengths."""
    return (span.kind, span.children[0].rough) if span.is_series else span.rough


def _lined_up(row: Sequence[Span], roles: list[Hashable]) -> list[tuple[int, bool]]:
    """For each span, the index of its like, or else of the one that it follows."""
    if (own := list(map(_role, row))) == roles:
        return [(at, True) for at in range(len(row))]
    matcher = SequenceMatcher(None, own[:_LONGEST_COMPARED], roles[:_LONGEST_COMPARED], autojunk=False)
    likes = {a + n: b + n for a, b, size in matcher.get_matching_blocks() for n in range(size)}
    found, at = [], 0
    for index in range(len(row)):
        at = likes.get(index, at)
        found.append((at, index in likes))
    return found


# An index into a row, or a span to be made of such parts.
_Part = int | tuple[SpanKind, list["_Part"]]


def _cut_up(row: list[Span], parts: list[_Part]) -> list[Span]:
    return [row[part] if isinstance(part, int) else joined(part[0], _cut_up(row, part[1])) for part in parts]


def _cuts(row: list[Span], longest: int) -> list[_Part] | None:
    if len(row) <= longest:
        return None
    crossing = Wiring(row).crossings(0, len(row))

    def before(part: _Part) -> int:
        return crossing[part] if isinstance(part, int) else before(part[1][0])

    def in_pieces(parts: list[_Part]) -> list[_Part]:
        if len(parts) <= longest:
            return parts
        size = len(parts) / _PIECES
        windows = [range(round((n - 0.4) * size), round((n + 0.4) * size)) for n in range(1, _PIECES)]
        cuts = [min(window, key=lambda index: before(parts[index])) for window in windows]
        pieces = (parts[a:b] for a, b in pairwise([0, *cuts, len(parts)]))
        return [piece[0] if len(piece) == 1 else ("piece", in_pieces(piece)) for piece in pieces]

    narrow = [0, *(index for index in range(1, len(row)) if crossing[index] <= 1), len(row)]
    found: list[_Part] = []
    done = 0
    for start, end in pairwise(narrow):
        if _LEAST_STRETCH <= end - start < len(row):
            start = max(start, done)
            # The activation after a residual sum ends the block.
            end += end < len(row) and row[end].kind == "unit" and crossing[end + 1] <= 1
            found += [*range(done, start), ("stretch", in_pieces([*range(start, end)]))]
            done = end
    return in_pieces([*found, *range(done, len(row))])


class Steps(Struct, frozen=True):
    """The steps of a series at which an edge enters or leaves it."""

    numbers: frozenset[int]
    count: int
    parallel: bool

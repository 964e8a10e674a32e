"""The tree of everything that can be drawn as one box.

In each row of spans, a repeat is replaced by one region that holds one step. A region inside it stands for
its like in every step: those are its instances. Where the steps differ, the usual one is shown, and the
others are lined up with it as far as they go. A row that is still too long is divided where the fewest
tensors cross.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from itertools import groupby, pairwise

from msgspec import Struct

from .repeats import find_repeats
from .spans import Repeat, Span, SpanKind, all_spans, has_modules, joined
from .wiring import Wiring

_PIECES = 6
_LEAST_STRETCH = 4
_LEAST_MAIN = 0.04  # of a row's operations
_LONGEST_COMPARED = 200


@dataclass(eq=False)
class Region:
    spans: list[Span]  # its instances, in order
    shown: Span
    repeats: bool = True  # whether to look for them
    longest: int | None = None  # a longer row is divided
    gathers: bool = False  # the small parts between a row's main ones, which are too many side by side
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
        """Give a module's call for each instance."""
        return [span.call for span in self.spans if span.kind == "module" and span.call is not None]

    @cached_property
    def steps(self) -> list[Span]:
        """Give the steps of all the instances of a series, or the instances of any other region."""
        return [step for span in self.spans for step in span.children] if self.is_series else self.spans

    @property
    def all_spans(self) -> tuple[Span, ...]:
        """Give all that its box stands for."""
        return *self.spans, *self.extras

    @cached_property
    def shown_step(self) -> Span:
        if not self.is_series:
            return self.shown
        counts = Counter(step.variant for step in self.steps)
        # Never the first step, which may lack an input.
        whole = [step for step in self.shown.children[1:] if not step.is_trimmed]
        return max(reversed(whole), key=lambda step: (counts[step.variant], step.size))

    @cached_property
    def children(self) -> list["Region"]:
        """Give the regions inside it. Those of a series are those of one step."""
        if self.kind == "unit":
            return []
        rows = self._arranged()
        shown_row = rows[self.shown_step]
        regions = [Region([], span, self.repeats, self.longest) for span in shown_row]
        for region in regions:  # Only the rows that are most of the picture.
            region.gathers = self.gathers and not self.is_series and 2 * region.shown.size > self.shown.size
        roles = list(map(_role, shown_row))
        for step in self.steps:
            places = _lined_up(rows[step], roles)
            if len(places) < len(roles):
                places = _by_users(places, rows[step], shown_row)
            if step.is_trimmed:
                places = _with_nearest(places, rows[step], shown_row)
            for span, (at, is_like) in zip(rows[step], places, strict=True):
                if is_like:
                    regions[at].spans.append(span)
                else:
                    regions[at].extras.append(span)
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
        """Give the row of each step, with its repeats and stretches."""
        if not self.repeats or self.kind in ("stretch", "piece"):
            return {step: step.children for step in self.steps}
        alike: dict[Hashable, list[Span]] = {}
        for step in self.steps:
            alike.setdefault(tuple(span.rough for span in step.children), []).append(step)
        arranged: dict[Span, list[Span]] = {}
        for steps in alike.values():
            usual = self.shown_step if self.shown_step in steps else steps[-1]
            columns = zip(*(step.children for step in steps), strict=True)
            tokens = [frozenset(span.token for span in column) for column in columns]
            repeats = find_repeats(usual.children, tokens)
            rows = {step: list(step.children) for step in steps}
            for row in rows.values():
                for repeat in reversed(repeats):
                    row[repeat.start : repeat.end] = [_series(row, repeat)]
            parts = _gathered(rows[usual]) if self.gathers else []
            if not parts and self.longest and len(rows[usual]) > self.longest:
                parts = _division(rows[usual], self.longest)
            if parts:
                rows = {step: _divided(row, parts) for step, row in rows.items()}
            arranged |= rows
        return arranged


def _series(row: list[Span], repeat: Repeat) -> Span:
    steps = [joined("step", row[start:end]) for start, end in pairwise(repeat.bounds)]
    steps[0].is_trimmed, steps[-1].is_trimmed = bool(repeat.before), bool(repeat.after)
    series = joined(repeat.series, steps)
    series.exact = repeat.exact
    return series


def _role(span: Span) -> Hashable:
    """Give a key by which series are alike whatever their lengths."""
    return (span.kind, span.children[0].rough) if span.is_series else span.rough


def _lined_up(row: Sequence[Span], roles: list[Hashable]) -> list[tuple[int, bool]]:
    """Give for each span the index of its like, or else of the one that it follows."""
    if (own := list(map(_role, row))) == roles:
        return [(at, True) for at in range(len(row))]
    matcher = SequenceMatcher(None, own[:_LONGEST_COMPARED], roles[:_LONGEST_COMPARED], autojunk=False)
    likes = {a + n: b + n for a, b, size in matcher.get_matching_blocks() for n in range(size)}
    places, at = [], 0
    for index in range(len(row)):
        at = likes.get(index, at)
        places.append((at, index in likes))
    return places


def _by_users(
    places: list[tuple[int, bool]], row: Sequence[Span], shown_row: Sequence[Span]
) -> list[tuple[int, bool]]:
    """Give the places with a span moved to an earlier like, if it is that one which feeds its users."""

    def feeds(source: Span, user: Span) -> bool:
        return any(source.start <= taken.source < source.end for taken in user.inputs)

    places = list(places)
    for index, (at, is_like) in enumerate(places):
        first = places[index - 1][0] + 1 if index else 0
        likes = [
            other for other in range(first, at) if is_like and _role(shown_row[other]) == _role(row[index])
        ]
        if likes:
            later = zip(row[index + 1 :], places[index + 1 :], strict=True)
            users = [shown_row[place] for span, (place, _) in later if feeds(row[index], span)]
            fitting = (
                other for other in (at, *likes) if all(feeds(shown_row[other], user) for user in users)
            )
            places[index] = next(fitting, at), True
    return places


def _with_nearest(
    places: list[tuple[int, bool]], row: Sequence[Span], shown_row: Sequence[Span]
) -> list[tuple[int, bool]]:
    """Give each span of a trimmed step that has no like the place of the one that it is a part of."""

    def operations(span: Span) -> set[int]:
        return {inner.rough for inner in all_spans(span) if inner.kind == "unit"}

    free = [at for at in range(len(shown_row)) if (at, True) not in places]
    nearest = []
    for span, (at, is_like) in zip(row, places, strict=True):
        wholes = (other for other in free if other >= at and operations(span) <= operations(shown_row[other]))
        nearest.append((at if is_like else next(wholes, at), is_like))
    return nearest


# An index into a row, or a span to be made of such parts.
_Part = int | tuple[SpanKind, list["_Part"]]


def _divided(row: list[Span], parts: list[_Part]) -> list[Span]:
    return [row[part] if isinstance(part, int) else joined(part[0], _divided(row, part[1])) for part in parts]


def _gathered(row: list[Span]) -> list[_Part]:
    """Give a row's main modules, with a piece for each run of other parts. Give nothing if it has none."""
    least = _LEAST_MAIN * sum(span.size for span in row)
    are_main = [has_modules(span) and span.size >= least for span in row]
    parts: list[_Part] = []
    for is_main, indices in groupby(range(len(row)), are_main.__getitem__):
        run: list[_Part] = list(indices)
        parts += run if is_main or len(run) < _LEAST_STRETCH else [("piece", run)]
    return parts if any(are_main) else []


def _division(row: list[Span], longest: int) -> list[_Part]:
    """Give the stretches of a long row, and pieces wherever there are still more than ``longest``."""
    crossing = Wiring(row).crossings(0, len(row))

    def before(part: _Part) -> int:
        return crossing[part] if isinstance(part, int) else before(part[1][0])

    def in_pieces(parts: list[_Part]) -> list[_Part]:
        if len(parts) <= longest:
            return parts
        size = len(parts) / _PIECES
        windows = [range(round((n - 0.4) * size), round((n + 0.4) * size)) for n in range(1, _PIECES)]
        bounds = [min(window, key=lambda index: before(parts[index])) for window in windows]
        pieces = (parts[a:b] for a, b in pairwise([0, *bounds, len(parts)]))
        return [piece[0] if len(piece) == 1 else ("piece", in_pieces(piece)) for piece in pieces]

    narrow = [0, *(index for index in range(1, len(row)) if crossing[index] <= 1), len(row)]
    parts: list[_Part] = []
    done = 0
    for start, end in pairwise(narrow):
        if _LEAST_STRETCH <= end - start < len(row):
            start = max(start, done)
            # The activation after a residual sum ends the block.
            if end < len(row) and row[end].kind == "unit" and crossing[end + 1] <= 1:
                end += 1
            parts += [*range(done, start), ("stretch", in_pieces([*range(start, end)]))]
            done = end
    return in_pieces([*parts, *range(done, len(row))])


class Steps(Struct, frozen=True):
    """The steps of a series at which an edge enters or leaves it."""

    numbers: frozenset[int]
    count: int
    parallel: bool

    @property
    def is_all(self) -> bool:
        return len(self.numbers) >= self.count

    @property
    def is_usual_exit(self) -> bool:
        """Say whether a reader would assume these: a repeat's last step, or all of those side by side."""
        return self.is_all if self.parallel else self.numbers == {self.count - 1}

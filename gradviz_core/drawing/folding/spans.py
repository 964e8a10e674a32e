"""Nested intervals of the sequence of units.

Each gets tokens, which are equal for intervals that are alike. Finding repeats then compares numbers, not
graphs.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Literal

from msgspec import Struct, field

from ...graph.model import Cut, Shape

# "repeat": each step feeds the next. "dense": each reads all earlier ones. "parallel": none feeds another.
Series = Literal["repeat", "dense", "parallel"]
SpanKind = Literal[
    "whole",
    "unit",
    "module",
    "function",
    "checkpoint",
    "group",  # of the author's
    "statement",  # or any other run of loose operations
    "stretch",  # lies between two places that only one tensor crosses
    "piece",  # any other part of a long row
    "step",
    Series,
]
# Calls nested deeper, as a recursive model makes them, count as part of the call at this depth.
DEEPEST = 40


class Input(Struct, frozen=True, gc=False):
    """A tensor that a unit takes."""

    source: int  # the position of the unit that it comes from, through any that are left out
    result: int | None = None  # which of that unit's tensors it began as
    user: int = 0
    shape: Shape | None = None
    cut: Cut = ""
    tensor: int | None = None  # in the forward pass
    maker: int = 0  # the source, or a unit that is left out
    before: "Input | None" = None  # what such a unit took

    def entering(self, start: int) -> "Input":
        """Give the tensor as it was before the units from ``start`` on had reshaped it."""
        link = self
        while link.maker >= start and link.before:
            link = link.before
        return link


class Span(Struct, eq=False):
    kind: SpanKind
    start: int
    end: int
    children: list["Span"] = field(default_factory=list)  # without the units that are left out
    call: int | None = None  # of a module or a function, each in its own table
    inputs: list[Input] = field(default_factory=list)  # those from before its start
    size: int = 1  # in units that show
    token: int = 0  # equal for the steps of a repeat
    rough: int = 0  # the same, but blind to shapes
    build: int = 0  # of a module: the same as its token, but blind to its layers' settings
    module: int = 0  # equal for the calls of one module
    variant: int = 0  # equal if all inside ran the same operations too
    exact: bool = True  # of a series: its steps have one token
    siblings: int = 0  # of a module in a list: the length of that list
    is_sum: bool = False  # its last unit adds to a tensor
    is_checkpointed: bool = False
    group: int | None = None  # of a group: its line in the option
    is_closed: bool = False  # the author wants it as one box
    is_library: bool = False  # of a function: it is a library's, and not the author's
    is_trimmed: bool = False  # of a loop's first or last step: some of its operations don't show
    site: int = 0  # of a unit: equal for those that the same lines of the author's ran
    left_out_before: Sequence[int] = ()  # of a unit: the rough tokens of those since the last that shows

    @property
    def is_series(self) -> bool:
        return self.kind in ("repeat", "dense", "parallel")

    def gather(self) -> "Span":
        """Work out its inputs and its size, once it has all its children, and give it back."""
        start = self.start
        self.inputs = [taken for child in self.children for taken in child.inputs if taken.source < start]
        self.size = sum([child.size for child in self.children])
        return self


class Repeat(Struct, frozen=True):
    """Where a series lies in a row of spans."""

    first: int  # the index at which its whole steps begin
    period: int  # spans to a step
    count: int
    series: Series
    exact: bool  # the steps have the same shapes too
    before: int = 0  # the spans of a trimmed step at either end
    after: int = 0

    @property
    def start(self) -> int:
        return self.first - self.before

    @property
    def end(self) -> int:
        return self.first + self.period * self.count + self.after

    @property
    def bounds(self) -> list[int]:
        """Give where each step begins, and where the last one ends."""
        return sorted({self.start, *range(self.first, self.end, self.period), self.end})


def joined(kind: SpanKind, row: list[Span]) -> Span:
    """Give a span that holds these neighbours."""
    tokens = [hash((kind, *map(attrgetter(name), row))) for name in ("token", "rough", "variant")]
    span = Span(kind, row[0].start, row[-1].end, row)
    span.token, span.rough, span.variant = tokens
    return span.gather()


def has_modules(span: Span) -> bool:
    return any(child.kind == "module" or has_modules(child) for child in span.children)


def module_calls(spans: Iterable[Span]) -> list[int]:
    """Give the module calls that these spans are, or that these steps are made of."""
    parts = (part for span in spans for part in (span.children if span.kind == "step" else [span]))
    return [part.call for part in parts if part.kind == "module" and part.call is not None]


def first_unit(span: Span) -> Span:
    while span.children:
        span = span.children[0]
    return span


def only_part(step: Span) -> Span:
    """Give the one span that a step consists of, or else the step."""
    return step.children[0] if step.kind == "step" and len(step.children) == 1 else step


def all_spans(span: Span) -> list[Span]:
    """Give a span and all inside it, the outer ones first."""
    spans = [span]
    for outer in spans:
        spans += outer.children
    return spans

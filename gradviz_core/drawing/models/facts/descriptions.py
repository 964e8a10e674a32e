"""What a span is: its class or operation, its main settings, and what it repeats."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

from msgspec import Struct

from ...folding.layer_kinds import LayerKind
from ...folding.spans import Span
from ...folding.words import Given
from ..folding.units import ModelUnits
from .contents import Order, order_of
from .formulas import Formula
from .settings import LayerSettings

NAMELESS = ("", "Sequential")


class Word(NamedTuple):
    """The two names of an operation."""

    function: str
    node: str  # empty if it made none
    given: str = ""  # what the author calls it


class Description(Struct, frozen=True, kw_only=True):
    kind: LayerKind = ""
    is_layer: bool = True  # it holds no modules
    settings: LayerSettings = LayerSettings()
    variables: tuple[str, ...] = ()  # that it is to go by
    given: Given | None = None  # the author's title for it
    title_layers: Sequence[str] = ()  # its few layers, if it has no class that says more than they do
    # Only a box's own description has these two.
    formula: Formula | None = None
    roles: Mapping[int, tuple[str, ...]] = {}  # in an attention, by the tensors that enter


class Neighbours(NamedTuple):
    """Parts next to each other that go by one name."""

    part: Description
    parts: int
    order: Order


class Parts:
    """The descriptions of the spans in a row, each made when it is reached.

    A title has room for only a few.
    """

    def __init__(
        self, units: ModelUnits, row: Sequence[Span], describe: Callable[[Span], Description]
    ) -> None:
        self._units, self._row, self._describe = units, row, describe

    def __iter__(self) -> Iterator[Neighbours]:
        for _, group in groupby(self._row, lambda span: likeness(self._describe(span))):
            spans = list(group)
            yield Neighbours(self._describe(spans[0]), len(spans), order_of(self._units, spans))

    @cached_property
    def likeness(self) -> int:
        return hash(tuple((likeness(run.part), run.parts, run.order) for run in self))


class ListEntry(NamedTuple):
    """A few parts in a list, and how often they stand there in a row."""

    parts: Sequence[Sequence[str]]  # each a class, an operation, or layers that feed one another
    times: int
    order: Order


class Tally(NamedTuple):
    """Like parts that make up much of a span, however deep they lie, and all else in it that has weights."""

    part: str | Description | Parts  # their class or description, or what is in one that has neither
    parts: int
    order: Order
    # The class or operation of each other part that resamples, or has weights and is no norm. It is empty
    # where there is none. If the like parts have no activation, those around them are here too.
    others: Sequence[str] = ()
    by_size: Sequence[str] = ()  # the same names once each, the one with the most operations first
    title_layers: Sequence[str] = ()  # by which each of the like parts goes
    is_all: bool = False  # Its box holds nothing else.
    listing: Sequence[ListEntry] = ()  # the like parts among the others, if all have names


class Operation(Description, frozen=True):
    word: Word


class Assignment(Description, frozen=True):
    words: Sequence[Word]
    order: Order


class Function(Description, frozen=True):
    name: str
    words: Sequence[Word] = ()  # its main operations, if its name is a single word
    losses: Sequence[str] = ()  # that it calls


class NamedModule(Description, frozen=True):
    class_name: str
    repeats: Sequence[Tally] = ()  # the most telling first
    layers: Sequence[str] = ()  # that it consists of, if it is little more than one and its name does not say
    # Of an attention: what it holds of the things that a reader expects around it.
    has_skip: bool = False
    norms_first: bool = False
    norms_last: bool = False


class Series(Description, frozen=True):
    step: Description
    count: int
    order: Order


class Group(Description, frozen=True):
    """Several things with no name of their own: a Sequential, a step, or a part of a long row."""

    form: Literal["", "Sequential", "module", "residual", "step"]
    parts: Parts
    size: int  # in operations
    repeats: Sequence[Tally]
    main_layer: Tally | None  # the one that it has most often, if more than once


def classes_in(description: Description) -> Iterator[str]:
    """Give the classes by which a span goes: its own, and that of the blocks that it counts or lists."""
    if isinstance(description, Series):
        yield from classes_in(description.step)
    if isinstance(description, NamedModule):
        yield description.class_name
    if isinstance(description, NamedModule | Group):
        parts = [part for tally in description.repeats[:1] for part in (tally.part, *tally.by_size)]
        for part in parts or ([description.parts] if isinstance(description, Group) else []):
            if isinstance(part, Parts):
                yield from (name for run in part for name in classes_in(run.part))
            else:
                yield from [part] if isinstance(part, str) else classes_in(part)


def likeness(description: Description) -> Hashable:
    """Give a key that is equal for things that go by one name, whatever their settings."""
    if description.given:
        return description.given
    match description:
        case Operation(word=word):
            return description.variables or word.function
        case Assignment(words=words, order=order):
            return description.variables or (order, *(word.function for word in words))
        case Function(name=name) | NamedModule(class_name=name):
            return name
        case Series(step=step, count=count, order=order):
            return likeness(step), count, order
    assert isinstance(description, Group)
    return description.form, description.parts.likeness

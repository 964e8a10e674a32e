"""The parts of a closed box as a person would list them: in the order in which they run, each repeat once."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from ...facts.graph_index import numel
from ...folding.layer_kinds import kind_of_class, kind_of_operation
from ...folding.spans import Span, has_modules, joined
from ..folding.units import ModelUnits
from .contents import order_of, parts_of, resamples
from .descriptions import NAMELESS, Description, ListEntry
from .layers import layer_name
from .parameters import weight_name

_LONGEST_PERIOD, _MOST_JOINED = 3, 4
_MOST_UNSAID = 0.1  # of a box's parameters, in weights that have no module


class ListPart(NamedTuple):
    """One thing in a list: a module, an operation, or a layer with those that follow it."""

    names: tuple[str, ...]  # one empty name if it has none
    spans: Sequence[Span]


class Listings:
    def __init__(self, units: ModelUnits, describe: Callable[[Span], Description]) -> None:
        self._units, self._describe = units, describe

    def parts(
        self, spans: Iterable[Span], kept: Set[Span], *, with_activations: bool, joins: bool = False
    ) -> list[ListPart]:
        """Give those of these spans that are ``kept``, resample, or have weights and are no layer's norm.

        A container that has no class gives its contents, unless it is kept. If it ``joins``, a plain layer
        comes with those that follow it.
        """
        units, found = self._units, list[ListPart]()
        row = list(self._unwrapped(spans, kept))
        most_unsaid = _MOST_UNSAID * self._size_of(set[int]().union(*map(units.parameters_of, row)))
        # A norm next to the blocks is no layer's, and a reader would take its absence for a fact.
        ends = {own for pair in pairwise(row) if not kept.isdisjoint(pair) for own in pair}
        for span in row:
            kind = self._kind(span)
            if joins and found and span not in kept and self._follows(found[-1], span, kept):
                names, own = found.pop()
                found.append(ListPart((*names, self._layer_name(span)), [*own, span]))
            elif span in kept or resamples(units, span) or (with_activations and kind == "activation"):
                found.append(self._part(span, joins))
            elif (kind != "norm" or span in ends) and (weights := units.parameters_of(span)):
                part = self._part(span, joins)
                found += [part] if part.names[0] or self._size_of(weights) > most_unsaid else []
        return found

    def entries(self, parts: Sequence[ListPart]) -> list[ListEntry]:
        """Give the parts with each stretch that repeats as one entry."""
        names, entries, at = [part.names for part in parts], list[ListEntry](), 0
        while at < len(parts):
            ways = ((period, _times(names, at, period)) for period in range(1, _LONGEST_PERIOD + 1))
            period, times = max(ways, key=lambda way: way[0] * way[1] * (way[1] > 1))
            starts = range(at, at + period * times, period)
            steps = [
                joined("step", [span for part in parts[start : start + period] for span in part.spans])
                for start in starts
            ]
            entries.append(ListEntry(names[at : at + period], times, order_of(self._units, steps)))
            at += period * times
        return entries

    def _size_of(self, weights: Iterable[int]) -> int:
        return sum(numel(self._units.weights[number].shape) for number in weights)

    def _name_of(self, span: Span) -> str:
        """Give a part's class or layer, past any container that holds only that."""
        units = self._units
        while len(span.children) == 1 and units.class_of(span) in NAMELESS:
            span = span.children[0]
        name = units.class_of(span)
        if span.kind == "unit" and (resamples(units, span) or self._kind(span)):
            name = units.sequence[span.start].name
        if name in NAMELESS and not has_modules(span) and len(weights := units.parameters_of(span)) == 1:
            name = weight_name(units.weights[weights.pop()].name)
        return "" if name in NAMELESS else name

    def _part(self, span: Span, joins: bool) -> ListPart:
        is_renamed = self._units.class_of(span) in self._units.words.classes
        layers = self._describe(span).title_layers if joins and has_modules(span) and not is_renamed else ()
        return ListPart(tuple(layers) or (self._name_of(span),), [span])

    def _follows(self, part: ListPart, span: Span, kept: Set[Span]) -> bool:
        """Say whether a span is a norm, an activation or a pool that takes just what a plain layer gave."""
        first, last = part.spans[0], part.spans[-1]
        if first in kept or first.size > 1 or span.size > 1 or len(part.names) >= _MOST_JOINED:
            return False
        is_global = self._units.shown_within(span)[0].name.startswith("adaptive")
        return (
            self._kind(first) in ("conv", "linear")
            and self._kind(span) in ("norm", "activation", "pool")
            and not is_global
            and {last.start <= taken.source < last.end for taken in span.inputs} == {True}
        )

    def _layer_name(self, span: Span) -> str:
        return layer_name(self._units, self._units.shown_within(span)[0])

    def _kind(self, span: Span) -> str:
        if span.size == 1:
            return kind_of_operation(self._units.shown_within(span)[0].name)
        return kind_of_class(self._units.class_of(span))

    def _unwrapped(self, spans: Iterable[Span], kept: Set[Span]) -> Iterator[Span]:
        for span in spans:
            if span not in kept and has_modules(span) and self._units.class_of(span) in NAMELESS:
                yield from self._unwrapped(parts_of(span), kept)
            else:
                yield span


def _times(names: Sequence[object], at: int, period: int) -> int:
    """Give how often the stretch of this length that begins here stands in a row."""
    times, first = 1, names[at : at + period]
    while names[at + times * period : at + (times + 1) * period] == first:
        times += 1
    return times

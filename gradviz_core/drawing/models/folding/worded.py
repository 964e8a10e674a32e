"""The author's words for the spans and the units of a model picture."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TypeVar

from ...folding.spans import Span
from ...folding.words import ByPart
from .traits import wrappers_of
from .units import ModelUnits, Unit

_T = TypeVar("_T")


def of_unit(units: ModelUnits, values: ByPart[_T], unit: Unit) -> _T | None:
    """Give the value for an operation or a tensor."""
    if not values:
        return None
    if unit.kind == "op" and unit.forward_call in values.forward_calls:
        return values.forward_calls[unit.forward_call]
    if unit.kind != "op" and (own := [values.tensors[at] for at in unit.tensors if at in values.tensors]):
        return own[0]
    return None if unit.face is None else _by_node(units, values).get(unit.face)


@lru_cache(maxsize=8)
def _by_node(units: ModelUnits, values: ByPart[_T]) -> dict[int, _T]:
    return values.by_node(units.graph)


def of_span(units: ModelUnits, values: ByPart[_T], span: Span) -> _T | None:
    """Give the value for a group, a module or what it only wraps, or the one operation that a box has."""
    if not values:
        return None
    for inner in wrappers_of(span):
        if inner.group is not None:
            return values.groups.get(inner.group)
        if inner.kind == "module" and inner.call in values.calls:
            return values.calls[inner.call]
    if span.size > 1 or span.kind == "function" or span.is_series:
        return None
    return of_unit(units, values, units.shown_within(span)[0])


def variables_of(units: ModelUnits, span: Span) -> Iterator[str]:
    """Give the variables that hold a span's result."""
    while span.children:
        span = span.children[-1]
    last = units.sequence[span.start]
    yield from last.variables
    yield from last.parts.values()


def tag_units(units: ModelUnits) -> None:
    """Tag each unit with what sets it apart, so that no repeat has steps with different words."""
    words, tensors = units.words, units.forward.tensors
    weights = {tensors[index].parameter: given for index, given in words.names.tensors.items()}
    for unit in units.sequence:
        names = [weights.get(weight) for weight in unit.weights]
        if unit.step or any(names):
            unit.tag = unit.step, *names

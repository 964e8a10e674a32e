"""The facts of a series: how many steps it has, and how they differ."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from ...folding.regions import Region
from ...folding.spans import Span, SpanKind
from ..folding.loops import is_recurrence
from ..folding.units import ModelUnits


class StepCount(NamedTuple):
    ran: Sequence[int]  # for each instance
    available: int = 0  # the length of the list that they were picked from, if not all of it always ran


class Loop(NamedTuple):
    """A series that is most of a closed module, such as its experts, heads or time steps."""

    steps: StepCount
    is_parallel: bool


class SeriesFacts(NamedTuple):
    kind: SpanKind
    steps: StepCount
    length: int  # of the instance that is shown
    shown_step: int
    odd_steps: Sequence[int]  # that run other operations than the one that is shown
    is_exact: bool  # its steps have the same sizes. If not, the next two are empty
    weights: Literal["", "same", "shared"] = ""
    unlike_settings: Sequence[str] = ()  # the names of those in which the usual steps differ


def series_facts(units: ModelUnits, series: Region) -> SeriesFacts:
    span = series.shown
    shown = span.children.index(series.shown_step)
    odd = [number for number, step in enumerate(span.children) if step.variant != series.shown_step.variant]
    last = len(span.children) - 1
    if last in odd and last - 1 not in odd and _lacks_only_unused(units, *span.children[-2:]):
        odd.pop()
    facts = SeriesFacts(span.kind, step_count(units, series), series.count, shown, odd, span.exact)
    if not span.exact:
        return facts
    usual = [step for step in span.children if step.variant == series.shown_step.variant]
    return facts._replace(weights=_weights(units, span), unlike_settings=units.setups.unlike_settings(usual))


def step_count(units: ModelUnits, series: Region) -> StepCount:
    ran = [len(span.children) for span in series.spans]
    available = _available(units, series.shown) if series.kind == "parallel" else 0
    return StepCount(ran, available if available >= max(ran) and available > min(ran) else 0)


def _lacks_only_unused(units: ModelUnits, before: Span, last: Span) -> bool:
    """Say whether the last step may differ from the one before only in what it made for a next one.

    That is not in the graph, since no output depends on it.
    """

    def behind(step: Span, end: int) -> list[str]:
        needed, names = {end}, []
        for position in range(end, step.start - 1, -1):
            if position in needed:
                names.append(units.sequence[position].name)
                needed.update(taken.source for taken in units.sequence[position].inputs)
        return names

    if last.size >= before.size or last.rough != before.rough or units.setups.unlike_settings([before, last]):
        return False
    end = max(at for at in range(last.start, last.end) if not units.sequence[at].left_out)
    own = behind(last, end)
    ends = (at for at in range(before.start, before.end) if units.sequence[at].name == own[0])
    return len(own) == last.size and any(behind(before, at) == own for at in ends)


def _weights(units: ModelUnits, series: Span) -> Literal["", "same", "shared"]:
    first, last = (units.weights_used(series.children[end]) for end in (0, -1))
    if first and first == last and is_recurrence(units, series):
        return "same"
    if sum(len(units.parameters_of(step)) for step in series.children) > len(units.parameters_of(series)):
        return "shared"
    return ""


def _available(units: ModelUnits, series: Span) -> int:
    """Give the length of the list that the steps come from, or of the weight that each picks its own from."""
    for module in series.children[0].children:
        if module.siblings and module.call is not None:
            call = units.calls[module.call]
            member = re.compile(re.escape(call.name.rpartition(".")[0]) + r"\.[0-9]+")
            called = {
                other.name
                for other in units.calls
                if other.caller == call.caller and member.fullmatch(other.name)
            }
            return module.siblings if len(called) == len(series.children) else 0
    for unit in units.shown_within(series.children[0]):
        if unit.name == "getitem" and len(unit.weights) == 1:
            shape = units.weights[unit.weights[0]].shape
            return shape[0] if shape and len(shape) > 2 and isinstance(shape[0], int) else 0
    return 0

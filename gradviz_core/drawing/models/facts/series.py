"""The facts of a series: how many steps it has, and how they differ."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from ...facts.sharing import Sharing
from ...folding.regions import Region
from ...folding.spans import Span, SpanKind
from ..folding.loops import is_recurrence
from ..folding.setups import Values
from ..folding.units import ModelUnits

_PADDED_FOR = {"dilation", "kernel_size"}  # That the padding follows these goes without saying.


class StepCount(NamedTuple):
    ran: Sequence[int]  # for each instance
    available: int = 0  # the length of the list that they were picked from, if not all of it always ran


class Loop(NamedTuple):
    """A series that is most of a closed module, such as its experts, heads or time steps."""

    steps: StepCount
    is_parallel: bool
    has_same_weights: bool


class SeriesFacts(NamedTuple):
    kind: SpanKind
    steps: StepCount
    length: int  # of the instance that is shown
    shown_step: int
    odd_steps: Sequence[int]  # that run other operations than the one that is shown
    is_exact: bool  # its steps have the same sizes. If not, the next two are empty
    weights: Literal["", "same", "shared"] = ""
    varying: Mapping[str, Values] = {}  # the settings in which the usual steps differ
    reads_two_back: bool = False

    def beside(self, sharing: Sharing | None) -> "SeriesFacts":
        """Give the facts without what a remark on shared weights says already."""
        return self._replace(weights="") if self.weights == "same" and sharing == Sharing("same") else self


def series_facts(units: ModelUnits, series: Region) -> SeriesFacts:
    span = series.shown
    shown = span.children.index(series.shown_step)
    variant = series.shown_step.variant
    odd = [
        number for number, step in enumerate(span.children) if step.variant != variant and not step.is_trimmed
    ]
    last = len(span.children) - 1
    if last in odd and last - 1 not in odd and _lacks_only_unused(units, *span.children[-2:]):
        odd.pop()
    facts = SeriesFacts(span.kind, step_count(units, series), series.count, shown, odd, span.exact)
    facts = facts._replace(reads_two_back=_reads_two_back(span))
    if not span.exact:
        return facts
    return facts._replace(weights=_weights(units, span), varying=_varying(units, series, odd))


def _reads_two_back(series: Span) -> bool:
    if series.kind != "repeat" or len(steps := series.children) < 4:
        return False
    return all(
        any(earlier.start <= taken.source < earlier.end for taken in step.inputs)
        for earlier, step in zip(steps, steps[2:], strict=False)
    )


def _varying(units: ModelUnits, series: Region, odd: Sequence[int]) -> dict[str, Values]:
    """Give the settings that vary. Their values are given only if they are those of all the steps."""
    usual = [step for number, step in enumerate(series.shown.children) if number not in odd]
    varying = units.setups.varying(usual)
    if varying.keys() & _PADDED_FOR:
        varying.pop("padding", None)
    # A block may keep a layer's setting under a shorter name of its own.
    names = {values: name for name, values in sorted(varying.items(), key=lambda item: len(item[0]))}
    varying = {name: values for name, values in varying.items() if not values or names[values] == name}
    if varying and odd:
        of_all = units.setups.varying(series.shown.children)
        varying = {name: of_all.get(name, ()) for name in varying}
    for other in series.spans if varying else ():
        own = units.setups.varying(other.children)
        varying = {name: values if own.get(name) == values else () for name, values in varying.items()}
    return varying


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

    if last.size >= before.size or last.rough != before.rough:
        return False
    end = max(at for at in range(last.start, last.end) if not units.sequence[at].left_out)
    own = behind(last, end)
    ends = (at for at in range(before.start, before.end) if units.sequence[at].name == own[0])
    return len(own) == last.size and any(behind(before, at) == own for at in ends)


def _weights(units: ModelUnits, series: Span) -> Literal["", "same", "shared"]:
    first, last = (units.weights_used(series.children[end]) for end in (0, -1))
    if first and first >= last and is_recurrence(units, series):
        return "same"
    if (
        first
        and series.kind == "parallel"
        and all(units.weights_used(step) == first for step in series.children)
    ):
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

"""What is said of a series: how many steps it has, and how they differ."""

import re

from ...folding.regions import Region
from ...folding.spans import Span
from ...scene.number_format import least_to_most
from ...scene.wording import TIMES
from ..folding.loops import is_recurrence
from ..folding.units import ModelUnits

_ORDINALS = {2: "second", 3: "third", 4: "fourth", 5: "fifth", 6: "sixth", 7: "seventh", 8: "eighth"}


def count_of(units: ModelUnits, series: Region) -> str:
    """As in "x12", or for experts "x8, 6 ran"."""
    ran = [len(span.children) for span in series.spans]
    total = _total(units, series.shown) if series.kind == "parallel" else 0
    if total >= max(ran) and total > min(ran):
        return f"{TIMES}{total}, {least_to_most(ran, str)} ran"
    return f"{TIMES}{least_to_most(ran, str)}"


def _total(units: ModelUnits, series: Span) -> int:
    """The length of the list that the steps come from, or of the weight that each picks its own from."""
    for module in series.children[0].children:
        if module.siblings and module.call is not None:
            call = units.calls[module.call]
            member = re.compile(re.escape(call.name.rpartition(".")[0]) + r"\.[0-9]+")
            called = {
                one.name for one in units.calls if one.caller == call.caller and member.fullmatch(one.name)
            }
            return module.siblings if len(called) == len(series.children) else 0
    for unit in units.within(series.children[0]):
        if unit.name == "getitem" and len(unit.weights) == 1 and not unit.left_out:
            shape = units.weights[unit.weights[0]].shape
            return shape[0] if shape and len(shape) > 2 and isinstance(shape[0], int) else 0
    return 0


def remarks_on(units: ModelUnits, series: Region, *, is_open: bool = False) -> list[str]:
    span = series.shown
    remarks = {"parallel": ["side by side"], "dense": ["each reads all earlier"]}.get(span.kind, [])
    if not span.exact:
        return [
            *remarks,
            f"sizes of step {span.children.index(series.shown_step) + 1}" if is_open else "sizes differ",
        ]
    first, last = (units.weights_used(span.children[end]) for end in (0, -1))
    if first and first == last and is_recurrence(units, span):
        remarks.append("same weights")
    elif sum(len(units.parameters_of(step)) for step in span.children) > len(units.parameters_of(span)):
        remarks.append("steps share weights")
    odd = [number for number, step in enumerate(span.children) if step.variant != series.shown_step.variant]
    return [*remarks, *filter(None, [_difference(odd, series.count)])]


def _difference(odd: list[int], count: int) -> str:
    if not odd:
        return ""
    if odd in ([0], [count - 1]):
        return f"the {'last' if odd[0] else 'first'} differs"
    if odd == [0, count - 1]:
        return "the first and last differ"
    if len(odd) == 1:
        return f"step {odd[0] + 1} differs"
    period = odd[1] - odd[0]
    if period in _ORDINALS and odd == list(range(odd[0] % period, count, period)):
        return f"every {_ORDINALS[period]} differs"
    return "steps differ"

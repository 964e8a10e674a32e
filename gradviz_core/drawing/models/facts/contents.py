"""How the parts inside a closed box are joined."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal

from ...folding.layer_kinds import is_loss, is_resampling
from ...folding.spans import Span
from ..folding.units import ModelUnits

Order = Literal["in series", "side by side", "mixed"]
_LOSS = re.compile(r"[A-Za-z]\w*[Ll]oss")  # a public function or a class, and no method


def order_of(units: ModelUnits, spans: Sequence[Span]) -> Order:
    """Give whether each of these spans feeds the next, or none feeds any other."""
    if all(units.feeds(earlier, later) for earlier, later in pairwise(spans)):
        return "in series"
    return "mixed" if _any_feeds_another(units, spans) else "side by side"


def _any_feeds_another(units: ModelUnits, spans: Sequence[Span]) -> bool:
    fed = set[int]()  # the units that are in an earlier span, or depend on one
    for earlier, later in pairwise(spans):
        fed.update(range(earlier.start, earlier.end))
        for position in range(earlier.end, later.start):
            if any(taken.source in fed for taken in units.sequence[position].inputs):
                fed.add(position)
        if any(taken.source in fed for taken in later.inputs):
            return True
    return False


def parts_of(span: Span) -> list[Span]:
    """Give what is directly in a span, with all that is in a series or a piece in place of that."""
    parts = []
    for child in span.children:
        is_ours = child.is_series or child.kind in ("step", "piece", "stretch", "checkpoint", "group")
        parts += parts_of(child) if is_ours else [child]
    return parts


def losses_in(units: ModelUnits, span: Span) -> list[str]:
    """Give the loss functions that a span calls, once each, and not those that these call in turn."""
    return list(dict.fromkeys(_losses(units, span)))


def _losses(units: ModelUnits, span: Span) -> Iterator[str]:
    for part in span.children:
        if part.kind == "unit":
            unit = units.sequence[part.start]
            around = "" if unit.forward_call is None else units.forward.calls[unit.forward_call].library_loss
            if around or is_loss(unit.name):
                yield around or unit.name
        elif _LOSS.fullmatch(name := units.function_of(part) or units.class_of(part)):
            yield name
        else:
            yield from _losses(units, part)


def resamples(units: ModelUnits, span: Span) -> bool:
    return any(is_resampling(unit.name) for unit in units.shown_within(span))

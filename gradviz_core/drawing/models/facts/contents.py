"""How the parts inside a closed box are joined."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from ...folding.spans import Span
from ..folding.units import ModelUnits

Order = Literal["in series", "side by side", "mixed"]


def order_of(units: ModelUnits, spans: Sequence[Span]) -> Order:
    """Give whether each of these spans feeds the next, or none feeds any other."""
    links = [units.feeds(earlier, later) for earlier, later in pairwise(spans)]
    if all(links):
        return "in series"
    if any(links) or any(units.feeds(spans[0], later) for later in spans[2:4]):
        return "mixed"
    return "side by side"


def parts_of(span: Span) -> list[Span]:
    """Give what is directly in a span, with all that is in a series or a piece in place of that."""
    parts = []
    for child in span.children:
        is_ours = child.is_series or child.kind in ("step", "piece", "stretch", "checkpoint")
        parts += parts_of(child) if is_ours else [child]
    return parts

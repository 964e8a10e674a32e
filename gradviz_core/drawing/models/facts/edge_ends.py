"""What is at the two ends of an edge: the tensors as its tail gave them, and the formula that takes them."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter

from ...folding.spans import Input, Span
from ..folding.folded import FoldedModel, ModelBox, ModelEdge
from ..folding.units import Unit
from .boxes import BoxFacts
from .formulas import Formula

_START = attrgetter("start")


class EdgeEnds:
    def __init__(self, folded: FoldedModel, boxes: Sequence[BoxFacts | None], *, has_formulas: bool) -> None:
        self._folded, self._boxes, self._has_formulas = folded, boxes, has_formulas

    def carried(self, edge: ModelEdge) -> frozenset[tuple[int, int | None]]:
        """Give the tensors that leave the first step or instance of an edge's tail."""
        tail, first = self._folded.boxes[edge.tail], min(taken.source for taken in edge.inputs)
        end = end_of(tail, first)
        leaving = (self.as_given(edge, taken) for taken in edge.inputs if taken.source < end)
        return frozenset((given.maker, given.tensor) for given in leaving)

    def as_given(self, edge: ModelEdge, taken: Input) -> Input:
        """Give a tensor as it left the box that it comes from, before any reshape on its way."""
        tail = self._folded.boxes[edge.between[0][0] if edge.between else edge.tail]
        is_loose = tail.region is not None and tail.region.kind == "statement"
        end = taken.source + 1 if is_loose else end_of(tail, taken.source)
        if helper := self.helper_at(tail, taken.source):
            end = helper.end
        return taken.entering(max(end, self._folded.root.shown.start))

    def helper_at(self, box: ModelBox, position: int) -> Span | None:
        """Give the call of a helper that is one of a box's equations, if it holds this unit."""
        if not self._folded.units.is_formulas or not box.region or box.region.kind != "statement":
            return None
        helpers = (part for span in box.region.spans for part in span.children if part.kind == "function")
        return next((helper for helper in helpers if helper.start <= position < helper.end), None)

    def units_on_way(self, edge: ModelEdge, taken: Input) -> list[Unit]:
        """Give the units without a box that a tensor passes along an edge, in order."""
        link, given, passed = taken, self.as_given(edge, taken), []
        while link is not given and link.before:
            passed.append(self._folded.units.sequence[link.maker])
            link = link.before
        return passed[::-1]

    def formula(self, number: int) -> Formula | None:
        box = self._boxes[number]
        return box.description.formula if box and not box.sign and self._has_formulas else None


def end_of(box: ModelBox, position: int) -> int:
    """Give the end of the step or instance that holds the unit at this position."""
    end = position + 1
    if region := box.region:
        if at := bisect_right(region.steps, position, key=_START):
            end = max(end, region.steps[at - 1].end)
        for span in region.extras:  # A first step may run a function in a way of its own.
            if span.kind == "function" and span.start <= position < span.end:
                end = max(end, span.end)
    return end

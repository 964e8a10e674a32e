"""The FLOPs of any span of a model picture's units."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

from ....graph.model import Flops
from ...flops.counting import gathered
from ...flops.sums import Cost, added, of_nodes
from ...folding.regions import Region
from ...folding.spans import Span
from .units import ModelUnits


class SpanFlops:
    """Each span's count is a difference of running totals, since every candidate picture asks for many."""

    def __init__(self, units: ModelUnits) -> None:
        self._units = units
        own = _of_units(units) if units.graph.forward else {}
        counts = (own[position].total if position in own else 0 for position in range(len(units.sequence)))
        self._before = [0, *accumulate(counts)]
        self._uncounted = [(position, flops.uncounted) for position, flops in own.items() if flops.uncounted]

    def of(self, span: Span) -> Flops:
        if not self._units.graph.forward:  # Several nodes may share one call's count, so theirs don't add up.
            return of_nodes(self._units.graph.nodes[index] for index in self._units.nodes_of(span))
        if span.kind == "statement":  # What is left out in its midst may be another's.
            return added(map(self.of, span.children))
        count = self._before[span.end] - self._before[span.start]
        if not self._uncounted:
            return Flops(count)
        names = (name for at, names in self._uncounted if span.start <= at < span.end for name in names)
        return Flops(count, tuple(dict.fromkeys(names)))

    def of_region(self, region: Region) -> Cost:
        instances = list(map(self.of, region.spans))
        return Cost(instances, list(map(self.of, region.steps)) if region.is_series else ())

    def of_blocks(self, region: Region, class_name: str, count: int) -> Cost:
        """Give the cost of a module that holds so many blocks of one class, which then count as its steps."""
        blocks = [block for span in region.spans for block in self._outermost(span.children, class_name)]
        steps = list(map(self.of, blocks)) if len(blocks) == count * len(region.spans) else ()
        return self.of_region(region)._replace(steps=steps)

    def _outermost(self, spans: Iterable[Span], class_name: str) -> Iterator[Span]:
        for span in spans:
            if self._units.class_of(span) == class_name:
                yield span
            else:
                yield from self._outermost(span.children, class_name)


def _of_units(units: ModelUnits) -> dict[int, Flops]:
    """Give the FLOPs by position, of the units that have any."""
    calls = ((unit.forward_call, position) for position, unit in enumerate(units.sequence))
    positions = {call: position for call, position in calls if call is not None}
    return {positions[call]: flops for call, flops in gathered(units.forward.calls, positions).items()}

"""The edges between boxes, and the straight runs of boxes that can be listed as one.

All edges between the same two boxes are bundled. A bundle notes the steps of a repeat at which it enters and
leaves, and one that runs from a step to a later one becomes the repeat's arrow back.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import asdict

from ....graph.model import Edge
from ...folding.node_units import NodeUnits
from ...folding.regions import Region, Steps
from .boxes import OpenRegion, ShownRegion, ShownRegions
from .folded import FoldedEdge

# For each series around a unit, outermost first: the series, its outline, its start, and the unit's step.
_Place = tuple[tuple[Region, OpenRegion | None, int, int], ...]


@dataclass(slots=True)
class Bundle:
    tail: int
    head: int
    loop: OpenRegion | None
    tied: bool
    edges: list[Edge] = field(default_factory=list)
    # For the series that it leaves, and for the one that it enters: the steps at which it does.
    leaves: dict[Region, set[int]] = field(default_factory=dict)
    enters: dict[Region, set[int]] = field(default_factory=dict)

    def folded_edge(self, box: Sequence[int], outlines: Mapping[OpenRegion, int]) -> FoldedEdge:
        return FoldedEdge(
            **{**asdict(self.edges[-1]), "tail": box[self.tail], "head": box[self.head]},
            members=tuple(self.edges),
            tied=self.tied,
            loop=outlines[self.loop] if self.loop else None,
            leaves=_steps(self.leaves),
            enters=_steps(self.enters),
        )


def _steps(by_series: Mapping[Region, set[int]]) -> Steps | None:
    """Give the steps of the outermost series, if there is any."""
    for series, steps in by_series.items():
        return Steps(frozenset(steps), series.count, series.kind == "parallel")
    return None


def _places(units: NodeUnits, boxes: ShownRegions) -> list[_Place]:
    places: list[_Place] = [()] * len(units.main)
    for region, open_region in boxes.series:
        length = region.length // region.count
        for start in region.starts:
            outer = places[start]
            for step, first in enumerate(range(start, start + region.length, length)):
                places[first : first + length] = [(*outer, (region, open_region, start, step))] * length
    return places


def bundles(units: NodeUnits, boxes: ShownRegions, *, whole: bool, saved: bool) -> list[Bundle]:
    nodes, position = units.graph.nodes, units.position
    box_of, is_face = [0] * len(nodes), bytearray(len(nodes))
    for number, box in enumerate(boxes.boxes):
        for step in box.steps:
            is_face[step[-1]] = True
            for index in step:
                box_of[index] = number
    places = _places(units, boxes)

    by_key: dict[object, Bundle] = {}
    for number, edge in enumerate(units.graph.edges):
        tail, head = box_of[edge.tail], box_of[edge.head]
        start, end = places[position[edge.tail]], places[position[edge.head]]
        if (tail == head and start is end) or (edge.kind == "saved" and not saved):
            continue
        shared = 0
        while shared < min(len(start), len(end)) and start[shared] == end[shared]:
            shared += 1
        is_guest = (
            units.main[position[edge.tail]] != edge.tail
            and nodes[units.main[position[edge.tail]]].kind == "op"
        )
        loop = None
        if shared < min(len(start), len(end)) and start[shared][:3] == end[shared][:3]:
            # What the first step holds for all is not carried from step to step.
            loop = None if (is_guest and tail <= head) or edge.kind == "saved" else start[shared][1]
            shared += 1
        if tail == head and not loop:
            continue
        is_tied = not whole and is_guest and not is_face[edge.tail]
        key = number if whole else (tail, head, edge.kind, loop, is_tied)
        if key not in by_key:
            by_key[key] = Bundle(tail, head, loop, is_tied)
        bundle = by_key[key]
        bundle.edges.append(edge)
        if start[shared:] and not is_guest:
            bundle.leaves.setdefault(start[shared][0], set()).add(start[shared][3])
        if end[shared:]:
            bundle.enters.setdefault(end[shared][0], set()).add(end[shared][3])
    return list(by_key.values())


def straight_runs(
    boxes: Sequence[ShownRegion],
    between: Sequence[Bundle],
    may_join: Callable[[ShownRegion], bool],
) -> list[list[int]]:
    """Give the boxes as runs.

    One joins the one before only if each is all that the other has on that side.
    """
    after: dict[int, list[Bundle]] = defaultdict(list)
    before: dict[int, list[Bundle]] = defaultdict(list)
    for bundle in between:
        before[bundle.head].append(bundle)
        if not bundle.tied:
            after[bundle.tail].append(bundle)
    runs: list[list[int]] = []
    run_of: dict[int, list[int]] = {}
    for number, box in enumerate(boxes):
        into = before[number]
        only = into[0] if len(into) == 1 and not into[0].loop and not into[0].tied else None
        run = run_of.get(only.tail) if only and len(after[only.tail]) == 1 else None
        if (
            run
            and boxes[run[0]].open_region.outline is box.open_region.outline
            and may_join(boxes[run[-1]])
            and may_join(box)
        ):
            run.append(number)
        else:
            runs.append(run := [number])
        run_of[number] = run
    return runs

"""The rows and columns of a diagram whose inputs are a pyramid, as those of a feature pyramid network are.

Each input begins a *stream*, which runs down a column of its own. A join stands in the stream of its own
scale, and what it gets from the stream before comes in from the side.
"""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from ..diagram import Diagram, DiagramEdge

_LEAST_STREAMS = 3
_LEAST_MERGED = 3  # streams, for a join to lie under them all


class Cell(NamedTuple):
    row: int
    column: int  # Those of the streams are even, and the odd ones lie between them.


class Streams(NamedTuple):
    stacks: dict[Cell, list[int]]  # the boxes in each cell, which touch
    cells: dict[int, Cell]  # by box
    merging: set[int]  # the joins that lie under several streams, alone in their rows


def streams_of(diagram: Diagram) -> Streams | None:
    """Give a diagram's cells, or None if it is no pyramid or has more side by side than they can hold."""
    scales = _input_scales(diagram)
    if len(scales) < _LEAST_STREAMS or diagram.outlines or diagram.is_across:
        return None
    try:
        finder = _Finder(diagram)
    except CycleError:
        return None
    if any(not finder.into[box] and box not in scales.values() for box in finder.stacks):
        return None
    return finder.streams(scales)


def _input_scales(diagram: Diagram) -> dict[int, int]:
    """Give an input for each scale that any has."""
    edges = (edge for edge in diagram.edges if edge.scale and diagram.boxes[edge.tail].kind == "input")
    return {edge.scale: edge.tail for edge in edges}


class _Finder:
    """A stack of boxes that touch goes by its first box."""

    def __init__(self, diagram: Diagram) -> None:
        self._boxes = diagram.boxes
        sources: dict[int, list[int]] = {box: [] for box in range(len(diagram.boxes))}
        for edge in diagram.edges:
            sources[edge.head].append(edge.tail)
        # What follows a join stands in one row with its likes in the other streams.
        touching = (edge for edge in diagram.edges if edge.may_touch and len(sources[edge.tail]) < 2)
        above = {edge.head: edge.tail for edge in touching}
        self.stacks: dict[int, list[int]] = defaultdict(list)  # each after those that feed it
        self._first: dict[int, int] = {}
        for box in TopologicalSorter(sources).static_order():
            self._first[box] = self._first[above[box]] if box in above else box
            self.stacks[self._first[box]].append(box)
        self.into: dict[int, list[int]] = defaultdict(list)
        self._out: dict[int, list[DiagramEdge]] = defaultdict(list)
        for edge in diagram.edges:
            if edge.head not in above:
                self.into[edge.head].append(self._first[edge.tail])
                self._out[self._first[edge.tail]].append(edge)

    def streams(self, scales: dict[int, int]) -> Streams | None:
        columns = self._columns(sorted(scales, reverse=True), scales)
        # The flow from stream to stream is to run to the right.
        if sum(columns[head] - columns[tail] for head in self.stacks for tail in self.into[head]) < 0:
            columns = self._columns(sorted(scales), scales)
        merging = {
            box
            for box in self.stacks
            if len({columns[tail] for tail in self.into[box]}) >= _LEAST_MERGED
            and self._boxes[box].form == "box"
        }
        crossing = {box for box in self.stacks if self._crosses(box, columns, merging)}
        joined = set[int]()
        for box in sorted(crossing, key=columns.__getitem__):  # A join can have one on either side.
            join = self._out[box][0].head
            columns[box] = columns[join] + (1 if join in joined else -1)
            joined.add(join)
        rows = self._rows(columns, crossing, merging)
        if any(rows[tail] > rows[box] for box in self.stacks for tail in self.into[box]):
            return None
        last, stacks = max(rows.values()), dict[Cell, list[int]]()
        # What has come the shortest way keeps its column, so that no edge has to go round it.
        for box in sorted(
            self.stacks, key=lambda box: -max(map(rows.__getitem__, self.into[box]), default=0)
        ):
            is_output = self._boxes[box].kind == "output"
            if (cell := Cell(last if is_output else rows[box], columns[box])) in stacks:
                cell = Cell(rows[box], columns[box] + 1)
            if cell in stacks or any(rows[other] == cell.row for other in merging - {box}):
                return None
            stacks[cell] = self.stacks[box]
        return Streams(stacks, {box: cell for cell, stack in stacks.items() for box in stack}, merging)

    def _columns(self, order: list[int], scales: dict[int, int]) -> dict[int, int]:
        of_scale = {scale: 2 * at for at, scale in enumerate(order)}
        columns = {scales[scale]: column for scale, column in of_scale.items()}
        for box in self.stacks:
            if sources := [columns[tail] for tail in self.into[box]]:
                own = of_scale.get(self._out[box][0].scale) if self._out[box] else None
                is_join = len(sources) > 1
                columns[box] = own if is_join and own is not None else sources[-1]
        return columns

    def _crosses(self, box: int, columns: dict[int, int], merging: set[int]) -> bool:
        """Say whether a box only takes a tensor to another stream, as an upsampling does."""
        if len(self.into[box]) != 1 or len(self._out[box]) != 1 or len(self.stacks[box]) > 1:
            return False
        is_branch, join = len(self._out[self.into[box][0]]) > 1, self._out[box][0].head
        is_small = self._boxes[join].form == "circle" or self._boxes[join].is_brief
        return is_branch and is_small and join not in merging and columns[join] != columns[box]

    def _rows(self, columns: dict[int, int], crossing: set[int], merging: set[int]) -> dict[int, int]:
        def is_level(tail: int, head: int) -> bool:
            """Say whether an edge may run straight across."""
            is_next = 0 < columns[head] - columns[tail] <= 2 or tail in crossing
            return is_next and self._boxes[tail].computes and head not in merging

        rows = dict.fromkeys(self.stacks, 0)
        for _ in range(2):  # The second round moves what follows from the boxes that the first has moved.
            for box in self.stacks:
                for tail in self.into[box]:
                    rows[box] = max(rows[box], rows[tail] + (not is_level(tail, box)))
            rows |= {box: rows[self._out[box][0].head] for box in crossing}
            for box, edges in self._out.items():
                # A stream goes on below the place at which an edge leaves it sideways.
                leaving = [rows[edge.head] for edge in edges if is_level(box, edge.head)]
                for head in (edge.head for edge in edges if columns[edge.head] == columns[box]):
                    if leaving and len(self.into[head]) == 1:
                        rows[head] = max(rows[head], min(leaving) + 1)
        return rows

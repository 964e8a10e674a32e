"""Keeping a diagram short that runs across the page, where each box and label costs its width.

Boxes that may touch become one, with the first on top and the rest in a strip beneath it. A U can't wrap, so
if it is too long the boxes of each level are piled up. A shape stands under the box that gives it, as its
*caption*, and not on the edge. All this is in the page's frame.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from itertools import accumulate

from msgspec.structs import replace

from .diagram import Diagram, DiagramBox, Size
from .geometry import Layout, Point, Route

_STRIP_HEIGHT = 18
_TALLEST_PILE = 3  # boxes


def with_captions(diagram: Diagram) -> Diagram:
    """Give a caption to each box whose edges all say the same of its one result."""
    leaving = defaultdict(list)
    for number, edge in enumerate(diagram.edges):
        leaving[edge.tail].append(number)
    boxes, edges = list(diagram.boxes), list(diagram.edges)
    for tail, numbers in leaving.items():
        first = edges[numbers[0]]
        is_one = len({(edges[number].tensor, edges[number].wording) for number in numbers}) == 1
        if (
            is_one
            and first.label
            and first.is_label_shared
            and boxes[tail].form == "box"
            and not first.may_touch
        ):
            boxes[tail] = replace(boxes[tail], caption=first.label)
            for number in numbers:
                edges[number] = replace(edges[number], label=None, wording=-1)
    return replace(diagram, boxes=tuple(boxes), edges=tuple(edges))


class SharedBoxes:
    """A diagram in which some runs of boxes are one, and the way back from its layout."""

    def __init__(self, whole: Diagram, *, stacks: bool) -> None:
        """Join the boxes that may touch. With ``stacks``, also pile up those of a plain chain."""
        self._whole = whole
        strips = {number for number, edge in enumerate(whole.edges) if edge.may_touch}
        self._inner = strips | (_stackable(whole, strips) if stacks else set())
        following = {whole.edges[number].tail: number for number in self._inner}
        followers = {whole.edges[number].head for number in self._inner}
        # Each shared box has rows, and each row has the boxes that stand side by side in it.
        self._rows = [[[box]] for box in range(len(whole.boxes)) if box not in followers]
        self._strips = {whole.edges[number].head for number in strips}
        for rows in self._rows:
            while (number := following.get(rows[-1][-1])) is not None:
                if number not in strips or rows[-1][-1] not in self._strips:
                    rows.append([])
                rows[-1].append(whole.edges[number].head)
        home = {box: number for number, rows in enumerate(self._rows) for row in rows for box in row}
        outer = (edge for number, edge in enumerate(whole.edges) if number not in self._inner)
        edges = (replace(edge, tail=home[edge.tail], head=home[edge.head]) for edge in outer)
        self.diagram = replace(whole, boxes=tuple(map(self._shared, self._rows)), edges=tuple(edges))

    def parted(self, layout: Layout) -> Layout:
        """Give the layout of the whole diagram."""
        parts: dict[int, tuple[Point, Size]] = {}
        for rows, (x, y), (width, height) in zip(self._rows, layout.centres, layout.sizes, strict=True):
            heights = _filled(
                list(map(self._height, rows)), height, [row[0] not in self._strips for row in rows]
            )
            for row, tall, top in zip(
                rows, heights, accumulate(heights, initial=y - height / 2), strict=False
            ):
                widths = _filled([self._whole.boxes[box].size[0] for box in row], width, [True] * len(row))
                for box, wide, left in zip(
                    row, widths, accumulate(widths, initial=x - width / 2), strict=False
                ):
                    parts[box] = (left + wide / 2, top + tall / 2), (wide, tall)
        routed, none = iter(layout.routes), Route((), None, None, is_square=True)
        routes = tuple(
            none if number in self._inner else next(routed) for number in range(len(self._whole.edges))
        )
        centres, sizes = zip(*(parts[box] for box in sorted(parts)), strict=True)
        return replace(layout, centres=centres, sizes=sizes, routes=routes)

    def _height(self, row: Sequence[int]) -> int:
        return _STRIP_HEIGHT if row[0] in self._strips else self._whole.boxes[row[0]].size[1]

    def _shared(self, rows: Sequence[Sequence[int]]) -> DiagramBox:
        boxes = self._whole.boxes
        if len(rows) == 1:
            return boxes[rows[0][0]]
        size = max(sum(boxes[box].size[0] for box in row) for row in rows), sum(map(self._height, rows))
        weight = sum(boxes[box].weight for row in rows for box in row)
        return replace(
            boxes[rows[0][0]],
            size=size,
            weight=weight,
            is_brief=False,
            is_stacked=boxes[rows[-1][-1]].is_stacked,
        )


def _stackable(diagram: Diagram, strips: Set[int]) -> set[int]:
    """Give the edges whose boxes may be piled up with nothing between, so that no reader misses a label."""
    leaving, entering = defaultdict(list), Counter(edge.head for edge in diagram.edges)
    for edge in diagram.edges:
        leaving[edge.tail].append(edge)
    stackable, places = set[int](), defaultdict[int, int](int)  # how many boxes lie above each
    for number, edge in sorted(enumerate(diagram.edges), key=lambda entry: entry[1].head):
        tail, head = diagram.boxes[edge.tail], diagram.boxes[edge.head]
        if number in strips:
            places[edge.head] = places[edge.tail]
            continue
        are_plain = all(box.computes and box.form == "box" for box in (tail, head)) and not tail.is_stacked
        is_only = len(leaving[edge.tail]) == entering[edge.head] == 1 and tail.outline == head.outline
        is_said_later = all(
            later.label or diagram.boxes[later.head].kind == "output" for later in leaving[edge.head]
        )
        is_silent = edge.is_label_shared and not edge.is_constant and (not edge.label or is_said_later)
        if are_plain and is_only and is_silent and places[edge.tail] + 1 < _TALLEST_PILE:
            stackable.add(number)
            places[edge.head] = places[edge.tail] + 1
    return stackable


def _filled(sizes: Sequence[int], total: int, may_grow: Sequence[bool]) -> list[int]:
    """Give sizes that add up to the total, with what is lacking shared among those that may grow."""
    filled, spare, growing = list(sizes), total - sum(sizes), [at for at, may in enumerate(may_grow) if may]
    for count, at in enumerate(growing):
        filled[at] += (spare + count) // len(growing)
    return filled

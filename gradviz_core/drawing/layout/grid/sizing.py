"""The size of each box. The boxes of one column have one width."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import Literal, NamedTuple

from ..diagram import Diagram, DiagramEdge
from .cells import CELL, GAP, LONE_WIDTH, RIM, up_to
from .chains import Item
from .state import Placement, remembered

TAG_GAP = CELL  # between a tag and its box
FLANK_GAP = TAG_GAP + RIM
CAPTION_GAP = RIM + 4
_NARROWEST, _NARROW_MAIN, _WIDEST = 8 * CELL, 14 * CELL, 480
_MOST_EVENED = 3 * CELL


# Which bound an item's width has: that of the main chain, of chains side by side, or of a lone box.
_Room = Literal["main", "beside", "lone"]


class _Columns(NamedTuple):
    rooms: list[tuple[Item, _Room]]  # of all the items, however deep
    boxes: list[list[int]]  # of each column


class _Ends(NamedTuple):
    incoming: Counter[int]  # by box
    outgoing: Counter[int]
    parallel: dict[tuple[int, int], list[int]]


def size_boxes(placement: Placement) -> None:
    """Give each box its size, and choose each outline's header.

    Needs the bend, whose arms are two columns.
    """
    diagram, manner, sizes, top = placement.diagram, placement.manner, placement.sizes, placement.chains.top
    incoming, outgoing, parallel = _ends(placement, top)
    spans: dict[int, int] = defaultdict(int)
    for ends, numbers in parallel.items():
        span = sum(pitch_after(diagram.edges[number]) for number in numbers[:-1]) + GAP
        spans.update({end: max(spans[end], span) for end in ends})
    widest = max(manner.widest, _NARROW_MAIN) if manner.widest and manner.is_narrow else _WIDEST
    beside, is_across = manner.widest or _WIDEST, diagram.is_across
    widths = {"main": widest, "beside": beside, "lone": min(beside, LONE_WIDTH)}
    columns = (_wide_columns if manner.widest is None else _narrow_columns)(placement, top)
    for item, room in columns.rooms:
        if (
            item.outline is not None
            and widths[room] < _WIDEST
            and diagram.outlines[item.outline].narrow_header
        ):
            placement.narrow_outlines.add(item.outline)
        if (number := item.box) is None:
            continue
        box = diagram.boxes[number]
        width, height = (0, 0) if box.form == "dot" else box.size_within(widths[room])
        if box.form == "box":  # each edge needs a place to end
            edges = incoming.get(number, 0) + outgoing.get(number, 0)
            width = max(width, CELL * (edges + 2 * manner.slack), spans[number])
        if is_across:
            # A caption may reach a little into the gaps on both sides.
            length = max(height, box.caption[1] - CELL if box.caption else 0)
            sizes[number] = up_to(width - 2 * RIM if width > GAP + 2 * RIM else width, GAP), up_to(length)
        else:
            sizes[number] = up_to(width, 2 * CELL), up_to(height)
    for numbers in () if is_across else columns.boxes:
        width = max(_NARROWEST, max(map(sizes.__getitem__, numbers))[0])
        for number in numbers:
            sizes[number] = width, up_to(diagram.boxes[number].size_within(width)[1])
    for numbers in _ranks(placement, top) if is_across else ():
        _even_out(placement, numbers)
    for number, height in placement.heights.items():
        sizes[number] = sizes[number][0], height


@remembered
def _ranks(placement: Placement, top: Item) -> list[list[int]]:
    """Give the boxes that are equally many boxes away from the start, but for circles."""
    depths, ranks = dict[Item, int](), defaultdict[int, list[int]](list)
    for item in top.items:
        depths[item] = 1 + max(map(depths.__getitem__, item.sources), default=0)
        has_rank = item.sources or item.is_input  # Any other stands by its use.
        if has_rank and item.box is not None and placement.diagram.boxes[item.box].form == "box":
            ranks[depths[item]].append(item.box)
    return list(ranks.values())


def _even_out(placement: Placement, boxes: list[int]) -> None:
    """Give boxes of nearly one length the same, so that what follows them is in line."""
    longest = max(placement.sizes[box][1] for box in boxes)
    for box in boxes:
        if longest - placement.sizes[box][1] <= _MOST_EVENED:
            placement.sizes[box] = placement.sizes[box][0], longest


@remembered
def _ends(placement: Placement, _: Item) -> _Ends:
    edges = placement.diagram.edges
    # The edges of one tensor can branch off each other.
    leaving = {(edge.tail, edge.tensor, edge.wording) for edge in edges}
    heads, tails = Counter([edge.head for edge in edges]), Counter([tail for tail, _, _ in leaving])
    return _Ends(heads, tails, parallel_edges(placement.diagram))


@remembered
def _wide_columns(placement: Placement, top: Item) -> _Columns:
    return _columns(placement, top, are_narrow=False)


@remembered
def _narrow_columns(placement: Placement, top: Item) -> _Columns:
    return _columns(placement, top, are_narrow=True)


def _columns(placement: Placement, top: Item, *, are_narrow: bool) -> _Columns:
    """Give the columns. If they ``are_narrow``, boxes that stand side by side get their own width."""
    boxes, bend, incoming = placement.diagram.boxes, placement.bend, _ends(placement, top).incoming
    rooms: list[tuple[Item, _Room]] = []
    columns: dict[Hashable, list[int]] = defaultdict(list)

    def add(item: Item, column: Hashable, room: _Room) -> None:
        rooms.append((item, room))
        if item.box is None:
            add_items(item, column, room)
            return
        box, is_join = boxes[item.box], incoming[item.box] > 1
        is_small_join = is_join and box.kind == "op" and box.is_brief
        if box.computes and box.form != "dot" and not is_small_join:
            columns[item if are_narrow and item.is_beside and is_join else column].append(item.box)

    def add_items(group: Item, column: Hashable, room: _Room) -> None:
        for chain in group.chains:
            is_main = chain is group.chains[0]
            for item in chain:
                if are_narrow and is_main and group in bend.holders:
                    add(item, bend.arm_of(item.first.box), "beside")
                elif are_narrow and item.is_beside:
                    add(item, chain[0], "lone" if item.is_lone else "beside")
                else:
                    add(item, column if is_main else chain[0], room)

    add_items(top, None, "main")
    return _Columns(rooms, list(columns.values()))


def parallel_edges(diagram: Diagram) -> dict[tuple[int, int], list[int]]:
    """Give the edges between two boxes that have several, as for the parts of a tuple."""
    between = defaultdict(list)
    for number, edge in enumerate(diagram.edges):
        if edge.kind != "loop" and diagram.boxes[edge.tail].form == diagram.boxes[edge.head].form == "box":
            between[edge.tail, edge.head].append(number)
    return {ends: numbers for ends, numbers in between.items() if len(numbers) > 1}


def pitch_after(edge: DiagramEdge) -> int:
    """Give the distance from an edge to the next on its right, with its label between them."""
    return max(up_to(edge.label_width + CELL), GAP)


def size_items(placement: Placement, group: Item) -> None:
    """Give each box in a group the room that it takes with its tags and caption. Needs the boxes' sizes."""
    for item in group.items:
        if item.box is not None:
            width, item.height = placement.sizes[item.box]
            item.left = item.right = width // 2
            if item.box in placement.chains.tags or placement.diagram.boxes[item.box].caption:
                _add_room(placement, item, item.box)


def _add_room(placement: Placement, item: Item, box: int) -> None:
    (width, height), tags = placement.sizes[box], list(tags_of(placement, box))
    # Its tags' arrows must all land on it.
    width = max([width, *(2 * (min(abs(left), abs(right)) + 2 * CELL) for _, left, right in tags)])
    if tags:  # They are in the way of other edges, of which all but one must end on its sides.
        edges = _ends(placement, placement.chains.top).incoming[box] - len(tags)
        height = max(height, CELL * (edges // 2 + 1))
    if (flank := flank_of(placement, box)) is not None:
        height = max(height, up_to(placement.diagram.boxes[flank].size[1]))
    placement.sizes[box] = width, height
    to_left, to_right = caption_room(placement, box)
    item.left = max([width // 2 + to_left, *(-left for _, left, _ in tags)])
    item.right = max([width // 2 + to_right, *(right for _, _, right in tags)])
    lengths = (up_to(placement.diagram.boxes[tag].size[1]) + TAG_GAP for tag, _, _ in tags)
    item.height = height + max(lengths, default=0)


def caption_room(placement: Placement, box: int) -> tuple[int, int]:
    """Give the room for a box's caption and flank, on its left and on its right. In a U that is outside."""
    caption = placement.diagram.boxes[box].caption
    room = up_to(flank_room(placement, box) + (caption[0] + CAPTION_GAP if caption else 0))
    return (room, 0) if placement.is_u and placement.bend.arm_of(box) < 0 else (0, room)


def flank_of(placement: Placement, box: int) -> int | None:
    """Give the tag that stands beside a box. Before it, that would make a U that runs across far longer."""
    edges = placement.chains.tags.get(box, [])
    is_beside = len(edges) == 1 and placement.is_u and placement.diagram.is_across
    return placement.diagram.edges[edges[0]].tail if is_beside else None


def flank_room(placement: Placement, box: int) -> int:
    tag = flank_of(placement, box)
    return 0 if tag is None else FLANK_GAP + placement.diagram.boxes[tag].size[0]


def tags_of(placement: Placement, box: int) -> Iterator[tuple[int, int, int]]:
    """Give each tag before a box, with its two sides from the box's middle. They take turns on each side."""
    if flank_of(placement, box) is not None:
        return
    taken = [CELL, CELL]
    for count, edge in enumerate(placement.chains.tags.get(box, ())):
        tag, side = placement.diagram.edges[edge].tail, count % 2
        near = taken[side]
        far = near + up_to(placement.diagram.boxes[tag].size[0])
        taken[side] = far + CELL
        yield (tag, near, far) if side else (tag, -far, -near)

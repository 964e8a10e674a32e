"""The size of each box. The boxes of one column have one width."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from ..diagram import Diagram, DiagramEdge
from .cells import CELL, GAP, LONE_WIDTH, RIM, up_to
from .chains import Item
from .state import Placement

TAG_GAP = CELL  # between a tag and its box
CAPTION_GAP = RIM + 4
_NARROWEST, _NARROW_MAIN, _WIDEST = 8 * CELL, 14 * CELL, 480


def size_boxes(placement: Placement) -> None:
    """Give each box its size, and choose each outline's header.

    Needs the bend, whose arms are two columns.
    """
    diagram, manner, sizes = placement.diagram, placement.manner, placement.sizes
    incoming = Counter(edge.head for edge in diagram.edges)
    outgoing = Counter(edge.tail for edge in diagram.edges)
    columns: dict[Hashable, list[int]] = defaultdict(list)
    spans: dict[int, int] = defaultdict(int)
    for ends, numbers in parallel_edges(diagram).items():
        span = sum(pitch_after(diagram.edges[number]) for number in numbers[:-1]) + GAP
        spans.update({end: max(spans[end], span) for end in ends})
    widest = max(manner.widest, _NARROW_MAIN) if manner.widest and manner.is_narrow else _WIDEST
    for item, column, room in _with_columns(placement, placement.chains.top, None, widest):
        if item.outline is not None and room < _WIDEST and diagram.outlines[item.outline].narrow_header:
            placement.narrow_outlines.add(item.outline)
        if (number := item.box) is None:
            continue
        box = diagram.boxes[number]
        width, height = (0, 0) if box.form == "dot" else box.size_within(room)
        if box.form == "box":  # each edge needs a place to end
            width = max(width, CELL * (incoming[number] + outgoing[number] + 2 * manner.slack), spans[number])
        if diagram.is_across:
            # A caption may reach a little into the gaps on both sides.
            length = max(height, box.caption[1] - CELL if box.caption else 0)
            sizes[number] = up_to(width - 2 * RIM if width > GAP + 2 * RIM else width, GAP), up_to(length)
            continue
        sizes[number] = up_to(width, 2 * CELL), up_to(height)
        is_small_join = box.kind == "op" and box.is_brief and incoming[number] > 1
        if box.computes and box.form != "dot" and not is_small_join:
            is_join_beside = manner.widest is not None and item.is_beside and incoming[number] > 1
            columns[item if is_join_beside else column].append(number)
    for numbers in columns.values():
        width = max(_NARROWEST, *(sizes[number][0] for number in numbers))
        for number in numbers:
            sizes[number] = width, up_to(diagram.boxes[number].size_within(width)[1])
    for number, height in placement.heights.items():
        sizes[number] = sizes[number][0], height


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
            (width, height), tags = placement.sizes[item.box], list(tags_of(placement, item.box))
            # Its tags' arrows must all land on it.
            width = max([width, *(2 * (min(abs(left), abs(right)) + 2 * CELL) for _, left, right in tags)])
            if tags:  # They are in the way of other edges, of which all but one must end on its sides.
                edges = sum(edge.head == item.box for edge in placement.diagram.edges) - len(tags)
                height = max(height, CELL * (edges // 2 + 1))
            placement.sizes[item.box] = width, height
            to_left, to_right = caption_room(placement, item.box)
            item.left = max([width // 2 + to_left, *(-left for _, left, _ in tags)])
            item.right = max([width // 2 + to_right, *(right for _, _, right in tags)])
            lengths = (up_to(placement.diagram.boxes[tag].size[1]) + TAG_GAP for tag, _, _ in tags)
            item.height = height + max(lengths, default=0)


def caption_room(placement: Placement, box: int) -> tuple[int, int]:
    """Give the room for a box's caption, on its left and on its right. In a U it is on the outside."""
    caption = placement.diagram.boxes[box].caption
    room = up_to(caption[0] + CAPTION_GAP) if caption else 0
    return (room, 0) if placement.is_u and placement.bend.arm_of(box) < 0 else (0, room)


def tags_of(placement: Placement, box: int) -> Iterator[tuple[int, int, int]]:
    """Give each tag of a box, with its two sides from the box's middle. They take turns left and right."""
    taken = [CELL, CELL]
    for count, edge in enumerate(placement.chains.tags.get(box, ())):
        tag, side = placement.diagram.edges[edge].tail, count % 2
        near = taken[side]
        far = near + up_to(placement.diagram.boxes[tag].size[0])
        taken[side] = far + CELL
        yield (tag, near, far) if side else (tag, -far, -near)


def _with_columns(
    placement: Placement, group: Item, column: Hashable, room: float
) -> Iterator[tuple[Item, Hashable, float]]:
    """Give each item in a group, however deep, with its column and the width that it may have."""
    narrow, bend = placement.manner.widest, placement.bend
    for chain in group.chains:
        is_main = chain is group.chains[0]
        for item in chain:
            own_column, own_room = column if is_main else chain[0], room
            if is_main and group in bend.holders:
                if narrow is not None:
                    own_column, own_room = bend.arm_of(item.first.box), narrow
            elif narrow is not None and item.is_beside:
                own_column, own_room = chain[0], min(narrow, LONE_WIDTH) if item.is_lone else narrow
            yield item, own_column, own_room
            if item.box is None:
                yield from _with_columns(placement, item, own_column, own_room)

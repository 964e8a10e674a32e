"""The place and size of each box of a pyramid, from its row and its column."""

from collections import Counter, defaultdict

from ..diagram import Size
from .cells import CELL, GAP, up_to
from .state import Placement
from .streams import Cell, Streams

_LABEL_ROOM = 8  # above and below it, together
_BRIEF, _NARROWER = 4 * CELL, 6 * CELL


def place_streams(placement: Placement, streams: Streams) -> Placement:
    """Give the placement with an extent for each box."""
    sizes = placement.sizes = _sizes(placement, streams)
    ends = ((streams.cells[edge.tail], streams.cells[edge.head]) for edge in placement.diagram.edges)
    placement.parted = {number for number, (tail, head) in enumerate(ends) if tail != head}
    xs, top = _xs(placement, streams), 0
    for row in sorted({cell.row for cell in streams.stacks}):
        stacks = {cell: stack for cell, stack in streams.stacks.items() if cell.row == row}
        middles = {cell: sizes[stack[0]][1] // 2 // CELL * CELL for cell, stack in stacks.items()}
        bottom = top
        for cell, stack in stacks.items():
            y = top + max(middles.values()) - middles[cell]  # so that an edge can run straight across
            for box in stack:
                left, right = _reach(placement, streams, box, xs)
                placement.boxes[box] = xs[cell] - left, y, xs[cell] + right, y + sizes[box][1]
                y += sizes[box][1]
            bottom = max(bottom, y)
        placement.height, top = bottom, bottom + _gap_below(placement, streams, row)
    extents = placement.boxes.values()
    placement.width = int(max(extent[2] for extent in extents) - min(extent[0] for extent in extents))
    return placement


def _sizes(placement: Placement, streams: Streams) -> dict[int, Size]:
    """Give each box's size. The layers in one row have one size, and so have its tensors."""
    boxes, widest = placement.diagram.boxes, placement.manner.widest
    assert widest
    peers: dict[object, list[int]] = defaultdict(list)
    for number, cell in streams.cells.items():
        box = boxes[number]
        is_apart = box.form != "box" or (box.is_brief and box.computes) or cell.column % 2
        peers[number if is_apart else (cell.row, box.computes)].append(number)
    sizes: dict[int, Size] = {}
    for numbers in peers.values():
        # Between two streams there is less room than in one.
        room = widest - _NARROWER if streams.cells[numbers[0]].column % 2 else widest
        width = up_to(max(boxes[number].size_within(room)[0] for number in numbers), GAP)
        width = max(width, _BRIEF) if boxes[numbers[0]].form == "box" else width
        heights = {number: up_to(boxes[number].size_within(width)[1]) for number in numbers}
        are_single = all(len(streams.stacks[streams.cells[number]]) == 1 for number in numbers)
        sizes |= {
            number: (width, max(heights.values()) if are_single else heights[number]) for number in numbers
        }
    return sizes


def _xs(placement: Placement, streams: Streams) -> dict[Cell, int]:
    """Give the middle of each cell, with the columns as far to the left as the boxes in each row allow."""
    halves = {
        cell: max(placement.sizes[box][0] for box in stack) // 2 for cell, stack in streams.stacks.items()
    }
    passing: set[tuple[Cell, int | None]] = set()  # each tensor that runs beside a box
    for edge in placement.diagram.edges:
        tail, head = streams.cells[edge.tail], streams.cells[edge.head]
        for row in range(tail.row + 1, head.row):
            cell = Cell(row, tail.column if edge.head in streams.merging else head.column)
            if halves.setdefault(cell, 0):
                passing.add((cell, edge.tensor))
    lanes = Counter(cell for cell, _ in passing)
    inputs = sorted(cell for cell in halves if not cell.row)
    # A stream that is only its input gets no column. The inputs then move up to make room for it.
    is_bare = not any(cell.row and cell.column == inputs[0].column for cell in halves)
    cells = sorted((cell for cell in halves if cell.row or not is_bare), key=lambda cell: cell.column)
    columns: dict[int, int] = {}
    for cell in cells:
        least = max([0, *(x + CELL for column, x in columns.items() if column < cell.column)])
        for other in (other for other in cells if other.row == cell.row and other.column < cell.column):
            is_close = (cell.column - other.column) % 2 or not (cell.row and halves[other] and halves[cell])
            gap = (CELL if is_close else GAP) + placement.slack + CELL * lanes[other]
            least = max(least, columns[other.column] + halves[other] + gap + halves[cell])
        columns[cell.column] = max(columns.get(cell.column, 0), least)
    xs = {cell: columns[cell.column] for cell in cells}
    left = min(xs[cell] - halves[cell] for cell in cells)
    for cell in inputs:
        xs[cell] = max(columns.get(cell.column, left), left + halves[cell])
        left = xs[cell] + halves[cell] + CELL
    return xs


def _reach(placement: Placement, streams: Streams, box: int, xs: dict[Cell, int]) -> tuple[int, int]:
    """Give how far a box reaches to either side of its column."""
    half, x = placement.sizes[box][0] // 2, xs[streams.cells[box]]
    if box not in streams.merging:
        return half, half
    ends = [xs[streams.cells[edge.tail]] for edge in placement.diagram.edges if edge.head == box]
    placement.widened[box] = max(half, x - min(ends) + GAP), max(half, max(ends) - x + GAP)
    return placement.widened[box]


def _gap_below(placement: Placement, streams: Streams, row: int) -> int:
    """Give the height under a row, with room for the labels there and for the edges that turn."""
    edges, cells = placement.diagram.edges, streams.cells
    leaving = [at for at, edge in enumerate(edges) if cells[edge.tail].row == row and at in placement.parted]
    labels = max([0, *(edges[at].label_height for at in leaving)])
    labels += sum(edges[at].label_height + _LABEL_ROOM for at in set(placement.manner.crowded) & set(leaving))
    tails = Counter(edges[at].tail for at in leaving if cells[edges[at].head].row > row)
    forks = CELL if max(tails.values(), default=0) > 1 else 0
    return max(GAP, up_to(labels + _LABEL_ROOM)) + forks + placement.slack

"""Cutting a group that is too long into rows, which are read like lines of text.

Only a picture that runs across the page does so. In the grid's frame its rows are columns.
"""

import math
from itertools import pairwise
from typing import NamedTuple

from .cells import CELL, GAP
from .chains import Item
from .state import Placement


class _Cost(NamedTuple):
    """Of some rows. Each field counts only where those before it are equal."""

    excess: float  # beyond the room
    rows: int
    crossing: int  # the tensors that go on in another row
    unevenness: float


def wrap(placement: Placement, group: Item) -> None:
    """Give a long group's items new places, in rows. Needs each item's x and y, and the group's lanes."""
    if not placement.manner.longest or placement.is_u:
        return
    # Each group around it has a border, and room for the edges that turn.
    room = placement.manner.longest - 2 * CELL - 2 * GAP * (len(group.path) - 1)
    rows = _rows(placement, group, _pieces(group), room)
    if len(rows) == 1:
        return
    placement.wrapped.add(group)
    for above, row in pairwise(rows):
        passed = {item for earlier in rows[: rows.index(row)] for item in earlier}
        turning = _leaving(group, passed)
        placement.turning.update(turning)
        edges = [placement.diagram.edges[number] for number in turning]
        gap = CELL * (len({edge.tensor for edge in edges}) + 1) + group.lanes
        gap += CELL if any(edge.label for edge in edges) else 0
        x = max(item.x + item.right for item in above) + gap - min(item.x - item.left for item in row)
        start = min(item.y for item in row) - min(item.y for item in above)
        for item in row:
            item.x, item.y = item.x + x, item.y - start


def _pieces(group: Item) -> list[list[Item]]:
    """Give the items in order, with those together that no cut can part."""
    pieces: list[list[Item]] = []
    end = -math.inf
    for item in sorted(group.items, key=lambda item: item.y):
        if item.y > end + CELL:
            pieces.append([])
        pieces[-1].append(item)
        end = max(end, item.bottom)
    return pieces


def _leaving(group: Item, items: set[Item]) -> list[int]:
    links = (*group.links.items(), *group.across.items())
    return [number for (tail, head), link in links if tail in items and head not in items for number in link]


def _rows(placement: Placement, group: Item, pieces: list[list[Item]], room: float) -> list[list[Item]]:
    """Give the rows that cost least."""
    best: list[tuple[_Cost, list[list[Item]]]] = [(_Cost(0, 0, 0, 0), [])]  # for the first so many pieces
    passed: set[Item] = set()
    for end, piece in enumerate(pieces, 1):
        passed.update(piece)
        crossing = len({placement.diagram.edges[number].tensor for number in _leaving(group, passed)})
        bottom, ways = max(item.bottom for item in piece), list[tuple[_Cost, int]]()
        for start in reversed(range(end)):
            length, before = bottom - pieces[start][0].y, best[start][0]
            if length > room and ways:
                break
            excess, unevenness = before.excess + max(length - room, 0), before.unevenness + length**2
            ways.append((_Cost(excess, before.rows + 1, before.crossing + crossing, unevenness), start))
        cost, start = min(ways)
        best.append((cost, [*best[start][1], [item for piece in pieces[start:end] for item in piece]]))
    return best[-1][1]

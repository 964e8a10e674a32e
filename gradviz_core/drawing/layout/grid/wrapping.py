"""Cutting a group that is too long into rows, which are read like lines of text.

Only a picture that runs across the page does so. In the grid's frame its rows are columns.
"""

import math
from collections.abc import Iterable, Mapping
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


def wrap(groups: Mapping[Item, Placement]) -> None:
    """Give the items of long groups new places, in rows. Needs each item's x and y, and the groups' lanes.

    The groups are one, or those of a comparison's panels. These are all cut at the same places.
    """
    first, placement = next(iter(groups.items()))
    # Each group has a border, and room for the edges that turn.
    room = placement.manner.longest - 2 * CELL - 2 * GAP * (len(first.path) - 1)
    rows = _rows(groups, _pieces(groups), room)
    starts = [min(item.y for item in row) - min(item.y for item in rows[0]) for row in rows]
    for group, placement in groups.items():
        passed: list[Item] = []
        for row, start in zip(rows, starts, strict=True):
            if (own := [item for item in row if item.parent is group]) and passed:
                _put_below(placement, group, own, passed)
            for item in own:
                item.y -= start
            passed += own
        if len(rows) > 1:
            placement.rows[group] = len(rows)


def _put_below(placement: Placement, group: Item, row: list[Item], passed: list[Item]) -> None:
    turning = _leaving(group, set(passed))
    placement.turning.update(turning)
    edges = [placement.diagram.edges[number] for number in turning]
    gap = CELL * (len({edge.tensor for edge in edges}) + 1) + group.lanes
    gap += CELL if any(edge.label for edge in edges) else 0
    x = max(item.x + item.right for item in passed) + gap - min(item.x - item.left for item in row)
    for item in row:
        item.x += x


def _pieces(groups: Iterable[Item]) -> list[list[Item]]:
    """Give the items in order, with those together that no cut can part.

    A box that nothing feeds goes with its first use.
    """
    pieces: list[list[Item]] = []
    items, uses = list[Item](), dict[Item, Item]()
    for group in groups:
        items += group.items
        fed = {head for _, head in group.links}
        for tail, head in sorted(group.links, key=lambda link: -link[1].y):
            if tail not in fed and not tail.entering and tail.box is not None:
                uses[tail] = head
    end = -math.inf
    for item in sorted((item for item in items if item not in uses), key=lambda item: item.y):
        if item.y > end:
            pieces.append([])
        pieces[-1] += (item, *(tail for tail, head in uses.items() if head is item))
        end = max(end, item.bottom)
    return [sorted(piece, key=lambda item: item.y) for piece in pieces]


def _leaving(group: Item, items: set[Item]) -> list[int]:
    links = (*group.links.items(), *group.across.items())
    return [number for (tail, head), link in links if tail in items and head not in items for number in link]


def _rows(groups: Mapping[Item, Placement], pieces: list[list[Item]], room: float) -> list[list[Item]]:
    """Give the rows that cost least."""
    best: list[tuple[_Cost, list[list[Item]]]] = [(_Cost(0, 0, 0, 0), [])]  # for the first so many pieces
    passed: set[Item] = set()
    for end, piece in enumerate(pieces, 1):
        passed.update(piece)
        crossing = len(
            {
                (group, one.diagram.edges[at].tensor)
                for group, one in groups.items()
                for at in _leaving(group, passed)
            }
        )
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

"""The cheapest way over a grid, by an A* search that minds bends and crossings.

A point is a number, row by row. A *state* is four times a point, plus the direction in which a way leaves it.
"""

from collections import defaultdict
from functools import lru_cache

from msgspec import Struct

DOWN, RIGHT, UP, LEFT = range(4)  # so that direction % 2 is 1 across the page, and direction ^ 2 is back
ALONG, ACROSS, BOTH = 1, 2, 3
# The costs of a way.
MOVE, _BEND, _CROSSING = 10, 40, 110
_WRONG_SIDE = 1  # for each move down the other side
_UNREACHED = 10**9


class Ground(Struct, frozen=True):
    """The grid as it is now, point by point."""

    columns: int
    barred: bytes  # the directions in which no way may pass
    used: bytes  # those in which one does
    zones: tuple[int, ...]  # its outline


class Errand(Struct, frozen=True):
    """What one edge needs of its way."""

    starts: tuple[tuple[int, int], ...]  # these two are states, each with its cost
    goals: tuple[tuple[int, int], ...]
    branches: frozenset[int]  # the points at which it may begin on another way
    head: tuple[int, int]  # the first and the last point of the box that it ends at
    tolls: tuple[tuple[int, ...], tuple[int, ...]]  # by zone: what a move costs along, and across
    against: int | None  # the direction that it must not take
    keeps_right: bool


# A picture is laid out again when its boxes get letters or more words, and mostly comes out the same.
@lru_cache(maxsize=128)
def cheapest_way(ground: Ground, errand: Errand) -> tuple[tuple[int, ...], int]:
    """Give each point of the way, or none if there is none, and the steps that it takes to find that out.

    Most of a layout's time is spent in this loop.
    """
    barred, used, zones, columns = ground.barred, ground.used, ground.zones, ground.columns
    goals, branches, tolls, against = dict(errand.goals), errand.branches, errand.tolls, errand.against
    moves = columns, 1, -columns, -1
    (top, left), (bottom, right) = (divmod(corner, columns) for corner in errand.head)
    row_gaps, column_gaps = _gaps(top, bottom, len(used) // columns), _gaps(left, right, columns)
    # What it costs to move along each column.
    sides = [_WRONG_SIDE * (at < left if errand.keeps_right else at > right) for at in range(columns)]
    last_row = bottom if against == UP else len(row_gaps)  # From below that it could never come back.
    turns = [[turn for turn in (own ^ 1, own ^ 3) if turn != against] for own in range(4)]
    # Estimates are small integers that never fall along a way, so a list for each is the whole queue.
    queue: dict[int, list[int]] = defaultdict(list)
    costs, came_from, settled = [_UNREACHED] * (4 * len(used)), dict[int, int](), set[int]()
    for state, cost in errand.starts:
        if state % 4 != against:
            costs[state] = cost
            queue[cost].append(state)
    least, arrival = 0, (_UNREACHED, 0, 0)  # its cost, its point and the state before
    while queue and least <= arrival[0]:
        if least not in queue:
            least += 1
            continue
        for state in queue[least]:  # which grows meanwhile
            if state in settled:
                continue
            settled.add(state)
            cost, direction, is_across = costs[state], state & 3, state & 1
            to = (state >> 2) + moves[direction]
            if (onward := to * 4 + direction) in goals and (state in came_from or state >> 2 in branches):
                arrival = min(arrival, (cost + goals[onward], to, state))
            taken = barred[to] | used[to]
            if taken & (ACROSS if is_across else ALONG) or (row := to // columns) > last_row:
                continue
            cost += tolls[is_across][zones[to]] + (_CROSSING if used[to] else 0)
            # What is left to go, with a bend if some of that lies across the direction.
            if is_across:
                ahead, aside = column_gaps[to % columns], row_gaps[row]
            else:
                ahead, aside = row_gaps[row], column_gaps[to % columns]
                cost += sides[to % columns]
            rest = aside + ahead - MOVE
            # Of equal ways the one from the lowest state wins, so that horizontal parts come early.
            if cost < costs[onward]:
                costs[onward], came_from[onward] = cost, state
                queue[cost + rest + (aside and _BEND)].append(onward)
            elif cost == costs[onward] and state < came_from.get(onward, 0):
                came_from[onward] = state
            if not taken:
                cost += _BEND
                for side in turns[direction]:
                    turn = to * 4 + side
                    if cost < costs[turn]:
                        costs[turn], came_from[turn] = cost, state
                        queue[cost + rest + (ahead and _BEND)].append(turn)
                    elif cost == costs[turn] and state < came_from.get(turn, 0):
                        came_from[turn] = state
        del queue[least]
    cost, to, state = arrival
    if cost == _UNREACHED:
        return (), len(settled)
    way = [to, state >> 2]
    while state in came_from:
        state = came_from[state]
        way.append(state >> 2)
    return tuple(way[::-1]), len(settled)


def _gaps(first: int, last: int, count: int) -> list[int]:
    """Give the least that it costs to get from each row, or each column, to those from first to last."""
    return [*range(first * MOVE, 0, -MOVE), *[0] * (last - first), *range(0, (count - last) * MOVE, MOVE)]

"""Where the side lines of one level stand beside its main line, and the room for edges that pass them."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ...scene.parts import Scene
from ..geometry import Extent
from .cells import CELL, GAP
from .chains import Item, consecutive

_WIDEST_ROW = 740
_DOWN, _UP = range(0, 600, GAP), range(0, -600, -GAP)


class _Room(NamedTuple):
    taken: list[Extent]
    gap: int
    near: int  # the x of what the line joins
    keeps_left: bool
    leans_left: bool  # if both sides are as good, as for the query beside the key and the value


def lanes(scene: Scene, level: Item) -> int:
    """The most tensors that pass beside the items at any one height."""
    edges, straight = scene.edges, consecutive(level)
    chain_of = {item: number for number, chain in enumerate(level.chains) for item in chain}
    spans: dict[object, tuple[int, int]] = {}

    def passes(key: object, *ys: int) -> None:
        ys += spans.get(key, ())
        spans[key] = min(ys), max(ys)

    for (tail, head), numbers in (*level.links.items(), *level.loops.items()):
        for edge in (edges[number] for number in numbers):
            is_through = (edge.tail, edge.head) == (tail.last.box, head.first.box)
            is_inside = edge.head != head.first.box and any(
                edges[one].tensor == edge.tensor and edges[one].head == head.first.box for one in numbers
            )
            is_near = (tail, head) in straight or (
                chain_of[tail] != chain_of[head]
                and (head is level.chains[chain_of[head]][0] or tail is level.chains[chain_of[tail]][-1])
            )
            if edge.kind == "loop" or not (is_near and (is_through or is_inside)):
                passes(edge.tensor, tail.y + tail.height, head.y + head.height // 2)
    tensors = Counter(
        edges[edge].tensor
        for item in level.items
        for edge in {edges[e].tensor: e for e in item.entering}.values()
    )
    for item in level.items:
        for edge in (edges[number] for number in item.entering):
            if tensors[edge.tensor] > 1 and item is not level.chains[chain_of[item]][0]:
                passes(edge.tensor, 0, item.y + item.height // 2)
    return max((sum(a <= y < b for a, b in spans.values()) for y, _ in spans.values()), default=0)


def spread(level: Item, gap: int, is_u: bool, keeps_y: bool, *, rises: bool) -> None:
    """Gives each side line its x. ``gap`` is the room between lines. Some get a new y, unless ``keeps_y``."""
    taken: list[Extent] = [
        (item.x - item.left, item.y, item.x + item.right, item.y + item.height) for item in level.chains[0]
    ]
    taken += ((a.x, a.y, a.x, b.y) for a, b in pairwise(level.chains[0]))
    placed, beside = set(level.chains[0]), 0
    for chain in sorted(level.chains[1:], key=lambda chain: all(item.is_tensor for item in chain)):
        before = [a for (a, b) in level.links if b in chain and a not in chain]
        after = [b for (a, b) in level.links if a in chain and b not in chain]
        bottom, width = chain[-1].y + chain[-1].height, max(item.left for item in chain)
        end = beside + width + max(item.right for item in chain) + GAP
        floor = int(min((t for a, t, c, _ in taken if a < end and c > beside), default=0))
        # A line may reach the U by tags, from above.
        if is_u and not before and not after and (not keeps_y or bottom <= floor):
            for item in chain:
                item.x, item.y = beside + width, item.y + (0 if keeps_y else floor - GAP - bottom)
            beside = end
        else:
            is_tower = any(a in chain for a, _ in level.across)
            near = next((item.x for item in (*after, *before) if item in placed), 0)
            may_rise = rises and bool(after) and not before and not any(item.entering for item in chain)
            reach = bottom if may_rise else max([bottom, *(item.y - CELL for item in after)])
            rivals = (item for item in level.chains[0] if item.y >= chain[0].y)
            is_earlier = len(level.chains) > 2 and (chain[0].first.box or 0) < (
                next(rivals, chain[0]).first.box or 0
            )
            room = _Room(taken, gap + CELL * is_tower, near, is_tower, is_earlier)
            may_sink = not after and bool(before)
            _beside(chain, room, reach, [0] if keeps_y else _UP if may_rise else _DOWN if may_sink else [0])
            if after and not may_rise:
                taken.append((chain[-1].x, chain[-1].y, chain[-1].x, reach))
        taken += ((item.x - item.left, item.y, item.x + item.right, item.y + item.height) for item in chain)
        placed.update(chain)


def _beside(chain: list[Item], room: _Room, reach: int, drops: Sequence[int]) -> None:
    """Where the picture grows least, at the first of the ``drops`` that keeps it narrow enough."""
    is_tensor = all(item.is_tensor for item in chain)
    gap, margin = (GAP, CELL // 2) if is_tensor else (room.gap, CELL - 1)
    parts = [(item.left, item.right, item.y - margin, item.y + item.height + margin) for item in chain]
    parts.append((0, 0, chain[0].y, reach))
    low, high = min(extent[0] for extent in room.taken), max(extent[2] for extent in room.taken)
    left, right = max(part[0] for part in parts), max(part[1] for part in parts)

    def width(x: float) -> float:
        return max(high, x + right) - min(low, x - left)

    def cost(x: float) -> tuple[bool, float, bool]:
        distance = abs(x - room.near)
        return (
            room.keeps_left and x > 0,
            width(x) + distance * (1 if is_tensor or room.near else 0.01),
            (x < 0) != room.leans_left,
        )

    rises = drops[-1] < 0
    widest = _WIDEST_ROW - (2 * room.gap if rises else 0)  # its edge may have to come down outside
    for drop in drops:
        barred = [(-CELL - right, CELL + left)] + [
            (one[0] - gap - part[1], one[2] + gap + part[0])
            for part in parts
            for one in room.taken
            if one[1] < part[3] + drop and one[3] > part[2] + drop
        ]
        x = min((x for ends in barred for x in ends if not any(a < x < b for a, b in barred)), key=cost)
        if width(x) <= max(widest, high - low):
            break
    for item in chain:
        item.x, item.y = int(x), item.y + drop

"""Whether a diagram is a U, and which of its boxes are in which arm.

The *spine* is the main chain through all outlines, so it does not matter how the modules are nested. A U has
skips along it of which each lies within the last.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from ..diagram import Diagram, DiagramEdge
from .chains import Item
from .state import Bend, Placement, remembered

_Skip = tuple[int, int]  # the places of its ends on the spine
_SURE = 3  # nested skips. Fewer are also found in attention, and in a residual block within another


@remembered
def bend_of(placement: Placement, top: Item) -> Bend:
    """Give a placement's bend, which has no rungs if it is to be straight. Needs only the chains."""
    if not placement.manner.bends:
        return Bend()
    diagram, items = placement.diagram, placement.chains.boxes
    spine = _spine(top)
    if not (rungs := _rungs(diagram, spine)):
        return Bend()
    holders, turn, is_between = _turn([items[spine[place]].path for place in rungs[-1]])
    bottom = turn.box if is_between else None
    upward = _second_arm(placement, holders, spine, spine.index(turn.last.number) + 1, bottom)
    spaced = set(items).difference(spine[: rungs[0][0]])
    return Bend([(spine[a], spine[b]) for a, b in rungs], holders, bottom, upward, spaced)


def _turn(ends: Sequence[list[Item]]) -> tuple[list[Item], Item, bool]:
    """Give the groups that hold both arms, the item after which the second begins, and if no skip ends there.

    ``ends`` are the paths of the innermost skip's boxes.
    """
    holders = [group for group in ends[0] if group in ends[1]]
    main = holders[0].chains[0]
    first, last = (main.index(path[-len(holders) - 1]) for path in ends)
    if last == first + 1 and main[first].last is ends[0][0] and main[last] is ends[1][1]:
        # A module that calls the inner levels and then joins their result to its input.
        holders, main = [main[last], *holders], main[last].chains[0]
        first, last = -1, main.index(ends[1][0])
        if last == 1 and len(main[0].links) == len(main[0].items) - 1 > 1:  # they are a plain row
            holders, main = [main[0], *holders], main[0].chains[0]
            last = len(main)
    turn = (first + last) // 2
    return holders, main[turn], turn > first


def _spine(item: Item) -> list[int]:
    return [box for inner in item.chains[0] for box in _spine(inner)] if item.chains else [item.number]


def _rungs(diagram: Diagram, spine: Sequence[int]) -> list[_Skip]:
    """Give the skips that make the diagram a U, outermost first, or none if it is no U."""
    skips = _skips(diagram, spine)
    rungs = _nested(skip for skip in skips if diagram.boxes[spine[skip[1]]].form != "circle")
    if len(rungs) < _SURE and not _has_levels(diagram, spine, rungs):
        # Sums make a U only if each level has its own shape. If not, they are residual blocks.
        rungs = _nested(skips)
        if len({skips[rung].shape for rung in rungs}) < _SURE:
            return []
    across = [(a, b) for a, b in skips if a <= rungs[-1][0] and rungs[-1][1] <= b]
    is_dense = any(a < c < b < d or c < a < d < b for a, b in across for c, d in rungs)
    return [] if is_dense else rungs


def _skips(diagram: Diagram, spine: Sequence[int]) -> dict[_Skip, DiagramEdge]:
    """Give each skip with its first edge. It may pass one box on its way, and does not begin at an input."""
    place = {box: at for at, box in enumerate(spine)}
    heads = _heads(diagram)
    skips = {}
    for edge in diagram.edges:
        tail = diagram.boxes[edge.tail]
        if edge.tail in place and edge.kind != "loop" and tail.computes and tail.form != "dot":
            for end in [edge.head] if edge.head in place else heads[edge.head]:
                if place.get(end, 0) > place[edge.tail] + 1:
                    skips[place[edge.tail], place[end]] = edge
    return skips


def _nested(skips: Iterable[_Skip]) -> list[_Skip]:
    """Give the longest series of skips of which each lies within the last."""
    best: dict[_Skip, list[_Skip]] = {}
    for start, end in sorted(skips):
        outer = [series for (a, b), series in best.items() if a < start and end < b]
        best[start, end] = [*max(reversed(outer), key=len, default=[]), (start, end)]
    return max(reversed(best.values()), key=len, default=[])


def _has_levels(diagram: Diagram, spine: Sequence[int], rungs: Sequence[_Skip]) -> bool:
    """Say whether there are weights on the way down from one skip to another, below it, and on the way up."""
    if len(rungs) < 2:
        return False
    (a, b), (c, d) = rungs
    parts = (spine[start:end] for start, end in pairwise((a + 1, c + 1, d, b)))
    return all(any(diagram.boxes[box].weight for box in part) for part in parts)


def _second_arm(
    placement: Placement, holders: Sequence[Item], spine: Sequence[int], start: int, bottom: int | None
) -> set[int]:
    """Give the spine from ``start`` on, what follows from that, and what does nothing but feed it."""
    heads = _heads(placement.diagram)
    following = _reached([spine[start]] if bottom is None else [bottom], heads) - {bottom}
    fed = _reached(spine[:start], heads)
    upward = {*following, *spine[start:]}
    for group in reversed(holders):
        for item in (item for item in reversed(group.items) if item not in holders):
            own = set(item.numbers)
            users = {head for box in own for head in heads[box]} - own
            if own & upward or (users and users <= upward and not own & fed):
                upward |= own
    return upward


def _heads(diagram: Diagram) -> dict[int, list[int]]:
    heads = defaultdict(list)
    for edge in diagram.edges:
        if edge.kind != "loop":
            heads[edge.tail].append(edge.head)
    return heads


def _reached(starts: Iterable[int], heads: Mapping[int, list[int]]) -> set[int]:
    pending = list(starts)
    reached = set(pending)
    for box in pending:
        pending += (head for head in set(heads[box]) if head not in reached)
        reached.update(heads[box])
    return reached

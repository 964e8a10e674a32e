"""Bending the main chain into a U, where its skips lie one within the other."""

from .cells import CELL, GAP, up_to
from .chains import Item
from .stacking import gap_between
from .state import Bend, Placement

_NARROWEST_BETWEEN, _WIDEST_BETWEEN = 5 * CELL, 11 * CELL  # the two arms


def find_bend(placement: Placement) -> None:
    """Give the placement its bend, if it is to have one. Needs only the chains."""
    main = placement.chains.top.chains[0]
    rungs = _nested_skips(placement.chains.top) if placement.manner.towers else []
    if len(rungs) < 2 or any(item.box is None for item in main[rungs[-1][0] + 1 :]):
        return
    if len(rungs) == 2 and any(
        placement.diagram.boxes[main[end].box or 0].form == "circle" for _, end in rungs
    ):
        return  # a residual block within another
    turn = sum(rungs[-1]) // 2
    upward, spaced = ({item.box for item in main[start:]} for start in (turn + 1, rungs[0][0]))
    placement.bend = Bend(rungs, turn, main[turn].box, upward, spaced)


def bend(placement: Placement, group: Item) -> None:
    """Give a U's items their places: down the left and up the right, with each skip's ends at one height.

    Needs the bend, and the items' sizes.
    """
    if group is not placement.chains.top or not placement.is_u:
        return
    main, turn = group.chains[0], placement.bend.turn
    down, up, bottom = main[:turn], main[:turn:-1], main[turn]
    for arm in (down, up):
        y = 0
        for item, below in zip(arm, [*arm[1:], bottom], strict=True):
            item.y = y
            tail, head = (item, below) if arm is down else (below, item)
            y += item.height + gap_between(placement, group, tail, head)
    _align_rungs(placement, main, down, up)

    labels = (edge for a, b in placement.bend.rungs for edge in group.links[main[a], main[b]])
    between = up_to(
        max(_NARROWEST_BETWEEN, *(placement.diagram.edges[edge].label_width + GAP for edge in labels))
    )
    if placement.manner.widest is not None:
        between = min(between, _WIDEST_BETWEEN)
    span = up_to(max(item.right for item in down) + between + max(item.left for item in up), 2 * CELL)
    for item in up:
        item.x = span
    bottom.x, bottom.y = span // 2, max(down[-1].bottom, up[-1].bottom) + GAP + CELL
    if max(bottom.left, bottom.right) + GAP > span // 2:
        bottom.y += CELL


def _align_rungs(placement: Placement, main: list[Item], down: list[Item], up: list[Item]) -> None:
    def middle(item: Item) -> int:
        height = item.height if item.box is None else placement.sizes[item.box][1]
        tags = 0 if item.box in placement.bend.upward else item.height - height
        return item.y + tags + height // 2 // CELL * CELL

    for count, places in enumerate(placement.bend.rungs):
        ends = [main[place] for place in places]
        lowest = max(map(middle, ends))
        for arm, end in zip((down, up), ends, strict=True):
            shift = lowest - middle(end)
            for item in arm[arm.index(end) if count else 0 :]:
                item.y += shift


def _nested_skips(group: Item) -> list[tuple[int, int]]:
    """Give the longest series of skips along the main chain of which each lies within the last."""
    place = {item: at for at, item in enumerate(group.chains[0])}
    skips = (
        (place[a], place[b]) for a, b in group.links if a in place and b in place and place[b] > place[a] + 1
    )
    best: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for start, end in sorted(skips):
        outer = [series for (a, b), series in best.items() if a < start and end < b]
        best[start, end] = [*max(reversed(outer), key=len, default=[]), (start, end)]
    return max(reversed(best.values()), key=len, default=[])

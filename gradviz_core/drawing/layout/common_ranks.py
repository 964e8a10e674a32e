"""The ranks of several diagrams' boxes, such that the boxes that they share have the same rank in each."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import combinations, pairwise
from typing import NamedTuple

from ..longest_paths import longest_paths
from .constraints import Constraints
from .diagram import Diagram
from .dot.ranks import stacking

# For each box, the elements that it stands for. Each is its number, which is the same in all diagrams and
# grows in the order of the run, and which of that element's boxes this is.
Elements = Sequence[Set[tuple[int, int]]]
_Above = tuple[int, int, int]  # a box, one below it, and the least difference of their ranks


class PanelBox(NamedTuple):
    panel: int
    box: int


class Pair(NamedTuple):
    """Boxes of two diagrams that have an element in common."""

    first: PanelBox
    second: PanelBox
    is_same: bool  # or else one holds more, since the diagrams are folded differently there


def common_ranks(
    diagrams: Sequence[Diagram], elements: Sequence[Elements], *, is_upright: bool
) -> tuple[list[list[int]], list[Pair]]:
    """Give each box's rank, counted up from the outputs, and the pairs of shared boxes that got the same one.

    A box is in one pair for each other diagram that shares it, unless the two are in opposite orders there.
    """
    constraints, own = Constraints(), list[list[int]]()

    def keep_above(number: int, upper: int, lower: int, least: int) -> None:
        slack = own[number][upper] - own[number][lower] - least
        constraints.add(PanelBox(number, lower), PanelBox(number, upper), slack)

    wishes = [list(_stacked(diagram)) if is_upright else [] for diagram in diagrams]
    for number, diagram in enumerate(diagrams):
        edges = [(edge.tail, edge.head, 1) for edge in diagram.edges if edge.kind != "loop"]
        own.append(_least_ranks(len(diagram.boxes), [*edges, *wishes[number]]))
        for edge in edges:
            keep_above(number, *edge)

    def lead(pair: Pair) -> int:
        return own[pair.second.panel][pair.second.box] - own[pair.first.panel][pair.first.box]

    everywhere = set.intersection(*({element for held in own for element in held} for own in elements))

    def precedence(pair: Pair) -> tuple[bool, bool, float]:
        """Give a sort key: elements that all have come first, and a box that moved past many last."""
        is_partial = everywhere.isdisjoint(elements[pair.first.panel][pair.first.box])
        is_saved = diagrams[pair.first.panel].boxes[pair.first.box].kind == "saved"
        return is_saved, is_partial, abs(lead(pair)) if pair.is_same else math.inf

    pairs, taken = [], set[tuple[PanelBox, int]]()
    for pair in sorted(_pairs(elements), key=precedence):
        uses = {(pair.first, pair.second.panel), (pair.second, pair.first.panel)}
        if taken.isdisjoint(uses) and constraints.tie(pair.first, pair.second, lead(pair)):
            pairs.append(pair)
            taken |= uses
    for number, own_wishes in enumerate(wishes):
        for wish in own_wishes:
            keep_above(number, *wish)
    for number, diagram in enumerate(diagrams):
        for box, sources in _side_branches(diagram, own[number]):
            tail = min(sources, key=lambda at: own[number][at] + constraints.shifts[PanelBox(number, at)])
            slack = own[number][box] + 1 - own[number][tail]
            constraints.add(PanelBox(number, tail), PanelBox(number, box), slack)
    ranks = [
        [rank + constraints.shifts[PanelBox(number, box)] for box, rank in enumerate(unshifted)]
        for number, unshifted in enumerate(own)
    ]
    return ranks, pairs


def _stacked(diagram: Diagram) -> Iterator[_Above]:
    """Give what keeps one outline under another. An edge that leads in passes a point on the way."""
    for at, boxes in stacking(diagram).items():
        edge = diagram.edges[at]
        yield edge.tail, edge.head, 2
        yield from ((edge.tail, box, 1) for box in boxes)


def _least_ranks(count: int, above: Sequence[_Above]) -> list[int]:
    links, points = list[tuple[int, int]](), count
    for upper, lower, least in above:
        links += pairwise([lower, *range(points, points + least - 1), upper])
        points += least - 1
    return longest_paths(points, links)[:count]


def _side_branches(diagram: Diagram, ranks: Sequence[int]) -> Iterator[tuple[int, list[int]]]:
    """Give from the top each box that leads away from the main output, with the sources it should follow.

    Otherwise it would stand as low as that output, however early its branch ends.
    """
    sources: dict[int, list[int]] = defaultdict(list)
    for edge in diagram.edges:
        if edge.kind != "loop":
            sources[edge.head].append(edge.tail)
    depths = longest_paths(len(ranks), ((tail, head) for head, tails in sources.items() for tail in tails))
    upwards = sorted(range(len(ranks)), key=ranks.__getitem__)
    placed = set(sorted(upwards, key=depths.__getitem__)[-1:])
    for box in upwards:
        if box in placed:
            placed.update(sources[box])
    for box in reversed(upwards):
        if box not in placed and (followed := [tail for tail in sources[box] if tail in placed]):
            placed.add(box)
            yield box, followed


def _pairs(elements: Sequence[Elements]) -> Iterator[Pair]:
    """Give the pairs of each two diagrams, in the order of the first element that both boxes hold."""
    homes = [{element: box for box, held in enumerate(own) for element in held} for own in elements]
    for first, second in combinations(range(len(elements)), 2):
        common = homes[first].keys() & homes[second].keys()
        for box, other in dict.fromkeys(
            (homes[first][element], homes[second][element]) for element in sorted(common)
        ):
            is_same = elements[first][box] & common == elements[second][other] & common
            yield Pair(PanelBox(first, box), PanelBox(second, other), is_same)

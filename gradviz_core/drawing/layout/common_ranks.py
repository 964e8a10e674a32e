"""The ranks of several scenes' boxes, such that the boxes that they share have the same rank in each."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import combinations, pairwise
from typing import NamedTuple

from ..scene.parts import Scene
from ..scene.ranks import longest_paths, stacking
from .constraints import Constraints

# For each box, the steps that it stands for. Each is its number, which is the same in all scenes and grows in
# the order of the run, and which of that step's boxes this is.
Steps = Sequence[Set[tuple[int, int]]]
_Above = tuple[int, int, int]  # a box, one below it, and the least difference of their ranks


class SceneBox(NamedTuple):
    scene: int
    box: int


class Pair(NamedTuple):
    """Boxes of two scenes that have a step in common."""

    one: SceneBox
    other: SceneBox
    is_same: bool  # or else one holds more, since the scenes are folded differently there


def common_ranks(
    scenes: Sequence[Scene], steps: Sequence[Steps], *, is_upright: bool
) -> tuple[list[list[int]], list[Pair]]:
    """Each box's rank, counted up from the outputs, and the pairs of shared boxes that got the same one.

    A box is in one pair for each other scene that shares it, unless the two are in opposite orders there.
    """
    constraints, own = Constraints(), list[list[int]]()

    def keep_above(number: int, upper: int, lower: int, least: int) -> None:
        slack = own[number][upper] - own[number][lower] - least
        constraints.add(SceneBox(number, lower), SceneBox(number, upper), slack)

    wishes = [list(_stacked(scene)) if is_upright else [] for scene in scenes]
    for number, scene in enumerate(scenes):
        edges = [(edge.tail, edge.head, 1) for edge in scene.edges if edge.kind != "loop"]
        own.append(_least_ranks(len(scene.boxes), [*edges, *wishes[number]]))
        for edge in edges:
            keep_above(number, *edge)

    def lead(pair: Pair) -> int:
        return own[pair.other.scene][pair.other.box] - own[pair.one.scene][pair.one.box]

    everywhere = set.intersection(*({step for held in own for step in held} for own in steps))

    def precedence(pair: Pair) -> tuple[bool, bool, float]:
        """Steps that all have come first. A box that has moved past many others is the one to stay apart."""
        is_partial = everywhere.isdisjoint(steps[pair.one.scene][pair.one.box])
        is_saved = scenes[pair.one.scene].boxes[pair.one.box].kind == "saved"
        return is_saved, is_partial, abs(lead(pair)) if pair.is_same else math.inf

    pairs, taken = [], set[tuple[SceneBox, int]]()
    for pair in sorted(_pairs(steps), key=precedence):
        uses = {(pair.one, pair.other.scene), (pair.other, pair.one.scene)}
        if taken.isdisjoint(uses) and constraints.tie(pair.one, pair.other, lead(pair)):
            pairs.append(pair)
            taken |= uses
    for number, some in enumerate(wishes):
        for wish in some:
            keep_above(number, *wish)
    for number, scene in enumerate(scenes):
        for box, sources in _side_branches(scene, own[number]):
            tail = min(sources, key=lambda one: own[number][one] + constraints.shifts[SceneBox(number, one)])
            slack = own[number][box] + 1 - own[number][tail]
            constraints.add(SceneBox(number, tail), SceneBox(number, box), slack)
    ranks = [
        [rank + constraints.shifts[SceneBox(number, box)] for box, rank in enumerate(one)]
        for number, one in enumerate(own)
    ]
    return ranks, pairs


def _stacked(scene: Scene) -> Iterator[_Above]:
    """What keeps one outline under another. An edge that leads in passes a point on the way."""
    for at, boxes in stacking(scene).items():
        edge = scene.edges[at]
        yield edge.tail, edge.head, 2
        yield from ((edge.tail, box, 1) for box in boxes)


def _least_ranks(count: int, above: Sequence[_Above]) -> list[int]:
    steps, points = list[tuple[int, int]](), count
    for upper, lower, least in above:
        steps += pairwise([lower, *range(points, points + least - 1), upper])
        points += least - 1
    return longest_paths(points, steps)[:count]


def _side_branches(scene: Scene, ranks: Sequence[int]) -> Iterator[tuple[int, list[int]]]:
    """From the top, each box that leads away from the main output, with the sources that it should follow.

    Otherwise it would stand as low as that output, however early its branch ends.
    """
    sources: dict[int, list[int]] = defaultdict(list)
    for edge in scene.edges:
        sources[edge.head] += [edge.tail] * (edge.kind != "loop")
    depths = longest_paths(len(ranks), ((tail, head) for head, tails in sources.items() for tail in tails))
    upwards = sorted(range(len(ranks)), key=ranks.__getitem__)
    placed = set(sorted(upwards, key=depths.__getitem__)[-1:])
    for box in upwards:
        placed.update(sources[box] if box in placed else ())
    for box in reversed(upwards):
        if box not in placed and (found := [tail for tail in sources[box] if tail in placed]):
            placed.add(box)
            yield box, found


def _pairs(steps: Sequence[Steps]) -> Iterator[Pair]:
    """For each two scenes, in the order of the first step that the boxes have in common."""
    homes = [{step: box for box, held in enumerate(own) for step in held} for own in steps]
    for first, second in combinations(range(len(steps)), 2):
        common = homes[first].keys() & homes[second].keys()
        for one, other in dict.fromkeys((homes[first][step], homes[second][step]) for step in sorted(common)):
            is_same = steps[first][one] & common == steps[second][other] & common
            yield Pair(SceneBox(first, one), SceneBox(second, other), is_same)

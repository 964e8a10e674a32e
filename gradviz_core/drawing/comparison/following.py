"""Folding one model as another is folded, and finding what should be opened to show how they differ."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...graph.differences import Differences
from ..folding.naming import shared_start
from ..folding.regions import Region
from ..models.folding.detail import ModelChoice, ModelFolding
from ..models.folding.folded import FoldedModel
from ..models.folding.units import ModelUnits
from .computation import Computation
from .counting import CAUSES


def drawn(units: ModelUnits, positions: Iterable[int]) -> list[int]:
    """Give those of the units that are not left out."""
    return [position for position in positions if not units.sequence[position].left_out]


def units_of_boxes(folded: FoldedModel) -> list[list[int]]:
    places = {unit: position for position, unit in enumerate(folded.units.sequence)}
    return [
        _drawn_in(folded.units, box.region)
        if box.region
        else [places[unit] for unit in box.tensors if unit in places]
        for box in folded.boxes
    ]


def nodes_worth_showing(sides: Sequence[ModelUnits], differences: Sequence[Differences]) -> list[set[int]]:
    """Give each side's nodes that differ and would be left out.

    A reshape that a panel lacks counts only if it lacks nothing else.
    """
    only = [[units.sequence[at] for at in own.only] for units, own in zip(sides, differences, strict=True)]
    is_any_drawn = any(not unit.left_out for own in only for unit in own)
    reasons = ["dropout"] if is_any_drawn else ["dropout", "reshape"]
    worth = [{node for unit in own if unit.left_out in reasons for node in unit.nodes} for own in only]
    for units, own, nodes in zip(sides, differences, worth, strict=True):
        for position, unit in enumerate(units.sequence):
            is_set_otherwise = unit.left_out == "dropout" and unit.call in own.modules
            if is_set_otherwise or (unit.left_out in ("dropout", "reshape") and _has_cause(own, position)):
                nodes.update(unit.nodes)
    return worth


def _has_cause(differences: Differences, position: int) -> bool:
    return any(change.aspect in CAUSES for change in differences.changed.get(position, ()))


def wanted_keys(
    computations: Sequence[Computation], differences: Sequence[Differences], sides: Sequence[ModelUnits]
) -> set[int]:
    """Give the keys of what differs.

    With what a panel lacks goes its nearest neighbour, so all open there.
    """
    wanted = set[int]()
    for computation, own, units in zip(computations, differences, sides, strict=True):
        neighbours = defaultdict(set)
        for taken in units.shown_inputs:
            neighbours[taken.source].add(taken.user)
            neighbours[taken.user].add(taken.source)
        for group in _joined_groups(set(drawn(units, own.only)), neighbours):
            wanted.update(own.keys[position] for position in group)
            pairs = [(position, other) for position in group for other in neighbours[position] - own.only]
            if pairs:
                _, nearest = min((-_closeness(computation, pair), pair[1]) for pair in pairs)
                wanted.add(own.keys[nearest])
        wanted.update(own.keys[head] for _, head in own.edges)
        wanted.update(own.keys[position] for position in own.changed if _has_cause(own, position))
        for call, module in own.modules.items():
            if units.calls[call].caller is not None:  # the model itself needs no way opened to it
                wanted.add(own.keys[module.elements[0]])
    return wanted or {
        own.keys[position]
        for own in differences
        for position, changes in own.changed.items()
        if any(change.aspect != "name" for change in changes)
    }


def opened_to_first_difference(
    folding: ModelFolding, differences: Differences, like: FoldedModel
) -> ModelChoice:
    target = min(drawn(folding.units, differences.only))

    def is_open(region: Region) -> bool:
        positions = set(_drawn_in(folding.units, region))
        return target in positions and not positions <= differences.only

    return folding.choice_where(is_open, like.root)


def following(
    folding: ModelFolding, differences: Differences, homes: Mapping[int, int], leader: FoldedModel
) -> ModelChoice:
    """Give the picture in which a region is open if the leader has its units in several boxes.

    ``homes`` has the leader's box for each key.
    """

    def is_open(region: Region) -> bool:
        positions = _drawn_in(folding.units, region)
        boxes = {homes[key] for position in positions if (key := differences.keys[position]) in homes}
        if len(boxes) != 1:
            return bool(boxes)
        box = leader.boxes[min(boxes)]
        if box.region is None:
            return False
        # A module that holds nothing but that box, as an encoder does its repeat, is open there.
        for inner in _wrapped(region):
            if inner.shown.rough == box.region.shown.rough or (inner.is_series and box.region.is_series):
                return True
        is_mixed = 0 < len(differences.only.intersection(positions)) < len(positions)
        is_whole = not box.region.has_modules and not box.region.is_series
        return is_whole and (is_mixed or (region.is_series and bool(box.series)))

    return folding.choice_where(is_open, leader.root)


def _joined_groups(pending: set[int], neighbours: Mapping[int, set[int]]) -> Iterator[list[int]]:
    while pending:
        group = [pending.pop()]
        for position in group:
            group += neighbours[position] & pending
            pending -= neighbours[position]
        yield group


def _closeness(computation: Computation, pair: tuple[int, int]) -> int:
    return len(shared_start([computation.elements[position].path.split(".") for position in pair]))


def _drawn_in(units: ModelUnits, region: Region) -> list[int]:
    return drawn(units, (position for span in region.all_spans for position in range(span.start, span.end)))


def _wrapped(region: Region) -> Iterator[Region]:
    """Give the regions that one only wraps, down to a layer, whose name says more than its operation's."""
    while len(region.children) == 1 and region.children[0].kind != "unit":
        region = region.children[0]
        yield region

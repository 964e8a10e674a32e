"""Where a selection is in a model picture."""

from collections.abc import Iterator, Set

from ....graph.selection import Selection, with_inner_calls
from ...folding.derived import nodes_with_any
from ...folding.picks import Matches
from .folded import FoldedModel, ModelBox
from .units import ModelUnits, Unit


def own_nodes(units: ModelUnits, unit: Unit) -> Iterator[int]:
    """Give a unit's nodes, without the tensors that it only saved or took."""
    nodes = units.graph.nodes
    return (
        index for index in unit.nodes if index == unit.face or nodes[index].kind not in ("saved", "input")
    )


def selected_units(units: ModelUnits, selection: Selection) -> set[int]:
    """Give the positions of the units that are selected. A tensor with no box counts at those that use it."""
    if not selection:
        return set()
    nodes = nodes_with_any(units.graph, selection)

    def is_selected(unit: Unit) -> bool:
        if unit.forward_call in selection.forward_calls or not nodes.isdisjoint(own_nodes(units, unit)):
            return True
        takes_it = not selection.tensors.isdisjoint(unit.tensors) or not selection.parameters.isdisjoint(
            unit.weights
        )
        return takes_it and not unit.left_out

    return {position for position, unit in enumerate(units.sequence) if is_selected(unit)}


def matches_of(folded: FoldedModel, selection: Selection) -> Matches:
    """Give the boxes and outlines that show a selection. A module with no outline passes it to its boxes."""
    units, outlines, outlined = folded.units, set[int](), set[int]()
    for number, outline in enumerate(folded.outlines):
        if outline.module and not selection.calls.isdisjoint(outline.module.calls):
            outlines.add(number)
            outlined.update(outline.module.calls)
    calls = with_inner_calls(units.calls, selection.calls - outlined)
    positions = selected_units(units, selection)
    tensors = {units.sequence[at] for at in positions if units.sequence[at].kind != "op"}
    if calls:
        positions.update(at for at, unit in enumerate(units.sequence) if _is_made_by(units, unit, calls))
    boxes = {number for number, box in enumerate(folded.boxes) if _holds_any(units, box, positions, tensors)}
    return Matches(boxes, outlines)


def _is_made_by(units: ModelUnits, unit: Unit, calls: Set[int]) -> bool:
    """Say whether a unit ran in one of these modules, or is a backward pass with the gradient of one."""
    if unit.call in calls:
        return True
    return unit.is_derived and any(units.graph.nodes[index].call in calls for index in unit.nodes)


def _holds_any(units: ModelUnits, box: ModelBox, positions: Set[int], tensors: Set[Unit]) -> bool:
    if box.region:
        return any(not positions.isdisjoint(range(span.start, span.end)) for span in box.region.all_spans)
    if box.kind == "dot":
        return False
    # A stub stands for the tensor at its far end.
    ends = (
        taken.source if box.kind == "input" else taken.user for unit in box.tensors for taken in unit.inputs
    )
    return not tensors.isdisjoint(box.tensors) or any(units.sequence[at] in tensors for at in ends)

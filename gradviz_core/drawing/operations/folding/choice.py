"""A folded graph, and where a selection is in it."""

from msgspec import Struct
from msgspec.structs import replace

from ....graph.selection import Selection, with_inner_calls
from ...folding.derived import nodes_with_any
from ...folding.focus import Focus
from ...folding.picks import Matches
from ...folding.words import Words
from .folded import Folded, FoldedNode


class Choice(Struct, frozen=True):
    folded: Folded
    focus: Focus | None = None
    words: Words = Words()


def own_nodes(folded: Folded, box: FoldedNode) -> list[int]:
    """Give the nodes of a box, without the saved tensors that are in it only because they are not shown."""
    if box.kind == "saved":
        return box.members
    return [index for index in box.members if folded.full.nodes[index].kind != "saved"]


def _selected_nodes(folded: Folded, selection: Selection) -> set[int]:
    """Give the nodes that are selected, or that a selected module made."""
    graph = folded.full
    calls = with_inner_calls(graph.calls or (), selection.calls)
    return nodes_with_any(graph, selection) | {
        at for at, node in enumerate(graph.nodes) if node.call in calls
    }


def matches_of_nodes(folded: Folded, selection: Selection) -> Matches:
    """Give the boxes that show a selection in a picture that has one for each node, and no outlines."""
    return Matches(_selected_nodes(folded, selection), set())


def matches_of_boxes(folded: Folded, selection: Selection) -> Matches:
    """Give the boxes and outlines that show a selection. A module with no outline passes it to its boxes."""
    outlines = {
        at for at, outline in enumerate(folded.outlines) if not selection.calls.isdisjoint(outline.calls)
    }
    outlined = {call for at in outlines for call in folded.outlines[at].calls}
    nodes = _selected_nodes(folded, replace(selection, calls=selection.calls - outlined))
    boxes = {at for at, box in enumerate(folded.nodes) if not nodes.isdisjoint(own_nodes(folded, box))}
    return Matches(boxes, outlines)

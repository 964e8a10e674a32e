"""Our own theme: from a folded graph to the boxes, outlines and lines that show it."""

from collections import defaultdict

from msgspec.structs import replace

from ....config.options import Options
from ...scene.asked_labels import with_rows_and_step
from ...scene.graph_index import GraphIndex
from ...scene.number_format import bytes_text
from ...scene.parts import Box, Label, Outline, Scene, Variant
from ..folding.choice import Choice
from ..folding.folded import Folded, FoldedNode
from .chain_rule import with_chain_rule
from .duplicates import with_duplicates
from .edges import SceneEdges
from .operation_boxes import OperationBoxes
from .tensor_boxes import tensor_box
from .tied_weights import tie_labels


def auto_scene(choice: Choice, graph_index: GraphIndex, options: Options) -> Scene:
    folded = choice.folded
    operations, ties = (
        OperationBoxes(graph_index, options),
        tie_labels(folded, graph_index),
    )
    boxes = []
    for number, folded_node in enumerate(folded.nodes):
        if folded_node.is_plain and folded_node.kind != "op":
            box = tensor_box(folded_node, _module_names(folded, folded_node), graph_index, options)
        else:
            box = operations.box(folded_node, folded.is_whole, ties.get(number, ()))
        if options.show_grads and folded_node.is_plain and len(folded_node.items[0].steps) == 1:
            box = with_chain_rule(box, folded_node.members, graph_index, options)
        boxes.append(_placed(box, number, folded, options))

    kept = _kept_by_outline(folded, graph_index) if options.show_memory else {}
    outlines = []
    for number, outline in enumerate(folded.outlines):
        words = [
            operations.titles.of(outline.facts, is_open=True),
            "same weights" if outline.facts.shared else "",
        ]
        words += (
            [f"keeps {bytes_text(kept[number])}{' in all' if outline.facts.count > 1 else ''}"]
            if kept.get(number)
            else []
        )
        found: dict[Variant, bool] = {
            "stacked": outline.facts.count > 1,
            "derived": bool(outline.facts.gradient),
        }
        line = Label(", ".join(filter(None, words)), "detail")
        outlines.append(Outline(line, outline.parent, tuple(name for name, holds in found.items() if holds)))
    edges = SceneEdges(folded, graph_index, options)
    scene = Scene(
        (*boxes, *edges.dots), tuple(edges.edges), outlines=tuple(outlines), compact=not folded.is_whole
    )
    return with_duplicates(scene)


def _placed(box: Box, number: int, folded: Folded, options: Options) -> Box:
    """Where it is: in the picture, in the code, and in the backward pass."""
    folded_node = folded.nodes[number]
    box = with_rows_and_step(box, folded.full, folded_node.members, options)
    return replace(box, node=number, outline=folded_node.outline)


def _module_names(folded: Folded, folded_node: FoldedNode) -> list[str]:
    if folded_node.outline is None or not folded.full.calls:
        return []
    return list(
        dict.fromkeys(folded.full.calls[call].name for call in folded.outlines[folded_node.outline].calls)
    )


def _kept_by_outline(folded: Folded, graph_index: GraphIndex) -> dict[int, int]:
    kept: dict[int, int] = defaultdict(int)
    for folded_node in folded.nodes:
        outline, size = folded_node.outline, graph_index.kept_bytes(folded_node.members)
        while outline is not None:
            kept[outline] += size
            outline = folded.outlines[outline].parent
    return kept

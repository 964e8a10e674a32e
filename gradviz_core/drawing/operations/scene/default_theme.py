"""Our own theme: from a folded graph to the boxes, outlines and edges that show it."""

from collections import defaultdict

from msgspec.structs import replace

from ....config.options import Options
from ...facts.asked import places_of
from ...facts.graph_index import GraphIndex
from ...scene.labels import Label
from ...scene.number_format import bytes_text
from ...scene.parts import Outline, Scene, variants_where
from ..folding.folded import Folded, FoldedNode, FoldedOutline
from .chain_rule import with_chain_rule
from .duplicates import with_duplicates
from .edges import SceneEdges
from .operation_boxes import OperationBoxes
from .tensor_boxes import tensor_box
from .tied_weights import tie_labels
from .titles import OperationTitles


def auto_scene(folded: Folded, index: GraphIndex, options: Options) -> Scene:
    operations, ties = OperationBoxes(index, options, is_whole=folded.is_whole), tie_labels(folded, index)
    boxes = []
    for number, node in enumerate(folded.nodes):
        if node.is_plain and node.kind != "op":
            box = tensor_box(node, _module_names(folded, node), index, options)
        else:
            box = operations.box(node, ties.get(number, ()))
        if options.show_grads and node.is_plain and len(node.items[0].steps) == 1:
            box = with_chain_rule(box, node.members, index, options)
        places = places_of(folded.full, node.members, options)
        boxes.append(replace(box, node=number, outline=node.outline, places=places))
    kept = _kept_by_outline(folded, index) if options.show_memory else {}
    outlines = (
        _outline(outline, operations.titles, kept.get(at, 0)) for at, outline in enumerate(folded.outlines)
    )
    edges = SceneEdges(folded, index, options)
    scene = Scene(
        (*boxes, *edges.dots), tuple(edges.edges), outlines=tuple(outlines), compact=not folded.is_whole
    )
    return with_duplicates(scene)


def _outline(outline: FoldedOutline, titles: OperationTitles, kept_bytes: int) -> Outline:
    facts = outline.facts
    words = [titles.of(facts, is_open=True)]
    if facts.shared:
        words.append("same weights")
    if kept_bytes:
        words.append(f"keeps {bytes_text(kept_bytes)}{' in all' if facts.count > 1 else ''}")
    variants = variants_where({"stacked": facts.count > 1, "derived": bool(facts.gradient)})
    return Outline(Label(", ".join(words), "detail"), outline.parent, variants)


def _module_names(folded: Folded, node: FoldedNode) -> list[str]:
    if node.outline is None or not folded.full.calls:
        return []
    return list(dict.fromkeys(folded.full.calls[call].name for call in folded.outlines[node.outline].calls))


def _kept_by_outline(folded: Folded, index: GraphIndex) -> dict[int, int]:
    kept: dict[int, int] = defaultdict(int)
    for node in folded.nodes:
        outline, size = node.outline, index.kept_bytes(node.members)
        while outline is not None:
            kept[outline] += size
            outline = folded.outlines[outline].parent
    return kept

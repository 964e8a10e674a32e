"""Our own theme: from a folded graph to the boxes, outlines and edges that show it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from ....config.options import Options
from ...facts.asked import places_of
from ...facts.graph_index import GraphIndex
from ...flops.sums import of_nodes
from ...scene.flops import flops_text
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
    held = _members_by_outline(folded) if options.show_memory or options.show_flops else {}
    outlines = (
        _outline(outline, operations.titles, _amounts(folded, at, held.get(at, ()), index, options))
        for at, outline in enumerate(folded.outlines)
    )
    edges = SceneEdges(folded, index, options)
    scene = Scene(
        (*boxes, *edges.dots), tuple(edges.edges), outlines=tuple(outlines), compact=not folded.is_whole
    )
    return with_duplicates(scene)


def _outline(outline: FoldedOutline, titles: OperationTitles, amounts: Iterable[str]) -> Outline:
    facts = outline.facts
    words = [titles.of(facts, is_open=True)]
    if facts.shared:
        words.append("same weights")
    words += amounts
    variants = variants_where({"stacked": facts.count > 1, "derived": bool(facts.gradient)})
    return Outline(Label(", ".join(words), "detail"), outline.parent, variants)


def _module_names(folded: Folded, node: FoldedNode) -> list[str]:
    if node.outline is None or not folded.full.calls:
        return []
    return list(dict.fromkeys(folded.full.calls[call].name for call in folded.outlines[node.outline].calls))


def _amounts(
    folded: Folded, outline: int, members: Sequence[int], index: GraphIndex, options: Options
) -> Iterator[str]:
    """Give the FLOPs and the memory of an outline, which are those of all the steps that it stands for."""
    around: int | None = outline
    while around is not None and folded.outlines[around].facts.count == 1:
        around = folded.outlines[around].parent
    in_all = "" if around is None else " in all"
    if options.show_flops and (flops := of_nodes(index.graph.nodes[at] for at in members)).total:
        yield flops_text(flops) + in_all
    if options.show_memory and (kept := index.kept_bytes(members)):
        yield f"keeps {bytes_text(kept)}{in_all}"


def _members_by_outline(folded: Folded) -> dict[int, list[int]]:
    members: dict[int, list[int]] = defaultdict(list)
    for node in folded.nodes:
        outline = node.outline
        while outline is not None:
            members[outline] += node.members
            outline = folded.outlines[outline].parent
    return members

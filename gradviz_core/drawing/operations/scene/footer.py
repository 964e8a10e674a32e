"""The sentences under an operation picture."""

from ....config.options import Options
from ....picture.text import counted
from ...folding.derived import Stub
from ...scene.footer import with_common
from ...scene.graph_index import GraphIndex
from ...scene.parts import Scene
from ..folding.choice import Choice
from ..folding.folded import Folded


def footer_of(
    choice: Choice, is_inferred: bool, scene: Scene, graph_index: GraphIndex, options: Options
) -> tuple[str, ...]:
    sentences = [
        *_folding(choice.folded, options),
        "No gradient crosses a dashed grey arrow." if any(edge.cut for edge in scene.edges) else "",
        "A box with many long edges is shown again, dashed, at the far end of each."
        if any(box.role == "duplicate" for box in scene.boxes)
        else "",
    ]
    asked = (["attributes"] if options.show_attrs else []) + (["inputs"] if options.show_inputs else [])
    if asked and not all(folded_node.is_plain for folded_node in choice.folded.nodes):
        sentences.append(f"Folded boxes do not show their {' or '.join(asked)}.")
    return with_common(sentences, choice.focus, is_inferred, scene, graph_index, options)


def _folding(folded: Folded, options: Options) -> list[str]:
    stubs = sum(isinstance(node, Stub) for node in folded.full.nodes)
    nodes = sum(options.show_saved or node.kind != "saved" for node in folded.full.nodes) - stubs
    boxes = len(folded.nodes) - stubs
    if nodes <= boxes:
        return []
    if folded.is_whole:
        return ["AccumulateGrad is folded into each leaf."]
    is_open = any(outline.facts.count > 1 for outline in folded.outlines)
    once = " A heavy outline shows one of its steps." if is_open else ""
    holds_leaves = any(
        folded_node.kind == "op" and folded.full.nodes[index].kind == "leaf"
        for folded_node in folded.nodes
        for index in folded_node.members
    )
    leaves = ", with weights inside the box that uses them" if holds_leaves else ""
    return [f"{nodes:,} nodes are folded into {counted(boxes, 'box', 'boxes')}{leaves}.{once}"]

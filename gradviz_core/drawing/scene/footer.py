"""The sentences under a picture: what was folded, where gradients came from, and the memory in all."""

from ...config.options import Options
from ...graph.model import Graph
from ...picture.text import counted
from ..folding.choice import Choice
from ..folding.folded import Folded, Stub
from .graph_index import GraphIndex
from .model import Scene
from .number_format import bytes_text

KEPT = "Kept for backward:"
_GAP = "Part of the forward pass was not recorded, so modules, values and frozen parts may be missing."


def footer_of(choice: Choice, scene: Scene, graph_index: GraphIndex, options: Options) -> tuple[str, ...]:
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
    return with_common(sentences, choice.focus, choice.inferred, scene, graph_index, options)


def with_common(
    own: list[str], focus: str, inferred: bool, scene: Scene, graph_index: GraphIndex, options: Options
) -> tuple[str, ...]:
    """With what both kinds of picture say."""
    sentences = [
        f"Only one call is drawn: {focus}." if focus else "",
        *own,
        f"Hidden: {', '.join(options.hide)}." if options.hide else "",
        _GAP if "forward" in graph_index.graph.gaps else "",
        "Modules are inferred from the names of parameters." if inferred else "",
        *(_gradients(graph_index.graph, scene) if options.show_grads else ()),
    ]
    groups = [*(box.all_lines[1:] for box in scene.boxes), *(edge.lines for edge in scene.edges)]
    if any(
        " … " in line.text and line.style in ("grad", "zero", "attr", "detail")
        for lines in groups
        for line in lines
    ):
        sentences.append('"a … b" runs from the first step to the last.')
    if options.show_memory:
        kept = bytes_text(graph_index.kept_bytes(range(len(graph_index.graph.nodes))))
        apart = (
            f", besides {bytes_text(graph_index.parameter_bytes)} of saved parameters"
            if graph_index.parameter_bytes
            else ""
        )
        sentences.append(f"{KEPT} {kept}{apart}.")
        if any(edge.state == "hooked" and edge.storage is None for edge in graph_index.graph.edges):
            sentences.append("Tensors left to a hook or a checkpoint are not counted.")
    return tuple(filter(None, sentences)) if options.footer else ()


def _folding(folded: Folded, options: Options) -> list[str]:
    stubs = sum(isinstance(node, Stub) for node in folded.full.nodes)
    nodes = sum(options.show_saved or node.kind != "saved" for node in folded.full.nodes) - stubs
    boxes = len(folded.nodes) - stubs
    if nodes <= boxes:
        return []
    if folded.is_whole:
        return ["AccumulateGrad is folded into each leaf."]
    is_open = any(outline.label.count > 1 for outline in folded.outlines)
    once = " A heavy outline shows one of its steps." if is_open else ""
    holds_leaves = any(
        folded_node.kind == "op" and folded.full.nodes[index].kind == "leaf"
        for folded_node in folded.nodes
        for index in folded_node.members
    )
    leaves = ", with weights inside the box that uses them" if holds_leaves else ""
    return [f"{nodes:,} nodes are folded into {counted(boxes, 'box', 'boxes')}{leaves}.{once}"]


def _gradients(graph: Graph, scene: Scene) -> list[str]:
    in_boxes = any(
        box.kind != "leaf" and any(line.style == "grad" for line in box.lines) for box in scene.boxes
    )
    return [
        f"At the output, backward was seeded with {graph.seed}." if graph.seed else "",
        f"Backward failed: {graph.backward_error.rstrip('.')}."
        if graph.backward_error and not graph.error
        else "",
        "Gradients are the leaves' .grad as it is now." if graph.backward == "grad-attribute" else "",
        "The code ran several backward passes. An edge shows one of them, and .grad adds them up."
        if graph.other_passes
        else "",
        "The code has hooks, which can change a gradient on its way." if graph.hooks else "",
        "A box's grad norm is that of its weights." if in_boxes else "",
    ]

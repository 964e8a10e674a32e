"""The sentences under a picture: what was folded, where gradients came from, and the memory in all."""

from ...config.options import Options
from ...graph.model import Graph
from ..folding.focus import Focus
from .graph_index import GraphIndex
from .number_format import bytes_text
from .parts import Scene

KEPT = "Kept for backward:"
_GAP = "Part of the forward pass was not recorded, so modules, values and frozen parts may be missing."


def with_common(
    own: list[str],
    focus: Focus | None,
    inferred: bool,
    scene: Scene,
    graph_index: GraphIndex,
    options: Options,
) -> tuple[str, ...]:
    """With what both kinds of picture say."""
    sentences = [
        f"Only one call is drawn: {_call_text(focus)}." if focus else "",
        *own,
        f"Hidden: {', '.join(options.hide)}." if options.hide else "",
        _GAP if "forward" in graph_index.graph.gaps else "",
        "Modules are inferred from the names of parameters." if inferred else "",
        *(_gradients(graph_index.graph, scene) if options.show_grads else ()),
    ]
    groups = [*(box.all_labels[1:] for box in scene.boxes), *(edge.labels for edge in scene.edges)]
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


def _gradients(graph: Graph, scene: Scene) -> list[str]:
    in_boxes = any(
        box.kind != "leaf" and any(line.style == "grad" for line in box.labels) for box in scene.boxes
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


def _call_text(focus: Focus) -> str:
    text = "the gradient of " * focus.call.gradient + (focus.call.name or focus.call.kind)
    return f"{text}, the first of {focus.matches} calls that match" if focus.matches > 1 else text

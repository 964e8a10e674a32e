"""The sentences under either kind of picture: where gradients came from, what is missing, and the memory."""

from collections.abc import Iterator, Sequence

from ...config.options import Options
from ...graph.model import Graph
from ..facts.graph_index import GraphIndex
from ..folding.focus import Focus
from .number_format import bytes_text
from .parts import Scene, Sentence


def footer_with(
    own: Sequence[str],
    focus: Focus | None,
    is_inferred: bool,
    scene: Scene,
    index: GraphIndex,
    options: Options,
) -> tuple[Sentence, ...]:
    """Give the whole footer, around the sentences that are one kind's ``own``. Empty ones are left out."""
    if not options.footer:
        return ()
    texts = [f"Only one call is drawn: {_call_text(focus)}."] if focus else []
    texts += filter(None, own)
    if options.hide:
        texts.append(f"Hidden: {', '.join(options.hide)}.")
    if "forward" in index.graph.gaps:
        texts.append(
            "Part of the forward pass was not recorded, so modules, values and frozen parts may be missing."
        )
    if is_inferred:
        texts.append("Modules are inferred from the names of parameters.")
    if options.show_grads:
        texts += _gradients(index.graph, scene)
    labelled = [*(box.labels for box in scene.boxes), *(edge.labels for edge in scene.edges)]
    if any(label.is_range for labels in labelled for label in labels):
        texts.append('"a … b" runs from the first step to the last.')
    return *map(Sentence, texts), *(_memory(index) if options.show_memory else ())


def _call_text(focus: Focus) -> str:
    text = "the gradient of " * focus.call.gradient + (focus.call.name or focus.call.kind)
    return f"{text}, the first of {focus.matches} calls that match" if focus.matches > 1 else text


def _gradients(graph: Graph, scene: Scene) -> Iterator[str]:
    if graph.seed:
        yield f"At the output, backward was seeded with {graph.seed}."
    if graph.backward_error and not graph.error:
        yield f"Backward failed: {graph.backward_error.rstrip('.')}."
    if graph.backward == "grad-attribute":
        yield "Gradients are the leaves' .grad as it is now."
    if graph.other_passes:
        yield "The code ran several backward passes. An edge shows one of them, and .grad adds them up."
    if graph.hooks:
        yield "The code has hooks, which can change a gradient on its way."
    if any(label.style == "grad" for box in scene.boxes if box.kind != "leaf" for label in box.labels):
        yield "A box's grad norm is that of its weights."


def _memory(index: GraphIndex) -> Iterator[Sentence]:
    text = f"Kept for backward: {bytes_text(index.kept_bytes(range(len(index.graph.nodes))))}"
    if index.parameter_bytes:
        text += f", besides {bytes_text(index.parameter_bytes)} of saved parameters"
    yield Sentence(f"{text}.", is_total=True)
    if any(edge.state == "hooked" and edge.storage is None for edge in index.graph.edges):
        yield Sentence("Tensors left to a hook or a checkpoint are not counted.")

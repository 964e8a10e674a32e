"""The sentences under either kind of picture: where gradients came from, what is missing, and the memory."""

from collections.abc import Collection, Iterator, Sequence

from ...config.options import Options
from ...graph.model import AddedUp, Graph
from ..facts.graph_index import GraphIndex
from ..folding.focus import Focus
from ..folding.inference import inference_of
from .dims import dims_key
from .number_format import bytes_text
from .parts import Scene, Sentence

_ADDED_UP: dict[AddedUp, str] = {
    "": "",
    "some": ", and .grad adds up some of them",
    "all": ", and .grad adds them up",
}


def footer_with(
    own: Sequence[str],
    focus: Focus | None,
    is_inferred: bool,
    scene: Scene,
    index: GraphIndex,
    options: Options,
) -> tuple[Sentence, ...]:
    """Give the footer up to the memory, around the sentences that are one kind's ``own``."""
    if not options.footer:
        return ()
    texts = [f"Only one call is drawn: {_call_text(focus)}."] if focus else []
    texts += filter(None, own)
    texts += dims_key(index.graph, options)
    if scene.is_model and inference_of(index.graph):
        texts.append("No gradient was recorded.")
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
    return tuple(map(Sentence, texts))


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
        yield f"The code ran several backward passes. An edge shows one of them{_ADDED_UP[graph.added_up]}."
    if graph.hooks:
        yield "The code has hooks, which can change a gradient on its way."
    if any(label.style == "grad" for box in scene.boxes if box.kind != "leaf" for label in box.labels):
        yield "A box's grad norm is that of its weights."


def memory_sentences(index: GraphIndex, members: Collection[int]) -> Iterator[Sentence]:
    """Give the end of the footer for a picture of these nodes. Its total includes what is hidden."""
    storages = index.graph.storages
    saved = (storages[number] for number in index.saved_storages(members))
    others = {
        "of saved parameters": sum(storage.size for storage in saved if storage.parameter),
        "counted at an earlier operation": sum(storages[at].size for at in index.counted_elsewhere(members)),
    }
    hidden = index.graph.hidden_bytes
    text = f"Kept for backward: {bytes_text(index.kept_bytes(members) + hidden)}"
    if hidden:
        text += f", of which hidden operations keep {bytes_text(hidden)}"
    if besides := [f"{bytes_text(size)} {what}" for what, size in others.items() if size]:
        text += f", besides {' and '.join(besides)}"
    yield Sentence(f"{text}.", is_total=True)
    edges = (edge for member in members for edge in index.saved_by.get(member, ()))
    if any(edge.state == "hooked" and edge.storage is None for edge in edges):
        yield Sentence("Tensors left to a hook or a checkpoint are not counted.")

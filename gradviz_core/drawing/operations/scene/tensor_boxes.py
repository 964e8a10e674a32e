"""The box of a tensor: a leaf, an input, an output, a base or a saved tensor."""

from collections import defaultdict

from ....config.options import Options
from ....graph.model import Edge, SavedState, state_text
from ....graph.op_names import holds_nan
from ....picture.text import listing
from ...folding.naming import merged_name
from ...scene import value_labels
from ...scene.graph_index import GraphIndex
from ...scene.number_format import shapes_text
from ...scene.parts import Box, Label, Variant, truncated
from ...scene.wording import MARKS, shortened
from ..folding.folded import FoldedNode


def tensor_box(
    folded_node: FoldedNode, prefixes: list[str], graph_index: GraphIndex, options: Options
) -> Box:
    """``prefixes`` are the names of the module whose outline it is in."""
    indices = [step[-1] for step in folded_node.items[0].steps]
    tensors = [graph_index.graph.nodes[index] for index in indices]
    saves = graph_index.saves[indices[-1]] if options.show_saved else []
    by_state: dict[SavedState, list[Edge]] = defaultdict(list)
    for edge in saves:
        by_state[edge.state].append(edge)
    # With no name of its own, a saved tensor goes by what its operations call it.
    by_slot = folded_node.kind == "saved" and not folded_node.name and len(by_state) == 1
    name = merged_name(relative_name(tensor.name, prefixes) for tensor in tensors)
    is_number = (
        folded_node.kind == "input" and not name and folded_node.shape is None and any(folded_node.values)
    )
    title = (slots_text(saves) if by_slot else name) or (
        "detached" if "detached" in folded_node.marks else folded_node.kind
    )

    lines = [Label(value_labels.value_text(tensors) if is_number else shortened(title), "title")]
    values = value_labels.value_labels(tensors) if options.show_values and not is_number else []
    if folded_node.shape is not None and (folded_node.shape or not values):
        lines.append(Label(shapes_text([t.shape for t in tensors if t.shape is not None]), "detail"))
    lines += values
    lines += [Label(MARKS[mark], "detail") for mark in folded_node.marks if mark in MARKS]
    if folded_node.origin:
        lines.append(Label(shortened(f"from {folded_node.origin}"), "detail"))
    if folded_node.kind == "input" and "parameter" in folded_node.marks:
        lines.append(Label("frozen", "detail"))
    if "output" in folded_node.marks:
        lines.append(Label("a leaf, and an output", "detail"))
    if views := graph_index.views[indices[-1]]:
        lines.append(Label(truncated(f"base of {listing(views)}", 60), "detail"))
    if options.show_grads and folded_node.kind == "leaf":
        lines += value_labels.total_labels(tensors, graph_index.was_reached(indices[-1]))
    if options.show_flags:
        lines += value_labels.flag_labels(folded_node.flags)
    for state, edges in by_state.items():
        notes = ["" if by_slot else _saved_as(edges), state_text(state, folded_node.kind)]
        lines += [Label(note, "note") for note in notes if note]

    variants: tuple[Variant, ...] = ()
    if "raised" in folded_node.marks:
        variants = ("fault", "raised")
    elif options.show_values and holds_nan(folded_node):
        variants = ("fault",)
    elif "changed" in by_state:
        variants = ("changed",)
    elif "no-graph" in folded_node.marks or (
        folded_node.kind == "saved" and by_state.keys() <= {"freed", "hooked"}
    ):
        variants = ("absent",)
    is_abridged = len(tensors) == 1 and folded_node.name not in ("", lines[0].text)
    return Box(folded_node.kind, tuple(lines), variants, folded_node.name if is_abridged else "")


def relative_name(name: str, prefixes: list[str]) -> str:
    return next((name[len(prefix) + 1 :] for prefix in prefixes if name.startswith(f"{prefix}.")), name)


def _saved_as(edges: list[Edge]) -> str:
    slots = slots_text(edges)
    return f"in {slots}" if slots.startswith("saved_") else f"saved as {slots}" if slots else "saved"


def slots_text(edges: list[Edge]) -> str:
    ordered = sorted(edges, key=lambda edge: (not edge.own, edge.slot != "self"))
    slots = list(dict.fromkeys(edge.slot for edge in ordered if edge.slot))
    return ", ".join(slots if len(slots) <= 3 else [*slots[:2], f"{len(slots) - 2} more"])

"""The box of a tensor: a leaf, an input, an output, a base or a saved tensor."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from ....config.options import Options
from ....graph.model import Edge, SavedState
from ....graph.op_names import holds_nan
from ....picture.text import listing
from ...facts.graph_index import GraphIndex
from ...folding.naming import merged_name
from ...scene import value_labels
from ...scene.dims import shown_shapes
from ...scene.labels import Label
from ...scene.parts import Box, Detail, Variant
from ...scene.wording import MARKS, shortened, state_text, truncated
from ..folding.folded import FoldedNode


def tensor_box(folded: FoldedNode, prefixes: list[str], index: GraphIndex, options: Options) -> Box:
    """Give a tensor's box. ``prefixes`` are the names of the module whose outline it is in."""
    numbers = [step[-1] for step in folded.items[0].steps]
    tensors = [index.graph.nodes[number] for number in numbers]
    saves = index.saves[numbers[-1]] if options.show_saved else []
    by_state: dict[SavedState, list[Edge]] = defaultdict(list)
    for edge in saves:
        by_state[edge.state].append(edge)
    name = merged_name(without_prefix(tensor.name, prefixes) for tensor in tensors)
    # With no name of its own, a saved tensor goes by what its operations call it, and a number by its value.
    is_by_slot = folded.kind == "saved" and not folded.name and len(by_state) == 1
    is_number = folded.kind == "input" and not name and folded.shape is None and any(folded.values)
    title = (slots_text(saves) if is_by_slot else name) or (
        "detached" if "detached" in folded.marks else folded.kind
    )
    number = value_labels.value_label(tensors, "bold") if is_number else None
    labels = [Label(number.text if number else shortened(title), "bold")]

    values = value_labels.value_labels(tensors) if options.show_values and not is_number else []
    if folded.shape is not None and (folded.shape or not values) and options.show_shapes:
        shapes = [tensor.shape for tensor in tensors if tensor.shape is not None]
        labels.append(Label(shown_shapes(shapes, options), "detail"))
    labels += values
    labels += (Label(text, "detail") for text in _remarks(folded, index.views[numbers[-1]]))
    if options.show_grads and folded.kind == "leaf":
        labels += value_labels.total_labels(tensors, index.was_reached(numbers[-1]))
    if options.show_flags:
        labels += value_labels.flag_labels(folded.flags)
    for state, edges in by_state.items():
        notes = ["" if is_by_slot else _saved_as(edges), state_text(state, folded.kind)]
        labels += (Label(note, "note") for note in notes if note)

    is_in_full = shortened(name) == folded.name
    is_abridged = len(tensors) == 1 and bool(folded.name) and not is_in_full
    return Box(
        folded.kind,
        tuple(labels),
        _variants(folded, by_state, options),
        details=(Detail("", folded.name, "name"),) if is_abridged else (),
        title_name=folded.name if is_in_full else "",
        variables=(folded.name,),
        is_detached="detached" in folded.marks,
    )


def without_prefix(name: str, prefixes: list[str]) -> str:
    return next((name[len(prefix) + 1 :] for prefix in prefixes if name.startswith(f"{prefix}.")), name)


def slots_text(edges: list[Edge]) -> str:
    slots = _slots(edges)
    return ", ".join(slots if len(slots) <= 3 else [*slots[:2], f"{len(slots) - 2} more"])


def _slots(edges: list[Edge]) -> list[str]:
    """Give what operations call a tensor that they saved."""
    ordered = sorted(edges, key=lambda edge: (not edge.own, edge.slot != "self"))
    return list(dict.fromkeys(edge.slot for edge in ordered if edge.slot))


def _saved_as(edges: list[Edge]) -> str:
    if not (slots := _slots(edges)):
        return "saved"
    # A custom Function's slots are called saved_tensors[0] and so on.
    return f"in {slots_text(edges)}" if slots[0].startswith("saved_") else f"saved as {slots_text(edges)}"


def _remarks(folded: FoldedNode, views: list[str]) -> Iterator[str]:
    yield from (MARKS[mark] for mark in folded.marks if mark in MARKS)
    if folded.origin:
        yield shortened(f"from {folded.origin}")
    if folded.kind == "input" and "parameter" in folded.marks:
        yield "frozen"
    if "output" in folded.marks:
        yield "a leaf, and an output"
    if views:
        yield truncated(f"base of {listing([name or 'output' for name in views])}", 60)


def _variants(
    folded: FoldedNode, by_state: Mapping[SavedState, object], options: Options
) -> tuple[Variant, ...]:
    if "raised" in folded.marks:
        return "fault", "raised"
    if options.show_values and holds_nan(folded):
        return ("fault",)
    if "changed" in by_state:
        return ("changed",)
    is_gone = folded.kind == "saved" and by_state.keys() <= {"freed", "hooked"}
    return ("absent",) if is_gone or "no-graph" in folded.marks else ()

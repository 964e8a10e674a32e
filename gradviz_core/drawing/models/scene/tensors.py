"""The box of an input, a leaf or an output, or of a stub for what lies outside the picture."""

from ....config.options import Options
from ....graph.op_names import holds_nan
from ...folding.naming import merged_name, without_numbers
from ...scene import value_labels
from ...scene.graph_index import GraphIndex
from ...scene.number_format import shapes_text
from ...scene.parts import Box, Heading, Label, Variant
from ...scene.wording import MARKS, shortened
from ..folding.detail import ModelChoice
from ..folding.folded import ModelBox
from ..folding.units import Unit
from .parameters import weight_name

_MOST_NUMBERS = 4


def tensor_box(box: ModelBox, choice: ModelChoice, graph_index: GraphIndex, options: Options) -> Box:
    assert box.kind in ("input", "leaf", "output")
    if len({without_numbers(unit.name) for unit in box.tensors}) > 1:
        return _listed(box.tensors)
    name = merged_name(unit.name or _stub_name(unit, choice) for unit in box.tensors) or box.kind
    is_weight = box.kind == "leaf" and name.count(".") > 1
    shapes = [unit.shape for unit in box.tensors if unit.shape is not None]
    faces = [unit.face for unit in box.tensors if unit.face is not None]
    nodes = [graph_index.graph.nodes[face] for face in faces]
    lines = [Label(MARKS[mark], "detail") for node in nodes[:1] for mark in node.marks if mark in MARKS]
    if box.kind == "input" and not shapes and nodes and all(node.values and not node.name for node in nodes):
        numbers = list(dict.fromkeys(value_labels.value_text([node]) for node in nodes))
        name = ", ".join(numbers if len(numbers) <= _MOST_NUMBERS else [*numbers[:2], "…", numbers[-1]])
    elif nodes and options.show_values:
        lines += value_labels.value_labels(nodes)
    if nodes and options.show_grads and box.kind == "leaf":
        lines += value_labels.total_labels(nodes, graph_index.was_reached(faces[-1]))
    if nodes and options.show_flags:
        lines += value_labels.flag_labels(nodes[-1].flags)
    found: dict[Variant, bool] = {
        "stacked": len({unit.name for unit in box.tensors}) > 1,
        "fault": options.show_values and any(map(holds_nan, nodes)),
        "raised": any("raised" in node.marks for node in nodes),
        "absent": any("no-graph" in node.marks for node in nodes),
        "frozen": box.kind == "leaf" and not nodes,
    }
    variants = tuple(variant for variant, holds in found.items() if holds)
    heading = Heading(
        shortened(weight_name(name) if is_weight else name), shapes_text(shapes) if shapes else ""
    )
    return Box(box.kind, tuple(lines), variants, name if name != heading.title else "", heading=heading)


def _listed(inputs: list[Unit]) -> Box:
    """A line for each name, and then the shape that they all have."""
    first, *rest = dict.fromkeys(shortened(unit.name) for unit in inputs)
    if len(rest) > 3:
        rest[2:] = [f"and {len(rest) - 2} more"]
    shape = Label(shapes_text([unit.shape for unit in inputs[:1] if unit.shape is not None]), "detail")
    return Box("input", (*(Label(name, "heading") for name in rest), shape), heading=Heading(first))


def _stub_name(stub: Unit, choice: ModelChoice) -> str:
    units, root = choice.folded.units, choice.folded.root.shown
    if root.kind == "whole" or not stub.inputs:
        return ""
    one, call = (
        stub.inputs[0],
        units.calls[root.call] if root.kind == "module" and root.call is not None else None,
    )
    if choice.is_inner:
        arguments = (name for name, tensor in (call.inputs if call else ()) if tensor == one.tensor)
        return "out" if stub.kind == "output" else next(arguments, "") or "in"
    other = units.sequence[one.source if stub.kind == "input" else one.user]
    if other.kind != "op":
        return other.name
    # The largest module on the other side that is not on this side too.
    name, at = other.name, other.call
    while at is not None and call and not f"{call.name}.".startswith(f"{units.calls[at].name}."):
        name, at = (
            units.calls[at].name.split(".", 1)[-1] or units.calls[at].kind or name,
            units.calls[at].caller,
        )
    return f"{'from' if stub.kind == 'input' else 'to'} {name}"

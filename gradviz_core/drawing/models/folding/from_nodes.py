"""Units from autograd's nodes, for a graph with no forward pass, such as an export or an older stored one."""

from ....graph.model import Parameter
from ....graph.op_names import forward_name, short_name
from ...folding.node_units import NodeUnits
from ...folding.stubs import Stub
from .units import Argument, ModelUnits, Unit

_SHOWN_MARKS = ("custom", "checkpoint", "compiled", "frozen")


def add_nodes(units: ModelUnits) -> None:
    source, nodes = NodeUnits(units.graph), units.graph.nodes
    weights: dict[int, int] = {}
    for leaf in dict.fromkeys(leaf for leaves in source.leaves for leaf in leaves):
        node = nodes[leaf]
        weight, is_parameter = Parameter(node.name, node.shape), source.is_export or "parameter" in node.marks
        is_new = node.parameter is None
        weights[leaf] = units.add_weight(weight, is_parameter=is_parameter) if is_new else node.parameter or 0
    for position, index in enumerate(source.main):
        node, held = nodes[index], [*source.attached[position], index]
        arguments = [
            Argument(
                maker, edge.output_nr, nodes[edge.tail].shape if edge.shape is None else edge.shape, edge.cut
            )
            if isinstance(nodes[edge.tail], Stub) or nodes[edge.tail].kind != "input"
            else Argument(maker, None, nodes[edge.tail].shape, "constant")
            for maker, edge in zip(source.inputs[position], source.edges[position], strict=True)
            if edge.kind != "view"
        ]
        arguments += (Argument(weight=weights[leaf]) for leaf in source.leaves[position])
        if node.kind == "op":
            marks = tuple(mark for mark in node.marks if mark in _SHOWN_MARKS)
            shape = min(source.shapes(position), key=repr, default=node.shape)
            unit = Unit("op", _name(source, position), shape, held, index, node.call, marks=marks)
            unit.is_derived = node.call is not None and bool(units.calls[node.call].gradient)
            units.add(unit, arguments)
        elif node.kind in ("leaf", "input"):
            units.add(Unit(node.kind, node.name, node.shape, held, index), arguments)
        else:
            unit = Unit("output", node.name, node.shape, held, index)
            unit.left_out = "" if node.kind == "output" else "reshape"
            units.add(unit, arguments)
    for position, index in enumerate(source.main):
        if nodes[index].kind == "op" and "output" in nodes[index].marks:  # as an older export has it
            units.add(Unit("output", ""), [Argument(position)])


def _name(source: NodeUnits, position: int) -> str:
    node, nodes = source.node(position), source.graph.nodes
    if "frozen" in node.marks:
        return node.name
    if "custom" in node.marks and not {"checkpoint", "compiled"} & set(node.marks):
        return short_name(node.name)
    has_matrix = any(len(nodes[leaf].shape or ()) == 2 for leaf in source.leaves[position])
    return "linear" if has_matrix and short_name(node.name) in ("Addmm", "Mm") else forward_name(node.name)

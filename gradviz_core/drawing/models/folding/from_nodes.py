"""Units from autograd's nodes, for a graph with no forward pass, such as an export or an older stored one."""

from collections.abc import Mapping

from ....graph.model import Parameter
from ....graph.op_names import function_name, short_name
from ...folding.derived import Stub
from ...folding.node_units import NodeUnits
from .units import Argument, ModelUnits, Unit

_SHOWN_MARKS = ("custom", "checkpoint", "compiled", "frozen")


def add_nodes(units: ModelUnits) -> None:
    """Add a unit for each operation, and for each tensor that gets a box."""
    source, nodes = NodeUnits(units.graph), units.graph.nodes
    weights = _add_weights(units, source)
    for position, index in enumerate(source.main):
        node, held = nodes[index], [*source.attached[position], index]
        if node.kind == "op":
            marks = tuple(mark for mark in node.marks if mark in _SHOWN_MARKS)
            shape = min(source.shapes(position), key=repr, default=node.shape)
            unit = Unit("op", _name(source, position), shape, held, index, node.call, marks=marks)
            unit.is_derived = node.call is not None and bool(units.calls[node.call].gradient)
        elif node.kind in ("leaf", "input"):
            unit = Unit(node.kind, node.name, node.shape, held, index)
        else:
            unit = Unit("output", node.name, node.shape, held, index)
            unit.left_out = "" if node.kind == "output" else "reshape"
        units.add(unit, _arguments(source, position, weights))
    for position, index in enumerate(source.main):
        if nodes[index].kind == "op" and "output" in nodes[index].marks:  # as an older export has it
            units.add(Unit("output", ""), [Argument(position)])


def _add_weights(units: ModelUnits, source: NodeUnits) -> dict[int, int]:
    """Give the number among the weights of each leaf that has no box."""
    weights = {}
    for leaf in dict.fromkeys(leaf for leaves in source.leaves for leaf in leaves):
        node = units.graph.nodes[leaf]
        if node.parameter is None:
            is_parameter = source.is_export or "parameter" in node.marks
            weights[leaf] = units.add_weight(Parameter(node.name, node.shape), is_parameter=is_parameter)
        else:
            weights[leaf] = node.parameter
    return weights


def _arguments(source: NodeUnits, position: int, weights: Mapping[int, int]) -> list[Argument]:
    arguments = []
    for maker, edge in zip(source.inputs[position], source.edges[position], strict=True):
        tail = source.graph.nodes[edge.tail]
        if edge.kind == "view":
            continue
        if tail.kind == "input" and not isinstance(tail, Stub):
            arguments.append(Argument(maker, None, tail.shape, "constant"))
        else:
            shape = tail.shape if edge.shape is None else edge.shape
            arguments.append(Argument(maker, edge.output_nr, shape, edge.cut))
    return arguments + [Argument(weight=weights[leaf]) for leaf in source.leaves[position]]


def _name(source: NodeUnits, position: int) -> str:
    node, nodes = source.node(position), source.graph.nodes
    has_matrix = any(len(nodes[leaf].shape or ()) == 2 for leaf in source.leaves[position])
    return "linear" if has_matrix and short_name(node.name) in ("Addmm", "Mm") else function_name(node)

"""The facts of a box that stands for inputs, leaves or outputs, or for what lies outside the picture."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from ....graph.model import Node, Shape
from ...facts.graph_index import GraphIndex
from ...folding.naming import neighbour_name, without_numbers
from ..folding.detail import ModelChoice
from ..folding.folded import ModelBox
from ..folding.units import Unit
from ..folding.variables import telling_name
from .parameters import weight_name


class TensorFacts(Struct, frozen=True, kw_only=True):
    kind: Literal["input", "leaf", "output"]
    names: Sequence[str]  # of each tensor
    are_alike: bool  # their names differ only in numbers. If not, each gets a row
    are_several: bool
    shapes: Sequence[Shape]
    nodes: Sequence[Node]
    was_reached: bool  # by the backward pass
    is_inference: bool  # nothing in its picture has a graph
    texts: Sequence[str] = ()  # of each tensor, if the author has renamed any
    called: tuple[str, ...] = ()  # the names that Find and links then know it by

    @property
    def is_number(self) -> bool:
        """Say whether these are plain numbers, which go by their values."""
        is_shapeless = self.kind == "input" and not self.shapes and bool(self.nodes)
        return is_shapeless and all(node.values and not node.name for node in self.nodes)


def tensor_facts(
    box: ModelBox, choice: ModelChoice, index: GraphIndex, *, with_gradients: bool
) -> TensorFacts:
    assert box.kind in ("input", "leaf", "output")
    faces = [unit.face for unit in box.tensors if unit.face is not None]
    names = [unit.name or _stub_name(unit, choice) for unit in box.tensors]
    return TensorFacts(
        kind=box.kind,
        names=names,
        are_alike=len(set(map(without_numbers, names))) == 1,
        are_several=len({unit.name for unit in box.tensors}) > 1,
        shapes=[unit.shape for unit in box.tensors if unit.shape is not None],
        nodes=[index.graph.nodes[face] for face in faces],
        was_reached=with_gradients and bool(faces) and index.was_reached(faces[-1]),
        is_inference=bool(choice.folded.units.inference),
    )


def _stub_name(stub: Unit, choice: ModelChoice) -> str:
    units, root = choice.folded.units, choice.folded.root.shown
    if root.kind == "whole" or not stub.inputs:
        return ""
    taken, call, enters = stub.inputs[0], units.module_of(root), stub.kind == "input"
    if choice.is_inner:
        arguments = (name for name, tensor in (call.inputs if call else ()) if tensor == taken.tensor)
        source = units.sequence[taken.source]
        leaf = weight_name(source.name) if choice.is_inset and source.kind == "leaf" else ""
        if enters:
            given = source.name if choice.is_inset and source.kind == "input" else ""
            is_known = choice.is_inset and taken.tensor is not None
            variable = telling_name(units.forward.tensors[taken.tensor or 0]) if is_known else ""
            return next(arguments, "") or leaf or given or variable or "in"
        # Equal blocks share an inner picture, and their callers may have other variables.
        is_one_of_several = choice.is_inset and call and len(call.outputs) > 1
        tensor = taken.entering(root.end).tensor if is_one_of_several else None
        if tensor is None or not call:
            return "out"
        numbered = f"out[{call.outputs.index(tensor)}]" if tensor in call.outputs else "out"
        named = sum(bool(telling_name(units.forward.tensors[own])) for own in call.outputs)
        is_list = 2 * named < len(call.outputs) and tensor in call.outputs  # A name would hide its place.
        return numbered if is_list else telling_name(units.forward.tensors[tensor]) or numbered
    other = units.sequence[taken.source if enters else taken.user]
    return (
        neighbour_name(units.calls, call, other.call, other.name, enters=enters)
        if other.kind == "op"
        else other.name
    )

"""Where a tensor of the forward pass comes from, past the reshapes and the dropout that have no box."""

from collections import defaultdict

from ....graph.model import ForwardCall
from ...folding.layer_kinds import is_reshape
from .reshapes import keeps_size
from .units import ModelUnits, Unit

_LONGEST_WAY = 64  # calls


class Origins:
    def __init__(self, units: ModelUnits) -> None:
        self._sequence, self._forward = units.sequence, units.forward
        self._of_call: dict[int | None, int] = {}
        self._of_tensor: dict[int, int] = {}
        for position, unit in enumerate(units.sequence):
            if unit.kind != "op":
                self._of_tensor |= dict.fromkeys(unit.tensors, position)
            elif unit.forward_call is not None:
                self._of_call[unit.forward_call] = position
        self._results: dict[int | None, list[int]] = defaultdict(list)
        for index, tensor in enumerate(units.forward.tensors):
            self._results[tensor.maker].append(index)

    def position(self, tensor: int) -> int | None:
        """Give the unit that made a tensor, or that it is. A module's weight or a buffer has none."""
        maker = self._forward.tensors[tensor].maker
        return self._of_tensor.get(tensor) if maker is None else self._of_call.get(maker)

    def unit(self, tensor: int) -> Unit | None:
        position = self.position(tensor)
        return None if position is None else self._sequence[position]

    def call(self, unit: Unit) -> ForwardCall | None:
        return None if unit.forward_call is None else self._forward.calls[unit.forward_call]

    def results(self, unit: Unit) -> list[int]:
        """Give those of a unit's results that led to an output."""
        return [] if unit.forward_call is None else self._results[unit.forward_call]

    def before(self, tensor: int) -> int | None:
        """Give what a tensor is a reshape, a copy or a dropout of, if that call has no box."""
        unit = self.unit(tensor)
        if not unit or not unit.left_out or not (call := self.call(unit)) or not call.inputs:
            return None
        if unit.name == "broadcast_tensors":
            place = self._forward.tensors[tensor].place
            return call.inputs[place] if place is not None and place < len(call.inputs) else None
        shapes = (self._forward.tensors[index].shape for index in (call.inputs[0], tensor))
        if is_reshape(unit.name) or (
            unit.name == "getitem" and len(call.inputs) == 1 and keeps_size(*shapes)
        ):
            return call.inputs[0]
        if unit.left_out not in ("reshape", "dropout", "checkpoint"):
            return None
        return next((taken.tensor for taken in unit.inputs), call.inputs[0])

    def way(self, tensor: int) -> list[int]:
        """Give a tensor and each that it was before, back to the one that was computed."""
        way = [tensor]
        while len(way) < _LONGEST_WAY and (earlier := self.before(way[-1])) is not None:
            way.append(earlier)
        return way

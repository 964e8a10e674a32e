"""What a small module must say, or not say, to read well beside the others of its class."""

from collections import defaultdict
from functools import cache

from ....graph.model import Call
from ...folding.layer_kinds import kind_of_operation
from ...folding.spans import Span
from ..folding.units import ModelUnits

_MOST_IN_SMALL = 5  # convolutions

Kernel = tuple[int, ...]


class Siblings:
    def __init__(self, units: ModelUnits) -> None:
        self._units = units
        self._calls: dict[str, list[Call]] = defaultdict(list)
        convolutions = (unit for unit in units.sequence if kind_of_operation(unit.name) == "conv")
        shapes = {number: units.weights[number].shape for unit in convolutions for number in unit.weights}
        self._by_weight = {
            number: tuple(size for size in shape[2:] if isinstance(size, int))
            for number, shape in shapes.items()
            if shape
        }
        for call in units.calls:
            self._calls[call.kind].append(call)
        self._kernels_of_class = cache(lambda name: set(map(self._kernel, self._calls[name])))

    def telling_kernel(self, span: Span) -> Kernel:
        """Give a small module's one kernel above size 1, if all of its class have one, and not the same."""
        if not (call := self._units.module_of(span)) or not (own := self._kernel(call)):
            return ()
        kernels = self._kernels_of_class(call.kind)
        return own if len(kernels) > 1 and () not in kernels else ()

    def is_beside_longer(self, span: Span) -> bool:
        """Say whether another module of its class, in the same list, has several convolutions."""
        if not (call := self._units.module_of(span)) or not call.name[-1:].isdigit():
            return False
        beside = (other for other in self._calls[call.kind] if other.caller == call.caller)
        return any(len(self._kernels(other)) > 1 for other in beside)

    def _kernel(self, call: Call) -> Kernel:
        kernels = self._kernels(call)
        wide = {kernel for kernel in kernels if max(kernel) > 1}
        return wide.pop() if len(wide) == 1 and len(kernels) <= _MOST_IN_SMALL else ()

    def _kernels(self, call: Call) -> list[Kernel]:
        return list(filter(None, map(self._by_weight.get, call.parameters)))

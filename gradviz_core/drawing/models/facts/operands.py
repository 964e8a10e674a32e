"""The names that a formula has for its tensors."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, count

from ...folding.layer_kinds import is_loss
from ..folding.origins import Origins
from ..folding.units import ModelUnits, Unit
from ..folding.variables import LETTERS, LONGEST_NAME, is_vague, library_name
from .parameters import weight_name

_LONGEST_VAGUE = 3
_TELLING_LAYERS = ("softmax", "log_softmax", "sigmoid")


class OperandNames:
    def __init__(self, units: ModelUnits, origins: Origins) -> None:
        self._units, self._origins, self._tensors = units, origins, units.forward.tensors
        self._inputs = {unit.name for unit in units.sequence if unit.kind != "op"}

    @cached_property
    def causal_masks(self) -> set[int]:
        """Give the masks that make a softmax causal, where no other mask or bias comes just before."""
        masks = set()
        for softmax in self._units.forward.calls:
            filled = self._origins.unit(softmax.inputs[0]) if softmax.is_causal and softmax.inputs else None
            call = self._origins.call(filled) if filled and filled.name == "masked_fill" else None
            if call and len(call.inputs) == 2:
                scores = self._origins.unit(call.inputs[0])
                if not scores or scores.name not in ("masked_fill", "add", "where"):
                    masks.add(self._origins.way(call.inputs[1])[-1])
        return masks

    def of_edges(self, ways: Sequence[Sequence[int]], user: Unit, taken: set[str]) -> list[str]:
        """Give a name of its own to each tensor that enters a box, and none that is ``taken``.

        Each way runs from a tensor as it arrives back to the one that was computed.
        """
        names = [""] * len(ways)
        makers = Counter(name for way in ways for name in self._makers(way, user))

        def lone_makers(way: Sequence[int], user: Unit) -> Iterator[str]:
            lone = (name for name in self._makers(way, user) if makers[name] == 1)
            return (
                name
                for name in lone
                if len(ways) > 1 or is_loss(name) or user.name == "getitem" or "(" in name
            )

        def primed(way: Sequence[int], user: Unit) -> Iterator[str]:
            return (f"{name}\N{PRIME}" for name in self._telling(way, user))

        for source in (self._said, self._telling, lone_makers, self._short, primed):
            for at, way in enumerate(ways):
                if not names[at]:
                    free = (name for name in source(way, user) if name not in taken and name not in names)
                    names[at] = next((name for name in free if 0 < len(name) <= LONGEST_NAME), "")
        letters = chain(LETTERS, (f"x{number}" for number in count(1)))
        used = {*taken, *names, *self._inputs}
        free = (letter for letter in letters if letter not in used)
        return [name or next(free) for name in names]

    def of_constant(self, way: Sequence[int], user: Unit) -> str:
        """Give the name of a tensor that no box made, such as a mask, if the code has one."""
        names = chain(self._telling(way, user), (self._tensors[tensor].name for tensor in way))
        return next((name for name in names if 0 < len(name) <= LONGEST_NAME), "")

    def since_argument(self, way: Sequence[int], user: Unit) -> Sequence[int]:
        """Give the part of a tensor's way that lies in the module around a box."""
        inputs = () if user.call is None else self._units.calls[user.call].inputs
        taken = (way.index(tensor) + 1 for name, tensor in inputs if tensor in way and name.isidentifier())
        return way[: min(taken, default=len(way))]

    def of_weight(self, tensor: int, user: Unit) -> str:
        """Give the name of a weight or a buffer, as the module that uses it would write it."""
        path, owner = self._tensors[tensor].name, self._path(user.call)
        inner = path.removeprefix(f"{owner}.") if owner else path
        if member := re.fullmatch(r"(?:.*\.)?(\w+)\.([0-9]+)", inner):  # of a ParameterList
            return f"{member[1]}[{member[2]}]"
        return weight_name(inner)

    def _path(self, call: int | None) -> str:
        return "" if call is None else self._units.calls[call].name

    def _arguments(self, way: Sequence[int], user: Unit) -> list[str]:
        """Give the names by which the module around a box took the tensor."""
        inputs = () if user.call is None else self._units.calls[user.call].inputs
        return [name for name, tensor in inputs if tensor in way]

    def _said(self, way: Sequence[int], user: Unit) -> Iterator[str]:
        """Give what the picture calls it anyway. But inside a block, names from outside say little."""
        source = self._origins.unit(way[-1])
        is_inner = user.call is not None and self._units.calls[user.call].caller is not None
        if not source or (is_inner and self._arguments(way, user) and not self._units.is_formulas):
            return
        if source.kind != "op":
            yield weight_name(source.name) if source.kind == "leaf" else source.name
        elif way[-1] in source.parts:
            yield source.parts[way[-1]]
        elif len(self._origins.results(source)) == 1 or not source.parts:
            yield from source.variables

    def _variables(self, way: Sequence[int], user: Unit) -> Iterator[str]:
        arguments = self._arguments(way, user)
        yield from (library_name(name) for name in arguments if name.isidentifier())
        for tensor in map(
            self._tensors.__getitem__, () if any(map(str.isidentifier, arguments)) else way[::-1]
        ):
            yield from tensor.variables[::-1]
            yield from map(library_name, tensor.library_variables[::-1])

    def _telling(self, way: Sequence[int], user: Unit) -> Iterator[str]:
        return (name for name in self._variables(way, user) if not is_vague(name))

    def _short(self, way: Sequence[int], user: Unit) -> Iterator[str]:
        return (name for name in self._variables(way, user) if len(name) <= _LONGEST_VAGUE)

    def _is_one_of_models(self, number: int, way: Sequence[int]) -> bool:
        """Say whether a tensor is all that a model gave, beside other models whose results an x could be."""
        call, calls = self._units.calls[number], self._units.calls
        models = [other.name for other in calls if other.caller is None and other.parameters]
        is_result = len(call.outputs) == 1 and call.outputs[0] in way
        return is_result and call.name.isidentifier() and models.count(call.name) == 1 < len(models)

    def _makers(self, way: Sequence[int], user: Unit) -> Iterator[str]:
        """Give the name of the module, the function or the layer that gave it."""
        source, calls = self._origins.unit(way[-1]), self._units.calls
        if not source or source.kind != "op" or self._arguments(way, user):
            return
        call = source.call
        while call is not None and call != user.call and calls[call].caller != user.call:
            call = calls[call].caller
        is_layer = call == source.call and source.weights
        if user.call is None and call is not None and not is_layer and self._is_one_of_models(call, way):
            yield f"{calls[call].name}(…)"
        if call != user.call and not (is_layer and len(calls[call or 0].outputs) == 1):
            return  # Only a layer's name reads as that of its result.
        if call != user.call:
            path = self._path(call).removeprefix(f"{self._path(user.call)}.")
            is_in_dict = user.call is not None and not any(map(str.isdigit, path.split(".")))
            name = path.split(".")[0 if is_in_dict else -1]
        elif source.library_function not in (None, user.library_function):
            name = self._units.forward.library_functions[source.library_function or 0].rpartition(".")[2]
        else:
            name = source.name if source.name in _TELLING_LAYERS or is_loss(source.name) else ""
        if name.isidentifier():
            yield name

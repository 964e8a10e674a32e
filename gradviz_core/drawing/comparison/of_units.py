"""The elements of a model picture, with their traits."""

from collections import defaultdict

from msgspec.structs import replace

from ...config.options import Options
from ...graph.alignment import Element
from ...graph.arguments import Dtype, NotRecorded, TensorArgument, arguments_of
from ...graph.model import ForwardTensor
from ...graph.op_names import forward_name
from ...graph.traits import PlainArguments, Traits
from ..flops.sums import added
from ..models.folding.units import ModelUnits, Unit
from .computation import Computation
from .module_traits import classes_of, modules_around, paths_of, without_variable
from .node_traits import NodeTraits

_TAKING_SIZES = ("view", "reshape", "expand", "unflatten", "zeros", "ones", "empty", "rand", "randn")


def of_units(units: ModelUnits, options: Options) -> Computation:
    """Give an element for each unit, whether it is drawn or left out."""
    reader = _Reader(units, options)
    return Computation(
        list(map(reader.element, units.sequence)),
        list(map(reader.traits, units.sequence)),
        {position: position for position in range(len(units.sequence))},
    )


class _Reader:
    def __init__(self, units: ModelUnits, options: Options) -> None:
        self._units, self._forward, self._node_traits = units, units.forward, NodeTraits(units.graph, options)
        self._paths, self._classes = paths_of(units.calls), classes_of(units.calls)
        self._modules = modules_around(units.graph)
        self._results: dict[int | None, list[ForwardTensor]] = defaultdict(list)  # by forward call
        for tensor in units.forward.tensors:
            self._results[tensor.maker].append(tensor)
        self._makers, self._shows_flops = _makers(units), options.show_flops

    def element(self, unit: Unit) -> Element:
        if unit.kind in ("input", "leaf"):
            return Element("", (), unit.name, unit.shape)
        units = self._units
        inputs = tuple(dict.fromkeys(taken.maker for taken in unit.inputs))
        class_name = "" if unit.call is None else units.calls[unit.call].kind
        shapes = unit.shape, *(units.weights[number].shape for number in unit.weights)
        operation = forward_name(unit.name) if unit.kind == "op" else unit.kind
        return Element(operation, inputs, self._paths[unit.call], (class_name, *shapes))

    def traits(self, unit: Unit) -> Traits:
        weights = [self._units.weights[number] for number in unit.weights]
        tensors = [self._forward.tensors[index] for index in unit.tensors]  # itself, or its constants
        results = tensors if unit.forward_call is None else self._results[unit.forward_call]
        names = (weight.name.rpartition(".")[2] for weight in weights)
        traits = self._node_traits.of(unit.nodes, unit.face)
        if self._shows_flops and not unit.nodes and unit.forward_call is not None:  # as a frozen layer
            traits = replace(traits, flops=added([self._forward.calls[unit.forward_call].flops]).total)
        return replace(
            traits,
            shape=(unit.shape, *(weight.shape for weight in weights), *(tensor.shape for tensor in tensors)),
            dtype=results[0].dtype if results else "",
            names=(self._name(unit), self._classes[unit.call], *names),
            modules=self._modules[unit.call],
            arguments=self._arguments(unit),
            plain_arguments=self._plain_arguments(unit),
            weights=unit.weights,
            is_checkpointed=unit.checkpoint is not None,
            frozen=self._frozen(unit),
            is_reached=unit.is_reached,
        )

    def _name(self, unit: Unit) -> str:
        """Give a tensor's name without its model's variable, or the path of an operation's module."""
        if unit.kind in ("input", "leaf"):
            return without_variable(unit.name)
        return self._paths[unit.call]

    def _arguments(self, unit: Unit) -> list[int | None]:
        if unit.forward_call is None:
            return [taken.maker for taken in unit.inputs]
        return [self._makers.get(tensor) for tensor in self._forward.calls[unit.forward_call].inputs]

    def _plain_arguments(self, unit: Unit) -> PlainArguments | None:
        """Give them where the author chose them.

        How a layer of torch's calls its function depends on the version of torch, and its settings tell as
        much. The sizes in a reshape only repeat its shape.
        """
        call = None if unit.call is None else self._units.calls[unit.call]
        if unit.forward_call is None or self._units.setup_of(call).defined_in.startswith("torch.nn.modules."):
            return None
        if unit.name in _TAKING_SIZES or not (
            arguments := arguments_of(self._forward.calls[unit.forward_call])
        ):
            return None
        positional = tuple(filter(None, map(_written, arguments.positional)))
        keywords = ((name, _written(value)) for name, value in arguments.keywords.items())
        return PlainArguments(positional, tuple((name, text) for name, text in keywords if text))

    def _frozen(self, unit: Unit) -> set[int]:
        if unit.kind == "input" or (unit.kind == "leaf" and not unit.nodes):
            return {0}
        weights = (self._units.weights[number] for number in unit.weights)
        return {place for place, weight in enumerate(weights) if weight.frozen or not unit.is_reached}


def _written(value: object) -> str:
    """Give an argument as it would be written, or nothing for tensors and for what was not recorded."""
    if isinstance(value, TensorArgument | NotRecorded):
        return ""
    if isinstance(value, Dtype):
        return value.name
    if isinstance(value, slice):
        parts = ("" if part is None else _written(part) for part in (value.start, value.stop, value.step))
        return ":".join(parts).removesuffix(":")
    if isinstance(value, list | tuple):
        items = list(map(_written, value))
        return f"({', '.join(item or '…' for item in items)})" if any(items) else ""
    # 2 and 2.0 are one number.
    return "..." if value is ... else repr(value).removesuffix(".0")


def _makers(units: ModelUnits) -> dict[int, int]:
    """Give the position of the unit that is or gave each tensor of the forward pass, if one did."""
    of_call = {unit.forward_call: position for position, unit in enumerate(units.sequence)}
    makers = {
        index: of_call[tensor.maker]
        for index, tensor in enumerate(units.forward.tensors)
        if tensor.maker is not None and tensor.maker in of_call
    }
    for position, unit in enumerate(units.sequence):
        if unit.kind in ("input", "leaf"):
            makers |= dict.fromkeys(unit.tensors, position)
    return makers

"""Writing the FLOPs on a graph's forward calls and nodes, where they outlast any folding."""

from collections import defaultdict
from collections.abc import Container, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from ...graph.arguments import arguments_of
from ...graph.model import Derivative, Flops, ForwardCall, ForwardPass, Graph, IdleCall, Node, Shape
from ...graph.op_names import forward_name, function_name, is_reentrant_checkpoint, plain_name, short_name
from ...graph.products import may_hold_products
from ...graph.selection import with_inner_calls
from .derivatives import multiply_adds
from .formulas import BY_RESULT, FORMULAS
from .known import is_free
from .operands import Operands, UncountableError
from .sums import added

_FLOPS_PER_MULTIPLY_ADD = 2
_UNRECORDED = "what was not recorded"
# What one of these gives, unless torch writes to it, gets its values from code that torch does not see.
_EMPTY = ("empty", "empty_like", "empty_strided", "new_empty")
_FILLED_OUTSIDE = (*_EMPTY, "new", "from_dlpack")
# torch gives these a nested tensor in place of a padded batch, but only with no gradient.
_FAST_PATHS = ("transformer_encoder_layer_fwd", "native_multi_head_attention")


class FlopsTotal(NamedTuple):
    flops: Flops
    idle: Flops = Flops()  # the part that led to no output
    is_recorded: bool = True  # the graph has its forward pass


def with_flops(graph: Graph) -> Graph:
    """Give the graph with FLOPs on each forward call and node that has any, or may have."""
    forward = graph.forward or ForwardPass()
    calls = _Counter(graph, forward).calls()
    nodes = _with_flops_on_nodes(graph.nodes, calls)
    return replace(graph, nodes=nodes, forward=graph.forward and replace(forward, calls=calls))


def total_of(graph: Graph, module_call: int | None = None) -> FlopsTotal:
    """Give the total of a graph that is ``with_flops``, or that of one module call in it."""
    forward = graph.forward or ForwardPass()
    inside = None if module_call is None else with_inner_calls(graph.calls or (), {module_call})
    calls = (call.flops for call in forward.calls if inside is None or call.call in inside)
    unheard = [node for node in graph.nodes if node.flops and node.forward_call is None]
    nodes = (node.flops for node in unheard if inside is None or node.call in inside)
    unplaced = [call for call in forward.idle if inside is None or call.call in inside]
    # Only TorchScript has no arguments here, and that may well have led to an output.
    scripts = (_of_idle_call(call) for call in unplaced if call.arguments is None)
    idle = added(_of_idle_call(call) for call in unplaced if call.arguments is not None)
    gap = Flops(0, (_UNRECORDED,)) if "forward" in graph.gaps else None
    return FlopsTotal(added([*calls, *nodes, *scripts, idle, gap]), idle, graph.forward is not None)


def _of_idle_call(idle: IdleCall) -> Flops | None:
    places = tuple(range(len(idle.inputs)))
    call = ForwardCall(idle.name, places, arguments=idle.arguments, oddity=idle.oddity)
    return _of_call(call, idle.inputs, idle.result)


def _of_call(call: ForwardCall, inputs: Sequence[Shape | None], result: Shape | None) -> Flops | None:
    name = plain_name(call.name)
    formula = {"": FORMULAS, "mapped": BY_RESULT}.get(call.oddity, {}).get(name)
    arguments = arguments_of(call)
    if not formula or (arguments is None and call.arguments is not None):
        return Flops(0, (f"sparse {name}" if call.oddity == "sparse" and "sparse" not in name else name,))
    try:
        count = formula(Operands(arguments, inputs, result))
    except UncountableError:
        return Flops(0, (name,))
    return Flops(_FLOPS_PER_MULTIPLY_ADD * count) if count else None


def _of_derivative(derivative: Derivative) -> Flops | None:
    try:
        count = multiply_adds(derivative) * derivative.times
    except UncountableError:
        name = derivative.function
        if name in ("", "grad", "backward"):
            name = forward_name(derivative.name)
        return Flops(0, (f"the gradient through {name}",))
    return Flops(_FLOPS_PER_MULTIPLY_ADD * count) if count else None


class _Counter:
    def __init__(self, graph: Graph, forward: ForwardPass) -> None:
        self._graph, self._calls, self._tensors = graph, forward.calls, forward.tensors
        self._results = {tensor.maker: tensor.shape for tensor in reversed(forward.tensors)}
        self._is_older = all(call.arguments is None for call in forward.calls)
        self._inner: dict[int, list[ForwardCall]] = defaultdict(list)
        for call in forward.calls:
            if call.inside is not None:
                self._inner[call.inside].append(call)

    def _result(self, index: int) -> Shape | None:
        return self._results[index] if index in self._results else self._results_by_nodes.get(index)

    @cached_property
    def _results_by_nodes(self) -> dict[int | None, Shape | None]:
        """Give the shape that leaves each call's nodes. It is the only sign of what unheard code took."""
        calls = [node.forward_call for node in self._graph.nodes]
        flows = (edge for edge in self._graph.edges if edge.kind == "flow" and not edge.output_nr)
        return {calls[edge.tail]: edge.shape for edge in flows if calls[edge.tail] != calls[edge.head]}

    @cached_property
    def _written(self) -> set[int | None]:
        """Give the calls whose results went into a call that writes in place."""
        writes = (call for call in self._calls if _is_write(call))
        return {self._tensors[tensor].maker for call in writes for tensor in call.inputs}

    def calls(self) -> tuple[ForwardCall, ...]:
        counted = []
        for index, call in enumerate(self._calls):
            flops = self._flops(index, call)
            counted.append(replace(call, flops=flops) if flops or call.flops else call)
        return tuple(counted)

    def _flops(self, index: int, call: ForwardCall) -> Flops | None:
        if call.inside is not None and self._calls[call.inside].name == "flex_attention":  # which counts it
            return None
        if call.derivatives is not None:
            flops = added(map(_of_derivative, call.derivatives))
            return flops if flops != Flops() else None
        if call.name == "compiled":
            return Flops(0, ("compiled code",))
        if call.kind or is_reentrant_checkpoint(call.name):
            return None if self._is_heard(index, call) else Flops(0, (call.name,))
        if call.arguments is None and not self._is_older:  # It is no function of torch's.
            return Flops(0, (self._name_of_unheard(call),))
        if self._is_filled_outside(index, call):
            return Flops(0, (self._name_of_unheard(replace(call, name="forward")),))
        if not call.oddity and is_free(call.name):
            return None
        shapes = [self._tensors[tensor].shape for tensor in call.inputs]
        if plain_name(call.name) in _FAST_PATHS:
            shapes = list(map(self._padded_shape, call.inputs))
        return _of_call(call, shapes, self._result(index))

    def _is_heard(self, index: int, function: ForwardCall) -> bool:
        """Say whether a custom Function got its results from torch's calls, which count by themselves."""
        inner = self._inner[index]
        if not inner or is_reentrant_checkpoint(function.name):
            return bool(inner)
        read = {tensor for call in inner for tensor in call.inputs}
        for number in function.inputs:
            tensor = self._tensors[number]
            is_result = tensor.maker is not None and self._calls[tensor.maker].inside == index
            if number not in read and not is_result and tensor.shape and "float" in tensor.dtype:
                return False
        return all(call.name not in _FILLED_OUTSIDE for call in inner)

    def _is_filled_outside(self, index: int, call: ForwardCall) -> bool:
        """Say whether a module made an empty tensor and read it, as after it has launched a kernel."""
        if call.name not in _EMPTY or call.call is None or call.inside is not None:
            return False
        return 0 not in (self._results.get(index) or (0,)) and index not in self._written

    def _name_of_unheard(self, call: ForwardCall) -> str:
        if call.name != "forward" or call.call is None or not self._graph.calls:
            return call.name
        module = self._graph.calls[call.call]
        return f"the code in {module.name or module.kind}"

    def _padded_shape(self, number: int) -> Shape | None:
        """Give a tensor's shape or, if it is nested, that of the padded batch that it was made from."""
        tensor = self._tensors[number]
        while tensor.shape is None and tensor.maker is not None:
            maker = self._calls[tensor.maker]
            if plain_name(maker.name) not in (*_FAST_PATHS, "nested_tensor_from_mask") or not maker.inputs:
                return None
            tensor = self._tensors[maker.inputs[0]]
        return tensor.shape


def _is_write(call: ForwardCall) -> bool:
    return call.name.endswith("_") or call.name == "setitem" or "out=" in (call.arguments or "")


def _with_flops_on_nodes(nodes: Sequence[Node], calls: Sequence[ForwardCall]) -> tuple[Node, ...]:
    """Give each call's FLOPs to those of its nodes that are products."""
    made: dict[int, list[int]] = defaultdict(list)
    counted = list(nodes)
    for index, node in enumerate(nodes):
        if node.forward_call is not None:
            made[node.forward_call].append(index)
        elif node.kind == "op" and not is_free(short_name(node.name)):
            counted[index] = replace(node, flops=Flops(0, (function_name(node),)))
    for number, flops in gathered(calls, made).items():
        own = made[number]
        holders = [index for index in own if may_hold_products(short_name(nodes[index].name))]
        holders = holders or [max(own, key=lambda index: nodes[index].order or 0)]
        for index in holders:
            counted[index] = replace(nodes[index], flops=replace(flops, nodes=len(holders)))
    return tuple(counted)


def gathered(calls: Sequence[ForwardCall], homes: Container[int]) -> dict[int, Flops]:
    """Give the FLOPs of the calls that are ``homes``, with those of the other calls inside them."""
    parts: dict[int, list[Flops]] = defaultdict(list)
    for index, call in enumerate(calls):
        if call.flops:
            home = index
            # A call ends before the one that it is inside.
            while home not in homes and (outer := calls[home].inside) is not None and outer > home:
                home = outer
            if home in homes:
                parts[home].append(call.flops)
    return {home: added(own) for home, own in parts.items()}

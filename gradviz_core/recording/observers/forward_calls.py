"""Which call made each tensor, and from which others, whether autograd saw it or not.

A live tensor's identity holds what was last seen of it, which points at the call that made it, which points
at that call's inputs. History begins at a parameter, and at data that the author bound to a variable.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from types import FrameType
from typing import Any

import torch
from msgspec.structs import replace

from ...graph.model import CallKind, Cut
from ..pytorch import autograd, modes, transforms
from ..pytorch.containers import glance, is_parameter, is_tensor
from ..pytorch.tensors import is_dropped, open_checkpoint
from .arguments import written_arguments
from .causal import MAY_BE_CAUSAL, is_causal
from .events import SeenCall, SeenProduct, SeenTensor, TensorIdentity, next_order
from .frames import key_of, unwatched_frames
from .operands import tensors_among, used_tensors
from .products import note_product
from .slices import as_read, region_of
from .tensor_identity import TensorIdentities
from .timeline import Timeline

DETACHES = ("detach", "detach_", "data")
_COPIES = ("tensor", "new_tensor")  # which have no history
_OPERATORS = ("add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_IN_PLACE = frozenset(["__setitem__", *(f"__i{name}__" for name in _OPERATORS)])
_NOT_COMPUTING = frozenset(["requires_grad_", "share_memory_"])


class ForwardCallObserver:
    """The notes on each torch call and its tensors. Use it where no mode hears what it reads."""

    def __init__(self, timeline: Timeline, identities: TensorIdentities) -> None:
        self._timeline, self._identities = timeline, identities
        # A pause took in the end of a loop, where a module may have made tensors. Or functionalize has.
        self.may_have_missed = False
        self.has_functions = False  # a custom Function has been applied
        # Tensors that turned up in the running model from nowhere, each with a call that may have made it.
        self._strangers: list[tuple[SeenTensor, SeenCall]] = []

    def seen(self, tensor: torch.Tensor) -> SeenTensor:
        tensor = transforms.unwrapped(tensor)
        identity = self._identities.find_or_add(tensor)
        # A batch from a DataLoader's worker is an empty tensor until set_() fills it, which no mode hears.
        if not (seen := identity.seen) or (seen.shape == (0,) and tensor.numel()):
            seen = _renew(tensor, identity, None, is_data=True)
            if self.may_have_missed and not _is_weight(tensor):
                seen.missed, seen.is_data = True, False
            elif self._timeline.module_call and seen.is_data and seen.shape and _is_inexact(seen):
                self._strangers.append((seen, self.new_call("forward", ())))
        elif seen.requires_grad != tensor.requires_grad:
            seen = identity.seen = replace(seen, requires_grad=tensor.requires_grad, is_data=False)
        return seen

    def is_data(self, tensor: torch.Tensor) -> bool:
        if tensor.requires_grad or type(tensor) is torch.nn.Parameter:
            return False
        identity = self._identities.find(tensor)
        return not identity or not identity.seen or identity.seen.is_data

    def forget(self, tensor: torch.Tensor) -> None:
        if identity := self._identities.find(tensor):
            identity.seen = None

    def note(
        self,
        name: str,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        result: object,
        caller: FrameType | None = None,
        function: object = None,
    ) -> bool:
        """Note a torch function that has returned, and say whether it did more than compute data."""
        timeline = self._timeline
        made_nodes = autograd.next_sequence_nr() != timeline.counted
        changed = written_by(name, args, kwargs) if kwargs or _writes(name) else ()
        if changed:  # an update of a weight is no part of the next forward pass
            self.may_have_missed |= transforms.is_functionalizing()
            results = [tensor for tensor in changed if not _is_weight(tensor)]
        else:
            results = tensors_among([result])
        if not results and not made_nodes:
            return False
        tensors = used_tensors(name, args, kwargs)
        if (
            not changed
            and not made_nodes
            and is_tensor(result)
            and key_of(results[0]) in map(key_of, tensors)
        ):
            return False  # as when x.to() has nothing to do
        call = self.new_call(name, tensors, results if changed else ())
        if name == "__getitem__" and len(call.inputs) == 1:
            call.inputs[0] = as_read(call.inputs[0], args[1])
        is_data = not timeline.module_call and all(seen.is_data for seen in call.inputs)
        if caller:
            call.arguments = written_arguments(name, args, kwargs, call.inputs)
            call.frames = unwatched_frames(caller)
            call.is_causal = name in MAY_BE_CAUSAL and is_causal(name, args, kwargs, result)
            note_product(call, function, args, kwargs, result)
        self._note_results(call, results, is_data, are_parts=not changed and not is_tensor(result))
        if name == "__setitem__" and results and autograd.base_of(results[0]) is None:
            self.seen(results[0]).written = region_of(args[1], call.inputs[0].shape)
        if changed:  # a write to a view changes its base too
            for tensor in results:
                if (base := autograd.base_of(tensor)) is not None and not _is_weight(base):
                    strangers = len(self._strangers)
                    call.inputs.append(self._before_write(base))
                    del self._strangers[strangers:]  # einsum, for one, gives a view of what we never saw
                    self._note_results(call, [base], is_data and call.inputs[-1].is_data)
        timeline.settle(call)
        return not is_data

    def _before_write(self, tensor: torch.Tensor) -> SeenTensor:
        """Give a tensor as it was before a call wrote to it, which may have given it a node."""
        identity = self._identities.find(transforms.unwrapped(tensor))
        return identity.seen if identity and identity.seen else self.seen(tensor)

    def new_call(
        self, name: str, tensors: Iterable[torch.Tensor], written: Sequence[torch.Tensor] = ()
    ) -> SeenCall:
        timeline = self._timeline
        inputs = []
        for tensor in tensors:
            is_written = bool(written) and key_of(tensor) in map(key_of, written)
            seen = self._before_write(tensor) if is_written else self.seen(tensor)
            inputs.append(seen)
            # What was written to the base since the view was taken is in the view too.
            if (base := autograd.base_of(tensor)) is not None and (known := self._identities.find(base)):
                writer = known.seen.maker if known.seen else None
                if known.seen and writer and (not seen.maker or writer.order > seen.maker.order):
                    inputs.append(known.seen)
        if line := timeline.line:
            timeline.last_passes[line.site] = timeline.passes
        module_call, inside = timeline.module_call, timeline.open_call
        return SeenCall(name, inputs, module_call, line, inside, timeline.passes, open_checkpoint())

    def open(self, name: str, args: Iterable[Any], kind: CallKind = "") -> SeenCall:
        """Begin a call whose inside we may hear. The nodes that are made until ``close`` are its own."""
        self._timeline.settle()
        call = self._timeline.open_call = self.new_call(name, tensors_among(args))
        call.kind = kind
        self.has_functions |= bool(kind)
        return call

    def note_grad_switch(self, caller: FrameType) -> None:
        """Note that the grad mode is set inside a Function. In a checkpoint, that tells in its second run."""
        call = self._timeline.open_call
        if call and call.kind == "checkpoint":
            if (step := modes.no_grad_step(caller)) is None:
                call.kind = "function"
            else:
                call.no_grads += step

    def close(self, call: SeenCall, results: Sequence[torch.Tensor]) -> None:
        self._timeline.settle()
        self._timeline.open_call = call.inside
        known = (identity.seen for identity in map(self._identities.find, results) if identity)
        inner = [seen for seen in known if seen and seen.maker and seen.maker.order > call.order]
        call.inputs += inner
        if call.kind == "checkpoint" and len(inner) < len(results):  # we can't tell where one came from
            call.kind = "function"
        call.order = next_order()
        if call.derivatives and call.module_call:
            call.module_call.products.append(SeenProduct(call.order, call.name, "", (), None, ""))
        self._note_results(call, [tensor for tensor in results if not _is_weight(tensor)], is_data=False)

    def note_unheard(self, inputs: list[SeenTensor], results: Sequence[torch.Tensor]) -> None:
        """Give a maker to a module's results that came from no call that we heard, as with TorchScript."""
        unknown = [
            tensor for tensor in results if not self._identities.find(tensor) and not _is_weight(tensor)
        ]
        if unknown:
            call = self.new_call("forward", ())
            call.inputs = inputs
            self._note_results(call, unknown, is_data=False)
            self._timeline.settle(call)

    def settle_strangers(self) -> None:
        """Give a maker to each tensor that lived only during the model's call, and came from no call.

        Code outside torch has made it, such as a C++ extension or NumPy. What that code read is unknown.
        """
        for seen, call in self._strangers:
            if is_dropped(seen.identity.ref):
                seen.maker, seen.is_data = call, False
        self._strangers.clear()

    def note_script(self, name: str, args: Iterable[Any], result: object) -> None:
        """Note a call into TorchScript. Its nodes, if it made any, stand for themselves."""
        module_call = self._timeline.module_call
        if module_call and module_call.module and isinstance(module_call.module(), torch.jit.ScriptModule):
            return  # The module's call stands for it.
        call = self.new_call(name, tensors_among(args))
        results = [value for _, value in glance(result, ()) if is_tensor(value)]
        if unknown := [one for one in results if not one.requires_grad and not self._identities.find(one)]:
            is_data = not module_call and name != "forward" and all(seen.is_data for seen in call.inputs)
            self._note_results(call, unknown, is_data)
        elif module_call:  # A product of what needs no gradient leaves no node.
            module_call.products.append(SeenProduct(call.order, name, None, (), None, "foreign"))

    def _note_results(
        self, call: SeenCall, results: Iterable[torch.Tensor], is_data: bool, *, are_parts: bool = False
    ) -> None:
        maker = call if call.inputs or not is_data else None  # torch.rand() makes an input
        for place, tensor in enumerate(results):
            seen = _renew(tensor, self._identities.find_or_add(tensor), maker, is_data=is_data)
            if are_parts:
                seen.place = place
            if call.inside and call.inside.kind == "checkpoint" and not is_data:
                seen.cut = _cut_in_second_run(call, call.inside)
            if not seen.requires_grad and transforms.has_tangents():
                seen.tangent_learns = _tangent_learns(call, seen)
            if not seen.requires_grad and not seen.tangent_learns and not is_data:
                seen.cut = seen.cut or _cut(call, seen)


def _renew(
    tensor: torch.Tensor, identity: TensorIdentity, maker: SeenCall | None, *, is_data: bool
) -> SeenTensor:
    learns, is_weight = tensor.requires_grad, is_parameter(tensor)
    is_data = is_data and not learns and not is_weight
    shape = autograd.shape_of(tensor)
    identity.seen = seen = SeenTensor(identity, shape, tensor.dtype, learns, is_weight, is_data, maker)
    return seen


def _is_weight(tensor: torch.Tensor) -> bool:
    if is_parameter(tensor):
        return True
    # Asking a view whether it is a leaf can make a node.
    return tensor.requires_grad and autograd.base_of(tensor) is None and tensor.is_leaf


@cache
def _writes(name: str) -> bool:
    return name in _IN_PLACE or (
        name.endswith("_") and not name.endswith("__") and name not in _NOT_COMPUTING
    )


def written_by(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Sequence[torch.Tensor]:
    """Give the arguments that the call writes to."""
    if kwargs.get("out") is not None:
        return tensors_among([kwargs["out"]])
    if _writes(name) or kwargs.get("inplace") is True:
        return tensors_among(args[:1] or [*kwargs.values()][:1])
    return ()


def _cut(call: SeenCall, result: SeenTensor) -> Cut:
    """Give the reason why this result of the call does not require grad."""
    if not any(seen.requires_grad or seen.tangent_learns for seen in call.inputs):
        return "frozen" if any(seen.is_parameter for seen in call.inputs) else ""
    if call.name == "_unpack_dual":  # of a value and its tangent, only one may have had a graph
        return ""
    if call.name in DETACHES:
        return "detach"
    if not transforms.makes_graph():
        return "" if call.inside else "no_grad"  # a Function's forward() always runs so
    return "not-differentiable" if _is_inexact(result) else "integer"


def _tangent_learns(call: SeenCall, result: SeenTensor) -> bool:
    """Say whether a result that needs no gradient has a tangent that does. To ask it would make a node."""
    if call.name in (*DETACHES, "_unpack_dual") or not _is_inexact(result) or not transforms.makes_graph():
        return False
    return any(
        seen.tangent_learns or (seen.requires_grad and call.name == "_make_dual") for seen in call.inputs
    )


def _is_inexact(seen: SeenTensor) -> bool:
    return seen.dtype.is_floating_point or seen.dtype.is_complex


def _cut_in_second_run(call: SeenCall, checkpoint: SeenCall) -> Cut:
    """Give the reason why a call will stop the gradient in its reentrant checkpoint's second run."""
    if call.name in DETACHES or call.name in _COPIES:
        return "detach"
    return "no_grad" if checkpoint.no_grads or torch.is_inference_mode_enabled() else ""


def cut_behind(seen: SeenTensor) -> Cut:
    """Give the nearest reason why a tensor has no graph."""
    pending, entered = [seen], {seen}
    for tensor in pending:
        if tensor.cut:
            return tensor.cut
        if tensor.maker:
            earlier = [source for source in tensor.maker.inputs if source not in entered]
            entered.update(earlier)
            pending += earlier
    return ""

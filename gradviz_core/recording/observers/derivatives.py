"""The nodes with products that a call of grad() runs, for the count of FLOPs.

The drawn graph can't tell. It lacks the nodes that only led to the differentiated tensor, and a gradient that
nothing came to use.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from msgspec.structs import astuple, replace

from ...graph.model import Derivative
from ...graph.op_names import short_name
from ...graph.products import may_hold_products
from ..pytorch import autograd, transforms
from ..pytorch.autograd import Fn
from ..pytorch.containers import is_tensor
from ..pytorch.hooks import has_tensor_hook, registering_ours
from ..pytorch.patches import Backward
from .events import SeenCall
from .forward_calls import ForwardCallObserver
from .frames import untraced
from .timeline import Timeline


class Derivatives:
    """The hooks that note which gradients those nodes compute in one backward pass."""

    def __init__(self, timeline: Timeline, calls: ForwardCallObserver) -> None:
        self._timeline, self._calls = timeline, calls
        self._ran = Counter[Derivative]()
        autograd.hide_from_dynamo(Derivatives._after)

    @contextmanager
    def watching(self, call: SeenCall, backward: Backward, operations: Iterable[Fn]) -> Iterator[None]:
        hooks = []
        with autograd.unobserved(), registering_ours():
            # What made a seed is no input of the call. Only its nodes, or a module around it, lead there.
            for seed in filter(is_tensor, () if call.module_call else backward.seeds):
                if not self._calls.is_data(seed) and not (backward.create_graph and seed.requires_grad):
                    self._ran[Derivative("", function="grad_outputs", is_opaque=True)] = 1
            for fn in operations:
                if autograd.leaf_of(fn) is not None:
                    if has_tensor_hook(fn):  # which runs for an input of grad() too, though its node does not
                        self._ran[Derivative(autograd.name(fn), function="a hook", is_opaque=True)] = 1
                elif derivative := self._of(fn):
                    hooks.append(fn.register_hook(partial(self._after, derivative)))
        try:
            yield
        finally:
            for hook in hooks:
                hook.remove()
        ran = (replace(derivative, times=times) for derivative, times in self._ran.items())
        call.derivatives = tuple(sorted(ran, key=lambda derivative: repr(astuple(derivative))))

    def _of(self, fn: Fn) -> Derivative | None:
        """Give what is known of the node before it runs, or None if it is sure to compute no product."""
        name, moment = autograd.name(fn), self._timeline.at(fn)
        maker = moment.call if moment else None
        function = maker.name if maker else ""
        if has_tensor_hook(fn):
            return Derivative(name, function="a hook", is_opaque=True)
        if maker and maker.checkpoint:  # Its forward pass runs again.
            return Derivative(name, function="checkpoint", is_opaque=True)
        # In place on a view, a product has a node of another name.
        is_hidden = name.endswith("CopySlices") and may_hold_products(function.strip("_"))
        if not maker or maker.oddity or is_hidden or autograd.is_custom(fn):
            return Derivative(name, function=function, is_opaque=True)
        if not may_hold_products(short_name(name).removesuffix("Backward")):
            return None
        if "conv" not in function:
            return Derivative(name, function=function)
        inputs = tuple(seen.shape for seen in maker.inputs)
        return Derivative(name, function=function, arguments=maker.arguments, inputs=inputs)

    @untraced
    def _after(self, derivative: Derivative, sent: Sequence[Any], received: Sequence[Any]) -> None:
        with autograd.unobserved():
            shapes = [None if one is None else autograd.shape_of(one) for one in (*received[:1], *sent)]
            computed = [one for one in sent if one is not None]
            is_odd = any(map(transforms.is_batched, computed)) or shapes[1:].count(None) + len(
                computed
            ) > len(sent)
        is_opaque = derivative.is_opaque or is_odd
        if computed or is_opaque:
            self._ran[
                replace(derivative, received=shapes[0], sent=tuple(shapes[1:]), is_opaque=is_opaque)
            ] += 1

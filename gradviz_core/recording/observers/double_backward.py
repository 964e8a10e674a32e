"""Which module call each node differentiates, in a backward pass with ``create_graph=True``.

A hook before each forward node says whose turn it is. On the CPU, the timeline does the rest. On an
accelerator the engine has a thread of its own, whose numbers mean nothing to us, so the new nodes are found
from the gradients that each forward node gave, and labelled one by one.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..pytorch import autograd
from ..pytorch.autograd import Fn
from ..pytorch.containers import is_tensor
from ..pytorch.hooks import registering_ours
from ..pytorch.patches import Backward
from .events import SeenModuleCall
from .timeline import Timeline


class DoubleBackward:
    """The hooks that place the nodes which one backward pass makes."""

    def __init__(self, timeline: Timeline, backward: Backward, operations: set[Fn]) -> None:
        self._timeline = timeline
        self._backward = backward
        self._operations = operations
        self._outer = timeline.module_call
        self._turn = whole = SeenModuleCall(self._outer, None, gradient=1)
        # The outer call is the pass as a whole too, as in a force field, whose forward() takes a gradient.
        self._gradients = {None: whole, self._outer: whole}
        self._leaves = [leaf for leaf in map(autograd.leaf_of, operations) if leaf is not None]
        given: list[Any] = [*backward.seeds, *(leaf.grad for leaf in self._leaves)]
        self._old = operations | autograd.operations_behind(grad.grad_fn for grad in given if is_tensor(grad))
        self._on_other_thread = False
        autograd.hide_from_dynamo(DoubleBackward._before, DoubleBackward._after)

    @contextmanager
    def watching(self) -> Iterator[None]:
        timeline, hooks = self._timeline, []
        timeline.settle()
        operations = [fn for fn in self._operations if autograd.leaf_of(fn) is None]
        # In the engine's order, since the graph lists module calls in the order that they are made here.
        for fn in sorted(operations, key=lambda fn: -(timeline.number_of(fn) or 0)):
            moment = timeline.at(fn)
            before = partial(self._before, self._of(moment.module_call if moment else None))
            with registering_ours():
                hooks += [fn.register_prehook(before), fn.register_hook(self._after)]
        timeline.module_call = self._turn
        try:
            yield
        finally:
            for hook in hooks:
                hook.remove()
            if self._on_other_thread:  # the engine's last sums
                with autograd.unobserved():
                    self._label([*(self._backward.results or ()), *(leaf.grad for leaf in self._leaves)])
            timeline.settle()
            timeline.module_call = self._outer

    def _of(self, call: SeenModuleCall | None) -> SeenModuleCall:
        if call and call not in self._gradients:
            self._gradients[call] = SeenModuleCall(
                self._of(call.caller), call.module, call.kind, call.owner, call.path, call.gradient + 1
            )
        return self._gradients[call]

    def _before(self, call: SeenModuleCall, gradients: Iterable[Any]) -> None:
        if self._timeline.is_other_thread():
            self._after(gradients)  # the engine has added up what came from several nodes
        else:
            self._timeline.settle()
            self._timeline.module_call = call
        self._turn = call

    def _after(self, gradients: Iterable[Any], *_: object) -> None:
        if self._timeline.is_other_thread():
            self._on_other_thread = True
            with autograd.unobserved():
                self._label(gradients)

    def _label(self, gradients: Iterable[Any]) -> None:
        pending = [gradient.grad_fn for gradient in gradients if is_tensor(gradient)]
        new = []
        while pending:
            if (fn := pending.pop()) is not None and fn not in self._old and autograd.leaf_of(fn) is None:
                self._old.add(fn)
                new.append(fn)
                pending += [source for source, _ in fn.next_functions]
        for fn in sorted(new, key=lambda fn: autograd.sequence_nr(fn) or 0):
            self._timeline.label(fn, self._turn)
            if len(self._old) > autograd.SAFE_DEPTH:
                autograd.hold_inputs(fn)

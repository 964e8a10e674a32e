"""What each custom Function did in a backward pass, which the graph alone does not tell.

Its backward() may give an input no gradient, as compiled code does for what it detached. Or it may run a pass
of its own to weights that the graph lacks, as a reentrant checkpoint does.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from ..pytorch import autograd
from ..pytorch.autograd import Fn
from ..pytorch.containers import is_parameter, is_tensor
from ..pytorch.hooks import registering_ours
from ..pytorch.patches import Backward
from .frames import untraced
from .tensor_identity import TensorIdentities

_KEY = "gradviz_backward"


@dataclass
class FunctionBackward:
    """All that one node did in the passes that were heard. It lives on the node."""

    has_run: bool = False
    places: set[int] = field(default_factory=set)  # of the inputs that got a gradient
    has_inner_pass: bool = False
    leaves: dict[int, torch.Tensor] = field(default_factory=dict)  # that an inner pass reached, by id


def backward_of(fn: Fn) -> FunctionBackward | None:
    """Give what a custom Function's node did, if a whole pass was heard to run it."""
    heard: FunctionBackward | None = fn.metadata.get(_KEY)
    return heard if heard and heard.has_run else None


class FunctionBackwardObserver:
    def __init__(self, identities: TensorIdentities) -> None:
        self._identities = identities
        self._running: FunctionBackward | None = None
        kind = FunctionBackwardObserver
        autograd.hide_from_dynamo(kind._before, kind._after, kind._at_leaf)

    @contextmanager
    def watching(self, backward: Backward, operations: set[Fn]) -> Iterator[None]:
        """Listen to a pass, unless it is asked for only some gradients."""
        with ExitStack() as hooks:
            if backward.accumulates and not backward.inputs and not autograd.compiles_backward():
                self._hook_functions(operations, hooks)
            try:
                yield
            finally:
                self._running = None

    @contextmanager
    def watching_inner(self, backward: Backward) -> Iterator[None]:
        """Listen to a pass that runs inside another."""
        if not (running := self._running):  # a hook has started it
            yield
            return
        running.has_inner_pass = True
        with ExitStack() as hooks:
            self._hook_leaves(running, backward, hooks)
            yield
        with autograd.unobserved():
            for target, gradient in zip(backward.inputs, backward.results or (), strict=False):
                if is_tensor(target) and is_tensor(gradient) and self._is_known(target):
                    running.leaves[id(target)] = target

    @untraced
    def _hook_functions(self, operations: set[Fn], hooks: ExitStack) -> None:
        with autograd.unobserved(), registering_ours():
            for fn in filter(autograd.is_custom, operations):
                heard = fn.metadata.setdefault(_KEY, FunctionBackward())
                hooks.enter_context(fn.register_prehook(partial(self._before, heard)))
                hooks.enter_context(fn.register_hook(partial(self._after, heard)))

    @untraced
    def _hook_leaves(self, running: FunctionBackward, backward: Backward, hooks: ExitStack) -> None:
        with autograd.unobserved(), registering_ours():
            operations = autograd.operations_behind(backward.root_nodes)
            autograd.keep_freeable(operations)
            for fn in operations:
                if (leaf := autograd.leaf_of(fn)) is not None and self._is_known(leaf):
                    hooks.enter_context(fn.register_prehook(partial(self._at_leaf, running, leaf)))

    def _is_known(self, tensor: torch.Tensor) -> bool:
        """Say whether it is the author's, as against a copy that was detached for the inner pass."""
        return is_parameter(tensor) or self._identities.find(tensor) is not None

    def _before(self, heard: FunctionBackward, received: Sequence[Any]) -> None:
        self._running = heard

    def _after(self, heard: FunctionBackward, sent: Sequence[Any], received: Sequence[Any]) -> None:
        self._running, heard.has_run = None, True
        heard.places.update(place for place, gradient in enumerate(sent) if gradient is not None)

    def _at_leaf(self, heard: FunctionBackward, leaf: torch.Tensor, received: Sequence[Any]) -> None:
        if received[0] is not None:
            heard.leaves[id(leaf)] = leaf

"""Telling whether a graph may have hooks, which torch gives no way to list."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch.utils.hooks import RemovableHandle

from .autograd import Fn, hide_from_dynamo, leaf_of
from .patches import patched

_KEY = "gradviz_hooks"
_harmless = 0


def registered() -> int:
    """Give the number of hooks that have ever been registered, less those that are known not to matter."""
    return RemovableHandle.next_id - _harmless


@contextmanager
def registering_ours() -> Iterator[None]:
    global _harmless
    first = RemovableHandle.next_id
    try:
        yield
    finally:
        _harmless += RemovableHandle.next_id - first


def passing_over_module_hooks() -> AbstractContextManager[None]:
    """Leave modules' hooks out of the count. One for the backward pass makes a node or a hook of its own."""
    start = RemovableHandle.__init__

    def __init__(handle: RemovableHandle, *args: Any, **kwargs: Any) -> None:
        global _harmless
        if sys._getframe(1).f_globals is vars(torch.nn.modules.module):
            _harmless += 1
        start(handle, *args, **kwargs)

    hide_from_dynamo(__init__)
    return patched(RemovableHandle, "__init__", __init__)


def has_hooks(accumulator: Fn) -> bool:
    """Say whether an AccumulateGrad or its leaf has a hook. Either may be older than the graph."""
    leaf: Any = accumulator.variable
    if leaf._backward_hooks or leaf._post_accumulate_grad_hooks:
        return True
    # A node keeps all its hooks of one kind in one dict, which a handle leads to.
    with (
        registering_ours(),
        accumulator.register_prehook(print) as pre,
        accumulator.register_hook(print) as post,
    ):
        return len(pre.hooks_dict_ref()) > 1 or len(post.hooks_dict_ref()) > 1


def note_tensor_hook(tensor: Any, handle: RemovableHandle) -> None:
    """Note on the tensor's node that it has just been given a hook, since the node will outlive it."""
    if tensor.grad_fn is not None:
        tensor.grad_fn.metadata.setdefault(_KEY, []).append(handle.hooks_dict_ref)


def has_tensor_hook(fn: Fn) -> bool:
    """Say whether a node's leaf has a hook, or a result of the node still has one that was noted."""
    leaf: Any = leaf_of(fn)
    return any(ref() for ref in fn.metadata.get(_KEY, ())) if leaf is None else bool(leaf._backward_hooks)


def has_dispatch_mode() -> bool:
    """Say whether a mode, such as a FLOP counter, hears every operator."""
    return bool(torch._C._len_torch_dispatch_stack())

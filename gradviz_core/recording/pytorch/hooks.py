"""Telling whether a graph may have hooks, which torch gives no way to list."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils.hooks import RemovableHandle

from .autograd import Fn

_own = 0


def registered() -> int:
    """Give the number of hooks of any kind that have ever been registered, other than ours."""
    return RemovableHandle.next_id - _own


@contextmanager
def registering_ours() -> Iterator[None]:
    global _own
    first = RemovableHandle.next_id
    try:
        yield
    finally:
        _own += RemovableHandle.next_id - first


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


def has_dispatch_mode() -> bool:
    """Say whether a mode, such as a FLOP counter, hears every operator."""
    return bool(torch._C._len_torch_dispatch_stack())

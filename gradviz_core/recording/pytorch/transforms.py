"""torch's private API for the transforms of torch.func, such as vmap, grad and jvp.

Inside one, each tensor is a wrapper that hides its batch dimension or its graph. The tensor under all the
wrappers is the one that autograd sees, and the one that comes out again.
"""

from collections.abc import Callable
from types import CodeType
from typing import Any

import torch
from torch._functorch import vmap
from torch.autograd import forward_ad
from torch.nn.utils import stateless

_FUNCTORCH: Any = torch._C._functorch
_is_wrapper: Callable[[torch.Tensor], bool] = _FUNCTORCH.is_functorch_wrapped_tensor
# It moves the batch dimension of each result of vmap into place, which no mode hears.
VMAP_EXIT: CodeType | None = getattr(getattr(vmap, "_maybe_remove_batch_dim", None), "__code__", None)
# It lends a module other weights for one call.
FUNCTIONAL_CALL: CodeType | None = getattr(getattr(stateless, "_functional_call", None), "__code__", None)


def unwrapped(tensor: torch.Tensor) -> torch.Tensor:
    while _is_wrapper(tensor):
        tensor = _FUNCTORCH.get_unwrapped(tensor)
    return tensor


def is_batched(tensor: torch.Tensor) -> bool:
    """Say whether its shape hides a batch, as under vmap, or under grad() with ``is_grads_batched``."""
    while not _FUNCTORCH.is_batchedtensor(tensor):
        if not _is_wrapper(tensor):
            return bool(_FUNCTORCH.is_legacy_batchedtensor(tensor))
        tensor = _FUNCTORCH.get_unwrapped(tensor)
    return True


def makes_graph() -> bool:
    """Say whether the grad mode is on. grad() turns it on for its own graph, and not for the one outside."""
    if not torch.is_grad_enabled():
        return False
    return all(_FUNCTORCH.CGradInterpreterPtr(level).prevGradMode() for level in _levels("Grad"))


def is_functionalizing() -> bool:
    """Say whether a write in place puts a new tensor under the wrapper, and under each of its views."""
    return bool(_levels("Functionalize"))


def _levels(transform: str) -> list[Any]:
    return [level for level in _FUNCTORCH.get_interpreter_stack() or () if level.key().name == transform]


def has_tangents() -> bool:
    """Say whether forward-mode differentiation is on, so that a tensor may carry a tangent."""
    return bool(forward_ad._current_level >= 0)


def is_mapping() -> bool:
    return bool(_levels("Vmap"))

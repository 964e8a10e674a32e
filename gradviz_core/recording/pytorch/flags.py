"""The switches and properties of a tensor that autograd goes by."""

from functools import cache

import torch

from ...graph.model import Flags


def flags_of(tensor: torch.Tensor, is_leaf: bool) -> Flags:
    """Give the tensor's flags.

    The caller says whether it is a leaf, because asking a view can make a node.
    """
    retains = tensor.retains_grad
    has_grad = (is_leaf or retains) and tensor.grad is not None  # on any other tensor, reading it warns
    return _shared(tensor.requires_grad, is_leaf, retains, has_grad, tensor.dtype, tensor.device)


@cache
def _shared(
    requires_grad: bool,
    is_leaf: bool,
    retains: bool,
    has_grad: bool,
    dtype: torch.dtype,
    device: torch.device,
) -> Flags:
    return Flags(requires_grad, is_leaf, retains, has_grad, str(dtype).removeprefix("torch."), str(device))

"""Telling from a mask or from attention's weights whether each position sees only earlier ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ..pytorch import autograd
from ..pytorch.transforms import unwrapped

MAY_BE_CAUSAL = frozenset(["softmax", "scaled_dot_product_attention", "multi_head_attention_forward"])
_MOST_VALUES = 2**22


def is_causal(name: str, args: Sequence[Any], kwargs: Mapping[str, Any], result: object) -> bool:
    """Say whether the values show that the call gives no weight to a later position."""
    if name == "softmax":
        table = result
    elif name == "scaled_dot_product_attention":
        table = args[3] if len(args) > 3 else kwargs.get("attn_mask")
    else:
        table = kwargs.get("attn_mask")
    if type(table) is not torch.Tensor or unwrapped(table) is not table:
        return False
    with autograd.unobserved():
        if not _is_small_square(table):
            return False
        table = table.detach()
        # The first matrix settles most cases, at a small part of the cost.
        first = table[(0,) * (table.dim() - 2)]
        return not any(_attended(name, part).triu(1).any() for part in (first, table))


def _is_small_square(table: torch.Tensor) -> bool:
    # To read from another device would make the code wait for it.
    if not table.is_cpu or table.is_nested or table.layout != torch.strided or table.dim() < 2:
        return False
    return table.shape[-1] == table.shape[-2] > 1 and 0 < table.numel() <= _MOST_VALUES


def _attended(name: str, table: torch.Tensor) -> torch.Tensor:
    if name == "softmax":
        return table != 0
    if table.dtype != torch.bool:
        return table > -1e4  # Masks that are added use anything from this to minus infinity.
    return table if name == "scaled_dot_product_attention" else ~table

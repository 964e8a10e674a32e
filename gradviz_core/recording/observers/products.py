"""What a count of FLOPs needs to know of a call, beyond its name, its arguments and its shapes."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from ...graph.model import Oddity
from ...graph.products import may_hold_products
from ..pytorch import autograd, modes, transforms
from ..pytorch.tensors import SPARSE
from .events import SeenCall, SeenProduct
from .operands import tensors_among


def note_product(
    call: SeenCall, function: object, args: Sequence[Any], kwargs: Mapping[str, Any], result: object
) -> None:
    """Note a call that may hold products.

    Its module call lists it, since it costs the same if no output comes to depend on it.
    """
    if modes.is_foreign_operator(function):
        call.oddity = "foreign"
    elif may_hold_products(call.name):
        call.oddity = _oddity(tensors_among([*args, *kwargs.values()]))
    else:
        return
    if call.module_call:
        shapes = tuple(seen.shape for seen in call.inputs)
        first = next(map(autograd.shape_of, tensors_among([result])), None)
        call.module_call.products.append(
            SeenProduct(call.order, call.name, call.arguments, shapes, first, call.oddity)
        )


def _oddity(tensors: Sequence[torch.Tensor]) -> Oddity:
    if any(tensor.layout in SPARSE for tensor in tensors):
        return "sparse"
    return "mapped" if transforms.is_mapping() else ""

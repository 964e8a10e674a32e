"""Modules whose weights have shapes and no data, so that building and calling one costs next to nothing."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.modules.module import (
    register_module_buffer_registration_hook,
    register_module_parameter_registration_hook,
)
from torch.utils.weak import WeakTensorKeyDictionary

from ...recording.observers.frames import untraced


def _on_meta(tensor: torch.Tensor) -> torch.Tensor:
    """Give a weight or a buffer without its data. One of another class, such as a lazy one, stays."""
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.is_meta:
        return tensor
    empty = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")
    return torch.nn.Parameter(empty, tensor.requires_grad) if type(tensor) is torch.nn.Parameter else empty


@contextmanager
def weights_on_meta() -> Iterator[None]:
    """Move each weight and buffer as a module takes it, which is before it is initialized.

    All else stays on the CPU, since many constructors work out their widths with tensors.
    """
    moved = WeakTensorKeyDictionary()  # so that tied weights stay tied

    @untraced
    def move(module: torch.nn.Module, name: str, tensor: torch.Tensor | None) -> Any:
        if tensor is None or tensor.is_meta:
            return None
        if tensor not in moved:
            moved[tensor] = _on_meta(tensor)
        return moved[tensor]

    with register_module_parameter_registration_hook(move), register_module_buffer_registration_hook(move):
        yield


def copy_on_meta(module: torch.nn.Module) -> torch.nn.Module:
    tensors = [*module.parameters(), *module.buffers()]
    return copy.deepcopy(module, {id(tensor): _on_meta(tensor) for tensor in tensors})


@untraced
def is_on_meta(value: object) -> bool:
    if not isinstance(value, torch.nn.Module):
        return False
    return any(tensor.is_meta for tensor in [*value.parameters(), *value.buffers()])

"""torch's private API for what lies under a tensor: its elements, its memory, and a checkpoint's inputs."""

import inspect
import sys
import weakref
from collections.abc import Callable
from typing import Any

import torch
from msgspec import Struct

from . import autograd
from .autograd import Fn, Slot
from .containers import glance, is_parameter, is_tensor, spell

_C: Any = torch._C
_top_hooks = _C._autograd._top_saved_tensors_default_hooks
SPARSE = (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc, torch.sparse_bsr, torch.sparse_bsc)
_NO_DISPATCH = torch.Tensor.__torch_dispatch__


class Memory(Struct, frozen=True, gc=False):
    """A storage, told from others without keeping it alive: one object has one weak reference."""

    ref: "weakref.ref[Any]"
    size: int
    parameter: bool


def version_of(tensor: torch.Tensor) -> int:
    """Give the tensor's version, which rises with each change in place."""
    return 0 if tensor.is_inference() else int(tensor._version)


def is_dropped(ref: Callable[[], Any]) -> bool:
    """Say whether Python has let go of a tensor, though a node may still keep it for backward."""
    if ref() is None:
        return True
    is_shared: bool = ref()._use_count() > 1  # and then torch holds one reference
    return sys.getrefcount(ref()) <= 1 + is_shared


def is_opaque(tensor: torch.Tensor) -> bool:
    """Say whether reading its elements would run other code, or it has none, as under vmap or on meta."""
    return bool(
        type(tensor).__torch_dispatch__ is not _NO_DISPATCH
        or tensor.is_meta
        or _C._functorch.is_functorch_wrapped_tensor(tensor)
        or _C._functorch.is_legacy_batchedtensor(tensor)
    )


def is_in_plain_memory(tensor: Any) -> bool:
    """Say whether it is a tensor whose elements are just what lies in the CPU's memory at its address."""
    kind = type(tensor)
    if (kind is not torch.Tensor and kind is not torch.nn.Parameter) or not tensor.is_cpu:
        return False
    try:
        # A storage that was freed, or that only stands for another, begins at 0.
        return not (tensor.is_nested or tensor.is_neg()) and bool(
            tensor.data_ptr() > tensor.storage_offset() * tensor.itemsize
        )
    except RuntimeError:  # a sparse tensor or a transform's wrapper has no address
        return False


def jagged_values(tensor: Any) -> torch.Tensor | None:
    """Give the elements of a jagged nested tensor, unless it has holes."""
    values: torch.Tensor | None = tensor._values if tensor._lengths is None else None
    return values


def stored_values(sparse: torch.Tensor) -> torch.Tensor:
    """Give the values that a sparse tensor stores.

    Before coalescing, an element can be the sum of several.
    """
    return sparse._values() if sparse.is_sparse else sparse.values()


def _dense_parts(tensor: Any) -> list[torch.Tensor]:
    if type(tensor) is not torch.Tensor and hasattr(type(tensor), "__tensor_flatten__"):
        inner = (getattr(tensor, name) for name in tensor.__tensor_flatten__()[0])
        # A DTensor lists its mesh too.
        return [part for item in inner if isinstance(item, torch.Tensor) for part in _dense_parts(item)]
    if tensor.layout == torch.strided:
        return [tensor]
    tensor = tensor.detach()
    if tensor.is_sparse:
        return [tensor._values(), tensor._indices()]
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        return [tensor.values(), tensor.crow_indices(), tensor.col_indices()]
    return [tensor.values(), tensor.ccol_indices(), tensor.row_indices()]


def memory_of(tensor: torch.Tensor) -> Memory | None:
    """Give the memory that the tensor keeps alive. The parts of a sparse or nested tensor count as one."""
    storages, size = [], 0
    try:
        for part in _dense_parts(tensor):
            storages.append(part.untyped_storage())
            size += int(storages[-1].nbytes())
    except (RuntimeError, TypeError):  # mkldnn, or a wrapper of torch.func
        return None
    owner = tensor if tensor._base is None else tensor._base
    return Memory(weakref.ref(storages[0]), size, is_parameter(owner)) if storages else None


def slots_on_ctx(fn: Fn) -> list[Slot]:
    """Give the tensors that a custom Function keeps in attributes of its ctx, and in their containers."""
    if not autograd.is_custom(fn):
        return []
    # A checkpoint's random state is no part of the model's memory.
    is_checkpoint = "checkpoint" in autograd.marks(fn)
    return [
        Slot(spell(path), "kept", value, is_on_ctx=True)
        for name, attribute in vars(fn).items()
        if not (is_checkpoint and name.startswith("fwd_"))
        for path, value in glance(attribute, ("ctx", name), 3)
        if is_tensor(value)
    ]


def checkpoint_behind(unpack_hook: object) -> object | None:
    """Give the record of the non-reentrant checkpoint whose hook this is."""
    if inspect.isfunction(unpack_hook) and unpack_hook.__module__ == "torch.utils.checkpoint":
        cells = dict(zip(unpack_hook.__code__.co_freevars, unpack_hook.__closure__ or (), strict=True))
        return cells["frame"].cell_contents if "frame" in cells else None
    return None


def open_checkpoint() -> "weakref.ref[object] | None":
    """Give the record of the non-reentrant checkpoint that is running now."""
    hooks = _top_hooks(True)
    checkpoint = checkpoint_behind(hooks[1]) if hooks else None
    return weakref.ref(checkpoint) if checkpoint else None


def checkpoint_inputs(checkpoint: Any) -> list[Any]:
    """Give what the checkpoint saved to recompute from, in the form in which a node saves a tensor."""
    if hasattr(checkpoint, "saved_args"):
        return [arg for arg in checkpoint.saved_args if isinstance(arg, _C._autograd.SavedTensor)]
    saver = getattr(checkpoint, "input_saver", None)  # older versions save them in a node, after a dummy
    return list(getattr(getattr(saver, "grad_fn", None), "_raw_saved_tensors", ())[1:])

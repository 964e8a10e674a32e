"""What a forward pass can change in a model, saved so that it can be put back."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from . import autograd
from .tensors import is_opaque, version_of


class SavedState:
    """The buffers and attributes of some modules. Their weights, which may be huge, are not copied."""

    def __init__(self) -> None:
        self._saved: dict[int, object] = {}  # by id
        self._undo = ExitStack()

    def add(self, module: torch.nn.Module) -> None:
        """Save the module and those inside it, unless they are saved already."""
        pending = [module]
        while pending:
            if (inner := pending.pop()) is not None and self._is_new(inner):
                with autograd.unobserved():
                    self._save_module(inner)
                pending += [child for _, child in autograd.children_of(inner).items()]

    def restore(self) -> None:
        with autograd.unobserved():
            self._undo.close()

    def _is_new(self, value: object) -> bool:
        is_new = id(value) not in self._saved
        self._saved[id(value)] = value
        return is_new

    def _save_module(self, module: torch.nn.Module) -> None:
        attributes = vars(module)
        tables = [
            attributes,
            *(value for value in attributes.values() if isinstance(value, dict | list | set)),
        ]
        self._undo.callback(_refill, [(table, _contents(table)) for table in tables])
        if isinstance(module, torch.nn.modules.lazy.LazyModuleMixin):  # its first call changes its class
            self._undo.callback(object.__setattr__, module, "__class__", type(module))
        buffers = [buffer for _, buffer in attributes.get("_buffers", {}).items()]
        for value in [*attributes.values(), *buffers, *autograd.own_parameters(module)]:
            if isinstance(value, torch.nn.UninitializedParameter | torch.nn.UninitializedBuffer):
                self._undo.callback(setattr, value, "data", value.data)
                self._undo.callback(setattr, value, "__class__", type(value))
            elif isinstance(value, torch.Generator) and self._is_new(value):
                self._undo.callback(value.set_state, value.get_state())
            elif _is_plain_state(value) and self._is_new(value):
                self._undo.callback(_put_back, value, value.clone(), version_of(value))


def _is_plain_state(value: object) -> bool:
    if not isinstance(value, torch.Tensor) or isinstance(value, torch.nn.Parameter) or value.requires_grad:
        return False
    return value.layout == torch.strided and not (value.is_nested or value.is_quantized or is_opaque(value))


def _contents(table: Any) -> list[Any]:
    return [*table.keys(), *table.values()] if isinstance(table, dict) else list(table)


def _refill(tables: list[tuple[Any, list[Any]]]) -> None:
    for table, before in tables:
        if list(map(id, _contents(table))) == list(map(id, before)):
            continue
        table.clear()
        if isinstance(table, dict):
            half = len(before) // 2
            table.update(dict(zip(before[:half], before[half:], strict=True)))
        elif isinstance(table, list):
            table.extend(before)
        else:
            table.update(before)


def _put_back(tensor: torch.Tensor, before: torch.Tensor, version: int) -> None:
    """Write it in place, since other tensors may share its memory."""
    if tensor.requires_grad and autograd.base_of(tensor) is None:  # a result was added to it
        tensor.detach_()
    with torch.inference_mode(tensor.is_inference()):
        if (tensor.shape, tensor.dtype, tensor.device) != (before.shape, before.dtype, before.device):
            tensor.data = before
        elif not tensor.equal(before):  # BatchNorm changes its statistics without raising their version
            tensor.data.copy_(before)
    if version_of(tensor) != version:  # or a graph that saved it earlier would refuse its backward pass
        torch._C._autograd._unsafe_set_version_counter((tensor,), (version,))


@contextmanager
def keeping_random_state() -> Iterator[None]:
    """Put back the global generators of torch, Python and NumPy."""
    with ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        if numbers := sys.modules.get("numpy.random"):
            undo.callback(numbers.set_state, numbers.get_state())
        undo.callback(torch.set_rng_state, torch.get_rng_state())
        accelerator = torch.accelerator.current_accelerator(check_available=True)
        device: Any = accelerator and torch.get_device_module(accelerator)
        # Asking a device that is not in use would start it.
        if device and (not hasattr(device, "is_initialized") or device.is_initialized()):
            for number in range(device.device_count()):
                undo.callback(device.set_rng_state, device.get_rng_state(number), number)
        yield

"""What a forward pass can change in a model, saved so that it can be put back."""

import random
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from operator import is_
from typing import Any

import torch

from . import autograd
from .containers import is_parameter
from .stateful_objects import StatefulObject, access_for
from .tensors import is_opaque, version_of

_TABLES = (dict, list, set, deque)
_STATELESS = frozenset([type(None), bool, int, float, str, tuple])


class _Batch:
    """The tables and tensors that were saved at one moment."""

    def __init__(self) -> None:
        self.empty: list[Any] = []  # A module has a dozen of these, for its hooks.
        self.tables: list[tuple[Any, list[Any]]] = []
        self.tensors: list[tuple[torch.Tensor, torch.Tensor, bool, int]] = []

    def restore(self) -> None:
        for table in filter(len, self.empty):
            table.clear()
        for table, before in self.tables:
            _refill(table, before)
        for saved in self.tensors:
            _put_back(*saved)


class SavedState:
    """The state of some modules. Weights may be huge, so each is copied only if it is to be changed."""

    def __init__(self) -> None:
        self._saved: dict[int, object] = {}  # by id
        self._weights: dict[int, torch.Tensor] = {}  # those with no copy yet, by the address of their memory
        self._undo = ExitStack()

    def before_write(self, tensor: torch.Tensor) -> None:
        """Save the weight whose memory the tensor shares, if there is one."""
        if _has_memory(tensor) and (weight := self._weights.pop(_address(tensor), None)) is not None:
            self._save_memory(weight)

    def add(self, module: torch.nn.Module) -> None:
        """Save the module and those inside it, unless they are saved already."""
        if id(module) in self._saved:
            return
        pending, batch = [module], _Batch()
        self._undo.callback(batch.restore)
        with autograd.unobserved():
            while pending:
                if (inner := pending.pop()) is not None and self._is_new(inner):
                    self._save_module(inner, batch)
                    pending += [child for _, child in getattr(inner, "_modules", {}).items()]

    def restore(self) -> None:
        with autograd.unobserved():
            self._undo.close()

    def _is_new(self, value: object) -> bool:
        is_new = id(value) not in self._saved
        self._saved[id(value)] = value
        return is_new

    def _save_module(self, module: torch.nn.Module, batch: _Batch) -> None:
        attributes = vars(module)
        batch.tables.append((attributes, _contents(attributes)))
        if isinstance(module, torch.nn.modules.lazy.LazyModuleMixin):  # its first call changes its class
            self._undo.callback(object.__setattr__, module, "__class__", type(module))
        own = [
            value for name in ("_buffers", "_parameters") for _, value in getattr(module, name, {}).items()
        ]
        for value in [*attributes.values(), *own]:
            if (kind := type(value)) in _STATELESS:
                continue
            if isinstance(value, _TABLES):
                if len(value):
                    batch.tables.append((value, _contents(value)))
                else:
                    batch.empty.append(value)
            elif isinstance(value, torch.Tensor):
                self._save_tensor(value, batch)
            elif (access := access_for(kind)) and self._is_new(value):  # a random generator
                self._undo.callback(StatefulObject(value, access).restore)
        if attributes.get("max_norm") is not None:  # an Embedding then writes to its weight, unheard
            for weight in filter(torch.is_tensor, own):
                self.before_write(weight)

    def _save_tensor(self, tensor: torch.Tensor, batch: _Batch) -> None:
        if not self._is_new(tensor):
            return
        is_weight = is_parameter(tensor)
        if torch.nn.parameter.is_lazy(tensor):
            self._undo.callback(setattr, tensor, "data", tensor.data)
            self._undo.callback(setattr, tensor, "__class__", type(tensor))
        elif _has_memory(tensor) and (is_weight or not tensor.requires_grad):
            batch.tensors.append((tensor, tensor.data, tensor.requires_grad, version_of(tensor)))
            if is_weight:
                self._weights[_address(tensor)] = tensor
            else:
                self._save_memory(tensor)

    def _save_memory(self, tensor: torch.Tensor) -> None:
        """Save it as bytes, which can be compared and copied whatever its type and strides."""
        memory = torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage())
        self._undo.callback(_write_back, memory, memory.clone())


def _has_memory(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and not (
        tensor.is_nested or tensor.is_quantized or is_opaque(tensor)
    )


def _address(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _contents(table: Any) -> list[Any]:
    return [*table.keys(), *table.values()] if isinstance(table, dict) else list(table)


def _refill(table: Any, before: list[Any]) -> None:
    if len(now := _contents(table)) == len(before) and all(map(is_, now, before)):
        return
    table.clear()
    if isinstance(table, dict):
        half = len(before) // 2
        table.update(dict(zip(before[:half], before[half:], strict=True)))
    elif isinstance(table, list | deque):
        table.extend(before)
    else:
        table.update(before)


def _write_back(memory: torch.Tensor, before: torch.Tensor) -> None:
    if not memory.equal(before):  # it may be a file that is mapped for reading
        memory.copy_(before)


def _put_back(tensor: torch.Tensor, data: torch.Tensor, requires_grad: bool, version: int) -> None:
    """Give the tensor its old memory, shape and version."""
    if tensor.requires_grad and not requires_grad and autograd.base_of(tensor) is None:  # it took in a result
        tensor.detach_()
    if (_address(tensor), tensor.shape) != (_address(data), data.shape):
        tensor.data = data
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
        accelerator = torch.accelerator.current_accelerator()
        device: Any = torch.get_device_module(accelerator) if accelerator else None
        # Asking a device that is not in use would start it.
        if device and getattr(device, "is_initialized", device.is_available)():
            for number in range(device.device_count()):
                undo.callback(device.set_rng_state, device.get_rng_state(number), number)
        yield

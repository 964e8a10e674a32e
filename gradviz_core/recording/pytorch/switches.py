"""torch's native switches, which outlive the code that set them."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from types import FunctionType
from typing import Any

import torch

_C: Any = torch._C
_Switch = tuple[Callable[[], Any], Callable[[Any], object]]
_DEVICES = ("cpu", "cuda", "mps")
_JIT_SWITCHES = {
    "_jit_can_fuse_on_cpu": "_jit_override_can_fuse_on_cpu",
    "_jit_can_fuse_on_gpu": "_jit_override_can_fuse_on_gpu",
    "_jit_get_num_profiled_runs": "_jit_set_num_profiled_runs",
    "_jit_llga_enabled": "_jit_set_llga_enabled",
    "_jit_texpr_fuser_enabled": "_jit_set_texpr_fuser_enabled",
}
# These setters have no getter, and give the old value. Each stands with a value that it takes.
_JIT_EXCHANGES = {
    "_jit_set_autocast_mode": True,
    "_jit_set_fusion_strategy": [("STATIC", 2)],
    "_jit_set_profiling_executor": True,
    "_jit_set_profiling_mode": True,
}
# What these tell of can't be put back.
_GAUGES = (
    "_len_torch_function_stack",
    "_len_torch_dispatch_stack",
    "_is_torch_function_enabled",
    "is_inference_mode_enabled",
    "_is_fwd_grad_enabled",
    "_is_multithreading_enabled",
    "_is_view_replay_enabled",
    "_are_functorch_transforms_active",
    "_get_tracing_state",
    "is_anomaly_check_nan_enabled",
    "get_num_interop_threads",
)


class Switches:
    """The values that the switches had when this was made."""

    def __init__(self) -> None:
        self._values, self._gauges = [read() for read, _ in _switches()], _gauges()

    def restore(self) -> bool:
        """Put the switches back, and say whether everything is now as it was."""
        torch.set_default_device(None)
        for (read, write), value in zip(_switches(), self._values, strict=True):
            if read() != value:
                write(value)
        torch.clear_autocast_cache()
        return [read() for read, _ in _switches()] == self._values and _gauges() == self._gauges


def is_profiling_wrapper(function: object) -> bool:
    """Say whether it is the wrapper that torch puts around ``step`` of an optimizer's class.

    torch does that when the first such optimizer is made, and would do so again.
    """
    inner = torch.optim.Optimizer.profile_hook_step.__code__.co_consts
    return type(function) is FunctionType and function.__code__ in inner


def tensor_state(tensor: torch.Tensor) -> object:
    """Give what changes when a library's own tensor is trained, frozen, cast or written to."""
    version = None if tensor.is_inference() else tensor._version
    return version, tensor.dtype, tensor.requires_grad, tensor.is_leaf and tensor.grad is None


@cache
def _switches() -> list[_Switch]:
    pairs: list[_Switch] = [
        (torch.is_grad_enabled, torch.set_grad_enabled),
        (torch.get_default_dtype, torch.set_default_dtype),
        (torch.is_anomaly_enabled, torch.set_anomaly_enabled),
        (torch.is_autocast_cache_enabled, torch.set_autocast_cache_enabled),
        (lambda: sys.float_info.min / 2 == 0, torch.set_flush_denormal),
        (_C._check_sparse_tensor_invariants, _C._set_check_sparse_tensor_invariants),
    ]
    for getter, setter in _JIT_SWITCHES.items():
        if hasattr(_C, getter) and hasattr(_C, setter):
            pairs.append((getattr(_C, getter), getattr(_C, setter)))
    for setter, value in _JIT_EXCHANGES.items():
        if hasattr(_C, setter):
            pairs.append((partial(_exchanged, getattr(_C, setter), value), getattr(_C, setter)))
    for device in _DEVICES:
        pairs += [
            (partial(torch.is_autocast_enabled, device), partial(torch.set_autocast_enabled, device)),
            (partial(torch.get_autocast_dtype, device), partial(torch.set_autocast_dtype, device)),
        ]
    # Those of torch.backends and the like, by their names, since each version has more.
    for name in dir(_C):
        stems = (
            name.replace("_get_", "_set_"),
            name.replace("_get_", "_set_sdp_use_").removesuffix("_sdp_enabled"),
        )
        write = next((getattr(_C, stem) for stem in stems if hasattr(_C, stem)), None)
        if name.startswith("_get_") and write:
            with suppress(Exception):  # it takes arguments, or this build lacks the backend
                if (read := getattr(_C, name))() == read():
                    pairs.append((read, write))
    return pairs


def _exchanged(write: Callable[[Any], Any], other: object) -> Any:
    """Read a switch by setting it, and setting it back."""
    value = write(other)
    write(value)
    return value


def _gauges() -> list[object]:
    library: Any = torch.library
    hooks = getattr(_C._autograd, "_top_saved_tensors_default_hooks", lambda _: None)
    precision = getattr(_C, "_get_fp32_precision_getter", lambda *_: None)
    return [
        *(getattr(_C, name)() for name in _GAUGES if hasattr(_C, name)),
        hooks(True),
        _C._autograd._saved_tensors_hooks_is_enabled(),
        _C._autograd._profiler_enabled(),
        _C._get_deterministic_algorithms_warn_only(),
        [precision("mkldnn", operation) for operation in ("all", "matmul", "conv", "rnn")],
        # These stand for what is registered with the dispatcher.
        [len(getattr(library, name, ())) for name in ("_defs", "_impls", "_keep_alive")],
    ]

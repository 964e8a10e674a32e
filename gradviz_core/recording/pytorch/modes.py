"""torch's private API for listening to its calls: the stack of modes, and the operators' schemas."""

import dis
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from types import CodeType, FrameType
from typing import Any

import torch

_C: Any = torch._C


def _lines_that_look_for_modes(code: CodeType) -> frozenset[int | None]:
    return frozenset(
        instruction.positions.lineno
        for instruction in dis.get_instructions(code)
        if instruction.argval == "has_torch_function" and instruction.positions
    )


# In evaluation these take a quicker way, with other rounding, unless a mode is listening.
FAST_PATHS = {
    id(kind.forward.__code__): _lines_that_look_for_modes(kind.forward.__code__)
    for kind in (torch.nn.MultiheadAttention, torch.nn.TransformerEncoderLayer, torch.nn.TransformerEncoder)
}
# Keeps modes and tensor subclasses from hearing what we read.
unheard: Callable[[], AbstractContextManager[None]] = _C.DisableTorchFunction
# Under torch.jit.trace, whatever we compute would end up in the trace.
is_tracing: Callable[[], bool] = _C._is_tracing
# Calls a function that is written in Python so that a mode hears the calls inside it.
redispatch: Callable[..., Any] | None = getattr(torch.overrides, "redispatch_function", None)


def is_foreign_operator(function: Any) -> bool:
    """Say whether a library registered the function as an operator. Its name may well be one of torch's."""
    return type(function).__module__ == "torch._ops" and not str(function).startswith(("aten.", "prims."))


def modes() -> list[object]:
    return [_C._get_function_stack_at(index) for index in range(_C._len_torch_function_stack())]


def insert_mode(mode: object, position: int) -> None:
    above = [_C._pop_torch_function_stack() for _ in modes()[position:]]
    for item in (mode, *reversed(above)):
        _C._push_on_torch_function_stack(item)


def remove_mode(mode: object) -> int | None:
    """Take the mode off the stack, and give the position that it had.

    Other modes, such as that of ``torch.set_default_device``, may lie on top of it.
    """
    stack = modes()
    position = next((index for index, item in enumerate(stack) if item is mode), None)
    if position is not None:
        for _ in stack[position:]:
            _C._pop_torch_function_stack()
        for item in stack[position + 1 :]:
            _C._push_on_torch_function_stack(item)
    return position


@cache
def tensor_places(operator: str) -> frozenset[int | str]:
    """Give the positions and keywords at which the operator can take a tensor.

    A number there stands for one.
    """
    tensors: set[int | str] = set()
    counts: set[int | str] = set()
    for schema in _C._jit_get_schemas_for_operator(f"aten::{operator}"):
        kinds = [str(argument.type).removeprefix("Optional[").rstrip("]") for argument in schema.arguments]
        # TorchScript has overloads for plain numbers and for containers too.
        if "Tensor" in kinds and not any(kind.startswith("Dict") for kind in kinds):
            for position, (argument, kind) in enumerate(zip(schema.arguments, kinds, strict=True)):
                places = {argument.name} if argument.kwarg_only else {argument.name, position}
                if kind == "Tensor":
                    tensors.update(places)
                elif kind == "int":
                    counts.update(places)
    return frozenset(tensors - counts)


def no_grad_step(caller: FrameType | None) -> int | None:
    """Give 1 if this frame sets the grad mode to enter ``no_grad``, and -1 if to leave it.

    It gives 0 where a reentrant checkpoint does so around its first run, and None for any other switch.
    """
    switch = None
    while caller and caller.f_globals is vars(torch.autograd.grad_mode):
        switch, caller = caller.f_code, caller.f_back
    if caller and caller.f_globals.get("__name__") == "torch.utils.checkpoint":
        return 0
    return (
        {torch.no_grad.__enter__.__code__: 1, torch.no_grad.__exit__.__code__: -1}.get(switch)
        if switch
        else None
    )


def pass_on(func: Any, args: Any, kwargs: Any) -> Any:
    """Make the call that a mode was given. In a traceback, this frame says that the fault is not ours."""
    return func(*args, **kwargs)

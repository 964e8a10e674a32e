"""The torch function mode, through which every torch call of the recorded thread passes."""

import sys
from types import FunctionType
from typing import Any

import torch

from ..pytorch import autograd, hooks, modes
from ..pytorch.modes import pass_on
from .forward_calls import written_by
from .frames import locals_of, resume_tracing, suspend_tracing, this_thread
from .operands import tensors_among
from .pauses import Pauses
from .timeline import MOST_CALLS
from .watchers import LineWatcher, TraceState

COMPUTING_ATTRIBUTES = frozenset(["data", "T", "mT", "H", "mH", "real", "imag"])
# These give no tensor and change none. They are a third of all calls.
_QUESTIONS = frozenset(["size", "dim", "numel", "is_floating_point", "_set_grad_enabled"])
_is_compiling, _is_dynamo_compiling = torch.compiler.is_compiling, torch.compiler.is_dynamo_compiling


class RecordingMode(torch.overrides.TorchFunctionMode):
    def __init__(self, state: TraceState, pauses: Pauses) -> None:
        self._state = state
        self._pauses = pauses
        self._calls = state.calls
        autograd.hide_from_dynamo(RecordingMode.__torch_function__, pass_on, callees=False)
        autograd.hide_from_dynamo(RecordingMode._record, _with_dropped_arguments)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if _is_dynamo_compiling():
            return pass_on(func, args, kwargs)
        if type(func) is FunctionType:
            kwargs = _with_dropped_arguments(func, args, kwargs)
        # What only makes data, as torch.tensor([1]) does, is not worth a second look at the stack.
        if func is self._pauses.factory and not tensors_among(args):
            return pass_on(func, args, kwargs)
        name = getattr(func, "__name__", "")
        if self._pauses.loop:
            if self._pauses.covers(func, args):
                return pass_on(func, args, kwargs)
        elif name == "_set_grad_enabled" and self._state.timeline.open_call:
            self._calls.note_grad_switch(sys._getframe(1))
            return pass_on(func, args, kwargs)
        elif name in _QUESTIONS or (
            name == "__get__" and getattr(func.__self__, "__name__", "") not in COMPUTING_ATTRIBUTES
        ):
            return pass_on(func, args, kwargs)
        # Tracing our own work would make it three times slower.
        thread = this_thread()
        suspend_tracing(thread)
        try:
            return self._record(func, name, types, args, kwargs)
        finally:
            resume_tracing(thread)

    def _record(self, func: Any, name: str, types: Any, args: Any, kwargs: Any) -> Any:
        state = self._state
        pauses = self._pauses
        values = self._state.values
        # The engine hands its modes to its own threads. Under jit.trace, what we read would be traced.
        if state.timeline.is_other_thread() or modes.is_tracing() or _is_compiling():
            return pass_on(func, args, kwargs)
        if pauses.loop:
            pauses.end()
        if name in ("__get__", "__set__"):
            is_read = name == "__get__"
            name = getattr(func.__self__, "__name__", "")
            if name == "data" and not is_read:
                self._calls.forget(args[0])
            if name not in COMPUTING_ATTRIBUTES or not is_read:
                return pass_on(func, args, kwargs)
        if state.saved_state and (written := written_by(name, args, kwargs)):
            with autograd.unobserved():
                for tensor in written:
                    state.saved_state.before_write(tensor)
        if values and values.is_inside_call:
            return values.call(self, func, name, types, args, kwargs)
        if name in ("backward", "grad"):
            return self._differentiate(func, name, args, kwargs)
        state.timeline.settle()
        result = values.call(self, func, name, types, args, kwargs) if values else pass_on(func, args, kwargs)
        try:
            with modes.unheard():
                # The frames between the author's and ours are torch's.
                if name == "register_hook" and isinstance(sys._getframe(4).f_trace, LineWatcher):
                    hooks.note_tensor_hook(args[0], result)
                if self._calls.note(name, args, kwargs, result, sys._getframe(2), func):
                    state.note_activity()
                    pauses.forward_calls += 1
                    if pauses.forward_calls > MOST_CALLS:
                        pauses.for_size()
        except Exception:
            state.has_failed = True
        return result

    def _differentiate(self, func: Any, name: str, args: Any, kwargs: Any) -> Any:
        if name == "backward" and not kwargs.get("create_graph"):
            return pass_on(func, args, kwargs)
        with modes.unheard():
            call = self._calls.open(name, args)
        results = ()
        try:
            results = pass_on(func, args, kwargs)
            return results
        finally:
            with modes.unheard():
                self._calls.close(call, tensors_among([results]))


def _with_dropped_arguments(func: FunctionType, args: Any, kwargs: Any) -> Any:
    """Give the keyword arguments, with those that the function left out read back from its frame.

    A few of torch's functions forget an argument when they call a mode, as l1_loss does its weight.
    """
    code = func.__code__
    named = code.co_varnames[min(len(args), code.co_argcount) : code.co_argcount + code.co_kwonlyargcount]
    # backward() and grad() leave out what they have already folded into other arguments.
    if len(kwargs) >= len(named) or func.__module__ == "torch.autograd":
        return kwargs
    caller = sys._getframe(2).f_back  # between lie the mode and handle_torch_function()
    given = locals_of(caller) if caller and caller.f_code is code else {}
    return {name: given[name] for name in named if name in given} | kwargs

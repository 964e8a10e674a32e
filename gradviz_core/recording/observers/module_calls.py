"""Each call of a module, with what went in and came out.

The tracer reports the calls. torch's global module hooks could too, but ``torch.compile`` warns of those.
"""

import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any

import torch

from ..pytorch import autograd
from ..pytorch.containers import glance, is_tensor
from ..pytorch.transforms import unwrapped
from .events import SeenModuleCall
from .forward_calls import ForwardCallObserver
from .module_states import ModuleStates
from .names import PastNames, module_tensors, submodules
from .timeline import Timeline


class ModuleCallObserver:
    """The notes on each call of a module. Use it where no mode hears what it reads."""

    def __init__(self, timeline: Timeline, calls: ForwardCallObserver, past: PastNames) -> None:
        self._timeline = timeline
        self._calls = calls
        self._past = past
        self._states = ModuleStates(calls)
        self._paths: dict[int, tuple[weakref.ref[torch.nn.Module], dict[int, str]]] = {}
        self._listed: set[SeenModuleCall] = set()  # the running calls in which those were read

    def enter(self, module: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> SeenModuleCall | None:
        """Note that a module's call begins, and give it. It gives None if that is not a call of its own."""
        caller, module = self._timeline.module_call, autograd.uncompiled(module)
        if caller and caller.module and caller.module() is module and not caller.gradient:
            return None  # inside its own compiled wrapper, or recursion
        call = SeenModuleCall(caller, weakref.ref(module), type(module).__name__, caller)
        while call.owner and not (path := self._path_in(call.owner, module)):
            call.owner = call.owner.caller
        if call.owner:
            call.path = path
            call.owner.called[path] = None
        elif caller and isinstance(module, torch.fx.GraphModule):
            return None  # what compile made of the caller
        elif caller:
            call.kind = _wrapped_function(module) or call.kind
        arguments: list[tuple[int | str, Any]] = [*enumerate(args), *kwargs.items()]
        for key, argument in arguments:
            if not caller and type(argument) in (int, float):  # such as a temperature
                call.numbers.append((key, type(argument).__name__))
            # A model's inputs may lie deeper, as in a batch object.
            for way, value in glance(argument, (key,), 1 if caller else 3):
                if is_tensor(value):
                    seen = self._calls.seen(value)
                    call.inputs.append((way, seen))
                    if not caller:
                        seen.name = seen.name or self._past.of(value)
        self._timeline.settle()
        self._timeline.module_call = call
        return call

    def leave(self, call: SeenModuleCall, result: object) -> None:
        results = [unwrapped(value) for _, value in glance(result, ()) if is_tensor(value)]
        for tensor in results:
            # A view whose base was changed in place gets its new node when it is next read: make that now.
            if autograd.base_of(tensor) is not None:
                with suppress(RuntimeError):
                    tensor.grad_fn  # noqa: B018
        self._note_state(call)  # Only now does a lazy module have its parameters.
        inputs = [seen for _, seen in call.inputs]
        made = [tensor for tensor in results if tensor.requires_grad or not _is_kept_by(call, tensor)]
        self._calls.note_unheard(inputs + (call.state.parameters if call.state else []), made)
        call.outputs = list(map(self._calls.seen, results))
        call.gives_tensors = all(map(is_tensor, result)) if type(result) is tuple else is_tensor(result)
        if call.outputs and all(seen in inputs for seen in call.outputs):  # such as Identity
            if call.caller:
                call.caller.passing.append(call)
            else:
                call.outputs[0].passed_through = call
        self._timeline.settle()
        if call.caller:
            call.caller.products += call.products
        else:
            self._calls.settle_strangers()
        self._timeline.module_call = call.caller
        self._listed.discard(call)

    def note_running(self) -> None:
        """Note the state of each module that is running, since a pause may last past its return."""
        call = self._timeline.module_call
        while call:
            self._note_state(call)
            call = call.caller

    def _note_state(self, call: SeenModuleCall) -> None:
        if call.module and (module := call.module()) is not None:
            call.state = self._states.of(module, is_owned=call.owner is not None)

    def _path_in(self, call: SeenModuleCall, module: torch.nn.Module) -> str:
        if not call.module or (outer := call.module()) is None:
            return ""
        ref, paths = self._paths.get(id(outer), (None, {}))
        path = paths.get(id(module)) if ref is call.module else None
        # A model can be rebuilt between calls, and a module can make a child just before it calls it.
        if path is None:
            is_outdated = call not in self._listed or call is self._timeline.module_call
        else:
            is_outdated = not _holds(outer, path, module)
        if is_outdated:
            self._listed.add(call)
            paths = {id(inner): path for path, inner in reversed(list(submodules(outer)))}
            self._paths[id(outer)] = call.module, paths
        return paths.get(id(module), "").replace("_orig_mod.", "").removesuffix("._orig_mod")


def _is_kept_by(call: SeenModuleCall, tensor: torch.Tensor) -> bool:
    """Say whether a tensor is an attribute of the module, as a table that an earlier call cached is."""
    module = call.module() if call.module else None
    return module is not None and any(value is tensor for value in vars(module).values())


def _wrapped_function(module: torch.nn.Module) -> str:
    """Give the name of the function that the module only stands for, or nothing.

    Some libraries make a class of module for a function, only so that it can be swapped for a kernel.
    """
    held = []
    with suppress(ValueError):  # an empty cell
        held = [cell.cell_contents for cell in getattr(type(module).forward, "__closure__", None) or ()]
    names = [value.__name__ for value in held if type(value) is FunctionType]
    is_bare = len(names) == 1 and not any(module_tensors(module))
    return names[0] if is_bare and names[0].isidentifier() and names[0] != "forward" else ""


def _holds(outer: Any, path: str, module: torch.nn.Module) -> bool:
    for name in path.split("."):
        outer = autograd.children_of(outer).get(name)
    return outer is module

"""Noting the names that won't last: a function's locals, and variables that are bound again."""

import weakref
from types import FrameType
from typing import Any

import torch

from ..pytorch import autograd
from ..pytorch.containers import is_tensor
from ..pytorch.transforms import unwrapped
from .frames import locals_of
from .names import PastNames, module_tensors, named_values
from .tensor_identity import TensorIdentities
from .timeline import Timeline
from .values import ValueObserver


class VariableObserver:
    def __init__(self, timeline: Timeline, past: PastNames, identities: TensorIdentities) -> None:
        self._timeline = timeline
        self._past = past
        self._identities = identities
        self._called: dict[int, weakref.ref[Any]] = {}

    def note_assigned(
        self,
        frame: FrameType,
        names: list[str],
        frame_nr: int,
        made_nodes: bool,
        values: ValueObserver | None,
    ) -> None:
        variables = locals_of(frame)
        for name in names:
            if not is_tensor(tensor := variables.get(name)) or not name.strip("_") or name.startswith("__"):
                continue
            assert tensor is not None
            tensor = unwrapped(tensor)
            is_new = made_nodes and not self._past.of(tensor)  # as against one more name for an old view
            self._past.note(name, tensor, rename=True)
            with autograd.unobserved():
                if is_new:
                    self._identities.note_new(tensor)
                if values:
                    values.note_variable(name, tensor, frame_nr)
            if not (identity := self._identities.find(tensor)) or not (seen := identity.seen):
                continue
            if name not in seen.variables:
                seen.variables += (name,)
            if seen.maker and name not in seen.maker.variables:
                seen.maker.variables += (name,)
            if seen.is_data and not self._timeline.module_call:
                seen.name = seen.name or name
                seen.maker = None  # however it was prepared, it is an input

    def note_locals(self, frame: FrameType) -> dict[str, Any]:
        code = frame.f_code
        variables = {name: value for name, value in locals_of(frame).items() if name not in ("self", "ctx")}
        arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        # A forward() binds one value after another to "x", which is no name for an output.
        names_outputs = code.co_name not in ("forward", "backward")
        # Nor is the variable of its loop over layers a name for the last of them.
        is_outside = names_outputs and not self._timeline.module_call
        named = variables
        if not is_outside:
            named = {name: value for name, value in variables.items() if is_tensor(value)}
        # Backwards, so that the best name is the last one noted.
        for name, value, direct in reversed(list(named_values(named))):
            rename = names_outputs and name.partition(".")[0].partition("[")[0] not in arguments
            self._past.note(name, value, rename=rename, variable=direct and names_outputs)
        return variables

    def note_module(self, module: torch.nn.Module) -> None:
        """Note the paths of a module's parameters, which it gives them even if no variable holds it."""
        known = self._called.get(id(module))
        if not known or known() is not module:
            self._called[id(module)] = weakref.ref(module)
            for name, tensor in module_tensors(module):
                self._past.note(name, tensor, rename=False)

"""A module's settings and parameters, read again only when they have changed."""

import inspect
import weakref
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import torch

from ...graph.model import ModuleSetup
from ..pytorch import autograd
from .events import ModuleState
from .forward_calls import ForwardCallObserver
from .frames import key_of
from .names import module_tensors

_MOST_CHARS = 200
_MOST_SETTINGS = 24


class _Known(NamedTuple):
    ref: "weakref.ref[torch.nn.Module]"
    state: ModuleState
    settings: dict[str, object]
    has_paths: bool


class ModuleStates:
    def __init__(self, calls: ForwardCallObserver) -> None:
        self._calls = calls
        self._known: dict[int, _Known] = {}

    def of(self, module: torch.nn.Module, *, is_owned: bool) -> ModuleState:
        """Give the module's state as it is now.

        It has no paths if the module ran inside its owner, since they are among the owner's.
        """
        parameters = list(map(self._calls.seen, _parameters(module)))
        known, attributes = self._known.get(id(module)), vars(module)
        if (
            known
            and known.ref() is module
            and (is_owned or known.has_paths)
            and known.state.parameters == parameters
            and all(attributes.get(name) is value for name, value in known.settings.items())
        ):
            return known.state
        kind: Any = type(module)
        settings = _settings(module)
        setup = ModuleSetup(
            _description(module),
            tuple((name, repr(value)) for name, value in settings.items()),
            _defined_in(kind),
        )
        tensors = () if is_owned else module_tensors(module)
        paths = {self._calls.seen(tensor).identity: path for path, tensor in tensors}
        state = ModuleState(setup, parameters, paths, _arguments(kind))
        self._known[id(module)] = _Known(weakref.ref(module), state, settings, not is_owned)
        return state


def _parameters(module: torch.nn.Module) -> list[torch.Tensor]:
    """Give what ``module.parameters()`` would, which takes several times as long."""
    modules = [module]
    entered = {key_of(module)}
    parameters = {}
    for inner in modules:
        for tensor in autograd.own_parameters(inner):
            if tensor is not None:
                parameters[key_of(tensor)] = tensor
        for _, child in autograd.children_of(inner).items():
            if child is not None and key_of(child) not in entered:
                entered.add(key_of(child))
                modules.append(child)
    return list(parameters.values())


def _settings(module: torch.nn.Module) -> dict[str, object]:
    """Give its public numbers.

    Text could be a path or a secret, so it counts only if the class declares it.
    """
    declared = getattr(type(module), "__constants__", ())

    def is_setting(name: str, value: Any) -> bool:
        if type(value) is tuple:
            return 0 < len(value) <= 8 and all(type(item) in (int, float) for item in value)
        return type(value) in (int, float, bool) or (type(value) is str and name in declared)

    settings = [
        (name, value)
        for name, value in vars(module).items()
        if name[:1] != "_" and name != "training" and is_setting(name, value)
    ]
    return dict(settings[:_MOST_SETTINGS])


def _defined_in(kind: type) -> str:
    """Give the name of the class's Python module. A loader may have made one up from a path."""
    name = getattr(kind, "__module__", "")
    return name if type(name) is str and all(map(str.isidentifier, name.split("."))) else ""


def _description(module: torch.nn.Module) -> str:
    with suppress(Exception):  # the author's code never called it
        return autograd.ADDRESS.sub("", module.extra_repr())[:_MOST_CHARS]
    return ""


@cache
def _arguments(kind: Any) -> tuple[str, ...]:
    with suppress(AttributeError, TypeError, ValueError):
        named = inspect.signature(kind.forward).parameters.values()
        return tuple(argument.name for argument in named if argument.kind <= argument.POSITIONAL_OR_KEYWORD)[
            1:
        ]
    return ()

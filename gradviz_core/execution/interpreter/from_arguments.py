"""Building and calling a documented object with the arguments that ``autodoc_arguments`` gives it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch

from ...graph.model import ExampleGraph
from ...recording.observers.recorder import Recorder
from ...recording.pytorch.containers import is_module, tensors_in
from . import signatures
from .documented_call import Callee, DocumentedCall, GradientRefusedError
from .example_graph import no_figure
from .meta_device import copy_on_meta, is_on_meta, weights_on_meta
from .signatures import MissingArgumentsError, Parameters

_NO_MODULE = "it has no example, takes no tensor and returns no module"


class FromArguments:
    def __init__(
        self,
        target: Any,
        name: str,
        given: Mapping[str, str],
        variables: dict[str, Any],
        recorder: Recorder,
    ) -> None:
        """``given`` has the code of each argument."""
        self._target, self._name, self._given = target, name, given
        self._variables, self._recorder = variables, recorder
        self._is_function = not inspect.isclass(target) or issubclass(target, torch.autograd.Function)
        if inspect.isclass(target) and self._is_function:
            self._own = Callee.of_function(target).parameters
        else:
            self._own = signatures.constructor_parameters(target)
        self._kind = signatures.returned_class(target) if self._is_function else target
        # The names that any of its signatures has. A function tells those of its module only once it has run.
        self.taken = {*signatures.taken(self._own, given), *signatures.taken(self._known_inputs(), given)}
        self.doing = ""  # the code that ran last, for a message
        self._was_on_meta = False

    def _known_inputs(self) -> Parameters:
        kind = self._kind
        is_known = kind and (not self._is_function or issubclass(kind, torch.nn.Module))
        return signatures.call_parameters(kind) if kind and is_known else ()

    def graph_of(self, instance: Any, code: str, refused: Sequence[str]) -> ExampleGraph:
        """Give the graph of an instance that the example has built with this code."""

        def attempt(on_meta: bool) -> ExampleGraph:
            self._was_on_meta = on_meta and is_module(instance)
            return self._called(copy_on_meta(instance) if self._was_on_meta else instance, code)

        return self._on_any_device(attempt, refused)

    def graph(self, refused: Sequence[str]) -> ExampleGraph:
        """Give the graph of a new instance, or a function's. ``refused`` gets what the code is kept from."""
        if not self._is_function and not any("__call__" in vars(base) for base in self._target.__mro__):
            return no_figure("no example", "it has no example, and its instances can't be called")
        if lacking := signatures.missing(self._own, self._given):
            raise MissingArgumentsError([*lacking, *signatures.missing(self._known_inputs(), self._given)])
        names = signatures.taken(self._own, self._given)
        values = {}
        if self._is_function:
            values = self._values(names)
            if tensors_in(values):
                code = self._code(names)
                call = self._call(
                    Callee.of_function(self._target), *signatures.bound(self._own, values), code
                )
                if is_module(call.result):
                    return self._called(call.result, code)
                return call.graph(f"Made with {signatures.public_code(code)}.")
            if self._kind and not issubclass(self._kind, torch.nn.Module):
                return no_figure("no example", _NO_MODULE)
        elif lacking := signatures.missing(self._known_inputs(), self._given):
            raise MissingArgumentsError(lacking)
        return self._on_any_device(partial(self._built, names, values), refused)

    def _code(self, names: Sequence[str]) -> str:
        return f"{self._name}({signatures.as_written(names, self._given)})"

    def _on_any_device(self, attempt: Callable[[bool], ExampleGraph], refused: Sequence[str]) -> ExampleGraph:
        """Try it on the meta device, and then on the CPU if data could make a difference."""
        if {"values", "grads"}.isdisjoint(self._recorder.asked):
            try:
                return attempt(True)
            except (MissingArgumentsError, GradientRefusedError):
                raise
            except Exception:
                if not self._was_on_meta or refused:
                    raise
        return attempt(False)

    def _built(self, names: Sequence[str], made: dict[str, Any], on_meta: bool) -> ExampleGraph:
        """Build it and give the graph of its call. ``made`` has the arguments whose code has run already."""
        self._was_on_meta = on_meta
        with weights_on_meta() if on_meta else nullcontext():
            instance, code = self._instance(self._values([name for name in names if name not in made]) | made)
        if self._is_function and not is_module(instance):
            return no_figure("no example", _NO_MODULE)
        return self._called(instance, code)

    def _instance(self, values: dict[str, Any]) -> tuple[Any, str]:
        """Give the object and the code that built it. Its ``**kwargs`` get what an error asks for."""
        args, kwargs = signatures.bound(self._own, values)
        self.doing = self._code(list(values))
        try:
            return self._target(*args, **kwargs), self.doing
        except TypeError as error:
            asked = [name for name in signatures.missing_in(error) if name not in values]
            if not asked or not any(own.kind is own.VAR_KEYWORD for own in self._own):
                raise
        self.taken.update(name for name in asked if name in self._given)
        if lacking := [name for name in asked if name not in self._given]:
            raise MissingArgumentsError(lacking)
        return self._instance(values | self._values(asked))

    def _called(self, instance: Any, code: str) -> ExampleGraph:
        callee = Callee.of_method(instance)
        parameters = callee.parameters
        names = signatures.taken(parameters, self._given)
        self.taken.update(names)
        if lacking := signatures.missing(parameters, self._given):
            raise MissingArgumentsError(lacking)
        # Training would need a batch for each batch norm, and may drop whole blocks at random.
        is_network = is_module(instance) and any(list(layer.parameters()) for layer in instance.children())
        if is_network:
            instance.eval()
        code = f"{code}{'.eval()' if is_network else ''}({signatures.as_written(names, self._given)})"
        self._was_on_meta = is_on_meta(instance)
        with torch.device("meta") if self._was_on_meta else nullcontext():
            args, kwargs = signatures.bound(parameters, self._values(names))
            call = self._call(callee, args, kwargs, code)
        return call.graph(f"Made with {signatures.public_code(code)}.")

    def _call(self, callee: Callee, args: list[Any], kwargs: dict[str, Any], code: str) -> DocumentedCall:
        self.doing = code
        return DocumentedCall(callee, args, kwargs, {}, self._recorder)

    def _values(self, names: Sequence[str]) -> dict[str, Any]:
        values = {}
        for name in names:
            self.doing = signatures.as_written([name], self._given)
            values[name] = eval(self._given[name], self._variables)
        return values

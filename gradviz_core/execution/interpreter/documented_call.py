"""Making one call of a documented object so that it has a graph, from its arguments to its result."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import torch

from ...graph.model import ExampleGraph
from ...picture.text import listing
from ...recording.capture.capture import Capture
from ...recording.capture.implicit_backward import Surroundings, with_gradients
from ...recording.capture.outputs import Value, grad_fn, name_outputs, outputs_in
from ...recording.observers.frames import untraced
from ...recording.observers.names import Names
from ...recording.observers.recorder import Recorder
from ...recording.pytorch import autograd
from ...recording.pytorch.containers import is_module, is_tensor, spell, tensors_in
from .example_graph import example_graph, no_figure, without_copies
from .signatures import constructor_parameters

_MOST_NUMBERS = 4  # in a tuple that is a setting
_ALONE = Surroundings(may_fork=False, is_last=lambda: True)  # an example is a context of its own
# Nobody trains the arguments with such a word in their name, and torch refuses a gradient for some.
_GIVEN = re.compile(r"(?:^|[\W_])(?:(?:target|label|mask|weight)s?|true|truth|gt|running)(?:$|[\W_\d])", re.I)
_ABOUT_GRADIENT = re.compile(r"requires?[ _]grad|not differentiable|derivative for|leaf variables", re.I)


class GradientRefusedError(Exception):
    """The call failed for the gradient that we gave its arguments. The message names them."""


def _is_autograd_function(value: object) -> bool:
    return inspect.isclass(value) and issubclass(value, torch.autograd.Function)


def _is_numbers(value: object) -> bool:
    items = value if type(value) is tuple else (value,)
    return 0 < len(items) <= _MOST_NUMBERS and all(type(item) in (int, float) for item in items)


class Callee(NamedTuple):
    function: Callable[..., Any]
    title: str
    owner: Any  # the instance, or else the function or class itself
    is_other_method: bool = False  # than the one that a call of the instance runs

    @classmethod
    def of_function(cls, target: Any) -> "Callee":
        """Give the callee for a function, or for the class of an autograd Function."""
        function = target.apply if _is_autograd_function(target) else target
        return cls(function, getattr(target, "__name__", type(target).__name__), target)

    @classmethod
    def of_method(cls, instance: Any, name: str = "__call__") -> "Callee":
        kind = type(instance).__name__
        if name in ("__call__", "forward"):
            return cls(instance if name == "__call__" else instance.forward, kind, instance)
        return cls(getattr(instance, name), f"{kind}.{name}", instance, is_other_method=True)

    @property
    def parameters(self) -> list[inspect.Parameter]:
        function, skipped = self.function, 0
        if is_module(function):
            function = self.owner.forward
        elif _is_autograd_function(self.owner):
            function = self.owner.forward
            if self.owner.setup_context is torch.autograd.Function.setup_context:  # it takes ctx first
                skipped = 1
        with suppress(TypeError, ValueError):
            return list(inspect.signature(function).parameters.values())[skipped:]
        return []


class _CopiedLeaf(NamedTuple):
    """An argument that has a gradient. The call gets a copy of the leaf, since it may write to it."""

    name: str
    leaf: torch.Tensor
    node: Any  # of the copy
    is_ours: bool  # The example gave it no gradient.


class DocumentedCall:
    def __init__(
        self,
        callee: Callee,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        variables: Mapping[str, Any],
        recorder: Recorder,
    ) -> None:
        """Make the call, once."""
        self._callee, self._variables, self._recorder = callee, variables, recorder
        self._copies: list[_CopiedLeaf] = []
        self._has_casts = any(map(torch.is_autocast_enabled, ("cpu", "cuda")))
        names = _argument_names(callee, args, variables)
        given = {**dict(zip(names, args, strict=True)), **kwargs}
        with _by_itself(recorder), torch.inference_mode(False), torch.enable_grad():
            with autograd.unobserved():
                learning = _learning(given, callee.owner)
                values = {name: self._cut_off(value, (name,), learning) for name, value in given.items()}
            self._values = values

            def call() -> Any:
                return callee.function(*map(values.get, names), **{name: values[name] for name in kwargs})

            try:
                self.result = call() if is_module(callee.function) else _module_for(callee, call)(**values)
            except RuntimeError as error:
                ours = [copy.name for copy in self._copies if copy.is_ours]
                if ours and _ABOUT_GRADIENT.search(str(error)):
                    raise GradientRefusedError(listing(ours)) from error
                raise

    def _cut_off(self, value: Any, path: tuple[int | str, ...], learning: set[str]) -> Any:
        """Give the argument without what the example did to it before, and with a gradient if it is due."""
        if type(value) in (list, tuple):
            items = (self._cut_off(item, (*path, index), learning) for index, item in enumerate(value))
            return type(value)(items)
        if type(value) is dict:
            return {key: self._cut_off(item, (*path, str(key)), learning) for key, item in value.items()}
        if not is_tensor(value) or isinstance(value, torch.nn.Parameter):
            return value
        leaf = value.detach().clone() if value.is_inference() else value.detach()
        if not value.requires_grad and spell(path) not in learning:
            return leaf
        copy = leaf.requires_grad_().clone()
        self._copies.append(_CopiedLeaf(spell(path), leaf, copy.grad_fn, not value.requires_grad))
        return copy

    @untraced
    def graph(self, made_with: str = "") -> ExampleGraph:
        """Give the call's graph, or a stand-in that says why it has none. ``made_with`` is for the reader."""
        with autograd.unobserved():
            nodes = {grad_fn(tensor) for _, tensor in outputs_in(self.result)}
            if not nodes:
                return no_figure("no graph", "the call gives no tensor")
            if not nodes - {None, *(copy.node for copy in self._copies)}:
                if nodes != {None}:
                    return no_figure("no graph", "the call gives its argument back")
                if self._copies:
                    return no_figure("no graph", "the call has no graph, even where its inputs require grad")
                return no_figure("no graph", "the call has no graph, and no float tensor to give it one")
            capture = self._capture()
        operations = capture.walk.operations
        used = [copy for copy in self._copies if copy.node in operations]
        graph = with_gradients(capture, self._recorder, _ALONE)
        graph = without_copies(graph, {operations[copy.node]: copy.name for copy in used})
        changed = [copy.name for copy in used if copy.is_ours]
        title, numbers, chosen = self._callee.title, self._numbers(), self._chosen()
        return example_graph(graph, title, made_with, numbers, chosen, changed, has_casts=self._has_casts)

    def _numbers(self) -> dict[str, str]:
        """Give the arguments that are numbers, with those that the call left at their default."""
        values = {own.name: own.default for own in self._callee.parameters} | self._values
        return {name: repr(value) for name, value in values.items() if _is_numbers(value)}

    def _chosen(self) -> set[str]:
        """Give the names of the numbers that are not the defaults of the call or of the constructor."""
        owner, parameters, values = self._callee.owner, self._callee.parameters, dict(self._values)
        if is_module(owner):
            parameters += constructor_parameters(type(owner))
            values = vars(owner) | values
        given = (own for own in parameters if _is_numbers(values.get(own.name)))
        return {own.name for own in given if not _is_numbers(own.default) or own.default != values[own.name]}

    def _capture(self) -> Capture:
        named = {**self._values, "result" if "output" in self._values else "output": self.result}
        for name, value in self._variables.items():
            if value is self._callee.owner:
                named.setdefault(name, value)
        names = Names(named, self._recorder.past)
        names.prefer({id(copy.leaf): copy.name for copy in self._copies})
        # An argument that was changed in place is the result too, and would give it its name.
        outputs = name_outputs(Value(self.result, (list(named)[len(self._values)],)), names, named)
        return Capture(outputs, names, self._recorder, self._recorder.asked)


@contextmanager
def _by_itself(recorder: Recorder) -> Iterator[None]:
    """Have the recorder take the call for an outermost one, even if another module makes it."""
    timeline = recorder.timeline
    untraced(recorder.pauses.end)()
    timeline.settle()
    outer, timeline.module_call = timeline.module_call, None
    try:
        yield
    finally:
        timeline.settle()
        timeline.module_call = outer


def _module_for(callee: Callee, call: Callable[[], Any]) -> torch.nn.Module:
    """Give a module that makes the call, and has the layers and weights of the callee's owner.

    So a function or a method is recorded as a model is: with a name, named inputs, and all that it computes.
    """

    def forward(self: object, /, **arguments: Any) -> Any:
        return calls[0]()

    calls = [call]  # A module whose forward() holds one function would be named after that.
    home = getattr(callee.owner, "__module__", None) or "torch"
    module: torch.nn.Module = type(
        callee.title, (torch.nn.Module,), {"forward": forward, "__module__": home}
    )()
    if is_module(callee.owner):
        autograd.share_members(module, callee.owner)
    return module


def _learning(given: Mapping[str, Any], owner: Any) -> set[str]:
    """Give the names of the tensors that get a gradient. If there would be none, the first float does."""
    tensors = tensors_in(dict(given))
    floats = [spell(path) for path, tensor in tensors if tensor.is_floating_point() or tensor.is_complex()]
    # One tensor may be given twice.
    floats += [name for name, value in given.items() if is_tensor(value) and value.is_floating_point()]
    learning = {name for name in floats if not _GIVEN.search(name)}
    held = [*(owner.parameters() if is_module(owner) else ()), *(tensor for _, tensor in tensors)]
    return learning if learning or any(tensor.requires_grad for tensor in held) else set(floats[:1])


def _argument_names(callee: Callee, args: Sequence[Any], variables: Mapping[str, Any]) -> list[str]:
    """Give a name for each positional argument, from the signature.

    Where that has none, its variable in the example serves.
    """
    names = [own.name for own in callee.parameters if own.kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD]
    for value in args[len(names) :]:
        held = (name for name in variables if variables[name] is value and name[0] != "_")
        names.append(next((name for name in held if name not in names), f"input{len(names) + 1}"))
    return names[: len(args)]

"""The graph of code that raised an error on purpose.

An error in the backward pass is at a node of the graph. A call that failed in the forward pass made no node,
so one that stands in for it is recorded afterwards, with the same arguments, module and line.
"""

import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

import torch
from msgspec.structs import replace

from ...errors import GradvizError
from ...graph.model import Graph, Recorded
from ..observers.backward_pass import error_text, without_places
from ..observers.frames import locals_of, untraced
from ..observers.names import Names
from ..observers.operands import tensors_among
from ..observers.recorder import Recorder
from ..observers.timeline import Moment
from ..pytorch import autograd, modes
from .capture import Capture
from .failed_layer import failed_layer
from .outputs import Value, name_outputs

_MOST_CHARS = 800
_MOST_SHAPES = 4


class _StandIn(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: torch.Tensor) -> torch.Tensor:
        return torch.empty((), device="cpu")


class ExpectedError:
    def __init__(self, kind: str, recorder: Recorder) -> None:
        self._kind, self._recorder = kind, recorder
        self._error: BaseException | None = None
        self._moment = Moment(None, None, None)

    @contextmanager
    def catching(self) -> Iterator[None]:
        with self._recorder.noting_errors():
            try:
                yield
            except GradvizError:
                raise
            except Exception as error:
                if self._kind not in (kind.__name__ for kind in type(error).__mro__):
                    error.add_note(f'The "raises" option expects {self._kind}, not {type(error).__name__}.')
                    raise
                self._error, self._moment = error, self._recorder.moment_of(error)
            else:
                raise GradvizError(
                    f'The "raises" option expects {self._kind}, but the code raised nothing. Correct the '
                    "code, or remove the option."
                )

    @untraced
    def graph(self, variables: Mapping[str, Any], asked: Sequence[Recorded]) -> Graph:
        error, recorder = self._error, self._recorder
        assert error
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        own = [frame for frame in frames if recorder.tracer.is_authors(frame.f_code)]
        variables = {**(locals_of(own[0]) if own else {}), **variables}
        names = Names(variables, recorder.past)
        message = without_places(" ".join(f"{type(error).__name__}: {error}".split())).rstrip(":")
        if len(message) > _MOST_CHARS:
            message = f"{message[:_MOST_CHARS]} [...]"
        layer = failed_layer(error, variables)
        text = f"{message.removesuffix('.')}.\n{layer}" if layer else message

        passes = recorder.gradients.passes
        if passes and passes[-1].error == error_text(error) and (roots := _roots(frames)):
            with autograd.unobserved():
                chosen = Value(roots[0] if len(roots) == 1 else roots)
                graph = Capture(name_outputs(chosen, names, variables), names, recorder, asked).graph
            if any("raised" in node.marks for node in graph.nodes):
                return replace(graph, error=text)
        with autograd.unobserved():
            name, tensors = _failed_call(frames, own)
            shapes = [str(autograd.shape_of(tensor)) for tensor in tensors[:_MOST_SHAPES]]
        result = self._stand_in(name, tensors)
        with autograd.unobserved():
            graph = Capture([(type(error).__name__, result)], names, recorder, asked).graph
        return replace(_as_failed(graph, ", ".join(shapes)), error=text)

    def _stand_in(self, name: str, tensors: list[torch.Tensor]) -> torch.Tensor:
        timeline, mode = self._recorder.timeline, self._recorder.mode

        def call(*given: torch.Tensor) -> Any:
            return _StandIn.apply(*given)  # type: ignore[no-untyped-call]

        call.__name__ = name
        timeline.settle()
        outside = timeline.module_call, timeline.line
        timeline.module_call, timeline.line = self._moment.module_call, self._moment.line
        try:
            with modes.unheard():
                result: torch.Tensor = mode.__torch_function__(call, (), tensors)
            return result
        finally:
            timeline.module_call, timeline.line = outside


def _torch_calls(frames: Sequence[FrameType]) -> Iterator[tuple[str, Sequence[Any]]]:
    for given in (locals_of(frame) for frame in frames if frame.f_code is modes.pass_on.__code__):
        yield getattr(given["func"], "__name__", "call"), [*given["args"], *given["kwargs"].values()]


def _roots(frames: Sequence[FrameType]) -> list[torch.Tensor]:
    starts = (arguments[:1] for name, arguments in _torch_calls(frames) if name in ("backward", "grad"))
    return tensors_among(next(starts, ()))


def _failed_call(frames: list[FrameType], own: list[FrameType]) -> tuple[str, list[torch.Tensor]]:
    """Give the name and the tensors of the torch call that failed.

    Without one, the tensors are those of a module that refused its input, or the latest of the author's.
    """
    starts = [at for at, frame in enumerate(frames) if frame in own or frame.f_code is autograd.MODULE_CALL]
    innermost = starts[-1] if starts else 0
    if torch_call := next(_torch_calls(frames[innermost:]), None):
        name, arguments = torch_call
        # The mode would take the bare name for a backward pass that makes a graph.
        name = f"__{name}__" if name in ("backward", "grad") else name.strip("_")
        return name, tensors_among(arguments)
    for frame in (frames[at] for at in reversed(starts)):
        given = locals_of(frame)
        if frame.f_code is autograd.MODULE_CALL:
            return "raise", tensors_among([*given["args"], *given["kwargs"].values()])
        if made := [tensor for tensor in tensors_among(given.values(), 0) if tensor.grad_fn is not None]:
            return "raise", [max(made, key=lambda tensor: autograd.sequence_nr(tensor.grad_fn) or 0)]
    return "raise", []


def _as_failed(graph: Graph, shapes: str) -> Graph:
    """Give the graph with the call's name on the stand-in, and without what was made up for its result."""
    assert graph.forward
    nodes, forward = list(graph.nodes), graph.forward
    nodes[0] = replace(nodes[0], shape=None, marks=("raised",), values=(), flags=None)
    for edge in graph.edges:
        if edge.head == 0 and (number := nodes[edge.tail].forward_call) is not None:
            name = forward.calls[number].name
            attrs = (("given", shapes),)
            nodes[edge.tail] = replace(nodes[edge.tail], name=name, attrs=attrs, marks=("raised",), values=())
    edges = (replace(edge, shape=None) if edge.head == 0 else edge for edge in graph.edges)
    tensors = (replace(tensor, shape=None) if tensor.node == 0 else tensor for tensor in forward.tensors)
    return replace(
        graph, nodes=tuple(nodes), edges=tuple(edges), forward=replace(forward, tensors=tuple(tensors))
    )

"""Recording and walking in the caller's own process, for ``record()``, ``draw()`` and ``make_dot()``."""

import gc
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import FrameType, FunctionType, MethodType
from typing import Any, TypeGuard

import torch
from msgspec.structs import replace

from ...distributions import SITE
from ...errors import GradvizError
from ...graph.model import Graph, Recorded
from ..observers.frames import locals_of, stack_of, untraced
from ..observers.garbage import uncollected
from ..observers.names import GivenNames, Names
from ..observers.recorder import Recorder
from ..pytorch import autograd
from ..pytorch.containers import is_tensor
from ..pytorch.saved_state import SavedState, keeping_random_state
from .add_function_backward import with_function_backward
from .add_gradients import grad_attributes, with_totals
from .add_names import with_names
from .capture import Capture
from .expected_error import ExpectedError
from .failed_layer import failed_layer
from .implicit_backward import Surroundings, with_gradients
from .outputs import Value, choose, is_digraph, is_from_inference, name_outputs, outputs_in
from .panels import compared, titled
from .walk import Walk

_ADVICE = "Pass a tensor, or tensors in tuples, lists, mappings or dataclasses."


_LIBRARIES = (os.path.dirname(os.__file__), str(Path(__file__).parents[2]))


def _is_authors(filename: str) -> bool:
    if filename.startswith("<"):
        return not filename.startswith(("<frozen", "<eval_with_key"))
    path = Path(filename)
    is_installed = any(folder in SITE for folder in path.parts)
    return not is_installed and not any(map(path.is_relative_to, _LIBRARIES))


def thread_recorder() -> Recorder:
    return Recorder.of_this_thread() or Recorder(_is_authors)


def script_recorder() -> Recorder:
    """Give a new recorder for a script that a tool is about to run.

    The code that is running now is the tool's.
    """
    tools = {frame.f_code.co_filename for frame in stack_of(inspect.currentframe())}
    return Recorder(lambda filename: filename not in tools and _is_authors(filename))


@contextmanager
def recording(asked: Sequence[Recorded]) -> Iterator[None]:
    recorder = thread_recorder()
    with recorder.listening(asked), recorder.tracing():
        yield


def callers_process() -> Surroundings:
    return Surroundings(may_fork=sys.platform == "linux")


@contextmanager
def undoing(recorder: Recorder, *given: object) -> Iterator[None]:
    """Put back the random generators, and each module that is called meanwhile or that is ``given``."""
    saved = SavedState()
    for module in untraced(_modules_behind)(given):
        untraced(saved.add)(module)
    try:
        with recorder.saving_modules(saved), keeping_random_state():
            yield
    finally:
        untraced(saved.restore)()


def _modules_behind(values: Sequence[object]) -> list[torch.nn.Module]:
    """Give the modules that these are or name. The recorder hears of none in a method or in compiled code."""
    pending, entered = list(values), set()
    for value in pending:
        if id(value) in entered:
            continue
        entered.add(id(value))
        if isinstance(value, MethodType):
            pending.append(value.__self__)
        elif isinstance(value, partial):
            pending += [value.func, *value.args, *value.keywords.values()]
        elif isinstance(value, FunctionType):
            pending.append(vars(value).get("__wrapped__"))
            if _is_authors(value.__code__.co_filename):
                pending += map(value.__globals__.get, value.__code__.co_names)
                pending += gc.get_referents(*value.__closure__ or ())
    return [value for value in pending if issubclass(type(value), torch.nn.Module)]  # type: ignore[misc]


def variables_of(frame: FrameType) -> dict[str, Any]:
    local = locals_of(frame)
    variables = {**local, **{name: value for name, value in frame.f_globals.items() if name not in local}}
    if "get_ipython" in variables:
        variables.pop("Out", None)  # IPython's history holds every value that was ever shown
    return variables


def is_call(value: object, inputs: Sequence[object]) -> TypeGuard[Callable[..., object]]:
    """Say whether ``draw(value, *inputs)`` asks for a call.

    A forgotten ``()`` or input gets its own message.
    """
    if inputs and not callable(value):
        raise GradvizError(
            "Only a model or a function takes inputs. To draw several tensors, pass a tuple: draw((a, b))."
        )
    if inputs or not callable(value) or is_tensor(getattr(value, "__self__", None)):
        return bool(inputs)
    try:
        inspect.signature(getattr(value, "forward", value)).bind()
    except (TypeError, ValueError):
        return False
    return True


def graph_of_call(
    function: Callable[..., object],
    inputs: Sequence[object],
    variables: Mapping[str, Any],
    allow_empty: bool,
    asked: Sequence[Recorded],
) -> Graph:
    with undoing(thread_recorder(), function, *inputs), recording(asked):
        try:
            value = function(*inputs)
        except Exception as error:
            if note := untraced(failed_layer)(error, variables):
                error.add_note(note)
            raise
        return graph_of(value, variables, allow_empty or _is_from_inference(value), asked)


@untraced
def _is_from_inference(value: object) -> bool:
    with autograd.unobserved():
        return is_from_inference(value)


def graph_of_error(
    function: object,
    inputs: Sequence[object],
    variables: Mapping[str, Any],
    kind: str,
    asked: Sequence[Recorded],
) -> Graph:
    if not callable(function):
        raise GradvizError('"raises" needs code to run: draw(model, x, raises=...) or draw(lambda: ...).')
    with undoing(thread_recorder(), function, *inputs), recording(asked):
        expected = ExpectedError(kind, thread_recorder())
        with expected.catching():
            function(*inputs)
        return expected.graph(variables, asked)


def graph_of_comparison(
    parts: object, outputs: object, variables: Mapping[str, Any], asked: Sequence[Recorded]
) -> Graph:
    if outputs is not None or isinstance(parts, str):
        raise GradvizError('Give "compare" the tensors themselves, and nothing else: draw(compare=(a, b)).')
    panels = titled(parts, "", variables)
    graphs = [
        graph_of_call(part, (), variables, True, asked)
        if is_call(part, ())
        else graph_of(part, variables, True, asked)
        for part in (panel.value for panel in panels.values())
    ]
    return compared(list(panels), graphs)


@untraced
@uncollected()
def graph_of(
    value: object, variables: Mapping[str, Any], allow_empty: bool, asked: Sequence[Recorded] = ()
) -> Graph:
    """Give the value's graph, with what was recorded of it.

    If nothing was, the only gradients are those in ``.grad``.
    """
    if is_digraph(value):
        raise GradvizError("draw() takes the tensors themselves, not a Digraph: draw(y).")
    recorder = Recorder.of_this_thread()
    with autograd.unobserved():
        chosen = choose(Value(value), Value(), (), allow_empty, _ADVICE)
        if not recorder or not _was_recorded([tensor for _, tensor in outputs_in(chosen.value)], recorder):
            names = Names(variables)
            walk = Walk(name_outputs(chosen, names, variables), names)
            graph = with_function_backward(with_names(walk.graph, walk), walk)
            totals = grad_attributes(walk) if "grads" in asked else {}
            if not totals:
                return graph
            recorded = (*graph.recorded, "grads")
            return replace(with_totals(graph, totals), recorded=recorded)
        names = Names(variables, recorder.past)
        capture = Capture(name_outputs(chosen, names, variables), names, recorder, asked)
    return with_gradients(capture, recorder, callers_process())


def _was_recorded(tensors: Sequence[torch.Tensor], recorder: Recorder) -> bool:
    if recorder.state.is_on:
        return True
    for identity in map(recorder.identities.find, tensors):
        if identity and identity.seen and identity.seen.maker:
            return True
    nodes = autograd.operations_behind(tensor.grad_fn for tensor in tensors)
    autograd.keep_freeable(nodes)
    numbers = ((fn, autograd.sequence_nr(fn) or 0) for fn in nodes)
    return any(
        recorder.timeline.at(fn) for fn, number in numbers if number >= recorder.timeline.reached_by_others
    )


@untraced
def torchviz_graph_of(
    value: object, params: Mapping[str, torch.Tensor]
) -> tuple[Graph, dict[int | None, int]]:
    """Give the graph with only the given names, and by node the ``id`` of each tensor that is at hand."""
    for name, tensor in params.items():
        if not is_tensor(tensor):
            raise GradvizError(
                f'params["{name}"] is a {type(tensor).__name__}, not a tensor. '
                "Pass params=dict(model.named_parameters())."
            )
    with autograd.unobserved():
        names = GivenNames(params)
        chosen = choose(Value(value), Value(), (), True, _ADVICE)
        outputs = [(names.of(tensor), tensor) for _, tensor in outputs_in(chosen.value)]
        walk = Walk(outputs, names, as_torchviz=True)
    return walk.graph, {index: id(tensor) for index, tensor in walk.tensors.items()}

"""Running a docstring's example up to its first call of the documented object, and drawing that call.

Examples were not written for us. So they run in an empty folder, and may not change other files, use the
network or start a program.
"""

import importlib
import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from operator import attrgetter
from types import CodeType
from typing import Any, NoReturn

import torch
from msgspec.structs import replace

from ... import machine
from ...cache.checkout import is_inside
from ...graph.model import Graph
from ...graph.secrets import without_secrets
from ...processes import audit, confinement
from ...recording.capture.capture import Capture
from ...recording.capture.implicit_backward import Surroundings, with_gradients
from ...recording.capture.outputs import Value, grad_fn, name_outputs, outputs_in
from ...recording.observers.frames import untraced
from ...recording.observers.names import Names
from ...recording.observers.recorder import Recorder
from ...recording.pytorch import autograd
from ...recording.pytorch.containers import is_module, is_tensor, spell, tensors_in
from ..protocol import Code
from .compile_block import compile_program
from .example_graph import example_graph, no_figure

_GAP = re.compile("\n\n")
_REFUSED = (confinement.NETWORK | confinement.PROGRAMS | confinement.FILES) - {"os.mkdir"}
_ALONE = Surroundings(may_fork=False, is_last=lambda: True)  # an example is a context of its own


class _Reached(BaseException):
    """What ends the example at the call. It is no ``Exception``, which the example might catch."""

    def __init__(self, callee: Callable[[], Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.callee = callee
        self.positional = args
        self.keywords = kwargs


def run_example(example: Code, variables: dict[str, Any], recorder: Recorder) -> Graph:
    """Give the graph of the example's first call of ``example.function``, or a stand-in that says why not."""
    # The recorder takes that call for the author's only if it is made from a line of the example's file.
    body = compile("first_call()", example.filename, "eval")
    scope = {"first_call": partial(_first_call, example, variables, recorder, body)}
    recorder.lines.add(body, "")
    with recorder.tracing(body):
        graph: Graph = eval(body, scope)
    return graph


def _first_call(example: Code, variables: dict[str, Any], recorder: Recorder, body: CodeType) -> Graph:
    module, code = example.module, example.text
    attempts: list[str] = []
    try:
        target = attrgetter(example.function)(importlib.import_module(module))
        home = getattr(target, "__module__", None) or module
        _add_names(variables, module, home)
        # Its statements name the boxes. torch's functions are better known by their own names.
        if (package := module.partition(".")[0]) != "torch":
            for folder in getattr(sys.modules[package], "__path__", [sys.modules[package].__file__]):
                recorder.tracer.follow(folder + os.sep if os.path.isdir(folder) else folder)

        def run(text: str) -> None:
            program = untraced(compile_program)(text, body.co_filename, raises=example.raises)
            recorder.lines.add(program.code, text)
            with _stopping_at(target, variables, [module, home]):
                exec(program.code, variables)

        with _confined() as attempts:
            if call := _first_reached(run, code, variables, body.co_filename):
                # The call is made from there now.
                recorder.lines.add(body, _line_of(call, body.co_filename, code))
                return _graph_of(call, variables, recorder)
        if example.has_skips:
            return no_figure("no example", 'its example is marked "xdoctest: +SKIP"')
        return no_figure("no graph", "its example never calls it")
    except (Exception, SystemExit) as error:
        return _failed(error, _line_of(error, body.co_filename, code), attempts)


@contextmanager
def _confined() -> Iterator[list[str]]:
    """Let the code change only what is in the current folder, and what it gets from ``tempfile``."""
    own = [os.getcwd()]

    def note_temporary(event: str, arguments: tuple[Any, ...], caller: object) -> None:
        own.append(os.path.abspath(arguments[0]))

    def is_own(path: str) -> bool:
        return any(path == folder or is_inside(path, folder) for folder in own)

    with (
        audit.listening({"tempfile.mkstemp", "tempfile.mkdtemp"}, note_temporary),
        confinement.refusing(_REFUSED, is_own) as attempts,
    ):
        yield attempts


def _failed(error: BaseException, line: str, attempts: Sequence[str]) -> Graph:
    message = str(error).strip().partition("\n")[0][:300].replace(os.getcwd(), ".")
    line = without_secrets(line)
    if attempts:
        cause = f"its example tries to {attempts[0]}, and examples are kept to a folder of their own"
        return replace(no_figure("failed", cause), line=line)
    cause = f"its example raised {type(error).__name__}"
    if isinstance(error, FileNotFoundError):
        cause = f"its example, which runs in an empty folder, raised {type(error).__name__}"
    # A file that is missing is among the run's inputs, so nothing has to be tried again for that.
    is_machines = isinstance(error, OSError) and not isinstance(error, FileNotFoundError) and error.errno
    may_pass = bool(is_machines) or autograd.is_out_of_memory(error)
    kept = machine.keep(message) if message else ""
    return replace(no_figure("failed", cause), line=line, message=kept, may_pass=may_pass)


def _first_reached(
    run: Callable[[str], None], code: str, variables: dict[str, Any], filename: str
) -> _Reached | None:
    """Run up to the call. After a failure the next example starts anew, since the first may be a sketch."""
    fresh = dict(variables)
    errors = []
    done = 0  # the lines that have run
    for start in [0, *(gap.end() for gap in _GAP.finditer(code))]:
        if (above := code.count("\n", 0, start)) < done:  # no line runs twice
            continue
        try:
            run("\n" * above + code[start:])
        except _Reached as reached:
            return reached
        except (Exception, SystemExit) as error:
            errors.append(error)
            done = next(iter(_lines_in(error, filename)), 0)
            variables.clear()
            variables.update(fresh)
        else:
            break
    if errors:
        raise errors[0]
    return None


def _lines_in(error: BaseException, filename: str) -> list[int]:
    """Give the lines of the example that were running, the outermost first."""
    running = traceback.walk_tb(error.__traceback__)
    return [line for frame, line in running if frame.f_code.co_filename == filename]


def _line_of(error: BaseException, filename: str, code: str) -> str:
    lines = _lines_in(error, filename)
    if isinstance(error, SyntaxError) and error.filename == filename and error.lineno:
        lines.append(error.lineno)
    return "".join(code.split("\n")[lines[-1] - 1 : lines[-1]]).strip() if lines else ""


def _add_names(variables: dict[str, Any], module: str, home: str) -> None:
    """Add the names of the module that defines the object, and those that examples take for granted."""
    defined = vars(sys.modules[home]) if home in sys.modules else {}
    variables.update({name: value for name, value in defined.items() if not name.startswith("__")})
    package = module.partition(".")[0]
    usual = {"torch": torch, "nn": torch.nn, "F": torch.nn.functional, package: sys.modules[package]}
    variables.update(usual | variables)


@contextmanager
def _stopping_at(target: Any, variables: dict[str, Any], modules: Sequence[str]) -> Iterator[None]:
    def stop(*args: Any, **kwargs: Any) -> NoReturn:
        raise _Reached(lambda: target, args, kwargs)

    with ExitStack() as undo:
        if inspect.isclass(target):
            for name, stand_in in _method_stand_ins(target, variables).items():
                if name in vars(target):
                    undo.callback(setattr, target, name, vars(target)[name])
                else:
                    undo.callback(delattr, target, name)
                setattr(target, name, stand_in)
        else:
            packages = {name.rsplit(".", up)[0] for name in modules for up in range(name.count(".") + 1)}
            for scope in (variables, *(vars(sys.modules[name]) for name in packages if name in sys.modules)):
                for name in [name for name, value in scope.items() if value is target]:
                    undo.callback(scope.__setitem__, name, target)
                    scope[name] = stop
        yield


def _method_stand_ins(kind: type, variables: dict[str, Any]) -> dict[str, Any]:
    """Give stand-ins that stop the example where it first uses the class, by the name of each method.

    A class is used by calling an instance, by ``apply``, or else by the example's call of a method.
    """

    def stop_apply(*args: Any, **kwargs: Any) -> NoReturn:
        raise _Reached(lambda: kind.apply, args, kwargs)  # type: ignore[attr-defined]

    def stand_in(name: str, method: Any) -> Any:
        def stop(self: Any, /, *args: Any, **kwargs: Any) -> Any:
            if name != "__call__" and sys._getframe(1).f_globals is not variables:
                return method(self, *args, **kwargs)
            raise _Reached(lambda: self if name == "__call__" else getattr(self, name), args, kwargs)

        return stop

    if issubclass(kind, torch.autograd.Function):
        return {"apply": staticmethod(stop_apply)}
    members = {name: value for base in reversed(kind.__mro__) for name, value in vars(base).items()}
    names = ["__call__", "forward"] if "__call__" in members else [name for name in members if name[0] != "_"]
    return {name: stand_in(name, members[name]) for name in names if inspect.isfunction(members.get(name))}


def _graph_of(call: _Reached, variables: dict[str, Any], recorder: Recorder) -> Graph:
    """Make the call, and give its graph.

    It is first made as written. Failing a graph, every float argument is made to require grad, and then only
    the first, since a weight may refuse to.
    """
    callee = call.callee()
    names = _argument_names(callee, call.positional, variables)
    given = {**dict(zip(names, call.positional, strict=True)), **call.keywords}
    # Layers' examples can be large, so one that is sure to give no graph as written is not run twice.
    held = [*callee.parameters(), *(tensor for _, tensor in tensors_in(given))] if is_module(callee) else []
    is_hopeless = is_module(callee) and not any(tensor.requires_grad for tensor in held)
    tries = [sys.maxsize, 1]  # how many float tensors to make require grad
    if not is_hopeless:
        tries.insert(0, 0)
    for most in tries:
        changed: list[str] = []
        with autograd.unobserved():
            values = {name: _as_leaves(value, (name,), changed, most) for name, value in given.items()}
        try:
            result = callee(*map(values.get, names), **{name: values[name] for name in call.keywords})
        except Exception:
            if len(changed) > 1:
                continue
            raise
        with autograd.unobserved():
            tensors = [tensor for _, tensor in outputs_in(result)]
            if any(grad_fn(tensor) is not None for tensor in tensors):
                capture = _capture(callee, values, result, variables, recorder)
                break
        if not tensors:
            return no_figure("no graph", "the call in its example gives no tensor")
        if most:
            why = "and no float tensor to give it one"
            if changed:
                why = "even where its float tensors require grad"
            return no_figure("no graph", f"the call has no graph, {why}")
    return untraced(example_graph)(with_gradients(capture, recorder, _ALONE), changed)


def _argument_names(callee: Any, args: Sequence[Any], variables: dict[str, Any]) -> list[str]:
    """Give a name for each positional argument, from the signature.

    Where that has none, its variable in the example serves.
    """
    function = callee.forward if is_module(callee) else callee
    owner = getattr(callee, "__self__", None)
    skipped = 0
    if inspect.isclass(owner) and issubclass(owner, torch.autograd.Function):
        function = owner.forward
        if owner.setup_context is torch.autograd.Function.setup_context:  # then forward() takes ctx first
            skipped = 1
    names: list[str] = []
    with suppress(TypeError, ValueError):
        parameters = list(inspect.signature(function).parameters.values())[skipped:]
        positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
        names = [parameter.name for parameter in parameters if parameter.kind in positional]
    for value in args[len(names) :]:
        held = (name for name in variables if variables[name] is value and name[0] != "_")
        names.append(next((name for name in held if name not in names), f"input{len(names) + 1}"))
    return names[: len(args)]


def _as_leaves(value: Any, path: tuple[int | str, ...], changed: list[str], most: int) -> Any:
    """Give the argument cut off from what the example did before.

    Up to ``most`` float tensors are made to require grad.
    """
    if type(value) in (list, tuple):
        return type(value)(
            _as_leaves(item, (*path, index), changed, most) for index, item in enumerate(value)
        )
    if type(value) is dict:
        return {key: _as_leaves(item, (*path, str(key)), changed, most) for key, item in value.items()}
    if not is_tensor(value) or (value.requires_grad and value.is_leaf):
        return value
    is_float = value.is_floating_point() or value.is_complex()
    is_changed = is_float and not value.requires_grad and len(changed) < most
    if is_changed:
        changed.append(spell(path))
    return value.detach().requires_grad_(value.requires_grad or is_changed)


@untraced
def _capture(
    callee: Any, values: dict[str, Any], result: Any, variables: dict[str, Any], recorder: Recorder
) -> Capture:
    owner = getattr(callee, "__self__", callee)
    held = {name: value for name, value in variables.items() if value is owner}
    result_name = "result" if "output" in values else "output"
    named = {**values, result_name: result}
    named |= {name: value for name, value in held.items() if name not in named}
    names = Names(named, recorder.past)
    return Capture(name_outputs(Value(result), names, named), names, recorder, recorder.asked)

"""Drawing one call of a documented object: the first that its example makes, or one with given arguments.

Examples and constructors were not written for us. So they run in an empty folder, and may not change other
files, use the network or start a program.
"""

import ast
import importlib
import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from operator import attrgetter
from typing import Any

import torch
from msgspec.structs import replace

from ... import machine
from ...cache.checkout import is_inside
from ...graph.model import ExampleGraph, Graph
from ...graph.secrets import without_secrets
from ...processes import audit, confinement
from ...recording.observers.frames import untraced
from ...recording.observers.recorder import Recorder
from ...recording.pytorch import autograd
from ...recording.pytorch.containers import is_module
from ..protocol import Code
from .compile_block import compile_program
from .documented_call import Callee, DocumentedCall, GradientRefusedError
from .example_graph import no_figure
from .from_arguments import FromArguments
from .signatures import MissingArgumentsError
from .stand_ins import StandIns

_GAP = re.compile("\n\n")
_REFUSED = (confinement.NETWORK | confinement.PROGRAMS | confinement.FILES) - {"os.mkdir"}


class _Drawn(BaseException):
    """What ends the example after the call. It is no ``Exception``, which the example might catch."""

    def __init__(self, graph: ExampleGraph) -> None:
        self.graph = graph


def run_example(example: Code, variables: dict[str, Any], recorder: Recorder) -> Graph:
    """Give the graph of a call of ``example.function``, or a stand-in that says why there is none."""
    # The recorder takes that call for the author's only if it is made from a line of the example's file.
    body = compile("graph()", example.filename, "eval")
    scope = {"graph": _ExampleRun(example, variables, recorder).graph}
    recorder.lines.add(body, "")
    with recorder.tracing(body):
        graph: Graph = eval(body, scope)
    return graph


class _ExampleRun:
    def __init__(self, example: Code, variables: dict[str, Any], recorder: Recorder) -> None:
        self._example, self._variables, self._recorder = example, variables, recorder
        self._made: list[tuple[Any, str]] = []  # the example's instances, each with the code that built it
        self._of_methods: list[ExampleGraph] = []  # why the methods that it called have no figure
        self._was_called = False

    def graph(self) -> ExampleGraph:
        example = self._example
        try:
            target = self._import()
        except (Exception, SystemExit) as error:
            return _failed(error, "its import", "", ())
        if example.arguments is None:
            return self._from_example(target)
        name = example.function.rpartition(".")[2]
        builder = FromArguments(target, name, dict(example.arguments), dict(self._variables), self._recorder)
        graph = self._from_example(target) if example.text.strip() else None
        if graph is None or (graph.no_figure and not self._was_called):
            graph = self._from_arguments(builder, graph)
        return replace(graph, taken=tuple(sorted(builder.taken)))

    def _import(self) -> Any:
        module = self._example.module
        target = attrgetter(self._example.function)(importlib.import_module(module))
        _add_names(self._variables, module, _home_of(target, module))
        # Its statements name the boxes. torch's functions are better known by their own names.
        if (package := module.partition(".")[0]) != "torch":
            for folder in getattr(sys.modules[package], "__path__", [sys.modules[package].__file__]):
                self._recorder.tracer.follow(folder + os.sep if os.path.isdir(folder) else folder)
        return target

    def _from_example(self, target: Any) -> ExampleGraph:
        example, variables = self._example, self._variables
        modules = example.module, _home_of(target, example.module)

        def run(text: str) -> None:
            program = untraced(compile_program)(text, example.filename, raises=example.raises)
            self._recorder.lines.add(program.code, program.text)
            try:
                self._stand_ins = StandIns(target, program.text, variables, modules, self._call)
                with self._stand_ins.installed():
                    exec(program.code, variables)
            finally:
                if inspect.isclass(target):
                    failed = _lines_in(error, example.filename) if (error := sys.exception()) else []
                    self._made += untraced(_instances)(target, text, variables, failed)

        try:
            with _confined() as refused:
                _run_examples(run, example.text, variables, example.filename)
        except _Drawn as drawn:
            self._was_called = True
            return drawn.graph
        except (Exception, SystemExit) as error:
            return _failed(error, "its example", _line_of(error, example.filename, example.text), refused)
        if example.has_skips:
            return no_figure("no example", 'its example is marked "xdoctest: +SKIP"')
        return next(iter(self._of_methods), no_figure("no graph", "its example never calls it"))

    def _call(self, callee: Callee, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Make a call for the example, and end the example unless that only prepared another."""
        call = DocumentedCall(callee, args, kwargs, self._variables, self._recorder)
        if inspect.isroutine(callee.owner) and is_module(call.result):
            # The function is a constructor, so what counts is a call of its module.
            self._made.append((call.result, f"{callee.title}(...)"))
            self._stand_ins.add_module(call.result)
            return call.result
        graph = call.graph()
        if graph.no_figure and callee.is_other_method:
            self._of_methods.append(graph)
            return call.result
        raise _Drawn(graph)

    def _from_arguments(self, builder: FromArguments, of_example: ExampleGraph | None) -> ExampleGraph:
        """Give the graph of the example's instance, or else of a new one. Or the reason that says most."""
        reasons: list[ExampleGraph] = []
        attempts: list[Callable[[Sequence[str]], ExampleGraph]] = [
            partial(builder.graph_of, *made) for made in self._made[:1]
        ]
        attempts.append(builder.graph)
        for attempt in attempts:
            try:
                with _confined() as refused:
                    graph = attempt(refused)
            except MissingArgumentsError as error:
                reason = '"autodoc_arguments" does not give it ' + ", ".join(error.names)
                graph = replace(no_figure("missing", reason), missing=error.names)
            except (Exception, SystemExit) as error:
                graph = _failed(error, 'its call from "autodoc_arguments"', builder.doing, refused)
            if not graph.no_figure:
                return graph
            reasons.append(graph)
        reasons += [of_example] if of_example else []
        telling = [graph for graph in reasons if graph.no_figure != "no example"] or reasons
        return replace(telling[0], may_pass=any(graph.may_pass for graph in reasons))


def _home_of(target: Any, module: str) -> str:
    return getattr(target, "__module__", None) or module


def _instances(
    kind: type, code: str, variables: dict[str, Any], failed: Sequence[int]
) -> list[tuple[Any, str]]:
    """Give the instances in the example's variables, each with the code that built it.

    ``failed`` has the line at which the example raised, if it did.
    """
    built: dict[str, str] = {}
    with suppress(SyntaxError):
        for statement in ast.parse(code).body:
            if failed and (statement.end_lineno or 0) >= failed[0]:
                break
            if isinstance(statement, ast.Assign) and isinstance(target := statement.targets[0], ast.Name):
                is_call = isinstance(statement.value, ast.Call)
                built[target.id] = ast.unparse(statement.value) if is_call else target.id
    return [
        (variables[name], call)
        for name, call in built.items()
        if type(variables.get(name)) is kind and callable(variables[name])
    ]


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


def _failed(error: BaseException, subject: str, line: str, refused: Sequence[str]) -> ExampleGraph:
    """Give the stand-in for an error. ``subject`` is what raised it, as in "its example"."""
    line = without_secrets(line)
    if isinstance(error, GradientRefusedError):
        return replace(no_figure("no graph", f"the call does not allow a gradient for {error}"), line=line)
    if refused:
        cause = f"{subject} tries to {refused[0]}, which is not allowed here"
        return replace(no_figure("failed", cause), line=line)
    message = str(error).strip().partition("\n")[0][:300].replace(os.getcwd(), ".")
    cause = f"{subject} raised {type(error).__name__}"
    if isinstance(error, FileNotFoundError):
        cause = f"{subject}, which runs in an empty folder, raised {type(error).__name__}"
    # A file that is missing is among the run's inputs, so nothing has to be tried again for that.
    is_machines = isinstance(error, OSError) and not isinstance(error, FileNotFoundError) and error.errno
    may_pass = bool(is_machines) or autograd.is_out_of_memory(error)
    kept = machine.keep(message) if message else ""
    return replace(no_figure("failed", cause), line=line, message=kept, may_pass=may_pass)


def _run_examples(run: Callable[[str], None], code: str, variables: dict[str, Any], filename: str) -> None:
    """Run the code. After a failure the next example starts anew, since the first may be a sketch."""
    fresh = dict(variables)
    errors = []
    done = 0  # the lines that have run
    for start in [0, *(gap.end() for gap in _GAP.finditer(code))]:
        if (above := code.count("\n", 0, start)) < done:  # no line runs twice
            continue
        try:
            run("\n" * above + code[start:])
        except (Exception, SystemExit) as error:
            errors.append(error)
            done = next(iter(_lines_in(error, filename)), 0)
            variables.clear()
            variables.update(fresh)
        else:
            break
    if errors:
        raise errors[0]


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

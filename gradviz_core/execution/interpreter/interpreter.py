"""Running the blocks of one context in one namespace, and giving each block's graph."""

import codeop
import importlib
import inspect
import os
import random
import sys
import textwrap
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import FrameType, ModuleType
from typing import Any, cast
from weakref import WeakKeyDictionary

import torch

from ...errors import GradvizError, suggestion
from ...graph.model import Graph, Recorded
from ...graph.secrets import without_secrets
from ...recording.capture.capture import Capture
from ...recording.capture.outputs import Value, choose, is_digraph, name_outputs
from ...recording.capture.panels import titled
from ...recording.observers.frames import locals_of
from ...recording.observers.names import Names
from ...recording.observers.recorder import Recorder
from ...recording.pytorch import autograd
from ...recording.pytorch.containers import is_tensor
from ...torchviz.reader import read_torchviz
from ..protocol import Code, FileLine
from .compile_block import Compiler, compile_program
from .examples import run_example

# A training loop drops a graph at every step. Past this many nodes we let go only when the loop has ended.
_EARLY_NODES = 20_000
_ADVICE = (
    'End with such a tensor, or name one in the "output" option. For a block that only prepares the next, '
    'add "nofigs".'
)


def seed_all(seed: int) -> None:
    random.seed(seed)
    # torch.manual_seed formats a traceback for each kind of accelerator, even for those that it lacks.
    if torch.accelerator.current_accelerator():
        torch.manual_seed(seed)
    else:
        torch.default_generator.manual_seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)


class Interpreter:
    def __init__(self, recorder: Recorder, compile_module: Compiler | None = None) -> None:
        """``compile_module`` is for a file that is run as a module, to call one of its functions."""
        self._compile_module = compile_module
        self._compile_cell: Compiler | None = None
        # A real module, or dataclasses and pickle fail in it.
        self._module = sys.modules["__main__"] = ModuleType("__main__")
        self._globals = vars(self._module)
        self._recorder, self._tracer = recorder, recorder.tracer
        self._folder = ""  # the one that the code has moved to
        # What each Digraph of make_dot() was made from: the outputs, and names by the id of each tensor.
        self._digraphs: WeakKeyDictionary[Any, tuple[object, dict[int, str]]] = WeakKeyDictionary()
        self.begin_block()
        recorder.attach(self)

    def begin_block(self) -> None:
        self.source = ""  # of the function, for a package.module:function
        self.remarks: list[str] = []  # for the build's log
        self.last_line: FileLine | None = None
        self._last = Value()
        self._assigned: list[list[str]] = []
        self._function_globals: Mapping[str, Any] = {}
        self._function_locals: dict[str, Any] = {}
        self._roots: tuple[Any, ...] = ()  # of the last backward(), unless it ran during a pause
        self._backward_graph: Graph | None = None  # stands in for roots that we have let go of
        self._early_nodes = self._next_node = 0
        self._advice = _ADVICE
        self._recorder.lines.begin_block()

    def note_backward(self, roots: tuple[Any, ...]) -> None:
        self._roots = roots
        self._backward_graph = None
        self._next_node = autograd.next_sequence_nr()

    def note_digraph(self, digraph: object, outputs: object, names: dict[int, str]) -> None:
        self._digraphs[digraph] = outputs, names

    def before_line(self, frame: FrameType, is_new: bool) -> None:
        """Walk the last backward()'s graph now if the code has dropped it, so that we can drop it too.

        Kept alive, its AccumulateGrad nodes would be used again, and refuse a weight that was resized.
        """
        # In a loop whose next step has begun, that step's graph keeps those nodes alive anyway.
        is_due = self._early_nodes < _EARLY_NODES and self._next_node == autograd.next_sequence_nr()
        if not self._roots or not (is_new or is_due):
            return
        # One reference is the tuple's, and one is getrefcount's argument.
        if any(sys.getrefcount(self._roots[index]) <= 2 for index in range(len(self._roots))):
            chosen = self._backward()
            self._backward_graph = None
            self._roots = ()
            with autograd.unobserved(), suppress(GradvizError):
                capture = self._capture(chosen, self.variables(locals_of(frame)))
                self._backward_graph = capture.graph if capture.graph.nodes else None
                self._early_nodes += len(capture.graph.nodes) + 50  # finding names costs too

    def _backward(self) -> Value:
        """Give what backward() was last called on."""
        roots = [root for root in self._roots if is_tensor(root)]
        if self._roots or not self._backward_graph:
            return Value(roots[0] if len(roots) == 1 else roots or None)
        return Value(self._backward_graph)

    def move_to(self, folder: str) -> None:
        """Have the bodies from now on run in that folder."""
        self._folder = folder

    def run(self, part: Code) -> None:
        """Run a file or a notebook in its own folder. All else goes on from where the code has moved to."""
        folder = part.folder
        if not part.cell:  # a later cell stays where the one before it left off
            os.chdir(folder if part.kind == "file" else self._folder or folder)
            sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
        start = os.getcwd()
        try:
            self._run(part)
        except (Exception, SystemExit):
            if not part.may_raise:
                raise
        with suppress(OSError):  # the code may have deleted its folder
            if (now := os.getcwd()) != start:
                self._folder = now
                if part.cell is not None:  # Jupyter imports from the current folder
                    sys.path.insert(0, now)

    def _run(self, part: Code) -> None:
        if part.kind == "names":
            names = vars(importlib.import_module(part.module))
            self._globals.update({name: value for name, value in names.items() if not name.startswith("__")})
            return
        if part.kind == "module":
            self._call(importlib.import_module(part.module), part.function, part.module)
            return

        filename = self._globals["__file__"] = part.filename
        # With this, multiprocessing's spawn does not look for a body's file.
        self._globals["__spec__"] = None if part.kind == "file" else ModuleSpec("__main__", None)
        sys.argv[:] = [filename]
        if part.kind == "example":
            self._last = Value(run_example(part, self._globals, self._recorder))
        elif part.function:
            # It runs as if it were imported, so that its main guard stays shut.
            name = os.path.splitext(os.path.basename(filename))[0]
            self._globals["__name__"] = name if name not in sys.modules else f"_{name}_"
            sys.modules[self._globals["__name__"]] = self._module
            self._execute(part)
            self._call(self._module, part.function, os.path.basename(filename))
            self._globals["__name__"] = "__main__"
        else:
            self._execute(part)
            if part.kind == "body":
                self._function_locals = {}

    def _execute(self, part: Code) -> None:
        compiler = self._compile_module if part.is_module else None
        if part.cell is not None:
            if not (part.cell and self._compile_cell):  # a __future__ import lasts to the notebook's end
                self._compile_cell = partial(cast(Any, codeop.Compile()), symbol="exec")
            compiler = self._compile_cell
        program = compile_program(part.text, part.filename, part.first_line, part.raises, compiler)
        file = {"file": os.path.basename(part.filename), "setup": "setup"}.get(part.kind, "")
        if not part.is_module:
            self._recorder.lines.add(program.code, program.text, part.first_line, file, later=part.later)
        with self._recorder.tracing(program.code):
            exec(program.code, self._globals)
        self._last = program.take_value(self._globals)
        self.last_line = FileLine(part.filename, program.line)
        self._assigned[:0] = self._tracer.assigned()
        raised = program.take_raised(self._globals) if part.raises else ()
        for first, _, kind in part.raises:
            if first not in raised:
                code = without_secrets(part.text.split("\n")[first - 1])
                self.remarks.append(f'The example "{code}" shows a traceback, but raised no {kind}.')

    def _call(self, module: ModuleType, name: str, where: str) -> None:
        function = _find_function(module, name, where)
        plain = inspect.unwrap(function)
        code = getattr(plain, "__code__", None)
        with self._recorder.tracing(code):
            self._last = Value(function())
        self._function_globals, self._function_locals = vars(module), self._tracer.entry_locals
        self._assigned = self._tracer.assigned()
        self.last_line = None
        if code:
            number = next(reversed(self._recorder.state.entry_lines), code.co_firstlineno)
            self.last_line = FileLine(code.co_filename, number)
        if module is not self._module:
            with suppress(OSError, TypeError):
                self.source = textwrap.dedent(inspect.getsource(plain))

    def variables(self, innermost: Mapping[str, Any] | None = None) -> dict[str, Any]:
        scopes = innermost or self._function_locals, self._globals, self._function_globals
        variables: dict[str, Any] = {}
        for scope in scopes:
            variables |= {name: value for name, value in scope.items() if name not in variables}
        return variables

    def evaluate(self, expression: str, filename: str) -> None:
        """Make the ``output`` option's expression the only thing that can be drawn."""
        program = compile_program(expression, filename)
        variables = self.variables()
        self._recorder.lines.add(program.code, expression)
        with self._recorder.tracing(program.code):
            exec(program.code, variables)
        self._last = program.take_value(variables)
        self.last_line = None
        self._assigned = []
        self._roots = ()
        self._backward_graph = None
        self._advice = 'Give the "output" option an expression for such a tensor.'

    def panels(self, expression: str) -> dict[str, Graph | Capture]:
        """Give what each panel draws, by title.

        The ``compare`` option's expression must have been evaluated.
        """
        panels = {}
        for title, value in titled(self._last.value, expression, self.variables()).items():
            self._last = value
            self._advice = f'Give "compare" an expression for such a tensor in place of {title}.'
            panels[title] = self.graph(allow_empty=True)
        return panels

    def graph(self, allow_empty: bool) -> Graph | Capture:
        """Give the graph of what the block draws, or a capture if that still needs a backward pass."""
        if isinstance(self._last.value, Graph):  # from ``examples``
            return self._last.value
        variables = self.variables()
        lines: dict[str, int] = {}
        for number, names in enumerate(self._assigned):
            lines |= {name: number for name in reversed(names) if name not in lines}
        assigned = [Value(variables.get(name), (name,), line=line) for name, line in lines.items()]
        with autograd.unobserved():
            chosen = choose(self._last, self._backward(), assigned, allow_empty, self._advice)
            if isinstance(chosen.value, Graph):
                return chosen.value
            given: Mapping[int, str] = {}
            if is_digraph(chosen.value):
                if not (made := self._digraphs.get(chosen.value)):
                    return read_torchviz(chosen.value.source)
                outputs, given = made
                chosen = Value(outputs)
            capture = self._capture(chosen, variables, given)
        return capture if capture.needs_backward else capture.graph

    def _capture(self, chosen: Value, variables: Mapping[str, Any], given: Mapping[int, str] = {}) -> Capture:
        names = Names(variables, self._recorder.past)
        names.prefer(given)
        return Capture(name_outputs(chosen, names, variables), names, self._recorder, self._to_capture())

    def _to_capture(self) -> Sequence[Recorded]:
        return self._recorder.asked


def _find_function(module: ModuleType, name: str, where: str) -> Callable[[], Any]:
    try:
        function: Callable[[], Any] = attrgetter(name)(module)
    except AttributeError:
        known = [key for key, value in vars(module).items() if inspect.isfunction(value)]
        advice = suggestion(name, known) or " Define it there, or correct the name."
        raise GradvizError(f'{where} has no function "{name}".{advice}') from None
    try:
        inspect.signature(function).bind()
    except TypeError as error:
        raise GradvizError(
            f"{name} can't be called without arguments ({error}). Name a function that makes its own "
            "inputs, or give the source alone and make the call in the block's body."
        ) from None
    except ValueError:  # a built-in has no signature
        pass
    return function

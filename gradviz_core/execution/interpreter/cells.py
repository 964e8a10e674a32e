"""Drawing from code that runs in the caller's own process, cell by cell, by the rules for a block."""

import ast
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ...config.options import Options
from ...graph.model import Graph, Recorded
from ...recording.capture.capture import Capture
from ...recording.capture.implicit_backward import with_gradients
from ...recording.capture.in_process import callers_process, undoing
from ...recording.capture.outputs import Value
from ...recording.capture.panels import compared
from ...recording.observers.frames import stores_in
from ...recording.observers.recorder import Recorder
from .compile_block import Compiler, compile_program
from .interpreter import Interpreter


class _WatchedCell(NamedTuple):
    """A cell that another tool runs. Both tables give the variables that each line assigns."""

    text: str
    first_line: int
    stores: dict[CodeType, dict[int, list[str]]]
    assigned: dict[int, list[str]]  # of the lines that were seen, in the order in which each last ran


class CellInterpreter(Interpreter):
    """An interpreter in the caller's namespace. It leaves the folder, the import path and the seed alone."""

    def __init__(self, recorder: Recorder, variables: dict[str, Any]) -> None:
        main = sys.modules["__main__"]
        super().__init__(recorder)
        sys.modules["__main__"] = main  # which ``Interpreter`` has replaced with its own
        self._globals = variables
        self._asked: Sequence[Recorded] | None = None
        self._cell: _WatchedCell | None = None

    def close(self) -> None:
        """Leave the recorder, which lives on and must not keep tensors alive through us."""
        self._recorder.detach(self)

    def run_cell(self, text: str, filename: str, compiler: Compiler) -> None:
        __tracebackhide__ = True  # for IPython
        program = compile_program(text, filename, compiler=compiler, has_ipython=True)
        self._recorder.lines.add(program.code, text, row=0)
        with self._recorder.tracing(program.code):
            exec(program.code, self._globals)
        self._last = program.take_value(self._globals)
        self._assigned = self._tracer.assigned()

    @contextmanager
    def watching_cell(self, text: str, first_line: int, last_value: str) -> Iterator[None]:
        """Watch a tool compile and run the cell, and put a last expression's value in ``last_value``."""
        earlier = self._assigned
        self.begin_block()
        self._cell = cell = _WatchedCell(text, first_line, {}, {})
        with self._recorder.tracing():
            yield
        # Lines that ran during a pause come after those that were seen.
        unseen = [
            names
            for lines in cell.stores.values()
            for number, names in lines.items()
            if number not in cell.assigned
        ]
        own = [*reversed(cell.assigned.values()), *reversed(unseen)]
        self._assigned = [[name for name in names if name != last_value] for names in own] + earlier
        self._last = self._value_of(text, last_value)

    def before_line(self, frame: FrameType, is_new: bool) -> None:
        cell = self._cell
        if cell and frame.f_globals is self._globals and (code := frame.f_code).co_name == "<module>":
            if code not in cell.stores:
                cell.stores[code] = stores_in(code)
                self._recorder.lines.add(code, cell.text, cell.first_line, row=0)
            is_new = cell.assigned.pop(frame.f_lineno, None) is None
            cell.assigned[frame.f_lineno] = cell.stores[code].get(frame.f_lineno, [])
        super().before_line(frame, is_new)

    def _value_of(self, text: str, last_value: str) -> Value:
        if not (statements := ast.parse(text).body):
            return Value()
        program = compile_program(text, "<cell>")
        names = program.unpacked or program.written
        if isinstance(statements[-1], ast.Expr):
            value = self._globals.get(last_value)
            return Value(value, program.written, mentioned=program.mentioned, field=program.field)
        values = tuple(map(self._globals.get, names))
        value = values if program.unpacked else next(iter(values), None)
        return Value(value, names, program.in_with, program.mentioned)

    def draw(self, options: Options) -> Graph:
        """Give the graph of the last cell.

        It can be asked as often as needed, and changes nothing that the next cell finds.
        """
        state = self._last, self._assigned, self._roots, self._backward_graph, self._advice
        self._asked = options.recorded
        try:
            options.check_subject()
            recorder = self._recorder
            expression = options.output or options.compare
            with undoing(recorder):
                if expression:
                    self.evaluate(expression, "<output>")
                panels = self.panels(expression) if options.compare else {"": self.graph(options.allow_empty)}
                graphs = [
                    with_gradients(panel, recorder, callers_process())
                    if isinstance(panel, Capture)
                    else panel
                    for panel in panels.values()
                ]
            return compared(list(panels), graphs)
        finally:
            self._asked = None
            self._last, self._assigned, self._roots, self._backward_graph, self._advice = state

    def variables(self, innermost: Mapping[str, Any] | None = None) -> dict[str, Any]:
        variables = super().variables(innermost)
        if "get_ipython" in variables:
            variables.pop("Out", None)  # IPython's history holds every value that was ever shown
        return variables

    def _to_capture(self) -> Sequence[Recorded]:
        """Give only what this figure asks for, since gradients may take a backward pass."""
        return self._recorder.asked if self._asked is None else self._asked

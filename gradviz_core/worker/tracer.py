"""Watches the author's own frames, for names that won't last and for the order of assignments."""

import ctypes
import dis
import inspect
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

from . import internals
from .names import PastNames, module_tensors, named_values
from .nesting import is_tensor

# Events looked at for each function. A hot loop has shown all its names long before.
_BUDGET = 2000
_STORES = ("STORE_NAME", "STORE_FAST", "STORE_DEREF", "STORE_GLOBAL")


def _stores(code: CodeType) -> dict[int, list[str]]:
    """The variables that each line assigns."""
    stores: dict[int, list[str]] = {}
    for instruction in dis.get_instructions(code):
        if instruction.opname.startswith(_STORES) and instruction.positions:
            names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
            count = instruction.opname.count("STORE")  # Python 3.13 fuses instructions in pairs
            stores.setdefault(instruction.positions.lineno or 0, []).extend(names[:count])
    return stores


def locals_of(frame: FrameType) -> dict[str, Any]:
    """Without leaving a copy in the frame, which would keep a variable's value alive after ``del``."""
    snapshot = frame.f_locals
    if not frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        return snapshot
    variables = dict(snapshot)
    # Unless the function uses that copy itself.
    if sys.version_info < (3, 13) and {"locals", "vars", "exec"}.isdisjoint(frame.f_code.co_names):
        # First, or Python would take the emptied copy for the truth once the trace function returns.
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)
        snapshot.clear()
    return variables


class Tracer:
    def __init__(
        self,
        is_authors: Callable[[str], bool],
        release_tensors: Callable[[], None],
        before_line: Callable[[FrameType, bool], None],
        enter_module: Callable[[Any], Any],
    ) -> None:
        """``before_line`` is also told whether the entry has reached that line for the first time.

        ``enter_module`` gives the trace function for a module's call.
        """
        self._enter_module = enter_module
        self.before_line = before_line
        self.past = PastNames()
        self.entry_locals: dict[str, Any] = {}
        self._is_authors = is_authors
        self._release_tensors = release_tensors
        self._entry: CodeType | None = None
        self._entry_lines: dict[int, None] = {}  # in the order in which each last ran
        self._stores: dict[CodeType, dict[int, list[str]]] = {}
        self._spent: dict[CodeType, int] = {}
        self._called: dict[int, weakref.ref[Any]] = {}
        internals.hide_from_dynamo(Tracer._on_call, _FrameWatch.__call__)

    @contextmanager
    def tracing(self, entry: CodeType | None) -> Iterator[None]:
        """Trace while ``entry``, a block's code or the function that it names, runs."""
        self._entry, self._entry_lines, self.entry_locals = entry, {}, {}
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(None)

    def assigned(self) -> list[str]:
        """The variables that the entry assigned, the latest first."""
        stores = self._stores.get(self._entry, {}) if self._entry else {}
        return [name for line in reversed(self._entry_lines) for name in reversed(stores.get(line, []))]

    @property
    def last_line(self) -> int:
        return next(reversed(self._entry_lines), 0)

    def _on_call(self, frame: FrameType, event: str, arg: object) -> Any:
        code = frame.f_code
        if code is internals.MODULE_CALL:
            module = locals_of(frame)["self"]
            if frame.f_back and self._is_authors(frame.f_back.f_code.co_filename):
                self._note_module(module)
            frame.f_trace_lines = False
            return self._enter_module(module)
        if code is internals.SWAP_TENSORS:  # it refuses tensors that have weak references
            self.past.release_tensors()
            self._release_tensors()
        elif code is self._entry or (self._is_authors(code.co_filename) and self.spend(code)):
            if code not in self._stores:
                self._stores[code] = _stores(code)
            return _FrameWatch(self, self._stores[code], self._entry_lines if code is self._entry else None)
        return None

    def _note_module(self, module: Any) -> None:
        """A module that no variable holds still gives its parameters their paths."""
        known = self._called.get(id(module))
        if not known or known() is not module:
            self._called[id(module)] = weakref.ref(module)
            for name, tensor in module_tensors(module):
                self.past.note(name, tensor, rename=False)

    def spend(self, code: CodeType) -> bool:
        self._spent[code] = self._spent.get(code, 0) + 1
        return self._spent[code] <= _BUDGET


class _FrameWatch:
    """The trace function of one frame."""

    def __init__(self, tracer: Tracer, stores: dict[int, list[str]], lines: dict[int, None] | None) -> None:
        self._tracer = tracer
        self._stores = stores
        self._lines = lines
        self._line = 0

    def __call__(self, frame: FrameType, event: str, arg: object) -> "_FrameWatch":
        if event == "line":
            self._tracer.before_line(frame, self._lines is not None and frame.f_lineno not in self._lines)
            if self._lines is not None:
                self._lines.pop(frame.f_lineno, None)
                self._lines[frame.f_lineno] = None
            if self._line in self._stores:
                if self._tracer.spend(frame.f_code):
                    self._note_assigned(locals_of(frame))
                else:
                    self._stores = {}
                    frame.f_trace_lines = self._lines is not None
            self._line = frame.f_lineno
        elif event == "return" and not frame.f_code.co_name.startswith("<"):
            self._note_locals(frame)
        return self

    def _note_assigned(self, variables: dict[str, Any]) -> None:
        for name in self._stores[self._line]:
            if is_tensor(variables.get(name)) and name.strip("_") and not name.startswith("__"):
                self._tracer.past.note(name, variables[name], rename=True)

    def _note_locals(self, frame: FrameType) -> None:
        code = frame.f_code
        variables = {name: value for name, value in locals_of(frame).items() if name not in ("self", "ctx")}
        if self._lines is not None:
            self._tracer.entry_locals = variables
        arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        # A forward() calls one value after another "x": no name for an output.
        variable = code.co_name not in ("forward", "backward")
        # Backwards, so that the best name is the last one noted.
        for name, value, direct in reversed(list(named_values(variables))):
            rename = variable and name.partition(".")[0].partition("[")[0] not in arguments
            self._tracer.past.note(name, value, rename=rename, variable=direct and variable)

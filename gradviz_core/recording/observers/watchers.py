"""The trace function of each kind of frame that the tracer follows."""

import inspect
import itertools
from collections.abc import Mapping
from functools import cached_property
from types import CodeType, FrameType
from typing import Any, Protocol

import torch

from ...graph.model import CallKind
from ..pytorch import autograd, modes
from ..pytorch.compiled import is_flex_attention
from ..pytorch.containers import glance, is_tensor
from ..pytorch.saved_state import SavedState
from ..pytorch.transforms import unwrapped
from .arguments import written_arguments
from .events import SeenCall, SeenFunction, SeenLine, SeenModuleCall
from .forward_calls import ForwardCallObserver
from .frames import comprehensions_in, locals_of, may_keep_some, statement_ends, stores_in, unwatched_frames
from .module_calls import ModuleCallObserver
from .operands import CUSTOM
from .timeline import Timeline
from .values import ValueObserver
from .variables import VariableObserver

_IDLE_EVENTS = 25  # statements in a row with no module and no gradient
# Times that each function's variables are read. A hot loop has shown all its names long before.
_BUDGET = 2000


class Recording(Protocol):
    """The methods of the ``Recorder`` that its watchers call."""

    def before_line(self, frame: FrameType, is_new: bool) -> None: ...
    def note_return(self, frame: FrameType, result: object) -> None: ...
    def note_error(self, error: BaseException) -> None: ...
    def note_digraph(self, digraph: object, outputs: object, params: Mapping[str, Any] | None) -> None: ...
    def consider_pause(self, frame: FrameType) -> None: ...
    def first_line_of(self, code: CodeType, number: int) -> int: ...
    def stays_paused(self, frame: FrameType, event: str) -> bool: ...


class TraceState:
    """What the watchers of one recorder share."""

    def __init__(
        self,
        recorder: Recording,
        timeline: Timeline,
        calls: ForwardCallObserver,
        modules: ModuleCallObserver,
        variables: VariableObserver,
    ) -> None:
        self.recorder = recorder
        self.timeline = timeline
        self.calls = calls
        self.modules = modules
        self.variables = variables
        self.values: ValueObserver | None = None  # only if they are asked for
        self.mode: object = None
        self.is_pause_due = False  # at the next line
        self.is_mode_paused = False
        self.notes_errors = False
        self.saved_state: SavedState | None = None  # while what the code does to modules is to be undone
        self.is_on = False
        self.has_failed = False  # a note that we can't take costs part of the recording, never the run
        self.idle = 0  # statements since the last activity
        self.activity = 0  # module calls, and torch calls that were about more than data
        self.called: set[TracedCode] = set()  # the author's functions, outside modules, since it was cleared
        self.hidden = 0  # times that the mode was taken out
        self.frame_numbers = itertools.count()
        self.entry: CodeType | None = None  # a block's code, or the function that it names
        self.entry_lines: dict[int, None] = {}  # in the order in which each last ran

    def note_activity(self) -> None:
        self.idle = 0
        self.activity += 1


class TracedCode:
    """What is known of one code object. This keeps it alive, so that its id stays its own."""

    def __init__(self, code: CodeType, watcher: "type[FrameWatcher] | None") -> None:
        self.code = code
        self.watcher = watcher
        self.spent = 0
        self.first_lines: dict[int, int] = {}  # of the statement on each line that has run

    @cached_property
    def stores(self) -> dict[int, list[str]]:
        if self.code.co_name.endswith("comp>"):  # a comprehension's variables are its own
            return {}
        return stores_in(self.code)

    @cached_property
    def ends(self) -> list[int]:
        return statement_ends(self.code)

    @cached_property
    def comprehensions(self) -> frozenset[int]:
        return comprehensions_in(self.code)

    @cached_property
    def may_keep_some(self) -> bool:
        return may_keep_some(self.code)

    @cached_property
    def has_lines(self) -> bool:
        return not autograd.is_rewritten(self.code)  # that runs a whole region as one line

    def spend(self) -> bool:
        self.spent += 1
        return self.spent <= _BUDGET


class FrameWatcher:
    follows_lines = False

    def __init__(self, state: TraceState, frame: FrameType, code: TracedCode) -> None:
        self._state = state
        self._timeline = state.timeline
        self._code = code
        frame.f_trace_lines = self.follows_lines
        with modes.unheard():
            self._enter(frame)
        self._inside = self._timeline.module_call, self._timeline.open_call

    def __call__(self, frame: FrameType, event: str, arg: Any) -> None:
        if not self._state.is_on:  # a generator has outlived the recording
            frame.f_trace = None
            return
        try:
            if self._state.is_mode_paused and self._state.recorder.stays_paused(frame, event):
                return
            if event == "line":
                self._line(frame)
            elif event == "return":  # by an exception too
                with modes.unheard():
                    self._leave(frame, arg)
            elif event == "exception" and self._state.notes_errors:
                self._state.recorder.note_error(arg[1])
        except Exception:
            self._state.has_failed = True

    def reenter(self, frame: FrameType) -> None:
        """Put the timeline back inside this frame, after a pause."""
        self._timeline.module_call, self._timeline.open_call = self._inside

    def detach(self, frame: FrameType) -> None:
        """Stop watching the frame, when the recording ends before it does."""
        frame.f_trace, frame.f_trace_lines = None, True

    def _enter(self, frame: FrameType) -> None: ...
    def _line(self, frame: FrameType) -> None: ...
    def _leave(self, frame: FrameType, result: object) -> None: ...


class LineWatcher(FrameWatcher):
    """The watcher of a frame of the author's own code."""

    follows_lines = True

    def _enter(self, frame: FrameType) -> None:
        state = self._state
        outer = self._timeline.line
        code = frame.f_code
        site = hash((outer and outer.site, id(code)))
        self.function = SeenFunction(code, outer, self._timeline.module_call, site)
        self._is_entry = code is state.entry
        if not self._timeline.module_call:
            state.called.add(self._code)
        self._number = next(state.frame_numbers)
        self._activity = state.activity
        self.turn = self._offset = self._assigning = self._statement = 0
        self._mark(frame)  # a generator goes on in the middle of a line

    def reenter(self, frame: FrameType) -> None:
        super().reenter(frame)
        self.turn += 1
        self._mark(frame)

    def detach(self, frame: FrameType) -> None:
        self._note_assigned(frame)
        super().detach(frame)

    def _line(self, frame: FrameType) -> None:
        state = self._state
        state.recorder.before_line(frame, self._is_entry and frame.f_lineno not in state.entry_lines)
        # A statement that goes on to this line has assigned nothing yet.
        goes_on = self._offset < frame.f_lasti <= self._code.ends[self._offset // 2]
        if not goes_on:
            self._note_assigned(frame)
        has_turned = frame.f_lasti <= self._offset
        if has_turned and frame.f_lasti not in self._code.comprehensions:
            self.turn += 1
        self._mark(frame, goes_on=goes_on)
        # Pauses go by statements, so that they fall alike however the code is laid out.
        if self._begins_statement(goes_on) or has_turned:
            state.idle += 1
            if state.is_pause_due or state.idle > _IDLE_EVENTS:
                state.recorder.consider_pause(frame)

    def _begins_statement(self, goes_on: bool) -> bool:
        code, number = self._code, self._assigning
        if number not in code.first_lines:
            is_function = bool(code.code.co_flags & inspect.CO_OPTIMIZED)
            if not is_function and not self._is_entry:  # to parse every module would slow its import
                return not goes_on
            is_expression = is_function and code.code.co_name.startswith("<")
            code.first_lines[number] = (
                1 if is_expression else self._state.recorder.first_line_of(code.code, number)
            )
        before, self._statement = self._statement, code.first_lines[number]
        return self._statement != before

    def _leave(self, frame: FrameType, result: object) -> None:
        self._note_assigned(frame)
        self._state.recorder.note_return(frame, result)
        self._timeline.settle()
        self._timeline.line = self.function.caller
        # A function that did nothing with tensors will show no new names.
        is_news = self._state.activity != self._activity or self._code.spent < 2
        if is_news and not frame.f_code.co_name.startswith("<") and self._code.spend():
            self._state.variables.note_locals(frame)

    def _mark(self, frame: FrameType, *, goes_on: bool = False) -> None:
        number = self._assigning = frame.f_lineno
        self._offset = frame.f_lasti
        if not goes_on:
            self._first_node = autograd.next_sequence_nr()
        if self._is_entry and self._offset > 0:
            self._state.entry_lines.pop(number, None)
            self._state.entry_lines[number] = None
        if self._code.has_lines:
            self._timeline.settle()
            self._timeline.line = SeenLine(self.function, number, self.turn)

    def _note_assigned(self, frame: FrameType) -> None:
        names = self._code.stores.get(self._assigning)
        if names and (self._is_entry or self._code.spend()):
            made_nodes = autograd.next_sequence_nr() != self._first_node
            self._state.variables.note_assigned(frame, names, self._number, made_nodes, self._state.values)


class ModuleWatcher(FrameWatcher):
    _call: SeenModuleCall | None

    def _enter(self, frame: FrameType) -> None:
        given = locals_of(frame)
        if self._state.saved_state:
            self._state.saved_state.add(given["self"])
        if frame.f_back and isinstance(frame.f_back.f_trace, LineWatcher):
            self._state.variables.note_module(given["self"])
        self._call = self._state.modules.enter(given["self"], given["args"], given["kwargs"])
        if self._call:
            self._call.line, self._call.frames = self._timeline.line, unwatched_frames(frame.f_back)
        self._state.note_activity()

    def _leave(self, frame: FrameType, result: object) -> None:
        if self._call:
            self._state.modules.leave(self._call, result)


class FunctionWatcher(FrameWatcher):
    """The watcher of a call of ``Function.apply``."""

    _call: SeenCall

    def _enter(self, frame: FrameType) -> None:
        given, values = locals_of(frame), self._state.values
        args, kwargs = given["args"], given["kwargs"]
        kind: CallKind = "checkpoint" if autograd.is_reentrant_checkpoint(given["cls"]) else "function"
        self._call = self._state.calls.open(given["cls"].__name__, [*args, *kwargs.values()], kind)
        before = values.before(CUSTOM, args, kwargs) if values else None
        self._for_values: Any = (CUSTOM, args, kwargs, *before) if before else None
        self._state.note_activity()

    def _leave(self, frame: FrameType, result: object) -> None:
        if self._state.values and self._for_values:
            self._state.values.after(result, *self._for_values)
        self._for_values = None  # a traceback can keep the frame, and with it this
        self._state.calls.close(self._call, _tensors(result))


class VmapExitWatcher(FrameWatcher):
    """The watcher of one result on its way out of vmap."""

    def _enter(self, frame: FrameType) -> None:
        self._timeline.settle()
        self._given = [locals_of(frame)["batched_output"]]

    def _leave(self, frame: FrameType, result: object) -> None:
        given, self._given = self._given, []
        self._state.calls.note("movedim", given, {}, result)


class FunctionalCallWatcher(FrameWatcher):
    """The watcher of ``functional_call``. By the time it calls the module, that has weights of another's."""

    def _enter(self, frame: FrameType) -> None:
        if self._state.saved_state:
            self._state.saved_state.add(locals_of(frame)["module"])


class _HidingWatcher(FrameWatcher):
    _position: int | None = None

    def _hide_mode(self) -> None:
        self._position = modes.remove_mode(self._state.mode)
        self._state.hidden += 1

    def _show_mode(self) -> None:
        if self._position is not None:
            modes.insert_mode(self._state.mode, self._position)
            self._position = None


class CompiledWatcher(_HidingWatcher):
    """The watcher of compiled code. A mode would be compiled into that, so to us it is one call."""

    def _enter(self, frame: FrameType) -> None:
        given = locals_of(frame)
        args, kwargs = given["args"], given["kwargs"]
        name = "flex_attention" if is_flex_attention(given.get("fn")) else "compiled"
        self._call = self._state.calls.open(name, [*args, *kwargs.values()])
        if name != "compiled":
            self._call.arguments = written_arguments(name, args, kwargs, self._call.inputs)
        self._hide_mode()

    def _leave(self, frame: FrameType, result: object) -> None:
        self._show_mode()
        self._state.calls.close(self._call, _tensors(result))


class FastPathWatcher(_HidingWatcher):
    """The watcher of an attention layer's ``forward()``.

    That would leave its fast path on finding a mode, so ours is gone for the one line that looks.
    """

    follows_lines = True

    def _line(self, frame: FrameType) -> None:
        self._show_mode()
        if frame.f_lineno in modes.FAST_PATHS[id(frame.f_code)]:
            self._hide_mode()

    def _leave(self, frame: FrameType, result: object) -> None:
        self._show_mode()


class MakeDotWatcher(FrameWatcher):
    def _enter(self, frame: FrameType) -> None:
        given = locals_of(frame)
        self._given = given["var"], given["params"]

    def _leave(self, frame: FrameType, result: object) -> None:
        self._state.recorder.note_digraph(result, *self._given)
        del self._given


def _tensors(result: object) -> list[torch.Tensor]:
    return [unwrapped(value) for _, value in glance(result, ()) if is_tensor(value)]

"""The trace function, which follows the author's lines and the few calls in torch that no mode hears.

Those are a module's call, ``Function.apply``, compiled code, and attention's check for modes. Each such frame
gets a watcher as its own trace function, which keeps the timeline up to date until the frame returns. After a
pause the stack is read, and the frames that began meanwhile get their watchers late.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

import torch

from ..pytorch import autograd, modes, transforms
from . import watchers
from .frames import key_of, stack_of
from .listeners import PathFinder
from .watchers import FrameWatcher, LineWatcher, TracedCode, TraceState


class Tracer:
    def __init__(
        self, is_authors: Callable[[str], bool], state: TraceState, paths: PathFinder | None
    ) -> None:
        self.state, self.paths = state, paths
        self.entry_locals: dict[str, Any] = {}
        self._is_authors = is_authors
        self._entry_frame: FrameType | None = None
        self._codes: dict[int, TracedCode] = {}
        self._trace, self._trace_paths = self._on_call, self._on_paused_event
        autograd.hide_from_dynamo(
            Tracer._on_call, Tracer._on_paused_event, _ignore_call, FrameWatcher.__call__
        )

    @contextmanager
    def tracing(self, entry: CodeType | None) -> Iterator[None]:
        """Trace what runs meanwhile, and its callers too.

        ``entry`` is a block's code or the function that it names.
        """
        state = self.state
        timeline = self.state.timeline
        theirs = sys.gettrace()
        sys.settrace(None)
        their_watchers = _take_watchers(sys._getframe())
        state.entry = entry
        state.entry_lines = {}
        state.is_on = True
        self.entry_locals = {}
        try:
            self.resume(sys._getframe(1), at_start=True)
            yield
        finally:
            sys.settrace(None)
            state.is_on = state.is_pause_due = False
            timeline.settle()
            timeline.module_call = timeline.line = timeline.open_call = None
            for frame in stack_of(sys._getframe(1)):
                if isinstance(frame.f_trace, FrameWatcher):
                    frame.f_trace.detach(frame)
            if self._entry_frame:
                self.entry_locals = state.variables.note_locals(self._entry_frame)
                self._entry_frame = None
            for frame, watcher in zip(stack_of(sys._getframe()), their_watchers, strict=False):
                frame.f_trace = watcher
            sys.settrace(theirs)

    def follow(self, folder: str) -> None:
        """Take the code in it for the author's, though it is installed as a release."""
        is_authors = self._is_authors
        self._is_authors = lambda filename: filename.startswith(folder) or is_authors(filename)

    def is_authors(self, code: CodeType) -> bool:
        """Say whether the code is the author's. That is known only of code that has been traced."""
        known = self._codes.get(key_of(code))
        return known is not None and (known.watcher is LineWatcher or code is self.state.entry)

    def pause(self, *, keep_watchers: bool, keep_paths: bool = False) -> None:
        """Take the trace function out.

        With either flag, the frames that are running still get their events.
        """
        self.state.timeline.settle()
        if sys.gettrace() is not self._trace:  # it may be a debugger that the code has started
            return
        if keep_paths:
            sys.settrace(self._trace_paths)
        elif keep_watchers:
            sys.settrace(_ignore_call)
        else:
            sys.settrace(None)

    def resume(self, innermost: FrameType, *, at_start: bool = False) -> None:
        timeline, frames = self.state.timeline, stack_of(innermost)
        # A Function's node is made before its forward() makes the call that ends a pause.
        is_applying = any(frame.f_code is _apply_code() and not frame.f_trace for frame in frames)
        timeline.skip(keep=1 if is_applying else 0)
        if not self.state.is_on or sys.gettrace() not in (None, _ignore_call, self._trace_paths):
            return
        timeline.module_call = timeline.line = timeline.open_call = None
        counted = timeline.counted
        timeline.counted = autograd.next_sequence_nr()
        for frame in frames:
            if isinstance(frame.f_trace, FrameWatcher):
                frame.f_trace.reenter(frame)
            elif watcher := self._on_call(frame, "call", None):
                frame.f_trace = watcher
                if at_start and isinstance(watcher, LineWatcher):
                    watcher.function.line_at_start = frame.f_lineno
        timeline.counted = counted
        self.state.idle = 0
        sys.settrace(self._trace)

    def assigned(self) -> list[list[str]]:
        """Give the variables that each line of the entry assigned, the latest line first."""
        stores = code.stores if (code := self._codes.get(key_of(self.state.entry))) else {}
        # The others may have run during a pause.
        lines = dict.fromkeys([*reversed(self.state.entry_lines), *reversed(stores)])
        return [stores[line] for line in lines if line in stores]

    def _add_code(self, frame: FrameType) -> TracedCode:
        code = self._codes[key_of(frame.f_code)] = TracedCode(frame.f_code, self._watcher_for(frame))
        if self.paths:
            self.paths.add_code(frame, code.watcher is LineWatcher)
        return code

    def _on_paused_event(self, frame: FrameType, event: str, arg: object) -> Any:
        code = self._codes.get(key_of(frame.f_code)) or self._add_code(frame)
        if self.paths and event == "call":
            self.paths.on_call(frame, code.code)
        elif self.paths and event == "line":
            self.paths.on_line(frame)
        return self._trace_paths if code.watcher is LineWatcher else None

    def _on_call(self, frame: FrameType, event: str, arg: object) -> FrameWatcher | None:
        code = self._codes.get(key_of(frame.f_code)) or self._add_code(frame)
        is_entry = code.code is self.state.entry
        kind = LineWatcher if is_entry else code.watcher
        if not kind:
            if self.paths:
                self.paths.on_call(frame, code.code)
            return None
        # Under torch.jit.trace, what we read would end up in the trace.
        if modes.is_tracing() or torch.compiler.is_compiling():
            return None
        if is_entry and code.code.co_name != "<module>":
            # For its variables, even if it returns during a pause.
            self._entry_frame = self._entry_frame or frame
        try:
            return kind(self.state, frame, code)
        except Exception:
            self.state.has_failed = True
            return None

    def _watcher_for(self, frame: FrameType) -> type[FrameWatcher] | None:
        code = frame.f_code
        if code is autograd.MODULE_CALL:
            return watchers.ModuleWatcher
        if code is _apply_code():
            return watchers.FunctionWatcher
        if autograd.runs_compiled(code):
            return watchers.CompiledWatcher
        if code is transforms.VMAP_EXIT:
            return watchers.VmapExitWatcher
        if code is transforms.FUNCTIONAL_CALL:
            return watchers.FunctionalCallWatcher
        if id(code) in modes.FAST_PATHS:
            return watchers.FastPathWatcher
        if code.co_name == "make_dot" and code.co_varnames[:2] == ("var", "params"):
            return watchers.MakeDotWatcher
        is_authors = self._is_authors(code.co_filename) and not autograd.is_generated(frame.f_globals)
        return LineWatcher if is_authors else None


def authors_frames(innermost: FrameType) -> list[tuple[FrameType, LineWatcher]]:
    """Give the author's frames on the stack, each with its watcher, the outermost first."""
    return [(frame, frame.f_trace) for frame in stack_of(innermost) if isinstance(frame.f_trace, LineWatcher)]


def _take_watchers(innermost: FrameType) -> list[Any]:
    """Take another tracer's functions from the running frames, and give them by depth, to be put back so.

    coverage.py keeps a stack of its own. It must hear exactly one return for each call that it has heard.
    """
    watchers = []
    for frame in stack_of(innermost):
        watchers.append(frame.f_trace)
        frame.f_trace = None
    return watchers


def _ignore_call(frame: FrameType, event: str, arg: object) -> None:
    pass


def _apply_code() -> object:
    return getattr(torch.autograd.Function.apply, "__code__", None)

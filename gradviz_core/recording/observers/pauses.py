"""Pausing the recorder in long loops.

A trace function slows all Python down, and a mode every torch call. A pause takes one of them out, and leaves
the other only to see the loop end.

A loop that uses no module and no gradient loses the trace function. The mode ends that pause before the first
call that matters, so nothing is missed.

A training loop loses the mode after its first steps, and gets it back two steps before its end if the source
tells when that is. The nodes of a pause are known as missed, so a graph that has one can be recorded by a
second run, which knows the loop's length.

A loop in which native code reads files keeps the trace function, since nothing else would see the next file.
Nor would anything see a file that is read just after a loop, before the next torch call. So in code that
names files, loops lose the trace function only once they have cost a good while.
"""

import ast
import sys
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..pytorch import autograd, modes
from ..pytorch.containers import is_tensor
from .frames import locals_of
from .loops import runs_every_turn, turns_of
from .operands import tensors_among
from .source_lines import SourceLines
from .tracer import Tracer, authors_frames
from .watchers import LineWatcher

_FIRST_STEPS, _LAST_STEPS = 6, 2
_PATIENCE = 200  # times that the tracer may fall idle in code that names files: about 5,000 lines
# Where calls take more processor time than this, recording costs less than a second run might.
_QUICK_CALL_SECONDS = 0.0015

# For a second run: the number of steps of each training loop, or None for no pause at all.
Lengths = Sequence[int] | None
_Frames = Sequence[tuple[FrameType, LineWatcher]]


@dataclass(eq=False)
class _Training:
    """The calls of backward() from one place in one run of a loop."""

    place: tuple[object, ...]
    steps: int = 0
    recorded_steps: int = 0  # since its last pause
    length: int | None = None
    is_sure: bool = False  # of its length
    ends: deque[int] = field(default_factory=lambda: deque(maxlen=_LAST_STEPS + 1))  # as node numbers
    calls: int = 0  # these two at the last step
    seconds: float = 0.0


class _Loop(NamedTuple):
    frame: int  # the id, since holding a frame would keep its variables alive
    code: CodeType
    offsets: frozenset[int]  # of its instructions


class Pauses:
    def __init__(self, tracer: Tracer, lines: SourceLines) -> None:
        self._tracer, self._state, self._lines = tracer, tracer.state, lines
        self.can_run_again = False
        self.lengths: Lengths = ()
        self.loop: _Loop | None = None  # that is paused
        self.forward_calls = 0  # since the last pause
        self.own_seconds = 0.0  # spent on walks between steps, which says nothing of the code's speed
        self.has_paused = self.has_overflowed = False
        self._trainings: list[_Training] = []  # the long ones
        self._by_place: dict[tuple[object, ...], _Training] = {}
        self._training: _Training | None = None  # that is paused
        self.factory: object = None  # the last function that the paused loop called with no tensor
        self._data_names: list[str] = []
        self._patience = _PATIENCE
        self._state.on_idle = self._pause_for_data

    def covers(self, func: object, args: Sequence[Any]) -> bool:
        """For the mode: whether this torch call is still about data, and in the loop."""
        assert self.loop
        loop, code, offsets = self.loop
        frame: FrameType | None = sys._getframe(2)
        while frame and ((running := frame.f_code) is not code or id(frame) != loop):
            if running is autograd.MODULE_CALL:
                return False
            frame = frame.f_back
        if not frame or frame.f_lasti not in offsets:
            return False
        if not (tensors := tensors_among(args)):
            self.factory = func
        with modes.unheard():
            return all(map(self._state.calls.is_data, tensors))

    def end(self, *, has_missed: bool = True) -> None:
        """``has_missed``: the last steps of a training loop were not recorded."""
        if self.loop:
            if self._state.in_pause:
                self._state.calls.may_have_missed |= has_missed
                modes.insert_mode(self._state.mode, len(modes.modes()))
            else:
                self._look_around(sys._getframe())
            self.loop = self._training = self.factory = self._state.in_pause = None
            self.forward_calls = 0
            self._tracer.resume(sys._getframe())

    def begin_run(self) -> None:
        self._by_place.clear()
        self.forward_calls = 0

    def for_size(self) -> None:
        """Past so many calls, their notes would take more memory than they are worth."""
        self.has_overflowed = True
        self._pause_soon(authors_frames(sys._getframe()), None)

    def skips_backward(self) -> bool:
        """At each backward() that frees its graph."""
        if self.loop:
            if (training := self._training) and training.place == self._place(
                sys._getframe(1), self.loop.frame
            ):
                self._count(training)
                if training.length == training.steps + _LAST_STEPS:
                    self.end(has_missed=False)
            return self.loop is not None
        frames = authors_frames(sys._getframe(1))
        if self.lengths is None or not frames or self._state.timeline.module_call:
            return False
        # A library's trainer has a loop too, which we know only by the line that called it.
        frames = frames[next((n for n, one in enumerate(frames) if self._loops(*one)), -1) :]
        place = self._place(sys._getframe(1), id(frames[0][0]))
        training = self._by_place.setdefault((frames[0][1], place), _Training(place))
        if self._is_worth_pausing(training, frames):
            self._pause_soon(frames, training)
        return False

    def lengths_for(self, missed: Iterable[float]) -> Lengths:
        """What a second run needs to know, so that it records the nodes of these numbers."""
        spans = [(training.ends[0], training.ends[-1]) for training in self._trainings]
        is_late = all(any(first <= number <= last for first, last in spans) for number in missed)
        return [training.steps for training in self._trainings] if is_late and spans else None

    def _place(self, frame: FrameType | None, outermost: int) -> tuple[object, ...]:
        """Where each of the author's frames stands, up to the one with that id."""
        found = []
        while frame:
            if self._tracer.is_authors(code := frame.f_code):
                found.append((code, frame.f_lasti))
            frame = frame.f_back if id(frame) != outermost else None
        return tuple(found)

    def _count(self, training: _Training) -> None:
        training.steps += 1
        training.ends.append(autograd.next_sequence_nr())

    def _is_worth_pausing(self, training: _Training, frames: _Frames) -> bool:
        self._count(training)
        seconds, calls = time.thread_time() - self.own_seconds, self.forward_calls
        is_quick = seconds - training.seconds < _QUICK_CALL_SECONDS * (calls - training.calls)
        training.seconds, training.calls = seconds, calls
        training.recorded_steps += 1
        if training.steps == _FIRST_STEPS:
            self._foresee(training, frames)
        left = -1 if training.length is None else training.length - training.steps
        is_worth = left > _FIRST_STEPS if left >= 0 else is_quick
        if training.recorded_steps < _FIRST_STEPS or not (
            self.can_run_again or (training.is_sure and left > 0)
        ):
            return False
        return is_worth

    def _foresee(self, training: _Training, frames: _Frames) -> None:
        length, is_sure = 1, True
        for frame, watcher in frames:
            loops = self._loops(frame, watcher)
            statements = self._lines.statements_at(frame.f_code, frame.f_lineno)
            start = statements.index(loops[0]) if loops and frame is frames[0][0] else 0
            is_sure = is_sure and bool(statements) and runs_every_turn(statements[start:])
            variables = {**frame.f_globals, **locals_of(frame)} if loops else {}
            for loop in loops:
                with modes.unheard():
                    length *= turns_of(loop, variables) or 0
        told = (self.lengths or ())[len(self._trainings) :]
        training.length, training.is_sure = (
            told[0] if told else length or None,
            is_sure and length > 0 and not told,
        )
        self._trainings.append(training)

    def _loops(self, frame: FrameType, watcher: LineWatcher) -> list[ast.stmt]:
        """Those that the frame is in, but for any that had begun before the recording did."""
        statements = self._lines.statements_at(frame.f_code, frame.f_lineno)
        return [
            one
            for one in statements
            if isinstance(one, ast.For | ast.While) and one.lineno >= watcher.function.line_at_start
        ]

    def _outermost_loop(self, frames: _Frames) -> _Loop:
        """With no loop, the outermost line."""
        frame, watcher = next((one for one in frames if self._loops(*one)), frames[0])
        loops = self._loops(frame, watcher)
        first, last = (loops[0].lineno, loops[0].end_lineno or 0) if loops else (frame.f_lineno,) * 2
        spans = (range(a, b) for a, b, line in frame.f_code.co_lines() if line and first <= line <= last)
        return _Loop(id(frame), frame.f_code, frozenset(offset for span in spans for offset in span))

    def _pause_for_data(self, frame: FrameType) -> None:
        if self._patience and self._tracer.paths and self._tracer.paths.expects_files:
            self._patience -= 1
        # Inside such a call the mode may be hidden, and then nothing would end the pause.
        elif self.lengths is not None and not self._state.timeline.open_call:
            loop = self._outermost_loop(authors_frames(frame))
            if not self._reads_files(loop):
                self._look_around(frame)
                self.loop, self.has_paused = loop, True
                self._tracer.pause(keep_watchers=False)

    def _look_around(self, innermost: FrameType) -> None:
        if self._tracer.paths:
            self._tracer.paths.look_around(frame for frame, _ in authors_frames(innermost))

    def _reads_files(self, loop: _Loop) -> bool:
        paths = self._tracer.paths
        return paths is not None and paths.has_native_reads(loop.frame, loop.offsets)

    def _pause_soon(self, frames: _Frames, training: _Training | None) -> None:
        """At the next line, since torch puts the mode back after the call that is under way."""
        self.forward_calls = 0
        if frames:
            self._state.at_next_line = partial(self._pause, self._outermost_loop(frames), training)

    def _pause(self, loop: _Loop, training: _Training | None, frame: FrameType | None) -> None:
        while frame and (frame.f_code is not loop.code or id(frame) != loop.frame):
            frame = frame.f_back
        if not frame or frame.f_lasti not in loop.offsets or self._state.timeline.open_call:
            return
        if len(modes.modes()) != 1:  # the pause could end inside another mode's call, and disorder them
            return
        self.loop, self._training, self.has_paused = loop, training, True
        self._state.in_pause = self._goes_on
        modes.remove_mode(self._state.mode)
        tensors = {name: value for name, value in locals_of(frame).items() if is_tensor(value)}
        self._data_names = [name for name, tensor in tensors.items() if self._state.calls.is_data(tensor)]
        will_wake = training is not None and training.is_sure and (training.length or 0) > training.steps
        if training:
            training.recorded_steps = 0
        self._tracer.pause(keep_watchers=not will_wake, keep_paths=self._reads_files(loop))

    def _goes_on(self, frame: FrameType, event: str) -> bool:
        """For the watchers of the frames that were running when the pause began."""
        assert self.loop
        if self._tracer.paths and event == "line":
            self._tracer.paths.on_line(frame)
        if id(frame) != self.loop.frame or (event != "return" and frame.f_lasti in self.loop.offsets):
            return True
        # A variable that held a batch still does. Any other new tensor may have come from a module.
        with modes.unheard():
            for tensor in filter(is_tensor, map(locals_of(frame).get, self._data_names)):
                self._state.calls.seen(tensor)  # type: ignore[arg-type]
        self.end()
        return False

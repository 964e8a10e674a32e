"""Pausing the recorder in long loops.

A trace function slows all Python down, and a mode every torch call. A pause takes one of them out, and leaves
the other only to see the loop end.

A loop that uses no module and no gradient loses the trace function. The mode ends that pause before the first
call that matters, so nothing is missed. TorchScript and compiled code, which it can't hear, end it too.

The import of an installed library is paused in the same way, since it makes millions of calls and hardly
ever a graph.

A training loop loses the mode after its first steps, and gets it back two steps before its end. What happens
in between is missed for good. So only the innermost loop is paused, and only if it is sure to run to its end
and keeps no graph of an earlier step. Any other loop is recorded whole.

A loop in which native code reads files keeps the trace function, since nothing else would see the next file.
Nor would anything see a file that is read just after a loop, before the next torch call. So in code that
names files, loops lose the trace function only once they have cost a good while.
"""

import ast
import sys
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..pytorch import autograd, modes, patches
from ..pytorch.autograd import Fn
from ..pytorch.containers import is_tensor
from .frames import locals_of
from .loops import catches_errors, is_regular, may_have_returned, runs_every_turn, turns_of
from .operands import tensors_among
from .source_lines import SourceLines
from .tracer import Tracer, authors_frames
from .watchers import LineWatcher

_FIRST_STEPS = 6  # so many are recorded before a training loop is paused
_LAST_STEPS = 2  # and so many after the pause
_PATIENCE = 200  # times that the tracer may fall idle in code that names files: about 5,000 lines

_Frames = Sequence[tuple[FrameType, LineWatcher]]


@dataclass(eq=False)
class _Training:
    """The calls of backward() from one place in a loop. The loop may run many times, as once an epoch."""

    place: tuple[object, ...]
    may_pause: bool
    steps: int = 0  # how many were recorded
    left: int = 0  # the steps still to come in this run of the loop
    turn: int = -1  # of the loop's frame, at the last step that was recorded
    graphs: list["weakref.ref[object]"] = field(default_factory=list)  # of the first steps


class _Loop(NamedTuple):
    frame: int  # the id, since holding a frame would keep its variables alive
    code: CodeType
    offsets: frozenset[int]  # of its instructions


class Pauses:
    def __init__(self, tracer: Tracer, lines: SourceLines) -> None:
        self._tracer = tracer
        self._state = tracer.state
        self._lines = lines
        self.loop: _Loop | None = None  # the loop that is paused
        self.forward_calls = 0  # since the last pause or backward()
        self._trainings: dict[tuple[object, ...], _Training] = {}  # by place
        self._training: _Training | None = None  # of the loop that is paused
        self.factory: object = None  # the last function that the paused loop called with no tensor
        self._data_names: list[str] = []
        self._patience = _PATIENCE
        self._due: tuple[_Loop, _Training | None] | None = None  # to be paused at the next line

    def covers(self, func: object, args: Sequence[Any]) -> bool:
        """Say whether this torch call is still about data, and in the paused loop. The mode asks this."""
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
        """End the pause, if there is one.

        ``has_missed`` says that the last steps of a training loop were not recorded.
        """
        if self.loop:
            if self._state.is_mode_paused:
                if has_missed:
                    self._state.calls.may_have_missed = True
                modes.insert_mode(self._state.mode, len(modes.modes()))
            else:
                self._look_around(sys._getframe())
            self.loop = self._training = self.factory = None
            self._state.is_mode_paused = False
            self.forward_calls = 0
            self._tracer.resume(sys._getframe())

    def begin_run(self) -> None:
        self._trainings.clear()
        self.forward_calls = 0

    def consider(self, frame: FrameType) -> None:
        """Begin the pause that is due at this line. With none due, the last lines were only about data."""
        if self._state.is_pause_due and self._due:
            self._state.is_pause_due = False
            self._pause(*self._due, frame)
        else:
            self._state.idle = 0
            self._pause_for_data(frame)

    def for_size(self) -> None:
        """Pause the loop, since the notes of so many calls would take more memory than they are worth."""
        if frames := authors_frames(sys._getframe()):
            self._pause_soon(self._outermost_loop(frames), None)
        self.forward_calls = 0

    @contextmanager
    def for_import(self, frame: FrameType) -> Iterator[None]:
        """Pause while this frame runs a library's module, up to the first call that is not about data."""
        # Where the mode is out, nothing would end the pause.
        if self.loop or not self._state.is_on or self._state.mode not in modes.modes():
            yield
            return
        pause = self.loop = _Loop(id(frame), frame.f_code, frozenset(range(len(frame.f_code.co_code))))
        self._tracer.pause(keep_watchers=False)
        try:
            yield
        finally:
            if self.loop is pause:
                self.end()

    def end_for_data(self) -> None:
        """End a pause that has only taken the trace function out."""
        if not self._state.is_mode_paused:
            self.end()

    def skips_backward(self, roots: Sequence[Fn]) -> bool:
        """Say whether a backward() that frees its graph is in a pause. It may begin or end one."""
        if self.loop:
            training = self._training
            if training and training.place == self._place(sys._getframe(1), self.loop.frame):
                training.left -= 1
                if training.left == _LAST_STEPS:
                    self.end(has_missed=False)
            return self.loop is not None
        self.forward_calls = 0
        frames = authors_frames(sys._getframe(1))
        looping = [number for number, watched in enumerate(frames) if self._loops(*watched)]
        if not looping or self._state.timeline.module_call:
            return False
        frame, watcher = frames[looping[-1]]
        loop = self._loops(frame, watcher)[-1]
        place = self._place(sys._getframe(1), id(frame))
        if place not in self._trainings:
            self._trainings[place] = _Training(place, self._is_sure(frames, looping[-1], loop))
        training = self._trainings[place]
        if training.may_pause:
            self._count_step(training, frame, watcher, loop, roots)
        if training.may_pause and training.steps >= _FIRST_STEPS and training.left > _FIRST_STEPS:
            self._pause_soon(_loop_of(frame, loop.lineno, loop.end_lineno or 0), training)
        return False

    def _place(self, frame: FrameType | None, outermost: int) -> tuple[object, ...]:
        """Give where each of the author's frames stands, up to the one with that id."""
        positions = []
        while frame:
            if self._tracer.is_authors(code := frame.f_code):
                positions.append((code, frame.f_lasti))
            frame = frame.f_back if id(frame) != outermost else None
        return tuple(positions)

    def _is_sure(self, frames: _Frames, looping: int, loop: ast.stmt) -> bool:
        """Say whether each turn of the loop comes here, to its end. ``looping`` is the index of its frame."""
        if self._state.notes_errors or not is_regular(loop):
            return False
        for number, (frame, _) in enumerate(frames):
            statements = self._lines.statements_at(frame.f_code, frame.f_lineno)
            if any(map(catches_errors, statements)):
                return False
            if number == looping and not runs_every_turn(statements[statements.index(loop) + 1 :]):
                return False
            if number > looping and (not runs_every_turn(statements) or may_have_returned(frame)):
                return False
        return True

    def _count_step(
        self, training: _Training, frame: FrameType, watcher: LineWatcher, loop: ast.stmt, roots: Sequence[Fn]
    ) -> None:
        if not training.left:
            with modes.unheard():
                training.left = turns_of(loop, {**frame.f_globals, **locals_of(frame)}) or 0
            training.turn = -1
        # Several steps in one turn are those of a library's own loop, whose length we can't tell.
        if not training.left or training.turn == watcher.turn:
            training.may_pause = False
        training.steps += 1
        training.left -= 1
        training.turn = watcher.turn
        if training.steps == 1:
            self._state.called.clear()
        if training.steps <= _FIRST_STEPS - _LAST_STEPS:
            training.graphs += [weakref.ref(autograd.attach_token([fn])) for fn in roots if fn is not None]
        elif training.steps == _FIRST_STEPS:
            is_kept = any(graph() for graph in training.graphs)
            if is_kept or any(code.may_keep_some for code in self._state.called):
                training.may_pause = False

    def _loops(self, frame: FrameType, watcher: LineWatcher) -> list[ast.stmt]:
        """Give the loops that the frame is in, but for any that had begun before the recording did."""
        statements = self._lines.statements_at(frame.f_code, frame.f_lineno)
        return [
            statement
            for statement in statements
            if isinstance(statement, ast.For | ast.While)
            and statement.lineno >= watcher.function.line_at_start
        ]

    def _outermost_loop(self, frames: _Frames) -> _Loop:
        """Give the outermost loop that the frames are in, or with no loop the outermost line."""
        for frame, watcher in frames:
            if loops := self._loops(frame, watcher):
                return _loop_of(frame, loops[0].lineno, loops[0].end_lineno or 0)
        frame, _ = frames[0]
        return _loop_of(frame, frame.f_lineno, frame.f_lineno)

    def _pause_for_data(self, frame: FrameType) -> None:
        if self._patience and self._tracer.paths and self._tracer.paths.expects_files:
            self._patience -= 1
        # Inside such a call the mode may be hidden, and then nothing would end the pause.
        elif not self._state.timeline.open_call and not patches.is_importing_compiler():
            loop = self._outermost_loop(authors_frames(frame))
            if not self._reads_files(loop):
                self._look_around(frame)
                with modes.unheard():
                    self._state.modules.note_running()
                self.loop = loop
                self._tracer.pause(keep_watchers=False)

    def _look_around(self, innermost: FrameType) -> None:
        if self._tracer.paths:
            self._tracer.paths.look_around(frame for frame, _ in authors_frames(innermost))

    def _reads_files(self, loop: _Loop) -> bool:
        paths = self._tracer.paths
        return paths is not None and paths.has_native_reads(loop.frame, loop.offsets)

    def _pause_soon(self, loop: _Loop, training: _Training | None) -> None:
        """Pause at the next line, since torch puts the mode back after the call that is under way."""
        self._due = loop, training
        self._state.is_pause_due = True

    def _pause(self, loop: _Loop, training: _Training | None, frame: FrameType | None) -> None:
        while frame and (frame.f_code is not loop.code or id(frame) != loop.frame):
            frame = frame.f_back
        if not frame or frame.f_lasti not in loop.offsets or self._state.timeline.open_call:
            return
        if len(modes.modes()) != 1:  # the pause could end inside another mode's call, and disorder them
            return
        self.loop, self._training = loop, training
        self._state.is_mode_paused = True
        modes.remove_mode(self._state.mode)
        tensors = {name: value for name, value in locals_of(frame).items() if is_tensor(value)}
        self._data_names = [name for name, tensor in tensors.items() if self._state.calls.is_data(tensor)]
        self._tracer.pause(keep_watchers=not training, keep_paths=self._reads_files(loop))

    def goes_on(self, frame: FrameType, event: str) -> bool:
        """Say whether the pause lasts through this event of a frame that was running when it began."""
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


def _loop_of(frame: FrameType, first: int, last: int) -> _Loop:
    """Give the instructions of the frame from its ``first`` line to its ``last``."""
    lines = frame.f_code.co_lines()
    spans = (range(start, end) for start, end, line in lines if line and first <= line <= last)
    return _Loop(id(frame), frame.f_code, frozenset(offset for span in spans for offset in span))

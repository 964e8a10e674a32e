"""What a library's frames say of the calls that they made: the function, and the variables of the results.

A library's lines are not traced. Each call has only a note of where its frames stood, and the bytecode at
those places tells the rest. No source is read.
"""

import dis
import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from types import CodeType
from typing import NamedTuple

import torch

from ..observers.events import Frames, SeenCall, SeenModuleCall, SeenTensor
from .history import History

_TORCH = os.path.dirname(torch.__file__) + os.sep
# The rest of torch's Python code is how a call gets to its kernel.
_TORCH_LIBRARIES = tuple(_TORCH + path for path in ("distributions", os.path.join("nn", "utils")))
_OF_MODULES = ("forward", "__call__")


class _Instruction(NamedTuple):
    offset: int
    name: str
    argument: object


class LibraryCode:
    def __init__(self, history: History) -> None:
        self.functions: list[str] = []  # one for each call of one
        self.function_of: dict[SeenCall, int] = {}
        self.loss_of: dict[SeenCall, str] = {}
        self.variables: dict[SeenTensor, list[str]] = defaultdict(list)  # the innermost first
        self._with_modules = {
            _identity(call.caller, call.line, call.frames, depth)
            for call in history.module_calls
            for depth in range(1, len(call.frames))
            if _is_function(call.frames[depth][0])
        }
        self._running: dict[Hashable, tuple[int, set[Frames]]] = {}
        for call in history.calls:
            if call.frames:
                self._note_function(call)
        for seen, maker in history.makers.items():
            if maker and maker.frames:
                self._note_variable(seen, _assigned(maker.frames), seen.place)
        for module_call in reversed(history.module_calls):
            self._note_outputs(module_call)

    def _note_function(self, call: SeenCall) -> None:
        """Note the outermost function around the call that is inside its module and calls no other."""
        frames = call.frames
        forwards = [depth for depth, (code, _) in enumerate(frames) if code.co_name == "forward"]
        for depth in range(max([0, *forwards]) + 1, len(frames)):
            if not _is_function(frames[depth][0]):  # first, since code is slow to hash
                continue
            identity = _identity(call.module_call, call.line, frames, depth)
            if identity not in self._with_modules:
                number, places = self._running.get(identity) or (None, set())
                # Without a loop of its own, a function gets to one place twice only if it is called again.
                is_again = frames in places and not any(_has_loop(code) for code, _ in frames[depth:])
                if number is None or is_again:
                    number, places = self._running[identity] = len(self.functions), set()
                    self.functions.append(frames[depth][0].co_qualname)
                places.add(frames)
                self.function_of[call] = number
                if losses := [code.co_name for code, _ in frames[depth + 1 :] if _is_loss(code)]:
                    self.loss_of[call] = losses[0]
                return

    def _note_outputs(self, call: SeenModuleCall) -> None:
        for names in _assigned(call.frames):
            if call.gives_tensors and len(names) == len(call.outputs):
                for seen, name in zip(call.outputs, names, strict=True):
                    self._add_variable(seen, name)

    def _note_variable(self, seen: SeenTensor, assigned: Iterator[list[str]], place: int | None) -> None:
        for names in assigned:
            if (place is None) == (len(names) == 1) and (place or 0) < len(names):
                self._add_variable(seen, names[place or 0])

    def _add_variable(self, seen: SeenTensor, name: str) -> None:
        if name.strip("_") and name not in self.variables[seen]:
            self.variables[seen].append(name)


def _identity(module_call: object, line: object, frames: Frames, depth: int) -> Hashable:
    """Give what is equal for all that one call of the function at this depth does."""
    return module_call, line, frames[:depth], frames[depth][0]


def _is_library(code: CodeType) -> bool:
    return not code.co_filename.startswith(_TORCH) or code.co_filename.startswith(_TORCH_LIBRARIES)


def _is_function(code: CodeType) -> bool:
    """Say whether it has a name worth showing, which a decorator's wrapper or a lambda has not."""
    return code.co_name not in _OF_MODULES and _is_library(code) and "<" not in code.co_qualname


def _is_loss(code: CodeType) -> bool:
    """Say whether it is a public function, and no method, with a name such as "sigmoid_focal_loss"."""
    name = code.co_qualname
    return name.endswith("loss") and name.isidentifier() and name[0] != "_" and _is_library(code)


def _assigned(frames: Frames) -> Iterator[list[str]]:
    """Give the variables that the library assigns a result to, if the next thing that it does is that.

    The first frame is the author's, whose variables are seen as the code runs.
    """
    for code, offset in reversed(frames[1:]):
        if code.co_name.endswith(("comp>", "<genexpr>")):  # What is assigned is the whole list.
            return
        if not _is_library(code) or "<locals>" in code.co_qualname:
            continue
        following = _following(code, offset)
        if not following or following[0].name != "RETURN_VALUE":
            if names := _stored(following):
                yield names
            return


@lru_cache(maxsize=4096)
def _following(code: CodeType, offset: int) -> Sequence[_Instruction]:
    instructions = _instructions(code)
    at = bisect_right(instructions, offset, key=lambda instruction: instruction.offset)
    at += instructions[at - 1].name == "PRECALL"  # with which Python 3.11 may make the whole call
    return instructions[at : at + 16]


def _stored(following: Sequence[_Instruction]) -> list[str]:
    count = 1
    if following and following[0].name == "UNPACK_SEQUENCE":
        count, following = int(str(following[0].argument)), following[1:]
    names: list[str] = []
    for store in takewhile(lambda store: store.name.startswith(("STORE_FAST", "STORE_DEREF")), following):
        both = store.argument if isinstance(store.argument, tuple) else (store.argument,)
        names += both[: store.name.count("STORE")]  # Python 3.13 fuses instructions in pairs
    return names[:count] if len(names) >= count else []


@lru_cache(maxsize=512)
def _instructions(code: CodeType) -> list[_Instruction]:
    return [
        _Instruction(instruction.offset, instruction.opname, instruction.argval)
        for instruction in dis.get_instructions(code)
        if instruction.opname != "EXTENDED_ARG"
    ]


@lru_cache(maxsize=512)
def _has_loop(code: CodeType) -> bool:
    return any("BACKWARD" in instruction.name for instruction in _instructions(code))

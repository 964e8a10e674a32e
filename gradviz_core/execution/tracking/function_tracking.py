"""Finding out which functions of the author's modules a run uses.

A function is used if it runs, or if something takes its bytecode, as Numba does. A file is used whole if
something reads its source, as TorchScript does, or if ``torch.compile`` works on it. The same holds
for the blocks' own code.
"""

import ast
import linecache
import os
import sys
from collections.abc import Callable, Container
from functools import wraps
from types import CodeType, FrameType
from typing import Any, ClassVar, NamedTuple

from ...cache.outline import codes_in
from ...cache.usage_log import EVERY_FILE, Kind
from ...processes import audit, confinement
from .code_counters import compile_counted, counter_of, has_counters

EVENTS = {audit.CODE_READ, "code.__new__", "os.fork", "os.forkpty", *confinement.PROGRAMS}
# Any other program may be Python, or start it, and import the author's modules.
_ONLY_LOOKING = {"git", "hg", "file", "ldconfig", "lscpu", "nvidia-smi", "sysctl", "uname"}
# These quote only lines that are running.
_QUOTERS = ("gradviz_core", "traceback", "warnings", "_py_warnings")
_COMPILER = "torch._dynamo"
_REWRITER = f"{_COMPILER}.bytecode_transformation"


class _Module(NamedTuple):
    path: str
    counters: list[tuple[CodeType, bytes]]  # of each code in it, before any call
    taken: set[tuple[int, str]]  # the first line and the name of each function whose bytecode was read


class FunctionTracker:
    # The modules of the author's packages that were loaded ahead, by the file name that their code has.
    settled: ClassVar[dict[str, _Module]] = {}

    def __init__(self, note: Callable[..., None], own_files: Container[str], *, is_loading: bool) -> None:
        self._note, self._own_files = note, own_files
        self._noted: set[tuple[Kind, str]] = set()
        self._compiled = self.settled
        if not is_loading:
            self._compiled = {
                name: _Module(path, [*counters], {*taken})
                for name, (path, counters, taken) in self.settled.items()
            }

    def compile(self, source: bytes | ast.Module, filename: str) -> CodeType:
        """Compile one of the author's modules, and watch its functions."""
        code = compile_counted(source, filename)
        if has_counters():
            module = self._compiled.setdefault(filename, _Module(os.path.abspath(filename), [], set()))
            module.counters.extend((inner, counter_of(inner)) for inner in codes_in(code))
        return code

    def note_event(self, event: str, arguments: tuple[Any, ...], frame: FrameType | None) -> None:
        caller = _module_of(frame)
        if event == audit.CODE_READ:
            # The rest of inspect wants only a function's signature and its flags.
            is_harmless = caller == "inspect" and frame and frame.f_code.co_name != "getclosurevars"
            if not is_harmless and not caller.startswith("gradviz_core."):
                self._note_code_read(arguments[0].__code__, caller)
        elif event == "code.__new__":
            self._note_whole(arguments[1])
            if caller == _REWRITER:  # what it has inlined will never run
                self._note_once("unseen calls")
        elif event in confinement.PROGRAMS:
            if event == "os.system" or _name_of_program(arguments) not in _ONLY_LOOKING:
                self._note_once("whole", EVERY_FILE)
        else:  # a fork's counters end with it
            self._note_once("unseen calls")

    def _note_code_read(self, code: CodeType, caller: str) -> None:
        if caller.startswith(_COMPILER):
            self._note_whole(code.co_filename)
        elif module := self._compiled.get(code.co_filename):
            module.taken.update((inner.co_firstlineno, inner.co_name) for inner in codes_in(code))

    def note_source_read(self, filename: str, frame: FrameType | None) -> None:
        if not self._is_watched(filename):
            return
        # torch.fx and others wrap linecache.getlines too.
        while frame and (_module_of(frame) in ("inspect", "linecache") or "getlines" in frame.f_code.co_name):
            frame = frame.f_back
        is_quoted = _module_of(frame).partition(".")[0] in _QUOTERS
        while frame and _module_of(frame) == "traceback":
            frame = frame.f_back
        # The author's code may do anything with a traceback that it asks for.
        if not is_quoted or (frame and self._is_watched(frame.f_code.co_filename)):
            self._note_whole(filename)

    def _is_watched(self, filename: str) -> bool:
        return filename in self._compiled or filename in self._own_files

    def note_functions(self) -> None:
        """Note the functions that were used, once no more of the author's code will run."""
        used: dict[str, set[tuple[int, str]]] = {}
        for path, counters, taken in list(self._compiled.values()):
            ran = (code for code, counter in counters if counter_of(code) != counter)
            used.setdefault(path, set()).update(taken, ((code.co_firstlineno, code.co_name) for code in ran))
        for path, places in used.items():
            self._note("ran", path, sorted(places))

    def _note_whole(self, filename: str) -> None:
        if module := self._compiled.get(filename):
            self._note_once("whole", module.path)
        if filename in self._own_files:
            self._note_once("own text")

    def _note_once(self, kind: Kind, name: str = "") -> None:
        if (kind, name) not in self._noted:
            self._noted.add((kind, name))
            self._note(kind, name)


def watch_source_reads(note: Callable[[str, FrameType | None], None]) -> None:
    """Report each file whose lines ``linecache`` is asked for, for good. It opens a file only once."""
    read = linecache.getlines

    @wraps(read)
    def getlines(filename: str, module_globals: Any = None) -> list[str]:
        note(filename, sys._getframe(1))
        return read(filename, module_globals)

    linecache.getlines = getlines


def _module_of(frame: FrameType | None) -> str:
    return str(frame.f_globals.get("__name__")) if frame else ""


def _name_of_program(arguments: tuple[Any, ...]) -> str:
    """Give the name of the program that an audit event is about. On Windows, only its command line has it."""
    program = arguments[0] or str(arguments[1]).partition(" ")[0]
    if not isinstance(program, str | bytes | os.PathLike):
        return ""
    return os.path.splitext(os.path.basename(os.fsdecode(program)))[0]

"""The paths that the author's code passes to libraries, which may open them where no audit hook hears it.

A function that is written in Python shows its arguments in its frame. A native one has no frame, so its
arguments are worked out from the source of the call, before its line runs and without running any of it.
"""

import ast
import dis
import inspect
import linecache
import re
import sys
import warnings
from collections import ChainMap
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from types import BuiltinFunctionType, CodeType, FrameType, FunctionType, MethodDescriptorType
from typing import Any, Protocol

from ...recording.observers.frames import key_of, locals_of, stack_of
from .static_values import evaluate, is_path

_CALLS = {code for name, code in dis.opmap.items() if name in ("CALL", "CALL_KW", "CALL_FUNCTION_EX")}
_LOADER = re.compile("load|read|open")
_PATH_PARAMETER = re.compile("path|file")
_FOLDER_READER = re.compile(r"(read|scan)_\w+|dataset")  # as for a Parquet dataset
_FILE_NAME = re.compile(r"(?:\S.{0,200})?\.[A-Za-z][A-Za-z0-9]{0,11}")
_TRIES = 3  # a line that has passed no text so many times in a row never will
_MOST_ITEMS = 1000
_DATA = frozenset([int, float, list, tuple])  # a list of only these, such as a corpus, needs no search

_Span = tuple[int, int, int, int]  # first and last line, first and last column


class PathListener(Protocol):
    def note_argument(self, text: str) -> str | None:
        """Note a text that may be a path.

        Give the path if it names a file, and this is the first that is heard of it.
        """

    def note_folder(self, text: str) -> None:
        """Note that every file in the folder may be read, if the text names one."""

    def was_opened(self, path: str) -> bool:
        """Say whether Python itself has opened the file."""

    def has_listed(self) -> bool:
        """Say whether the run has listed one of the author's folders."""


@dataclass
class _Line:
    spans: list[_Span] = field(default_factory=list)  # of the calls that start on it
    calls: list[ast.Call] | None = None
    tries: int = _TRIES


class PathArguments:
    def __init__(self, listener: PathListener) -> None:
        self._listener = listener
        self._lines: dict[int, dict[int, _Line]] = {}  # by the key of the code, which the tracer keeps alive
        self._libraries: set[int] = set()  # these three are keys of code as well
        self._loaders: set[int] = set()
        self._folder_readers: set[int] = set()
        self._has_file_name = False
        self._callers: dict[str, list[tuple[int, int]]] = {}  # by path: each frame's id and instruction

    def add_code(self, frame: FrameType, is_authors: bool) -> None:
        code = frame.f_code
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if is_authors:
            self._lines[key_of(code)] = _lines_with_calls(code)
            self._note(frame, code.co_consts)  # in case a pause or another thread hides the call
            self._has_file_name = self._has_file_name or _names_a_file(code)
        elif code.co_name == "__fspath__":
            self._libraries.add(key_of(code))
        elif package not in sys.stdlib_module_names and package != "gradviz_core":  # those use Python's open
            if code.co_flags & inspect.CO_OPTIMIZED and not code.co_name.endswith("attr__"):
                self._libraries.add(key_of(code))
            if _FOLDER_READER.fullmatch(code.co_name):
                self._folder_readers.add(key_of(code))
            # As from_pretrained() is given a folder, and passes the files in it on to such a function.
            parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            if _LOADER.search(code.co_name) and any(map(_PATH_PARAMETER.search, parameters)):
                self._loaders.add(key_of(code))

    def on_call(self, frame: FrameType, running: CodeType) -> None:
        code = key_of(running)
        caller = frame.f_back if code in self._libraries else None
        if code in self._loaders or (caller and key_of(caller.f_code) in self._lines):
            arguments = locals_of(frame).values()
            self._note(frame, arguments)
            if code in self._folder_readers:
                for text in _texts(list(arguments)[:1]):
                    self._listener.note_folder(text)

    def on_line(self, frame: FrameType) -> None:
        lines = self._lines.get(key_of(frame.f_code))
        if not lines or not (line := lines.get(frame.f_lineno)) or not line.tries:
            return
        line.tries -= 1
        for function, texts in _calls_with_text(frame, [line]):
            if not _has_frame(function):
                line.tries = _TRIES
                self._note(frame, texts)

    def on_return(self, frame: FrameType, result: object) -> None:
        """Note a path that an author's function returns, which may go straight into a native call."""
        if type(result) is str or is_path(result):
            self._note(frame, [result])

    def look_around(self, frames: Iterable[FrameType]) -> None:
        """Note what each call in these frames would be passed as things stand, before and after a pause."""
        if not self.expects_files:
            return
        for frame in frames:
            for _, texts in _calls_with_text(frame, self._lines.get(key_of(frame.f_code), {}).values()):
                for text in texts:
                    self._listener.note_argument(text)

    @property
    def expects_files(self) -> bool:
        """Say whether the code shows any sign of working out a path.

        A path that is computed takes its ending from a string in the code, or from a folder's listing.
        """
        return self._has_file_name or self._listener.has_listed()

    def has_native_reads(self, frame: int, offsets: Container[int]) -> bool:
        """Say whether those instructions of the frame with that id have led to a file that only this saw."""
        return any(
            caller == frame and offset in offsets
            for path, callers in self._callers.items()
            if not self._listener.was_opened(path)
            for caller, offset in callers
        )

    def _note(self, frame: FrameType, values: Iterable[object]) -> None:
        for text in _texts(values):
            if path := self._listener.note_argument(text):
                self._callers[path] = [(id(caller), caller.f_lasti) for caller in stack_of(frame)]


def _calls_with_text(frame: FrameType, lines: Iterable[_Line]) -> Iterator[tuple[Any, list[str]]]:
    variables = ChainMap(locals_of(frame), frame.f_globals, frame.f_builtins)
    for line in lines:
        if line.calls is None:
            line.calls = list(_parse_calls(frame.f_code.co_filename, line.spans))
        for call in line.calls:
            arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
            texts = list(_texts(evaluate(argument, variables) for argument in arguments))
            if texts and not _is_standard(function := evaluate(call.func, variables)):
                yield function, texts


def _texts(values: Iterable[Any]) -> Iterator[str]:
    """Give the strings and paths among the values, and in those that are containers.

    It goes by exact type, since asking a value for anything could run its code.
    """
    for value in values:
        if type(value) is dict and len(value) <= _MOST_ITEMS:
            items: Any = value.values()
        else:
            items = value if type(value) in (list, tuple) and len(value) <= _MOST_ITEMS else (value,)
        if not _DATA.issuperset(map(type, items)):
            yield from (str(item) for item in items if type(item) is str or is_path(item))


def _lines_with_calls(code: CodeType) -> dict[int, _Line]:
    lines: dict[int, _Line] = {}
    span: Any
    for operation, span in zip(code.co_code[::2], code.co_positions(), strict=False):
        if operation in _CALLS and None not in span:
            lines.setdefault(span[0], _Line()).spans.append(span)
    return lines


def _parse_calls(filename: str, spans: Iterable[_Span]) -> Iterator[ast.Call]:
    source = linecache.getlines(filename)
    for first, last, start, end in spans:
        rows = [row.encode() for row in source[first - 1 : last]]
        # The other calls, of a class statement or a decorator, can span a whole definition.
        if rows and rows[-1][:end].endswith(b")"):
            text = b"".join([*rows[:-1], rows[-1][:end]])[start:]
            with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
                if isinstance(call := ast.parse(b"(%s)" % text, mode="eval").body, ast.Call):
                    yield call


def _is_standard(function: Any) -> bool:
    """Say whether it is of the standard library, which opens files where the audit hook hears it."""
    owner = function.__objclass__ if type(function) is MethodDescriptorType else function
    if type(owner) not in (type, FunctionType, BuiltinFunctionType):
        return False
    module = str(owner.__module__)
    # A class that was written in Rust may claim to be a built-in.
    is_named = module.partition(".")[0] in sys.stdlib_module_names
    return is_named and getattr(sys.modules.get(module), owner.__name__, None) is owner


def _has_frame(function: Any) -> bool:
    """Say whether it is written in Python. None stands for a function that could not be told."""
    call = inspect.getattr_static(type(function), "__call__", None)
    return FunctionType in (type(function), type(call))


def _names_a_file(constant: object) -> bool:
    if type(constant) is str:
        return bool(_FILE_NAME.fullmatch(constant))
    inner = constant.co_consts if type(constant) is CodeType else constant
    return type(inner) is tuple and any(map(_names_a_file, inner))

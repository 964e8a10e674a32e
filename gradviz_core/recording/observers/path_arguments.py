"""The paths that the author's code passes to libraries, which may open them where no audit hook hears it.

A function that is written in Python shows its arguments in its frame. A native one has no frame, so its
arguments are worked out from the source of the call, before its line runs and without running any of it.
"""

import ast
import dis
import inspect
import linecache
import os
import re
import sys
import warnings
from collections import ChainMap
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath
from types import CodeType, FrameType, FunctionType
from typing import Any, Protocol

from .frames import locals_of, stack_of

_CALLS = {code for name, code in dis.opmap.items() if name in ("CALL", "CALL_KW", "CALL_FUNCTION_EX")}
_LOADER, _PATH_PARAMETER = re.compile("load|read|open"), re.compile("path|file")
_PLAIN = (str, int, float)
_SIDE_EFFECT_FREE: tuple[Callable[..., Any], ...] = (str, os.fspath, os.path.join, os.path.abspath)
_TRIES = 3  # a line that has passed no text so many times in a row never will
_MOST_ITEMS = 1000

_Span = tuple[int, int, int, int]  # first and last line, first and last column


class PathListener(Protocol):
    def note_argument(self, text: str) -> str | None:
        """Gives the file's path if there is one of that name, and this is the first that it hears of it."""

    def was_opened(self, path: str) -> bool:
        """Whether Python itself has opened the file."""


@dataclass
class _Line:
    spans: list[_Span] = field(default_factory=list)  # of the calls that start on it
    calls: list[ast.Call] | None = None
    tries: int = _TRIES


class PathArguments:
    def __init__(self, listener: PathListener) -> None:
        self._listener = listener
        self._lines: dict[int, dict[int, _Line]] = {}  # by the id of the code, which the tracer keeps alive
        self._libraries: set[int] = set()  # these two are ids of code as well
        self._loaders: set[int] = set()
        self._callers: dict[str, list[tuple[int, int]]] = {}  # by path: each frame's id and instruction

    def add_code(self, frame: FrameType, is_authors: bool) -> None:
        code, package = frame.f_code, str(frame.f_globals.get("__name__")).partition(".")[0]
        if is_authors:
            self._lines[id(code)] = _lines_with_calls(code)
            self._note(frame, code.co_consts)  # in case a pause or another thread hides the call
        elif code.co_name == "__fspath__":
            self._libraries.add(id(code))
        elif package not in sys.stdlib_module_names and package != "gradviz_core":  # those use Python's open
            if code.co_flags & inspect.CO_OPTIMIZED and not code.co_name.endswith("attr__"):
                self._libraries.add(id(code))
            # As from_pretrained() is given a folder, and passes the files in it on to such a function.
            parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            if _LOADER.search(code.co_name) and any(map(_PATH_PARAMETER.search, parameters)):
                self._loaders.add(id(code))

    def on_call(self, frame: FrameType) -> None:
        code, caller = id(frame.f_code), frame.f_back
        if code in self._loaders or (code in self._libraries and caller and id(caller.f_code) in self._lines):
            self._note(frame, locals_of(frame).values())

    def on_line(self, frame: FrameType) -> None:
        lines = self._lines.get(id(frame.f_code))
        if not lines or not (line := lines.get(frame.f_lineno)) or not line.tries:
            return
        if line.calls is None:
            line.calls = list(_parse_calls(frame.f_code.co_filename, line.spans))
        line.tries -= 1
        variables = ChainMap(locals_of(frame), frame.f_globals, frame.f_builtins)
        for call in line.calls:
            arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
            texts = list(_texts(_evaluate(argument, variables) for argument in arguments))
            if texts and _may_be_native(_evaluate(call.func, variables)):
                line.tries = _TRIES
                self._note(frame, texts)

    def has_native_reads(self, frame: int, offsets: Container[int]) -> bool:
        """Whether those instructions of the frame with that id have led to a file that only this saw."""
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


def _texts(values: Iterable[Any]) -> Iterator[str]:
    """By exact type, since asking a value for anything could run its code."""
    for value in values:
        if type(value) is dict and len(value) <= _MOST_ITEMS:
            items: Any = value.values()
        else:
            items = value if type(value) in (list, tuple) and len(value) <= _MOST_ITEMS else (value,)
        for item in items:
            if type(item) is str:
                yield item
            elif _is_path(item):
                yield str(item)


def _is_path(value: object) -> bool:
    return issubclass(type(value), PurePath) and type(value).__module__.startswith("pathlib")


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


def _may_be_native(function: Any) -> bool:
    """Other than in the standard library. None stands for a function that could not be told."""
    if function is None or type(function) is FunctionType:
        return function is None
    owner = (
        getattr(function, "__objclass__", function) if type(function).__module__ == "builtins" else function
    )
    if type(owner).__module__ != "builtins":  # an object that can be called
        return False
    module = str(getattr(owner, "__module__", ""))
    # A class that was written in Rust may claim to be a built-in.
    found = getattr(sys.modules.get(module), getattr(owner, "__name__", ""), None)
    return found is not owner or module.partition(".")[0] not in sys.stdlib_module_names


def _evaluate(node: ast.expr, variables: Mapping[str, Any]) -> Any:
    """None if the value can't be told without running code."""
    try:
        return _value(node, variables)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
        return None


def _value(node: ast.expr, variables: Mapping[str, Any]) -> Any:
    def plain(part: ast.expr) -> Any:
        if type(value := _value(part, variables)) in _PLAIN or _is_path(value):
            return value
        raise TypeError

    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return variables[name]
        case ast.Attribute(owner, name):
            found = _value(owner, variables)
            return getattr(found, name) if _is_path(found) else inspect.getattr_static(found, name)
        case ast.Subscript(owner, key) if type(found := _value(owner, variables)) in (list, tuple, dict):
            return found[plain(key)]
        case ast.List(items) | ast.Tuple(items):
            return [_evaluate(item, variables) for item in items]
        case ast.JoinedStr(parts):
            return "".join(map(plain, parts))
        case ast.FormattedValue(part, _, spec):
            return format(plain(part), plain(spec) if spec else "")
        case ast.BinOp(left, ast.Add(), right):
            return plain(left) + plain(right)
        case ast.BinOp(left, ast.Div(), right):
            return plain(left) / plain(right)
        case ast.BinOp(left, ast.Mod(), right):
            return plain(left) % plain(right)
        case ast.Call(ast.Attribute(owner, "format"), arguments, []):
            return str.format(plain(owner), *map(plain, arguments))
        case ast.Call(callee, arguments, []):
            function = _value(callee, variables)
            if any(function is known for known in _SIDE_EFFECT_FREE):
                return function(*map(plain, arguments))
    raise TypeError

"""Python's frames: reading the variables of the author's, and keeping ours from the tracer."""

import ctypes
import dis
import inspect
import sys
from collections.abc import Callable
from functools import lru_cache, wraps
from types import CodeType, FrameType
from typing import Any, ParamSpec, TypeVar

_STORES = ("STORE_NAME", "STORE_FAST", "STORE_DEREF", "STORE_GLOBAL")
_MOST_UNWATCHED = 24
_ENDS = ("STORE_", "DELETE_", "POP_", "JUMP", "FOR_ITER", "RETURN_", "YIELD_", "RAISE_", "RERAISE")
_P = ParamSpec("_P")
_T = TypeVar("_T")
# Tells living objects apart, as id() does. But id() raises an audit event, which a worker's hook makes slow.
key_of = object.__hash__
this_thread = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))
suspend_tracing, resume_tracing = (
    ctypes.PYFUNCTYPE(None, ctypes.c_void_p)((name, ctypes.pythonapi))
    for name in ("PyThreadState_EnterTracing", "PyThreadState_LeaveTracing")
)
if sys.version_info < (3, 13):
    _write_back = ctypes.PYFUNCTYPE(None, ctypes.py_object, ctypes.c_int)(
        ("PyFrame_LocalsToFast", ctypes.pythonapi)
    )


def untraced(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Wrap a function of ours so that it runs with tracing suspended.

    This is for code that runs at every operation, which tracing would make three times slower.

    ``sys.settrace(None)`` is no way to that, because from Python 3.12 it rewrites every running function.
    """

    @wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        thread = this_thread()
        suspend_tracing(thread)
        try:
            return function(*args, **kwargs)
        finally:
            resume_tracing(thread)

    return call


@lru_cache(maxsize=256)  # Code with no source is asked about for each of its lines.
def stores_in(code: CodeType) -> dict[int, list[str]]:
    """Give the variables that each line assigns."""
    stores: dict[int, list[str]] = {}
    for instruction in dis.get_instructions(code):
        if instruction.opname.startswith(_STORES) and instruction.positions:
            names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
            count = instruction.opname.count("STORE")  # Python 3.13 fuses instructions in pairs
            line = instruction.positions.lineno or 0
            stores.setdefault(line, []).extend(filter(str.isidentifier, names[:count]))
    return stores


def statement_ends(code: CodeType) -> list[int]:
    """Give the offset of the next instruction that may end a statement, for each two bytes of the code."""
    ends: list[int] = []
    for instruction in dis.get_instructions(code):
        if instruction.opname.startswith(_ENDS):
            ends += [instruction.offset] * (instruction.offset // 2 + 1 - len(ends))
    return ends + [0] * (len(code.co_code) // 2 - len(ends))


def may_keep_some(code: CodeType) -> bool:
    """Say whether the function has a condition, and stores something where it outlasts the call."""
    stores = "append" in code.co_names
    has_condition = False
    for instruction in dis.get_instructions(code):
        name = instruction.opname
        is_nonlocal = name == "STORE_DEREF" and instruction.argval in code.co_freevars
        if is_nonlocal or name in ("STORE_GLOBAL", "STORE_ATTR", "STORE_SUBSCR"):
            stores = True
        if "JUMP" in name and "IF" in name:
            has_condition = True
    return stores and has_condition


def comprehensions_in(code: CodeType) -> frozenset[int]:
    """Give the offsets of the comprehensions' loops, which from Python 3.12 run in the frame around them."""
    loops: list[range] = []
    offsets: set[int] = set()
    for instruction in dis.get_instructions(code):
        if instruction.opname == "FOR_ITER":
            loops.append(range(instruction.offset, instruction.argval))
        # Its argument is one more than the number of the comprehension's loops. That of [*a, b] is 1.
        elif instruction.opname in ("LIST_APPEND", "SET_ADD", "MAP_ADD") and instruction.argval > 1:
            around = [loop for loop in loops if instruction.offset in loop]
            offsets.update(*around[1 - instruction.argval :])
    return frozenset(offsets)


def locals_of(frame: FrameType) -> dict[str, Any]:
    """Give its variables without leaving a copy in it, which would keep a value alive after ``del``."""
    code = frame.f_code
    if not code.co_flags & inspect.CO_OPTIMIZED:
        # Only a comprehension gives a module variables of the fast kind. Reading f_locals there makes
        # Python 3.12.0 to 3.12.9 overwrite them with the globals of the same names.
        return frame.f_globals if code.co_varnames else frame.f_locals
    if (3, 13) <= sys.version_info < (3, 13, 2) and _has_shadowed_cell(code):
        return {}
    snapshot = frame.f_locals
    variables = dict(snapshot)
    if sys.version_info < (3, 13):
        # Python would write the copy back once a trace function returns, over what another thread has since
        # stored in a nonlocal. Writing it back while it is empty changes nothing, and ends that.
        snapshot.clear()
        _write_back(frame, 0)
        if not {"locals", "vars", "exec"}.isdisjoint(code.co_names):  # the function uses the copy
            snapshot.update(variables)
    return variables


@lru_cache(maxsize=256)
def _has_shadowed_cell(code: CodeType) -> bool:
    """Say whether a comprehension's variable has the name of a cell. Early 3.13 then takes it for one."""
    cells = code.co_cellvars + code.co_freevars
    if not cells:
        return False
    return any(
        instruction.opname == "LOAD_FAST_AND_CLEAR" and instruction.argval in cells
        for instruction in dis.get_instructions(code)
    )


def unwatched_frames(frame: FrameType | None) -> tuple[tuple[CodeType, int], ...]:
    """Give where this frame and its callers stand, the outermost first, back to one that is watched."""
    places: list[tuple[CodeType, int]] = []
    while frame and len(places) < _MOST_UNWATCHED:
        places.append((frame.f_code, frame.f_lasti))
        if frame.f_trace:
            return tuple(places[::-1]) if len(places) > 1 else ()
        frame = frame.f_back
    return ()


def stack_of(frame: FrameType | None) -> list[FrameType]:
    """Give the frame and its callers, the outermost first."""
    frames = []
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return frames[::-1]

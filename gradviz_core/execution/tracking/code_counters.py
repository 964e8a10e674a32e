"""Telling whether a function's code has ever run, from the counters that Python keeps to specialize it.

A trace function would miss calls: those in other threads, those during a pause, and those that we cause
ourselves, as of ``extra_repr``. The counters miss none, and cost nothing. They are no public interface, so
they are tried once. Where they don't work, whole files count.
"""

import ast
import ctypes
import sys
import sysconfig
from functools import cache
from types import CodeType, FunctionType

# In Python 3.11, co_warmup comes after the size, three pointers and the flags.
_WARMUP = object.__basicsize__ + 4 * ctypes.sizeof(ctypes.c_void_p) + ctypes.sizeof(ctypes.c_int)
_HAS_WARMUP = sys.version_info < (3, 12)


def compile_counted(source: bytes | ast.Module, filename: str) -> CodeType:
    """Compile a module so that each call of a function in it moves that function's counter."""
    if not _HAS_WARMUP:
        source = ast.parse(source, filename) if isinstance(source, bytes) else source
        for node in ast.walk(source):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                _add_counter(node)
    return compile(source, filename, "exec", dont_inherit=True)


def _add_counter(function: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
    """Begin the function with ``0 < 1``. From Python 3.12, only instructions such as that have a counter."""
    at = int(ast.get_docstring(function, clean=False) is not None)
    statement = ast.Expr(ast.Compare(ast.Constant(0), [ast.Lt()], [ast.Constant(1)]))
    neighbour = function.body[min(at, len(function.body) - 1)]
    for node in ast.walk(statement):
        ast.copy_location(node, neighbour)
    function.body.insert(at, statement)


def counter_of(code: CodeType) -> bytes:
    """Give a value that is another, for good, once the code has run."""
    if _HAS_WARMUP:
        return ctypes.string_at(id(code) + _WARMUP, ctypes.sizeof(ctypes.c_short))
    counted: bytes = getattr(code, "_co_code_adaptive", b"")
    return counted


@cache
def has_counters() -> bool:
    # Without the GIL, each thread has counters of its own.
    if sys.implementation.name != "cpython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        return False
    functions: dict[str, FunctionType] = {}
    exec(compile_counted(b"def called(): pass\ndef unused(): pass", "<counters>"), functions)
    called, unused = (functions[name] for name in ("called", "unused"))
    before = counter_of(called.__code__), counter_of(unused.__code__)
    for _ in range(100):
        called()
        if counter_of(called.__code__) == before[0]:
            return False
    return counter_of(unused.__code__) == before[1]

"""The few things in torch that the recorder replaces while it runs."""

import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, wraps
from types import SimpleNamespace
from typing import Any, Generic, TypeVar

import torch

from .autograd import Fn, hide_from_dynamo, node_of

_AUTOGRAD: Any = torch.autograd
_EVAL_FRAME = "torch._dynamo.eval_frame"
_T = TypeVar("_T")


@contextmanager
def patched(owner: object, name: str, replacement: object) -> Iterator[None]:
    """Replace an attribute meanwhile. If somebody else replaces ours in turn, theirs stays."""
    original = vars(owner)[name]
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        if vars(owner)[name] is replacement:
            setattr(owner, name, original)


class SharedPatches(Generic[_T]):
    """Patches that serve all threads. They are in for as long as they have a user, whichever leaves last."""

    def __init__(self, install: Callable[[ExitStack], None]) -> None:
        self.users: tuple[_T, ...] = ()
        self._install = install
        self._undo = ExitStack()
        self._lock = threading.Lock()

    @contextmanager
    def used_by(self, user: _T) -> Iterator[None]:
        with self._lock:
            if not self.users:
                self._install(self._undo)
            self.users += (user,)
        try:
            yield
        finally:
            with self._lock:
                self.users = tuple(other for other in self.users if other is not user)
                if not self.users:
                    self._undo.close()

    def add(self, install: Callable[[ExitStack], None]) -> None:
        """Put in a patch that could not be made when the first user came."""
        with self._lock:
            install(self._undo)


@dataclass
class Backward:
    """One run of the engine."""

    roots: tuple[Any, ...]
    retain_graph: bool
    create_graph: bool
    accumulates: bool  # backward(), as against grad()
    seeds: tuple[Any, ...]
    inputs: tuple[Any, ...]
    is_inner: bool  # it runs inside another, as that of a reentrant checkpoint does
    results: Any = None  # of grad(), once it has run

    @property
    def root_nodes(self) -> list[Fn]:
        return list(map(node_of, self.roots))


@contextmanager
def watching_backward(around: Callable[[Backward], AbstractContextManager[object]]) -> Iterator[None]:
    """Run each backward() or grad() inside the context that ``around`` gives for it."""
    engine = _AUTOGRAD._engine_run_backward
    is_on = True

    @wraps(engine)
    def run_backward(roots: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_on or torch.compiler.is_compiling():
            return engine(roots, *args, **kwargs)
        seeds, retain, create, inputs = (*args, (), (), (), ())[:4]
        accumulates = bool(kwargs.get("accumulate_grad"))
        is_inner = torch._C._current_graph_task_id() != -1
        backward = Backward(
            (*roots,), bool(retain), bool(create), accumulates, (*seeds,), (*inputs,), is_inner
        )
        with around(backward):
            backward.results = engine(roots, *args, **kwargs)
        return backward.results

    hide_from_dynamo(around)
    hide_from_dynamo(run_backward, callees=False)
    with patched(_AUTOGRAD, "_engine_run_backward", run_backward):
        try:
            yield
        finally:
            is_on = False  # in case another patch goes on calling this one


def releasing_for_swaps(release: Callable[[torch.Tensor], None]) -> AbstractContextManager[None]:
    """Have ``torch.utils.swap_tensors`` call ``release`` on each tensor first.

    It refuses a tensor that has weak references, such as ours.
    """

    def getweakrefs(tensor: torch.Tensor) -> list[Any]:
        release(tensor)
        return weakref.getweakrefs(tensor)

    return patched(torch.utils, "weakref", SimpleNamespace(**{**vars(weakref), "getweakrefs": getweakrefs}))


@contextmanager
def traceable_apply() -> Iterator[None]:
    """Give ``Function.apply`` a wrapper meanwhile, where it is native and so no trace function sees it."""
    native = vars(_AUTOGRAD.Function)["apply"]

    def apply(cls: type, /, *args: Any, **kwargs: Any) -> Any:
        return native.__get__(None, cls)(*args, **kwargs)

    is_native = not hasattr(_AUTOGRAD.Function.apply, "__code__")
    with patched(_AUTOGRAD.Function, "apply", classmethod(apply) if is_native else native):
        yield


@contextmanager
def watching_torchscript(
    before: Callable[[], None], after: Callable[[str, Sequence[Any], object], None]
) -> Iterator[None]:
    """Report each call into TorchScript, which no mode hears. ``after`` gets its name, inputs and result."""

    def watched(native: Callable[..., Any]) -> Callable[..., Any]:
        def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
            before()
            result = native(function, *args, **kwargs)
            after(function.name, (*args, *kwargs.values()), result)
            return result

        hide_from_dynamo(call)
        return call

    with ExitStack() as stack:
        for name in ("ScriptFunction", "ScriptMethod"):
            if kind := getattr(torch._C, name, None):
                stack.enter_context(patched(kind, "__call__", watched(kind.__call__)))
        yield


def watch_compiled(before: Callable[[], None], stack: ExitStack) -> None:
    """Report each call into compiled code, which a mode may not hear, if torch has imported its compiler."""
    native = _compilers_hook()
    if native is None or native.__module__ == __name__:
        return

    def callback_from_stance(callback: object) -> Any:
        before()
        return native(callback)

    hide_from_dynamo(callback_from_stance)
    stack.enter_context(patched(sys.modules[_EVAL_FRAME], "_callback_from_stance", callback_from_stance))


def is_importing_compiler() -> bool:
    """Say whether compiled code may soon run, though it can't be watched yet."""
    return "torch._dynamo" in sys.modules and _compilers_hook() is None


def _compilers_hook() -> Any:
    return getattr(sys.modules.get(_EVAL_FRAME), "_callback_from_stance", None)


@cache
def audit_saves() -> None:
    """Give ``torch.save`` the audit event of ``open``, for good. It opens its file in C++, which has none."""
    serialization: Any = torch.serialization
    if writer := getattr(serialization, "_open_zipfile_writer", None):

        def open_writer(target: Any, *args: Any, **kwargs: Any) -> Any:
            if isinstance(target, str | os.PathLike):
                sys.audit("open", os.fspath(target), "w", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            return writer(target, *args, **kwargs)

        serialization._open_zipfile_writer = open_writer

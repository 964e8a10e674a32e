"""Hearing an example's calls of the documented object, at the place where the example makes them."""

import ast
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from .documented_call import Callee

# It makes the call in the example's place, and gives its result.
Listener = Callable[[Callee, tuple[Any, ...], dict[str, Any]], Any]


class StandIns:
    def __init__(
        self, target: Any, code: str, variables: dict[str, Any], modules: Sequence[str], listener: Listener
    ) -> None:
        """``code`` is the example, and ``modules`` are those through which it may reach the target."""
        self._target, self._code, self._variables = target, code, variables
        self._modules, self._listener = modules, listener
        self._undo = ExitStack()
        self._built: list[Any] = []

    def add_module(self, module: object) -> None:
        """Hear the calls of a module that the documented function has returned."""
        self._built.append(module)

    @contextmanager
    def installed(self) -> Iterator[None]:
        self._install()
        try:
            yield
        finally:
            self._undo.close()

    def _hear(self, callee: Callable[[], Callee], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Hand the call over with the stand-ins out of the way, since the object may call itself."""
        self._undo.close()
        try:
            return self._listener(callee(), args, kwargs)
        finally:
            self._install()

    def _install(self) -> None:
        target = self._target
        if inspect.isclass(target):
            self._install_on(target)
            return
        for kind in dict.fromkeys(map(type, self._built)):
            self._install_on(kind)

        def function(*args: Any, **kwargs: Any) -> Any:
            return self._hear(lambda: Callee.of_function(target), args, kwargs)

        packages = {name.rsplit(".", up)[0] for name in self._modules for up in range(name.count(".") + 1)}
        for scope in (self._variables, *(vars(sys.modules[name]) for name in packages & sys.modules.keys())):
            for name in [name for name, value in scope.items() if value is target]:
                self._undo.callback(scope.__setitem__, name, target)
                scope[name] = function

    def _install_on(self, kind: type) -> None:
        for name, stand_in in self._for_methods(kind).items():
            if name in vars(kind):
                self._undo.callback(setattr, kind, name, vars(kind)[name])
            else:
                self._undo.callback(delattr, kind, name)
            setattr(kind, name, stand_in)

    def _for_methods(self, kind: type) -> dict[str, Any]:
        """Give the stand-ins for a class, by the name of each method.

        A class is used by ``apply``, by a call of an instance, or else by the example's call of a method.
        """

        def apply(*args: Any, **kwargs: Any) -> Any:
            return self._hear(lambda: Callee.of_function(kind), args, kwargs)

        def stand_in(name: str, method: Any) -> Any:
            def heard(instance: Any, /, *args: Any, **kwargs: Any) -> Any:
                caller = sys._getframe(1)
                if self._built and not any(instance is module for module in self._built):
                    return method(instance, *args, **kwargs)
                if name != "__call__":
                    if caller.f_globals is not self._variables:
                        return method(instance, *args, **kwargs)
                    if name != "forward" and self._is_called_later(instance, caller.f_lineno):
                        return method(instance, *args, **kwargs)
                return self._hear(lambda: Callee.of_method(instance, name), args, kwargs)

            return heard

        if issubclass(kind, torch.autograd.Function):
            return {"apply": staticmethod(apply)}
        members = {name: value for base in reversed(kind.__mro__) for name, value in vars(base).items()}
        # What every module has, such as eval() or to(), is no use of this one.
        common = vars(torch.nn.Module) if issubclass(kind, torch.nn.Module) else {}
        names = [name for name in members if name[0] != "_" and name not in common]
        return {
            name: stand_in(name, members[name])
            for name in dict.fromkeys([*names, "__call__", "forward"])
            if inspect.isfunction(members.get(name))
        }

    def _is_called_later(self, instance: object, line: int) -> bool:
        """Say whether the example goes on to call the instance itself, which says more than any method."""
        statements = ast.parse(self._code).body
        rest = "\n".join(ast.unparse(later) for later in statements if (later.end_lineno or 0) >= line)
        holders = (name for name, value in self._variables.items() if value is instance)
        return any(re.search(rf"(?<![\w.]){re.escape(name)}(\.forward)?\(", rest) for name in holders)

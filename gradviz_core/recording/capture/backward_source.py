"""Which inputs a custom Function's backward() gives a gradient, as far as its source is sure to tell.

It follows assignments and branches, and knows that arithmetic and torch's functions never give None. Of
anything else, such as the result of the author's own function, it knows nothing.
"""

import ast
import linecache
import os
from collections.abc import Sequence
from functools import lru_cache
from types import CodeType, FunctionType, ModuleType

import torch

from ..pytorch.autograd import Fn

_TORCH = os.path.dirname(torch.__file__) + os.sep
_GIVE_NONE = ("backward", "get", "pop", "retain_grad")
# Whether a value is a tensor, and not None. If that is not known, this is None itself.
_IsTensor = bool | None
_Variables = dict[str, _IsTensor]


def returned_gradients(fn: Fn) -> list[_IsTensor]:
    """Give for each input that requires grad whether backward() is sure to return it a gradient, or None."""
    needs: Sequence[bool] = getattr(fn, "needs_input_grad", ())
    function = getattr(getattr(fn, "_forward_cls", None), "backward", None)
    while isinstance(function, FunctionType) and function.__code__.co_filename.startswith(_TORCH):
        function = vars(function).get("__wrapped__")  # as once_differentiable makes it
    results: list[list[_IsTensor]] = []
    if isinstance(function, FunctionType) and (definition := _definition(function.__code__)):
        results = _Reader(function, needs).results_of(definition)
    places = [place for place, is_needed in enumerate(needs) if is_needed]
    return [_agreed([row[place] if place < len(row) else None for row in results]) for place in places]


def _agreed(answers: Sequence[_IsTensor]) -> _IsTensor:
    return answers[0] if len(set(answers)) == 1 else None


@lru_cache(maxsize=64)
def _definition(code: CodeType) -> ast.FunctionDef | ast.Lambda | None:
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except (SyntaxError, ValueError):
        return None
    found = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef | ast.Lambda)
        and getattr(node, "name", "<lambda>") == code.co_name
        and min(part.lineno for part in [node, *getattr(node, "decorator_list", ())]) == code.co_firstlineno
    ]
    return found[0] if len(found) == 1 else None


class _Reader:
    def __init__(self, function: FunctionType, needs: Sequence[bool]) -> None:
        self._function, self._needs = function, needs
        self._results: list[list[_IsTensor]] = []

    def results_of(self, definition: ast.FunctionDef | ast.Lambda) -> list[list[_IsTensor]]:
        """Give what each return statement that can be reached gives."""
        names = [argument.arg for argument in definition.args.args]
        # Of several results, one that is not used may bring None.
        variables: _Variables = {names[1]: True} if len(names) == 2 and not definition.args.vararg else {}
        body = [ast.Return(definition.body)] if isinstance(definition, ast.Lambda) else definition.body
        if self._run(body, variables) is not None:  # It may end with no return statement.
            self._results.append([])
        return self._results

    def _run(self, body: Sequence[ast.stmt], variables: _Variables) -> _Variables | None:
        """Give the variables after these statements, or None if they always return or raise."""
        for statement in body:
            match statement:
                case ast.Return(value=value):
                    parts = value.elts if isinstance(value, ast.Tuple) else [value]
                    is_spread = any(isinstance(part, ast.Starred) for part in parts)
                    self._results.append(
                        [] if is_spread else [self._value(part, variables) for part in parts]
                    )
                    return None
                case ast.Raise():
                    return None
                case ast.If():
                    if (after := self._after_branches(statement, variables)) is None:
                        return None
                    variables = after
                case _:
                    variables = self._after(statement, variables)
        return variables

    def _after_branches(self, statement: ast.If, variables: _Variables) -> _Variables | None:
        variables = self._after(ast.Expr(statement.test), variables)
        taken = self._is_needed(statement.test)
        bodies = [
            body for way, body in ((True, statement.body), (False, statement.orelse)) if taken in (way, None)
        ]
        ends = [end for body in bodies if (end := self._run(body, variables)) is not None]
        return {name: _agreed([end.get(name) for end in ends]) for name in ends[0]} if ends else None

    def _after(self, statement: ast.stmt, variables: _Variables) -> _Variables:
        inside = list(ast.walk(statement))
        if any(isinstance(node, ast.Return) for node in inside):
            self._results.append([])
        stored = (
            node.id for node in inside if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        )
        after = variables | dict.fromkeys(stored)
        match statement:
            case ast.Assign(targets=targets, value=value):
                for target in targets:
                    if isinstance(target, ast.Name):
                        after[target.id] = self._value(value, variables)
                    elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
                        after |= self._unpacked(target, value, variables)
            case ast.AugAssign(target=ast.Name(id=name)):
                after[name] = True
        return after

    def _unpacked(self, target: ast.Tuple, value: ast.Tuple, variables: _Variables) -> _Variables:
        if any(isinstance(part, ast.Starred) for part in (*target.elts, *value.elts)):
            return {}
        pairs = zip(target.elts, value.elts, strict=False)
        return {name.id: self._value(part, variables) for name, part in pairs if isinstance(name, ast.Name)}

    def _value(self, value: ast.expr | None, variables: _Variables) -> _IsTensor:
        match value:
            case None | ast.Constant(value=None):
                return False
            case ast.Name(id=name):
                return variables.get(name)
            case ast.UnaryOp():
                return True
            case ast.BinOp(left=left, right=right):  # "(None,) * 3" is no tensor.
                return None if any(isinstance(side, ast.Tuple | ast.List) for side in (left, right)) else True
            case ast.IfExp(test=test, body=body, orelse=orelse):
                taken = self._is_needed(test)
                ways = [part for way, part in ((True, body), (False, orelse)) if taken in (way, None)]
                return _agreed([self._value(part, variables) for part in ways])
            case ast.Call(func=ast.Attribute(value=owner, attr=name)) if name not in _GIVE_NONE:
                return self._is_torch(owner) or self._value(owner, variables) or None
        return None

    def _is_torch(self, owner: ast.expr) -> bool:
        module = self._function.__globals__.get(owner.id) if isinstance(owner, ast.Name) else None
        return isinstance(module, ModuleType) and module.__name__ in ("torch", "torch.nn.functional")

    def _is_needed(self, test: ast.expr) -> bool | None:
        """Give the value of a test such as ``ctx.needs_input_grad[0]``, or None for any other."""
        match test:
            case ast.Subscript(
                value=ast.Attribute(attr="needs_input_grad"), slice=ast.Constant(value=int(place))
            ):
                return self._needs[place] if place < len(self._needs) else None
        return None

"""How many turns the author's loops will make, told from their source without running any of it."""

import ast
import dis
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from types import FrameType
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset

_ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
_EXITS = (ast.Break, ast.Continue, ast.Return, ast.Raise, ast.Yield, ast.YieldFrom)
_CATCHER = re.compile("suppress|[rR]aises")
_SIZED = (list, tuple, range, dict, torch.Tensor)


def turns_of(loop: ast.stmt, variables: Mapping[str, Any]) -> int | None:
    """Give the number of turns, or None if it can't be told."""
    try:
        return _length(loop.iter, variables) if isinstance(loop, ast.For) else None
    except (LookupError, TypeError, ValueError, ArithmeticError):
        return None


def is_regular(loop: ast.stmt) -> bool:
    """Say whether it makes as many turns as its first line tells, and singles out none of them."""
    if not isinstance(loop, ast.For):
        return False
    read = _names_in(loop.iter)
    for node in ast.walk(loop):
        if isinstance(node, _EXITS):
            return False
        if _changes_any(node, read) or _keeps_the_best(node):
            return False
        if isinstance(node, ast.If | ast.Match | ast.Try) and not _keeps_nothing(node):
            return False
    return True


def _names_in(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _changes_any(node: ast.AST, names: set[str]) -> bool:
    """Say whether it binds one of the variables again, or changes the length of one."""
    match node:
        case ast.Name(name, ast.Store()):
            return name in names
        case ast.Delete() | ast.Attribute(attr="append" | "clear" | "extend" | "insert" | "pop" | "remove"):
            return not names.isdisjoint(_names_in(node))
    return False


def _keeps_the_best(node: ast.AST) -> bool:
    """Say whether it may keep a variable's old value, as ``best = min(best, loss)`` does."""
    if not isinstance(node, ast.Assign):
        return False
    targets = {name for target in node.targets for name in _names_in(target)}
    read = _names_in(node.value)
    is_choice = any(isinstance(part, ast.IfExp | ast.BoolOp) for part in ast.walk(node.value))
    return bool(targets & read) and (is_choice or not read.isdisjoint(["min", "max", "sorted"]))


def _keeps_nothing(statement: ast.stmt) -> bool:
    """Say whether it only reports, as ``if step % 100 == 0: print(loss)`` does, and holds on to no tensor."""
    match statement:
        case ast.If(body=body, orelse=otherwise):
            return all(map(_keeps_nothing, body + otherwise))
        case ast.Assign(value=value) | ast.AugAssign(value=value):
            return _is_plain(value)
        case ast.Expr(ast.Call(ast.Name("print"))):
            return True
        case ast.Expr(ast.Call(ast.Attribute(), arguments, keywords)):
            return all(map(_is_plain, [*arguments, *(keyword.value for keyword in keywords)]))
    return isinstance(statement, ast.Pass)


def _is_plain(value: ast.expr) -> bool:
    """Say whether it is sure to be text or a number."""
    match value:
        case ast.Constant() | ast.JoinedStr():
            return True
        case ast.Call(ast.Name("float") | ast.Attribute(attr="item")):
            return True
    return False


def runs_every_turn(statements: Sequence[ast.stmt]) -> bool:
    """Say whether the last of these nested statements runs whenever the first does."""
    return bool(statements) and all(isinstance(around, ast.With) for around in statements[:-1])


def catches_errors(statement: ast.stmt) -> bool:
    """Say whether the code could go on after an error inside it has ended a loop."""
    if isinstance(statement, ast.With):
        return any(_CATCHER.search(ast.unparse(item)) for item in statement.items)
    return isinstance(statement, ast.Try | ast.TryStar) and bool(statement.handlers)


def may_have_returned(frame: FrameType) -> bool:
    """Say whether its function has a way out above the line that it is at."""
    for instruction in dis.get_instructions(frame.f_code):
        is_return = instruction.opname.startswith("RETURN_")
        if is_return and instruction.positions and (instruction.positions.lineno or 0) < frame.f_lineno:
            return True
    return False


def _length(node: ast.expr, variables: Mapping[str, Any]) -> int:
    if isinstance(node, ast.Call):
        name = ast.unparse(node.func).rpartition(".")[2]
        if name in ("range", "trange"):
            return len(range(*(_number(argument, variables) for argument in node.args)))
        if name in ("enumerate", "reversed", "tqdm", "zip"):
            iterables = node.args if name == "zip" else node.args[:1]
            return min(_length(iterable, variables) for iterable in iterables)
    if isinstance(node, ast.List | ast.Tuple):
        return len(node.elts)
    value = _value(node, variables)
    if type(value).__module__.startswith("tqdm"):
        value = vars(value)["iterable"]
    if type(value) in _SIZED or (type(value) is DataLoader and _knows_its_length(value)):
        return len(value)
    raise TypeError


def _knows_its_length(loader: DataLoader[Any]) -> bool:
    # Asking for the length of a stream changes how its loader behaves. An author's sampler may only guess.
    samplers = [sampler for sampler in (loader.sampler, loader.batch_sampler) if sampler is not None]
    are_torchs = all(type(sampler).__module__.startswith("torch.") for sampler in samplers)
    return are_torchs and not isinstance(loader.dataset, IterableDataset)


def _number(node: ast.expr, variables: Mapping[str, Any]) -> int:
    if isinstance(node, ast.BinOp):
        return _ARITHMETIC[type(node.op)](_number(node.left, variables), _number(node.right, variables))
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "len":
        return _length(node.args[0], variables)
    if type(value := _value(node, variables)) is not int:
        raise TypeError
    return value


def _value(node: ast.expr, variables: Mapping[str, Any]) -> Any:
    if isinstance(node, ast.Name):
        return variables[node.id]
    if isinstance(node, ast.Attribute):  # as in config.steps
        return vars(_value(node.value, variables))[node.attr]
    return ast.literal_eval(node)

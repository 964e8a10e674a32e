"""The numbers in formulas, as the code writes them: "1 - alpha" and not 0.75.

A call's record has only the value. So a part of its statement stands for that only if it has the very same
value, when the settings are put in for its names. A documented object's settings are known. Outside any
module, where a script has its temperatures and its losses' weights, a name gets its value from its statement.
"""

import ast
import math
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

from ....graph.arguments import arguments_of
from ..folding.units import ModelUnits, Unit
from .terms import Applied, Plain, Symbol, Term, all_terms, applied

_SIGNS: dict[type[ast.AST], tuple[str, Callable[[float, float], float]]] = {
    ast.Add: ("add", operator.add),
    ast.Sub: ("sub", operator.sub),
    ast.Mult: ("mul", operator.mul),
    ast.Div: ("div", operator.truediv),
    ast.Pow: ("pow", operator.pow),
}
# Any other function's whole numbers are sizes and dimensions, which read best as they are.
_ARITHMETIC = ("add", "sub", "mul", "div", "pow", "eq", "ne", "lt", "le", "gt", "ge")
_SCALING = ("mul", "div")
_GIVING_NUMBERS = ("shape", "size", "numel", "dim", "ndim", "item", "len", "float", "int")
_LONGEST_STATEMENT = 200  # A stored graph is not trusted to keep to that.


class _Number(NamedTuple):
    value: float
    term: Term


class NamedNumbers:
    def __init__(self, units: ModelUnits) -> None:
        self._units = units
        self._values: dict[str, float] = {}  # One name has one value in a figure.

    def in_terms(self, unit: Unit, terms: Sequence[Term]) -> list[Term]:
        """Give the terms of a unit's arguments, with the code's names in place of the numbers."""
        if not (named := self._named.get(unit)):
            return list(terms)
        pending = {value: iter(own) for value, own in named.items()}

        def in_place_of(term: Term) -> Term:
            is_number = isinstance(term, Plain) and type(term.value) in (int, float)
            return next(pending.get(term, iter(())), term) if is_number else term

        return list(map(in_place_of, terms))

    def written_as(self, node: ast.expr, call: int | None, inside: Sequence[Unit]) -> Term | None:
        """Give the term of a helper's argument, if that is a number. ``inside`` are the helper's units.

        A variable may have got another value than the setting of its name, so they must have used that.
        """
        number = _number(node, self._settings(call))
        has_variable = any(isinstance(own, ast.Name) and own.id != "self" for own in ast.walk(node))
        used = (value for unit in inside for value in self._numbers_of(unit, with_sizes=True))
        if number and has_variable and number.value not in used:
            return None
        has_names = number and any(isinstance(term, Symbol) for term in all_terms(number.term))
        return number.term if number and (not has_names or self._takes_names(number.term)) else None

    @cached_property
    def _named(self) -> dict[Unit, dict[Term, list[Term]]]:
        units, named = self._units, defaultdict[Unit, dict[Term, list[Term]]](dict)
        statements = defaultdict(list)
        for unit in units.sequence:
            is_due = units.graph.is_documented or (unit.call is None and unit.name in _SCALING)
            if is_due and unit.statement is not None and unit.forward_call is not None:
                statements[unit.statement, unit.call].append(unit)
        for (statement, call), members in statements.items():
            if (line := units.forward.statements[statement].line) is None:
                continue
            members.sort(key=lambda unit: unit.forward_call or 0)
            passed = [(unit, value) for unit in members for value in self._numbers_of(unit)]
            text = units.graph.lines[line].text
            settings = self._settings(call) if call is not None else self._lone_factor(text, line, passed)
            written = list(_numbers_in(text, settings)) if settings or call is not None else []
            for value in dict.fromkeys(value for _, value in passed):
                users = [unit for unit, own in passed if own == value]
                terms = [number.term for number in written if number.value == value]
                if len(set(terms)) == 1:
                    terms = terms[:1] * len(users)
                for unit, term in zip(users, terms, strict=True) if len(users) == len(terms) else ():
                    is_plain = not self._takes_names(term)
                    named[unit].setdefault(Plain(value), []).append(Plain(value) if is_plain else term)
        return named

    def _lone_factor(self, text: str, line: int, passed: Sequence[tuple[Unit, float]]) -> dict[str, float]:
        """Give the one name by which a statement scales tensors, if that accounts for one number exactly."""
        if not passed or self._runs[line] > 1:  # In a loop its value may change.
            return {}
        written, names = Counter[tuple[str, float]](), defaultdict[str, list[str]](list)
        for node in ast.walk(parsed(text)):
            if isinstance(node, ast.BinOp) and (sign := _SIGNS.get(type(node.op), ("",))[0]) in _SCALING:
                for own, other in permutations([node.left, node.right]):
                    if not _is_tensor(other, self._tensors):
                        continue
                    if number := _number(own, {}):
                        written[sign, number.value] += 1
                    elif isinstance(own, ast.Name) and own.id not in self._tensors:
                        names[own.id].append(sign)
        unexplained = Counter((unit.name, value) for unit, value in passed) - written
        if len(names) != 1 or len(values := {value for _, value in unexplained}) != 1:
            return {}
        ((name, signs),) = names.items()
        return (
            {name: values.pop()}
            if sorted(signs) == sorted(sign for sign, _ in unexplained.elements())
            else {}
        )

    @cached_property
    def _runs(self) -> Counter[int | None]:
        return Counter(statement.line for statement in self._units.forward.statements)

    @cached_property
    def _tensors(self) -> set[str]:
        return {name for tensor in self._units.forward.tensors for name in (tensor.name, *tensor.variables)}

    def _takes_names(self, term: Term) -> bool:
        """Say whether a term says more than its value, and none of its names has another value elsewhere."""
        inner = list(all_terms(term))
        symbols = [(own.name, own.value or 0) for own in inner if isinstance(own, Symbol)]
        is_telling = bool(symbols) or any(isinstance(own, Applied) and not own.is_operator for own in inner)
        return is_telling and all(self._values.setdefault(name, value) == value for name, value in symbols)

    def _numbers_of(self, unit: Unit, *, with_sizes: bool = False) -> list[float]:
        arguments = arguments_of(self._units.forward.calls[unit.forward_call or 0])
        values = [*arguments.positional, *arguments.keywords.values()] if arguments else []
        kinds = (int, float) if with_sizes or unit.name in _ARITHMETIC else (float,)
        return [value for value in values if isinstance(value, int | float) and type(value) in kinds]

    def _settings(self, call: int | None) -> dict[str, float]:
        """Give the numbers of a module and of those around it, which may have passed theirs on."""
        settings: dict[str, float] = {}
        while call is not None:
            for name, text in self._units.setup_of(self._units.calls[call]).settings:
                with suppress(ValueError):
                    settings.setdefault(name, float(text))
            call = self._units.calls[call].caller
        return settings


def parsed(statement: str) -> ast.Module:
    """Give the tree of a quoted statement. That of one that was cut short is empty."""
    with suppress(SyntaxError, ValueError):
        if len(statement) <= _LONGEST_STATEMENT:
            return ast.parse(statement)
    return ast.Module([], [])


def _is_tensor(node: ast.AST, tensors: Set[str]) -> bool:
    """Say whether an expression is made of a tensor, and not of its shape or of one of its values."""
    inner = list(ast.walk(node))
    words = {own.attr for own in inner if isinstance(own, ast.Attribute)}
    names = {own.id for own in inner if isinstance(own, ast.Name)}
    return not names.isdisjoint(tensors) and (words | names).isdisjoint(_GIVING_NUMBERS)


def _numbers_in(statement: str, settings: Mapping[str, float]) -> Iterator[_Number]:
    """Give the parts of a statement that are numbers, in the order of the operations that take them."""

    def taken_in(node: ast.AST) -> Iterator[_Number]:
        own = []
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.keyword):
                if child.arg in ("dim", "axis"):
                    continue
                child = child.value
            if number := _number(child, settings):
                own.append(number)
            elif not (isinstance(node, ast.Subscript) and child is node.slice):
                yield from taken_in(child)
        yield from own

    return taken_in(parsed(statement))


def _number(node: ast.AST, settings: Mapping[str, float]) -> _Number | None:
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            return _Number(value, Plain(value))
        case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="self"), attr=name) if name in settings:
            return _Number(settings[name], Symbol(name, "setting", value=settings[name]))
        case ast.Attribute(value=ast.Name(id="math" | "torch" | "np"), attr="pi"):
            return _Number(math.pi, Symbol("\N{GREEK SMALL LETTER PI}", "setting"))
        case ast.Call(
            func=ast.Attribute(value=ast.Name(id="math"), attr="log" | "sqrt" as name), args=[inner]
        ):
            if (number := _number(inner, settings)) and number.value > 0:
                return _Number(getattr(math, name)(number.value), applied(name, [number.term]))
        case ast.Call(func=ast.Name(id="float"), args=[inner]):
            return _number(inner, settings)
        case ast.UnaryOp(op=ast.USub(), operand=inner) if number := _number(inner, settings):
            return _Number(-number.value, applied("neg", [number.term]))
        case ast.BinOp(op=sign) if type(sign) in _SIGNS:
            left, right = _number(node.left, settings), _number(node.right, settings)
            function, work = _SIGNS[type(sign)]
            with suppress(ArithmeticError):
                if left and right and isinstance(value := work(float(left.value), right.value), float):
                    return _Number(value, applied(function, [left.term, right.term]))
    return None

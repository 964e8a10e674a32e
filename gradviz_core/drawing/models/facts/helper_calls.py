"""The call of a helper function as an equation: what it takes and what it gives, in the order of the code."""

import ast
import re

from ...folding.spans import Span
from ..folding.units import ModelUnits
from .named_numbers import NamedNumbers, parsed
from .terms import Omitted, Term


def arguments_of_helper(units: ModelUnits, numbers: NamedNumbers, helper: Span) -> list[int | Term]:
    """Give the tensors that enter a helper, and the numbers among which its statement has them."""
    tensors: dict[int, set[str]] = {}  # with their names
    for taken in helper.inputs:
        if (at := taken.entering(helper.start).tensor) is not None:
            given, source = units.forward.tensors[at], units.sequence[taken.source]
            # A write to part of a tensor gives no variable a value.
            written = [source.name_of(taken.result)] if source.name == "setitem" else []
            tensors[at] = {given.name, *given.variables, *written}
    module = units.forward.functions[helper.call or 0].call
    if not (call := _call_in_statement(units, helper)):
        return [*tensors, Omitted()]
    nodes = [*call.args, *(keyword.value for keyword in call.keywords)]
    named = {node: _tensor_named(units, node, tensors) for node in nodes}
    nameless = [tensor for tensor in tensors if tensor not in named.values()]
    is_guess = len(nameless) > 1  # Their order is then that of their first uses.
    arguments: list[int | Term] = []
    are_unknown = False  # The places of later numbers would be unknown too.
    for node, tensor in named.items():
        is_placed = node in call.args and not are_unknown
        number = numbers.written_as(node, module, units.within(helper)) if is_placed else None
        if tensor is not None:
            arguments.append(tensor)
        elif number:
            arguments.append(number)
        elif nameless and not isinstance(node, ast.Constant):
            arguments.append(nameless.pop(0))
        else:
            are_unknown = True
    return [*arguments, *nameless, *([Omitted()] if are_unknown or is_guess else [])]


def results_of(units: ModelUnits, helper: Span) -> list[str]:
    """Give the names of what a helper gives."""
    uses = (taken for taken in units.shown_inputs if helper.start <= taken.source < helper.end <= taken.user)
    names = dict.fromkeys(units.sequence[taken.source].name_of(taken.result) for taken in uses)
    assigned = re.findall(r"\w+", _statement_of(units, helper).partition(" = ")[0])
    return sorted(names, key=lambda name: assigned.index(name) if name in assigned else len(assigned))


def _tensor_named(units: ModelUnits, node: ast.expr, tensors: dict[int, set[str]]) -> int | None:
    name = node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else None
    known = units.forward.tensors
    fitting = [at for at in tensors if name in tensors[at]]
    # A variable may have held several of them, and has the latest.
    return max(fitting, key=lambda at: (known[at].maker is not None, known[at].maker or 0), default=None)


def _call_in_statement(units: ModelUnits, helper: Span) -> ast.Call | None:
    name = units.function_of(helper)
    calls = [
        node
        for node in ast.walk(parsed(_statement_of(units, helper)))
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == name
    ]
    calls.sort(key=lambda call: (call.end_lineno, call.end_col_offset))  # as they begin to run
    own = units.forward.functions[helper.call or 0]
    ran = [number for number, other in enumerate(units.forward.functions) if other == own]
    return calls[ran.index(helper.call or 0)] if len(calls) == len(ran) else None


def _statement_of(units: ModelUnits, helper: Span) -> str:
    statement = units.forward.functions[helper.call or 0].statement
    line = None if statement is None else units.forward.statements[statement].line
    return "" if line is None else units.graph.lines[line].text

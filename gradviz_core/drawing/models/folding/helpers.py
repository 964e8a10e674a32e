"""Which of a documented object's helper functions are written out where they are called."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ....graph.model import ForwardPass
from ...folding.spans import DEEPEST
from .units import ModelUnits, Unit

# In one module. A helper that is called again is worth less room, since it would say the same twice.
_MOST_STATEMENTS, _MOST_WITH_TWINS = 16, 12
LEAST_ROUNDS = 3  # of a loop


def statements_around(forward: ForwardPass, statement: int | None) -> tuple[int, ...]:
    """Give a statement and those that called its function, the outermost first."""
    around: list[int] = []
    while statement is not None and statement not in around:
        around.append(statement)
        function = forward.statements[statement].function
        statement = None if function is None else forward.functions[function].statement
    return tuple(around[::-1][:DEEPEST])


def functions_around(forward: ForwardPass, around: Sequence[int]) -> list[int]:
    """Give the function calls that these statements are in, but for forward(), which goes by its module."""
    called = (forward.statements[number].function for number in around)
    return [
        number
        for number in called
        if number is not None
        and forward.functions[number].name.rpartition(".")[2] not in ("forward", "__call__")
    ]


def site_of(forward: ForwardPass, statement: int | None) -> tuple[int | None, ...]:
    """Give a key that is equal for the runs of a statement that the same lines have led to."""
    return tuple(forward.statements[at].line for at in statements_around(forward, statement))


def _is_private(forward: ForwardPass, function: int) -> bool:
    """Say whether a reader could not look it up."""
    return forward.functions[function].name.rpartition(".")[2].startswith("_")


def inlined_functions(units: ModelUnits) -> set[int]:
    """Give the function calls whose statements say more than their names do, as far as there is room.

    The outer ones come first, and the calls of one function are treated alike.
    """
    forward, inlined = units.forward, set[int]()
    paths = {
        unit: functions_around(forward, statements_around(forward, unit.statement))
        for unit in units.sequence
        if unit.kind == "op" and not unit.left_out
    }
    inside: dict[int, list[Unit]] = defaultdict(list)
    for unit, path in paths.items():
        for function in path:
            inside[function].append(unit)
    sites = {function: site_of(forward, forward.functions[function].statement) for function in inside}
    rounds = Counter((forward.functions[function].name, site) for function, site in sites.items())

    def outermost(unit: Unit, inlined: set[int]) -> int | None:
        own = (at for at in paths[unit] if forward.functions[at].call == unit.call and at not in inlined)
        return next(own, None)

    def length(call: int | None, inlined: set[int]) -> int:
        """Give how many lines a module's code would take."""
        places = ((unit, outermost(unit, inlined)) for unit in paths if unit.call == call)
        return len({site_of(forward, unit.statement) if at is None else at for unit, at in places})

    def is_telling(function: int) -> bool:
        own, members = forward.functions[function], inside[function]
        if rounds[own.name, sites[function]] >= LEAST_ROUNDS:  # It is the step of a repeat.
            return False
        if own.name.endswith("__"):
            return True
        if len({unit.statement for unit in members}) == 1:
            return all(unit.name != "tensor" for unit in members)  # whose numbers are not recorded
        return any(unit.is_reached for unit in members)  # Else it only prepares a mask or a kernel.

    # One that calls a module would hide a layer.
    inlined.update(at for at in inside if any(unit.call != forward.functions[at].call for unit in inside[at]))
    tried = set[int]()
    while pending := sorted({at for unit in paths if (at := outermost(unit, inlined)) is not None} - tried):
        for function in sorted(pending, key=lambda at: (not _is_private(forward, at), len(inside[at]))):
            name, call = forward.functions[function].name, forward.functions[function].call
            alike = {at for at in pending if forward.functions[at].name == name} - tried
            tried |= alike
            if not any(map(is_telling, alike)):
                continue
            before, after = length(call, inlined), length(call, inlined | alike)
            is_most = 4 * len(inside[function]) > 3 * len(paths)  # Closed, it would leave no picture.
            most = _MOST_STATEMENTS if len(alike) == 1 else _MOST_WITH_TWINS
            if after <= max(before, most) or is_most or name.endswith("__"):
                inlined |= alike
    return inlined

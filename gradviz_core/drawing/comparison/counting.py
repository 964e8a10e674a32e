"""Which differences are worth a mark, and where those of a unit with no box go."""

from collections import defaultdict
from collections.abc import Sequence, Set

from ...config.options import Options
from ...graph.differences import Differences
from ...graph.traits import Aspect, Change
from ..models.folding.units import ModelUnits
from .computation import Computation

# What the author made differ. Most other aspects follow from these, or from an element that a panel lacks.
CAUSES: Set[Aspect] = {"setting", "number", "arguments", "order", "inputs", "operations", "tied", "left out"}
# These differ wherever anything else does.
_MINOR: Set[Aspect] = {"saved", "unreached", "name", "left out shape"}


def drop_minor_changes(sides: Sequence[Differences], options: Options) -> None:
    """Drop the changes that count only if nothing else differs, if something does."""
    minor = _MINOR - {"saved"} if options.show_saved or options.show_memory else _MINOR
    if not any(_has_major(side, minor) for side in sides):
        return
    for side in sides:
        kept = (
            (element, [change for change in changes if change.aspect not in minor])
            for element, changes in side.changed.items()
        )
        side.changed = {element: changes for element, changes in kept if changes}


def _has_major(side: Differences, minor: Set[Aspect]) -> bool:
    aspects = {change.aspect for changes in side.changed.values() for change in changes}
    return bool(side.only or side.edges or side.modules or aspects - minor)


def pass_on_left_out(side: Differences, computation: Computation, units: ModelUnits) -> None:
    """Move the differences of each unit that is left out to the first drawn one that takes its result.

    What the author hid is not passed on.
    """
    sequence, homes = units.sequence, _homes(computation, units)
    rewired = {head for _, head in side.edges}
    for position, unit in enumerate(sequence):
        if not unit.left_out:
            continue
        aspects = {change.aspect for change in side.changed.pop(position, ())}
        home = homes.get(position)
        if unit.left_out == "hidden" or home is None or home in side.only:
            continue
        # A reshape after a layer that only this panel has is no news.
        is_new = position in side.only and not any(taken.source in side.only for taken in unit.inputs)
        if is_new or position in rewired or aspects & CAUSES:
            side.changed.setdefault(home, []).append(Change("left out"))
        elif aspects & {"shape", "type"}:
            side.changed.setdefault(home, []).append(Change("left out shape"))
    for call, module in list(side.modules.items()):
        elements = module.elements
        drawn = [position for position in elements if not sequence[position].left_out]
        passed_on = [homes[at] for at in elements if at in homes and sequence[at].left_out != "hidden"]
        if drawn or passed_on:
            side.modules[call] = module._replace(elements=drawn or passed_on[:1])
        else:
            del side.modules[call]


def _homes(computation: Computation, units: ModelUnits) -> dict[int, int]:
    """Give for each unit that is left out the first drawn one that its result reaches."""
    users = defaultdict(list)
    for position, (element, traits) in enumerate(zip(computation.elements, computation.traits, strict=True)):
        for source in (*element.inputs, *traits.arguments):
            users[source].append(position)
    homes: dict[int, int] = {}
    for position in reversed(range(len(units.sequence))):
        if units.sequence[position].left_out:
            reached = (homes.get(user) if units.sequence[user].left_out else user for user in users[position])
            if drawn := [user for user in reached if user is not None]:
                homes[position] = min(drawn)
    return homes

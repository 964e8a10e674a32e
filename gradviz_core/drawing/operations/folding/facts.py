"""What the regions of an operation picture stand for.

A module is named from the nearest outline around it.
"""

from collections.abc import Set

from msgspec.structs import replace

from ...folding.naming import differ_only_in_numbers, merged_name, relative_name
from ...folding.node_units import NodeUnits
from ...folding.regions import Region
from .folded import RegionFacts

_MOST_NAMED = 16


def facts_of(region: Region, units: NodeUnits, bases: Set[int], depth: int = 2) -> RegionFacts:
    """Give a region's facts, with those of its contents down to that depth."""
    if region.kind == "unit":
        return RegionFacts("unit", node=units.main[region.starts[-1]])
    if region.kind == "module":
        call = units.calls[region.calls[0]]
        name = merged_name(relative_name(units.calls, index, bases) for index in region.calls)
        facts = RegionFacts("module", name, call.kind, call.gradient)
        if not call.kind and region.length == 1:  # with no class to go by, it goes by its one operation
            return replace(facts, contents=(RegionFacts("unit", node=units.main[region.starts[-1]]),))
        return facts
    row = region.children
    contents = tuple(facts_of(child, units, bases, depth - 1) for child in row[:_MOST_NAMED]) if depth else ()
    first, *rest = (units.leaves[step.start : step.end] for step in region.shown.children)
    shared = any(first) and all(leaves == first for leaves in rest)
    facts = RegionFacts(region.kind, "", "", 0, region.count, region.shown.exact, shared, contents)
    if all(child.kind == "module" for child in row):
        calls = sorted(index for module in row for index in module.calls)
        names = [relative_name(units.calls, index, bases) for index in calls]
        if differ_only_in_numbers(names):
            return replace(facts, name=merged_name(names))
    return facts

"""Labels for the regions of an operation picture."""

from collections.abc import Set

from msgspec.structs import replace

from ...folding.naming import merged_name, relative_name
from ...folding.node_units import NodeUnits
from ...folding.regions import Region
from .folded import RegionFacts

_MOST_NAMED = 16


class Namer:
    def __init__(self, units: NodeUnits, bases: Set[int]) -> None:
        self._units, self._bases = units, bases

    def of_call(self, index: int) -> str:
        return relative_name(self._units.calls, index, self._bases)

    def facts(self, region: Region, depth: int = 2) -> RegionFacts:
        if region.kind == "unit":
            return RegionFacts("unit", node=self._units.main[region.starts[-1]])
        if region.kind == "module":
            call = self._units.calls[region.calls[0]]
            name = merged_name(map(self.of_call, region.calls))
            # With no class to go by, a module of one operation goes by that.
            only = (
                (RegionFacts("unit", node=self._units.main[region.starts[-1]]),) if region.length == 1 else ()
            )
            return RegionFacts("module", name, call.kind, call.gradient, contents=() if call.kind else only)
        row = region.children
        contents = tuple(self.facts(child, depth - 1) for child in row[:_MOST_NAMED]) if depth else ()
        first, *rest = (self._units.leaves[step.start : step.end] for step in region.shown.children)
        shared = any(first) and all(leaves == first for leaves in rest)
        facts = RegionFacts(region.kind, "", "", 0, region.count, region.shown.exact, shared, contents)
        if all(child.kind == "module" for child in row):
            name = merged_name(map(self.of_call, sorted(index for module in row for index in module.calls)))
            return replace(facts, name="" if " … " in name else name)
        return facts

"""The boxes and outlines that a choice of open regions leaves to be drawn.

Going down the tree, a closed region becomes a box, and an open module or repeat may become an outline. An
outline that would say nothing, such as one around a single box, is left out.
"""

from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, field

from ...folding.naming import without_numbers
from ...folding.node_units import NodeUnits
from ...folding.regions import Region
from ...folding.the_model import model_region
from .folded import Nodes

_OWN_BOX = ("saved", "input")


@dataclass(eq=False, slots=True)
class OpenRegion:
    """An open module or series, which may get an outline."""

    region: Region | None  # None: the picture itself
    parent: "OpenRegion | None"
    boxes: int = 0  # directly in it
    open_regions: list["OpenRegion"] = field(default_factory=list)
    drawn: bool = False

    @property
    def outline(self) -> "OpenRegion | None":
        """Give the nearest one that is drawn."""
        open_region: OpenRegion | None = self
        while open_region and not open_region.drawn:
            open_region = open_region.parent
        return open_region


@dataclass(eq=False, slots=True)
class ShownRegion:
    region: Region
    open_region: OpenRegion
    steps: list[Nodes]
    within: Region | None = None


class ShownRegions:
    def __init__(
        self, units: NodeUnits, root: Region, opened: Set[Region], *, whole: bool, saved: bool
    ) -> None:
        """Find the boxes. ``whole`` gives every node its own, and ``saved`` lets saved tensors have one."""
        self._units, self._opened, self._whole, self._saved = units, opened, whole, saved
        self.boxes: list[ShownRegion] = []
        self.open_regions: list[OpenRegion] = []
        # The outer ones come first. One with no open region is closed.
        self.series: list[tuple[Region, OpenRegion | None]] = []
        self.top = OpenRegion(None, None)
        for child in root.children:
            self._add(child, self.top)
        model = model_region(
            root, units.calls, lambda top: any(units.leaves[top.shown.start : top.shown.end])
        )
        # What the reader takes for granted: names start from there, and it needs no outline.
        self.roots = [around for around in self.open_regions if model and self._is_of(around.region, model)]

    def _gradient(self, region: Region) -> int:
        return self._units.calls[region.calls[0]].gradient if region.calls else 0

    def _is_of(self, region: Region | None, model: Region) -> bool:
        """Say whether a region is the model, or the gradient of it."""
        if region is model:
            return True
        calls, name = self._units.calls, self._units.calls[model.calls[0]].name
        return bool(region and name and self._gradient(region) and calls[region.calls[0]].name == name)

    def _add(self, region: Region, open_region: OpenRegion) -> None:
        if region.kind == "unit":
            self._add_unit(region, open_region)
        elif region not in self._opened:
            self._add_box(region, open_region, [self._nodes(start, region.length) for start in region.starts])
            if region.is_series:
                self.series.append((region, None))
        else:
            if region.kind == "module" or region.is_series:
                parent, open_region = open_region, OpenRegion(region, open_region)
                parent.open_regions.append(open_region)
                self.open_regions.append(open_region)
                if region.is_series:
                    self.series.append((region, open_region))
            for child in region.children:
                self._add(child, open_region)

    def _nodes(self, start: int, length: int) -> Nodes:
        attached = self._units.attached[start : start + length]
        return *(index for group in attached for index in group), *self._units.main[start : start + length]

    def _add_box(self, region: Region, open_region: OpenRegion, steps: list[Nodes]) -> None:
        self.boxes.append(ShownRegion(region, open_region, steps))
        open_region.boxes += 1

    def _add_unit(self, region: Region, open_region: OpenRegion) -> None:
        units, nodes = self._units, self._units.graph.nodes
        kept: list[Nodes] = []
        released: dict[object, list[Nodes]] = {}
        for start in region.starts:
            staying, seen = [], dict[object, int]()
            for index in units.attached[start]:
                node = nodes[index]
                # A box for a detached weight would lie between the weight and the operation that holds it.
                has_box = self._whole or (node.kind in _OWN_BOX and not units.is_detached_weight(index))
                if not has_box or (node.kind == "saved" and not self._saved):
                    staying.append(index)
                    continue
                # The like of each step shares a box.
                role = node.kind, without_numbers(node.name), node.shape and len(node.shape)
                seen[role] = seen.get(role, 0) + 1
                released.setdefault((role, seen[role]), []).append((index,))
            kept.append((*staying, units.main[start]))
        for steps in released.values():
            self._add_box(region, self._home(steps[0][0], open_region), steps)
        self._add_box(region, open_region, kept)

    def _home(self, index: int, open_region: OpenRegion) -> OpenRegion:
        """Give the module that owns a leaf or an input, or the one that made a transpose."""
        units = self._units
        node, tensor = units.graph.nodes[index], units.graph.nodes[units.leaf_behind(index)]
        if node.order is None and (node.kind == "saved" or not tensor.name):
            return open_region

        def owns(call: int) -> bool:
            if node.order is not None:
                return call == node.call
            name = units.calls[call].name
            return tensor.name.startswith(f"{name}.") if name else "parameter" in tensor.marks

        while open_region.parent and open_region.region and not open_region.region.is_series:
            if any(map(owns, open_region.region.calls)):
                break
            open_region = open_region.parent
        return open_region

    def choose_outlines(self, keep: Set[Region]) -> None:
        """Mark the open regions that get an outline, which those in ``keep`` do even if it says nothing."""
        nodes = self._units.graph.nodes
        inside = [
            box
            for box in self.boxes
            if not box.open_region.open_regions and nodes[box.steps[0][-1]].kind not in _OWN_BOX
        ]
        counts = Counter(box.open_region for box in inside)
        lone = {box.open_region: box for box in inside if counts[box.open_region] == 1}
        for open_region in self.open_regions:
            region, parent = open_region.region, open_region.parent
            assert region
            assert parent
            if region.is_series or region in keep or (self._gradient(region) and not parent.region):
                open_region.drawn = not (region.kind == "module" and is_step(open_region))
            elif is_step(open_region):
                continue
            elif open_region in lone:
                if lone[open_region].region.kind == "unit":
                    lone[open_region].within = region
            elif open_region not in self.roots:
                is_wrapped = parent.drawn and _only_inner(parent) is not None
                only = _only_inner(open_region)
                open_region.drawn = not (is_wrapped or (only and only.is_series))


def _only_inner(open_region: OpenRegion) -> Region | None:
    """Give the open region that is all there is in this one."""
    is_alone = not open_region.boxes and len(open_region.open_regions) == 1
    return open_region.open_regions[0].region if is_alone else None


def is_step(open_region: OpenRegion) -> bool:
    """Say whether the open region is all of an open series' step, whose outline then serves for both."""
    parent = open_region.parent
    return bool(
        parent
        and parent.region
        and parent.region.is_series
        and parent.region.children == [open_region.region]
    )

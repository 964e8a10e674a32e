"""The boxes and outlines that a choice of open regions leaves to be drawn.

Going down the tree, a closed region becomes a box, and an open one an outline. An outline that would say
nothing is left out: around the model or nearly all of it, around one thing only, or around the levels of a U.
"""

from collections.abc import Set

from ...folding.regions import Region
from ...folding.the_model import model_region
from .blocks import NAMELESS
from .edges import add_edges
from .folded import FoldedModel, ModelBox, ModelOutline
from .levels import nested_levels
from .traits import is_nearly_all
from .units import ModelUnits

_LEAST_OUTLINED = 3  # boxes, of a module in a block


def fold(
    units: ModelUnits, root: Region, opened: Set[Region], outlined: Set[int] = frozenset()
) -> FoldedModel:
    """Give the folded graph. The ``outlined`` calls get an outline wherever they are open."""
    folded = FoldedModel(units, root, [], [], set())
    model = model_of(units, root)
    levels = nested_levels(units, root)
    if levels and levels[-1] not in opened:
        levels = []
    folded.has_levels = bool(levels)

    def is_nameless(region: Region) -> bool:
        """Say whether a module has neither a class nor a name, but only its place in a Sequential."""
        call = units.module_of(region.shown)
        return bool(call and call.kind in NAMELESS and call.name[-1:].isdigit())

    def has_outline(region: Region, outline: int | None) -> bool:
        if not outlined.isdisjoint(region.calls) or region.shown.is_checkpointed:
            return True
        if region.kind == "group":
            return region is not root
        is_bare = region.kind in ("whole", "piece", "stretch", "statement")
        is_bare |= bool(levels) and is_nameless(region)
        if is_bare or region in levels or region is root or region is model or len(region.children) == 1:
            return False
        return outline is not None or not model or not is_nearly_all(region.shown, model.shown)

    def is_crowding(region: Region, outline: int | None, series: tuple[Region, ...]) -> bool:
        """Say whether a module in a block is so small or so deep that its boxes' names say enough."""
        if region.kind != "module" or region is root or not outlined.isdisjoint(region.calls):
            return False
        is_deep = outline is not None and not folded.outlines[outline].region.is_series
        # The outline of a container has no class to say.
        is_container = units.class_of(region.shown) in NAMELESS and has_outline(region, outline)
        is_in_block = bool(series) or root.kind != "whole"
        return (
            is_in_block
            and not region.shown.is_checkpointed
            and (is_deep or len(region.children) < _LEAST_OUTLINED + is_container)
        )

    def add(region: Region, outline: int | None, series: tuple[Region, ...]) -> None:
        if region not in opened or region.kind == "unit" or (region.shown.is_closed and region is not root):
            folded.boxes.append(ModelBox("region", region, outline=outline, series=series))
            return
        inner, only = region, region.children[0] if len(region.children) == 1 else None
        is_one_block = only and only in opened and only.kind in ("module", "function", "checkpoint")
        if region.is_series and only and is_one_block and not only.shown.is_closed:
            inner = only
        is_crowded = is_crowding(region, outline, series)
        if region.is_series or (has_outline(region, outline) and not is_crowded):
            folded.outlines.append(ModelOutline(region, None if inner.is_series else inner, outline))
            folded.bases.update(inner.calls)
            outline = len(folded.outlines) - 1
        elif region is root or region is model or not (only or is_crowded or region in levels):
            folded.bases.update(region.calls)
        for child in inner.children:
            add(child, outline, (*series, region) if region.is_series else series)

    add(root, None, ())
    add_edges(folded)
    return folded


def model_of(units: ModelUnits, root: Region) -> Region | None:
    """Give the region that the picture is of: the model, or the root if that is only a part of the graph."""
    if root.kind != "whole":
        return root
    return model_region(root, units.calls, lambda region: bool(units.parameters_of(region.shown)))

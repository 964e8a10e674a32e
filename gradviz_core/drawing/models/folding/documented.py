"""The regions to open for a call in API docs. Its reader has the object's name, and asks what it computes."""

from collections.abc import Callable, Hashable, Set

from ...folding.regions import Region
from .blocks import Blocks
from .boxes import model_of
from .opening import Room
from .traits import kind_by_class

_MOST_BOXES = 20
_MOST_TRIES = 24


def own_regions(blocks: Blocks, root: Region) -> set[Region]:
    """Give the regions that must be open, or the object's own name would be the only box."""
    model = model_of(blocks.units, root)
    return {root, model} if model and not model.shown.is_closed else set()


def as_formulas(
    blocks: Blocks, root: Region, kept_open: Set[Region], room: Callable[[Set[Region]], Room]
) -> set[Region] | None:
    """Give the regions to open so that each statement is a box, also in helpers, as far as that fits.

    It gives None for an object that is made of layers with weights, or has too many statements.
    """
    if not blocks.units.is_formulas:
        return None
    opened = {root, *kept_open}
    if room(opened) == "too much":
        return None
    outers = (region for region in root.walk() if region in opened)
    closed = [region for outer in outers for region in outer.children if region not in opened]
    boxes, tried = len(closed), set[Region]()
    for region in closed:  # which grows on the way, so the outer ones come first
        if region in tried or not _is_helper(blocks, region):
            continue
        # One open and one closed would look like two helpers.
        alike = [
            other for other in closed if other not in tried and _name(blocks, other) == _name(blocks, region)
        ]
        tried.update(alike)
        more = sum(len(other.children) - 1 for other in alike)
        is_due = boxes + more <= _MOST_BOXES or boxes == 1  # With one box there is no picture yet.
        if is_due and len(tried) <= _MOST_TRIES and room(opened.union(alike)) != "too much":
            opened.update(alike)
            closed += [child for other in alike for child in other.children]
            boxes += more
    return opened


def _name(blocks: Blocks, region: Region) -> Hashable:
    """Give a key that is equal for the calls of one function, or of modules of one class."""
    if region.kind == "function" and not region.shown.is_library:
        return blocks.units.function_of(region.shown)
    return blocks.units.class_of(region.shown) if _is_helper(blocks, region) and region.calls else region


def _is_helper(blocks: Blocks, region: Region) -> bool:
    """Say whether a region's name tells the reader less than its contents would."""
    span = region.shown
    if region.kind in ("unit", "statement") or span.is_closed or span.is_library:
        return False
    if blocks.units.paragraph_of(span) is not None:  # Its call is an equation.
        return False
    if not any(unit.is_reached for unit in blocks.units.within(span)):  # It only prepares a mask, say.
        return False
    if region.kind != "module":
        return True
    call = blocks.units.module_of(span)
    is_stock = call is not None and blocks.units.setup_of(call).defined_in.startswith("torch.")
    return span.size > 1 and not is_stock and not kind_by_class(blocks.units, span)

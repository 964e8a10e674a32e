"""The regions to open for a call in API docs. Its reader has the object's name, and asks what it computes."""

from collections.abc import Callable, Set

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
    units = blocks.units
    if any(call.parameters for call in units.calls if call.caller is not None):
        return None
    opened = {root, *kept_open}
    if room(opened) == "too much":
        return None
    outers = (region for region in root.walk() if region in opened)
    closed = [region for outer in outers for region in outer.children if region not in opened]
    boxes, tries = len(closed), 0
    for region in closed:  # which grows on the way, so the outer ones come first
        if not _is_helper(blocks, region):
            continue
        # With one box there is no picture yet.
        more = len(region.children) - 1
        if (boxes + more <= _MOST_BOXES or boxes == 1) and tries < _MOST_TRIES:
            tries += 1
            if room(opened | {region}) != "too much":
                opened.add(region)
                closed += region.children
                boxes += more
    return opened


def _is_helper(blocks: Blocks, region: Region) -> bool:
    """Say whether a region's name tells the reader less than its contents would."""
    span = region.shown
    if region.kind in ("unit", "statement") or span.is_closed or span.is_library:
        return False
    if region.kind != "module":
        return True
    call = blocks.units.module_of(span)
    is_stock = call is not None and blocks.units.setup_of(call).defined_in.startswith("torch.")
    return span.size > 1 and not is_stock and not kind_by_class(blocks.units, span)

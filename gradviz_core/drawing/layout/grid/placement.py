"""The place and size of each box and outline, stage by stage.

A group is an outline, or the picture itself. Its items have their places within it until the last stage.
"""

from collections.abc import Mapping

from ....picture.page import Page
from ..diagram import Diagram
from . import framing, side_chains, sizing, stacking, u_shape
from .chains import Chains, Item
from .state import Manner, Placement


def place(
    diagram: Diagram, manner: Manner, page: Page, heights: Mapping[int, int] | None = None
) -> Placement:
    """Give a diagram's placement in one manner. A cycle raises CycleError."""
    placement = Placement(diagram, manner, page, Chains(diagram, towers=manner.towers), heights or {})
    # Each stage needs what those before it give.
    u_shape.find_bend(placement)  # whether the main chain is a U, and where it turns
    sizing.size_boxes(placement)  # each box's size, and which outlines have a narrow header
    for group in placement.chains.groups:  # the inner ones first
        sizing.size_items(placement, group)  # the room that each of its boxes takes, with its tags
        stacking.stack(placement, group)  # each item's y
        u_shape.bend(placement, group)  # a new x and y for the items of a U
        side_chains.spread(placement, group)  # the x of each side chain
        framing.set_height(placement, group)  # its own height, with room for its header
        framing.set_width(placement, group)  # its own width, with room for the edges that pass
    _fix(placement, placement.chains.top, 0, 0)  # the extent on the page of every box and outline
    return placement


def lower(placement: Placement, shifts: Mapping[Item, tuple[int, int]]) -> None:
    """Move each item's top and bottom down the page by so much, and redo the stages that depend on that."""
    top = placement.chains.top
    for group in placement.chains.groups:
        origin = 0 if group is top else shifts[group][0]
        for item in group.items:
            upper, bottom = shifts[item]
            item.y += upper - origin
            item.height += bottom - upper
        for (tail, head), edges in group.links.items():
            if shifts[tail] != shifts[head]:
                placement.parted.update(edges)
        side_chains.spread(placement, group, keeps_y=True)
        framing.set_width(placement, group)
    top.height = max(item.bottom for item in top.items)
    _fix(placement, top, 0, 0)


def _fix(placement: Placement, group: Item, x: int, y: int) -> None:
    """Give the boxes and outlines in a group their extents. Needs every item's place within its own group."""
    for item in group.items:
        middle, top = x + item.x, y + item.y
        if item.outline is not None:
            placement.outlines[item.outline] = middle - item.left, top, middle + item.right, top + item.height
            _fix(placement, item, middle, top)
        elif item.box is not None:
            width, height = placement.sizes[item.box]
            is_upward = item.box in placement.bend.upward
            start = top if is_upward else top + item.height - height
            placement.boxes[item.box] = middle - width // 2, start, middle + width // 2, start + height
            for tag, left, right in sizing.tags_of(placement, item.box):
                size = placement.diagram.boxes[tag].size[1]
                upper = start + height + sizing.TAG_GAP if is_upward else start - sizing.TAG_GAP - size
                placement.boxes[tag] = middle + left, upper, middle + right, upper + size

"""The place and size of each box and outline, stage by stage.

A group is an outline, or the picture itself. Its items have their places within it until the last stage.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..diagram import Diagram, Size
from ..geometry import Extent, moved
from . import framing, joins, nested_skips, side_chains, sizing, stacking, wrapping
from .cells import CELL, RIM
from .chains import Chains, Item
from .state import Manner, Placement
from .stream_places import place_streams
from .streams import streams_of


class Placer:
    """Places one diagram in any number of manners, and does only once what they have in common."""

    def __init__(self, diagram: Diagram, widest_row: int) -> None:
        self.diagram, self._widest_row = diagram, widest_row
        self.streams = streams_of(diagram)
        self._chains: dict[bool, Chains] = {}
        self._known: dict[Hashable, dict[Hashable, Any]] = {}
        self._by_sizes: dict[Hashable, Placement] = {}

    def place(self, manner: Manner, heights: Mapping[int, int] | None = None) -> Placement:
        """Give the placement in one manner, with no bend and in one row. A cycle raises CycleError.

        A panel of a comparison has ``heights``, for the boxes that are to be taller than their text.
        """
        placement = self._begun(manner, heights or {})
        if manner.has_streams and self.streams:
            return place_streams(placement, self.streams)
        # Each stage needs what those before it give.
        placement.bend = nested_skips.bend_of(placement, placement.chains.top)  # where it is to be a U
        sizing.size_boxes(placement)  # each box's size, and which outlines have a narrow header
        if heights is not None or placement.is_u or manner.longest:  # It will yet be moved.
            return _arranged(placement, shortens=heights is None)
        # Many a width wraps no more boxes than the one before it.
        rest = manner._replace(widest=manner.widest is not None), manner.has_narrow_labels
        key = (*rest, *placement.sizes.values(), *placement.narrow_outlines)
        if key in self._by_sizes:
            return replace(self._by_sizes[key], manner=manner)
        self._by_sizes[key] = _arranged(placement, shortens=True)
        return placement

    def _begun(self, manner: Manner, heights: Mapping[int, int]) -> Placement:
        if manner.towers not in self._chains:
            self._chains[manner.towers] = Chains(self.diagram, towers=manner.towers)
        structure = manner.towers, manner.bends, manner.orders, manner.slack, manner.crowded
        diagram = self.diagram.with_narrow_labels if manner.has_narrow_labels else self.diagram
        chains, known = self._chains[manner.towers], self._known.setdefault(structure, {})
        return Placement(diagram, manner, self._widest_row, chains, heights, known)


def _arranged(placement: Placement, *, shortens: bool) -> Placement:
    """Give the placement with a place for each box and outline. Needs their sizes."""
    placement.chains.clear()
    for group in placement.chains.groups:  # the inner ones first
        sizing.size_items(placement, group)  # the room that each of its boxes takes, with its tags
        stacking.stack(placement, group)  # each item's y
        side_chains.spread(placement, group)  # the x of each side chain
        joins.widen(placement, group)  # more width for the boxes where branches meet
        if shortens:
            joins.shorten(placement, group)  # and less height for those
        if placement.manner.wraps_outlines and group.outline is not None:
            wrapping.wrap({group: placement})  # a new x and y, in rows, if it is too long
        framing.set_height(placement, group)  # its own height, with room for its header
        framing.set_width(placement, group)  # its own width, with room for the edges that pass
    _fix(placement)  # the extent on the page of every box and outline
    return placement


def lower(placement: Placement, shifts: Mapping[Item, tuple[int, int]]) -> None:
    """Move each item's top and bottom down the page by so much, and redo the stages that depend on that."""
    top = placement.chains.top
    placement.widened.clear()
    placement.known = {}  # Boxes that touched may be parted.
    for group in placement.chains.groups:
        origin = 0 if group is top else shifts[group][0]
        for item in group.items:
            upper, bottom = shifts[item]
            item.y += upper - origin
            item.height += bottom - upper
        for (tail, head), edges in group.links.items():
            if shifts[tail] != shifts[head]:
                placement.parted.update(edges)
        sizing.size_items(placement, group)
        side_chains.spread(placement, group, keeps_y=True)
        joins.widen(placement, group)
        framing.set_width(placement, group)
    top.height = max(item.bottom for item in top.items)
    _fix(placement)


def wrap(placements: Sequence[Placement]) -> None:
    """Cut the pictures into rows, and redo the stages that depend on that."""
    wrapping.wrap({placement.chains.top: placement for placement in placements})
    for placement in placements:
        top = placement.chains.top
        top.height = max(item.bottom for item in top.items) + (2 * CELL if top in placement.rows else 0)
        framing.set_width(placement, top)
        _fix(placement)


def _fix(placement: Placement) -> None:
    top = placement.chains.top
    placement.width, placement.height = top.left + top.right, top.height
    _fix_items(placement, top, 0, 0)


def _beside(placement: Placement, box: int, size: Size, gap: int) -> Extent:
    """Give the extent of a caption or a tag, on that side of its box which has the room."""
    left, top, right, bottom = placement.boxes[box]
    right += RIM if placement.diagram.boxes[box].is_stacked else 0
    x = left - gap - size[0] if sizing.caption_room(placement, box)[0] else right + gap
    return moved((0, 0, *size), x, (top + bottom - size[1]) / 2)


def _fix_items(placement: Placement, group: Item, x: int, y: int) -> None:
    """Give the boxes and outlines in a group their extents. Needs every item's place within its own group."""
    tags = placement.chains.tags
    for item in group.items:
        middle, top = x + item.x, y + item.y
        if item.outline is not None:
            placement.outlines[item.outline] = middle - item.left, top, middle + item.right, top + item.height
            _fix_items(placement, item, middle, top)
        elif item.box is not None:
            width, height = placement.sizes[item.box]
            start = top + item.height - height
            left, right = placement.widened.get(item.box, (width // 2, width // 2))
            placement.boxes[item.box] = middle - left, start, middle + right, start + height
            if caption := placement.diagram.boxes[item.box].caption:
                gap = sizing.flank_room(placement, item.box) + sizing.CAPTION_GAP
                placement.captions[item.box] = _beside(placement, item.box, caption, gap)
            if item.box in tags and (flank := sizing.flank_of(placement, item.box)) is not None:
                wide, long = placement.diagram.boxes[flank].size
                placement.boxes[flank] = _beside(placement, item.box, (wide, long), sizing.FLANK_GAP)
            for tag, left, right in sizing.tags_of(placement, item.box) if item.box in tags else ():
                size = placement.diagram.boxes[tag].size[1]
                upper = start - sizing.TAG_GAP - size
                placement.boxes[tag] = middle + left, upper, middle + right, upper + size

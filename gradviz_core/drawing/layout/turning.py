"""The four directions from one. The grid always runs down, in a frame that is turned against the page.

Text does not turn. So a diagram that runs across has its sizes swapped on the way in, and whatever has a
place on the page, such as a header at the top of its outline, is worked out there and turned back.
"""

from msgspec.structs import replace

from .diagram import Diagram, Size
from .geometry import Extent, Point


def turned(diagram: Diagram) -> Diagram:
    """Give a diagram with the sizes that its parts have in the grid's frame."""
    if not diagram.is_across:
        return diagram
    boxes = (
        replace(box, size=_swapped(box.size), wraps=(), caption=box.caption and _swapped(box.caption))
        for box in diagram.boxes
    )
    edges = (replace(edge, label=edge.label and _swapped(edge.label)) for edge in diagram.edges)
    return replace(diagram, boxes=tuple(boxes), edges=tuple(edges))


def point_on_page(diagram: Diagram, point: Point) -> Point:
    if diagram.direction == "down":
        return point
    x, y = point
    return {"up": (x, -y), "right": (y, x), "left": (-y, x)}[diagram.direction]


def on_page(diagram: Diagram, extent: Extent) -> Extent:
    if diagram.direction == "down":
        return extent
    return _between(point_on_page(diagram, extent[:2]), point_on_page(diagram, extent[2:]))


def in_frame(diagram: Diagram, extent: Extent) -> Extent:
    """Give what ``on_page`` would turn into this extent."""
    if diagram.direction == "left":
        return extent[1], -extent[2], extent[3], -extent[0]
    return on_page(diagram, extent)


def _swapped(size: Size) -> Size:
    return size[1], size[0]


def _between(first: Point, second: Point) -> Extent:
    (a, b), (c, d) = first, second
    return min(a, c), min(b, d), max(a, c), max(b, d)

"""From a placement and its edges to a layout on the page, which begins at the origin and has arrowheads."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from ...measures import STACK_OFFSET
from ..diagram import Diagram
from ..geometry import MARGIN, Extent, Layout, OutlinePlacement, Point, Route, hull, moved, sign
from ..turning import on_page, point_on_page
from .edges import DOT_RADIUS, Edges
from .framing import header_drop

_ARROW = 7


def cropped(edges: Edges) -> Layout:
    """Give the finished layout, turned in its direction. Needs a way for every edge."""
    placement, diagram = edges.placement, edges.placement.diagram
    left, top, right, bottom = on_page(diagram, hull([*edges.extents(), *placement.outlines.values()]))
    left, top = math.floor(left), math.floor(top)  # or boxes that touch could be rounded apart

    def placed(extent: Extent) -> Extent:
        return moved(on_page(diagram, extent), MARGIN - left, MARGIN - top)

    boxes = [placed(placement.drawn(number)) for number in range(len(diagram.boxes))]
    routes = []
    for number in range(len(diagram.edges)):
        points = (point_on_page(diagram, point) for point in edges.ways.get(number, ()))
        way = [(x + MARGIN - left, y + MARGIN - top) for x, y in points]
        label = _centre(placed(edges.labels[number])) if number in edges.labels else None
        route = _route(diagram, number, way, label, boxes, is_branch=number in edges.branches)
        routes.append(replace(route, is_narrow=diagram.has_narrow_labels))
    outlines = []
    for number in range(len(diagram.outlines)):
        a, b, c, d = placed(placement.outlines[number])
        is_narrow, drop = number in placement.narrow_outlines, header_drop(placement, number)
        outlines.append(OutlinePlacement(a, b, c - a, d - b, None, is_narrow=is_narrow, header_drop=drop))
    width, height = right - left + 2 * MARGIN, bottom - top + 2 * MARGIN
    sizes = tuple((int(c - a), int(d - b)) for a, b, c, d in boxes)
    return Layout(width, height, tuple(map(_centre, boxes)), tuple(routes), tuple(outlines), sizes)


def _centre(extent: Extent) -> Point:
    return (extent[0] + extent[2]) / 2, (extent[1] + extent[3]) / 2


def _route(
    diagram: Diagram,
    number: int,
    way: list[Point],
    label: Point | None,
    boxes: Sequence[Extent],
    *,
    is_branch: bool,
) -> Route:
    if not way:
        return Route((), None, None, is_square=True)
    edge, junction = diagram.edges[number], way[0] if is_branch else None
    way[-1] = _on_border(way, boxes[edge.head])
    if not is_branch:
        way[0] = _on_border(way[::-1], boxes[edge.tail])
    end = diagram.boxes[edge.head]
    if diagram.is_backward:
        way, end = way[::-1], diagram.boxes[edge.tail]
        if edge.is_constant or junction:
            return Route(tuple(way), None, label, junction, is_square=True)
    if end.form == "dot":
        tip = _short_of(way, DOT_RADIUS)
    else:  # from below or from the right, it meets the copy that sticks out behind
        tip = _short_of(way, STACK_OFFSET if end.is_stacked and way[-1] < way[-2] else 0)
    return Route((*way[:-1], _short_of([way[-2], tip], _ARROW)), tip, label, junction, is_square=True)


def _on_border(way: Sequence[Point], box: Extent) -> Point:
    """Give where a way meets the box that it ends at, which may be taller than its place on the grid."""
    (_, before), (x, y) = way[-2:]
    if before == y:
        return x, y
    return x, box[1] if before < y else box[3]


def _short_of(way: Sequence[Point], distance: int) -> Point:
    """Give the point that lies so far before the end of a way."""
    (a, b), (x, y) = way[-2:]
    return x - distance * sign(x - a), y - distance * sign(y - b)

"""From a placement and its edges to a layout that begins at the origin, with its arrowheads."""

from collections.abc import Sequence

from ...measures import STACK_OFFSET
from ..diagram import Diagram
from ..geometry import MARGIN, Extent, Layout, OutlinePlacement, Point, Route, sign
from .edges import DOT_RADIUS, Edges

_ARROW = 7


def cropped(edges: Edges) -> Layout:
    """Give the finished layout. Needs a way for every edge."""
    placement, diagram = edges.placement, edges.placement.diagram
    extents = [*edges.extents(), *placement.outlines.values()]
    left, top = (min(extent[side] for extent in extents) - MARGIN for side in (0, 1))
    right, bottom = (max(extent[side] for extent in extents) + MARGIN for side in (2, 3))

    def centre(extent: Extent) -> Point:
        return (extent[0] + extent[2]) / 2 - left, (extent[1] + extent[3]) / 2 - top

    routes = []
    for number in range(len(diagram.edges)):
        way = [(x - left, y - top) for x, y in edges.ways.get(number, ())]
        label = centre(edges.labels[number]) if number in edges.labels else None
        routes.append(_route(diagram, number, way, label, is_branch=number in edges.branches))
    boxes = [placement.boxes[number] for number in range(len(diagram.boxes))]
    outlines = (
        OutlinePlacement(a - left, b - top, c - a, d - b, None, is_narrow=number in placement.narrow_outlines)
        for number, (a, b, c, d) in sorted(placement.outlines.items())
    )
    sizes = tuple((int(c - a), int(d - b)) for a, b, c, d in boxes)
    return Layout(
        right - left, bottom - top, tuple(map(centre, boxes)), tuple(routes), tuple(outlines), sizes
    )


def _route(diagram: Diagram, number: int, way: list[Point], label: Point | None, *, is_branch: bool) -> Route:
    if not way:
        return Route((), None, None, is_square=True)
    edge, junction = diagram.edges[number], way[0] if is_branch else None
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


def _short_of(way: Sequence[Point], distance: int) -> Point:
    """Give the point that lies so far before the end of a way."""
    (a, b), (x, y) = way[-2:]
    return x - distance * sign(x - a), y - distance * sign(y - b)

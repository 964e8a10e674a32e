"""Where Graphviz puts a diagram's boxes, outlines and edges, in SVG's coordinates.

A layout is tried with curved edges, and again with straight ones if that fails or would be slow. Every box
and edge must come back, since Graphviz can drop one without an error.
"""

import json
from collections.abc import Sequence, Set
from contextlib import suppress

from msgspec.structs import replace

from ..diagram import Diagram
from ..errors import LayoutError
from ..geometry import MARGIN, Layout, OutlinePlacement, Point, Route
from .edge_labels import beside_edge
from .graphviz_client import GraphvizClient
from .outlines import with_outlines_finished
from .ranks import arguments_of, ranks_crossed
from .stretching import with_aligned_ranks
from .writer import to_dot

# Past this, curved edges take minutes to route.
_MOST_RANKS_CROSSED = 4000
# Past these, so do straight ones.
_MOST_BOXES, _MOST_ROWS_PASSED = 6000, 120_000
_MOST_FAULTS = 2
_MOST_REORDERED = 200  # boxes


class DotLayouts:
    """Lays out the candidates for one figure, each at most once."""

    def __init__(self, graphviz: GraphvizClient, direction: str, timeout: float) -> None:
        self._graphviz, self._direction, self._timeout = graphviz, direction, timeout
        self._done: dict[str, Layout] = {}
        self._faults: dict[bool, list[LayoutError]] = {False: [], True: []}  # by whether it was simple

    def rough(self, diagram: Diagram, ranks: Sequence[int] = ()) -> Layout:
        """Give the layout as Graphviz makes it."""
        crossed = ranks_crossed(diagram)
        if len(diagram.boxes) > _MOST_BOXES or crossed > _MOST_ROWS_PASSED:
            raise LayoutError(
                f"A picture of {len(diagram.boxes):,} boxes and {len(diagram.edges):,} edges is too large "
                'to lay out. Set "detail" to "auto", which folds it, or draw one module with "focus".'
            )
        if crossed <= _MOST_RANKS_CROSSED:
            with suppress(LayoutError):
                return self._attempt(diagram, ranks, simple=False)
        return self._attempt(diagram, ranks, simple=True)

    def finished(self, diagram: Diagram, widest: float, ranks: Sequence[int] = ()) -> Layout:
        """Give the finished layout, which outlines may widen to ``widest``.

        Without ``ranks``, Graphviz chooses them.
        """
        layout = self._in_argument_order(diagram, ranks, self.rough(diagram, ranks))
        if self._direction in ("down", "up"):
            layout = replace(layout, routes=tuple(map(beside_edge, layout.routes, diagram.edges)))
        return with_outlines_finished(diagram, layout, widest)

    def aligned(
        self, diagrams: Sequence[Diagram], widest: float, ranks: Sequence[Sequence[int]]
    ) -> list[Layout]:
        """Give layouts that have each rank at one height."""
        layouts = [self.finished(diagram, widest, own) for diagram, own in zip(diagrams, ranks, strict=True)]
        return with_aligned_ranks(diagrams, layouts, ranks, self._direction)

    def _in_argument_order(self, diagram: Diagram, ranks: Sequence[int], layout: Layout) -> Layout:
        """Give the layout with its arguments in order. Graphviz swaps them where fewer edges cross for it.

        It is first asked not to, then forced where it still does, and then forced everywhere.
        """
        if diagram.is_model or len(diagram.boxes) > _MOST_REORDERED:
            return layout
        ordered, with_ports = set[int](), set[int]()
        for attempt in range(3):
            if not (swapped := self._out_of_order(diagram, layout)):
                break
            if attempt == 0:
                ordered |= swapped
            else:
                with_ports |= swapped if attempt == 1 else arguments_of(diagram).keys()
            with suppress(LayoutError):
                layout = self._attempt(diagram, ranks, simple=False, ordered=ordered, with_ports=with_ports)
        return layout

    def _out_of_order(self, diagram: Diagram, layout: Layout) -> set[int]:
        def arrival(edge: int) -> float:
            route = layout.routes[edge]
            end = route.curve[0] if diagram.is_backward and route.tip else route.tip or route.curve[-1]
            return end[1] if self._direction in ("left", "right") else end[0]

        arrivals = ((head, list(map(arrival, edges))) for head, edges in arguments_of(diagram).items())
        return {head for head, places in arrivals if places != sorted(places)}

    def _attempt(
        self,
        diagram: Diagram,
        ranks: Sequence[int],
        *,
        simple: bool,
        ordered: Set[int] = frozenset(),
        with_ports: Set[int] = frozenset(),
    ) -> Layout:
        source = to_dot(
            diagram, self._direction, simple=simple, ranks=ranks, ordered=ordered, with_ports=with_ports
        )
        if source not in self._done:
            # A Graphviz that hangs must not cost a timeout for every candidate.
            if len(faults := self._faults[simple]) == _MOST_FAULTS:
                raise faults[-1]
            try:
                self._done[source] = _read(self._graphviz.layout(source, self._timeout), diagram)
            except LayoutError as error:
                faults.append(error)
                raise
        return self._done[source]


def _read(output: bytes, diagram: Diagram) -> Layout:
    try:
        data = json.loads(output)
        left, bottom, right, top = map(float, data["bb"].split(","))

        def point(text: str) -> Point:
            x, y = text.split(",")[-2:]
            return float(x) - left + MARGIN, top - float(y) + MARGIN

        def route(edge: dict[str, str]) -> Route:
            parts = edge["pos"].split()
            end = parts.pop(0) if parts[0].startswith(("e,", "s,")) else ""
            curve = tuple(map(point, reversed(parts) if end.startswith("s") else parts))
            return Route(curve, point(end) if end else None, point(edge["lp"]) if "lp" in edge else None)

        def whole_route(index: int) -> Route:
            upper = route(edges[f"e{index}"])
            if f"w{index}" not in objects:
                return upper
            lower = route(edges[f"f{index}"])
            first, last = (upper.curve, lower.curve) if lower.tip else (lower.curve[::-1], upper.curve)
            return Route((*first, *last[1:]), lower.tip or upper.tip, upper.label)

        def placement(corners: list[str]) -> OutlinePlacement:
            (x, low), (far, y) = point(",".join(corners[:2])), point(",".join(corners[2:]))
            return OutlinePlacement(x, y, far - x, low - y, (x, y))

        objects = {item["name"]: item for item in data["objects"]}
        edges = {edge["id"]: edge for edge in data.get("edges", ()) if "id" in edge}
        centres = tuple(point(objects[f"n{index}"]["pos"]) for index in range(len(diagram.boxes)))
        routes = tuple(map(whole_route, range(len(diagram.edges))))
        placements = tuple(
            placement(objects[f"cluster{index}"]["bb"].split(",")) for index in range(len(diagram.outlines))
        )
    except (LookupError, ValueError):  # it can drop an edge and still report success
        raise LayoutError(
            'Graphviz lost part of the graph. Try another "direction", or another Graphviz through the "dot" '
            "setting."
        ) from None
    return Layout(right - left + 2 * MARGIN, top - bottom + 2 * MARGIN, centres, routes, placements)

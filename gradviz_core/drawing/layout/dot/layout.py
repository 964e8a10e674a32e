"""Where Graphviz puts a scene's boxes, outlines and edges, in SVG's coordinates.

A layout is tried with curved edges, and again with straight ones if that fails or would be slow. Every box
and edge must come back, since Graphviz can drop one without an error.
"""

import json
from collections.abc import Sequence, Set
from contextlib import suppress

from msgspec.structs import replace

from ...scene.parts import Scene
from ...scene.ranks import arguments_of, ranks_crossed
from ..geometry import MARGIN, Layout, OutlinePlacement, Point, Route
from .edge_labels import beside_edge
from .graphviz_client import GraphvizClient, LayoutError
from .outlines import with_outlines_finished
from .stretching import with_level_ranks
from .writer import to_dot

# Past this, curved edges take minutes to route.
_MOST_RANKS_CROSSED = 4000
# Past these, so do straight ones.
_MOST_BOXES, _MOST_ROWS_PASSED = 6000, 120_000
_MOST_FAULTS = 2
_MOST_REORDERED = 200  # boxes


class Layouts:
    """Lays out the candidates for one figure, each at most once."""

    def __init__(self, graphviz: GraphvizClient, direction: str, timeout: float) -> None:
        self._graphviz, self._direction, self._timeout = graphviz, direction, timeout
        self._done: dict[str, Layout] = {}
        self._faults: dict[bool, list[LayoutError]] = {False: [], True: []}  # by whether it was simple

    def rough(self, scene: Scene, ranks: Sequence[int] = ()) -> Layout:
        """As Graphviz gives it."""
        crossed = ranks_crossed(scene)
        if len(scene.boxes) > _MOST_BOXES or crossed > _MOST_ROWS_PASSED:
            raise LayoutError(
                f"A picture of {len(scene.boxes):,} boxes and {len(scene.edges):,} edges is too large to lay "
                'out. Set "detail" to "auto", which folds it, or draw one module with "focus".'
            )
        if crossed <= _MOST_RANKS_CROSSED:
            with suppress(LayoutError):
                return self._attempt(scene, ranks, simple=False)
        return self._attempt(scene, ranks, simple=True)

    def finished(self, scene: Scene, widest: float, ranks: Sequence[int] = ()) -> Layout:
        """Outlines may make it as wide as ``widest``. Without the boxes' ``ranks``, Graphviz chooses them."""
        layout = self._in_argument_order(scene, ranks, self.rough(scene, ranks))
        if self._direction in ("down", "up"):
            layout = replace(layout, routes=tuple(map(beside_edge, layout.routes, scene.edges)))
        return with_outlines_finished(scene, layout, widest)

    def level(self, scenes: Sequence[Scene], widest: float, ranks: Sequence[Sequence[int]]) -> list[Layout]:
        """With each rank at one height in all of them."""
        layouts = [self.finished(scene, widest, own) for scene, own in zip(scenes, ranks, strict=True)]
        return with_level_ranks(scenes, layouts, ranks, self._direction)

    def _in_argument_order(self, scene: Scene, ranks: Sequence[int], layout: Layout) -> Layout:
        """Graphviz swaps arguments where fewer edges cross for it. It is asked not to, and then forced."""
        if scene.is_model or len(scene.boxes) > _MOST_REORDERED:
            return layout
        ordered, with_ports = set[int](), set[int]()
        for attempt in range(3):
            if not (swapped := self._out_of_order(scene, layout)):
                break
            ordered |= swapped if not attempt else set()
            with_ports |= swapped if attempt == 1 else arguments_of(scene).keys() if attempt else set()
            with suppress(LayoutError):
                layout = self._attempt(scene, ranks, simple=False, ordered=ordered, with_ports=with_ports)
        return layout

    def _out_of_order(self, scene: Scene, layout: Layout) -> set[int]:
        def arrival(edge: int) -> float:
            route = layout.routes[edge]
            end = route.curve[0] if scene.backward and route.tip else route.tip or route.curve[-1]
            return end[self._direction in ("left", "right")]

        found = ((head, list(map(arrival, edges))) for head, edges in arguments_of(scene).items())
        return {head for head, places in found if places != sorted(places)}

    def _attempt(self, scene: Scene, ranks: Sequence[int], *, simple: bool, **order: Set[int]) -> Layout:
        source = to_dot(scene, self._direction, styled=False, simple=simple, ranks=ranks, **order)
        if source not in self._done:
            # A Graphviz that hangs must not cost a timeout for every candidate.
            if len(faults := self._faults[simple]) == _MOST_FAULTS:
                raise faults[-1]
            try:
                self._done[source] = _read(self._graphviz.layout(source, self._timeout), scene)
            except LayoutError as error:
                faults.append(error)
                raise
        return self._done[source]


def with_legend(scene: Scene, layout: Layout) -> Layout:
    if not scene.legend:
        return layout
    gap, rows = 8, [[scene.legend[0].size]]
    for size in (box.size for box in scene.legend[1:]):
        if sum(width + gap for width, _ in rows[-1]) + size[0] > max(layout.width, 420) - 2 * MARGIN:
            rows.append([])
        rows[-1].append(size)
    widths = [sum(width + gap for width, _ in row) - gap for row in rows]
    widest = max(layout.width, max(widths) + 2 * MARGIN)
    layout = layout.shifted((widest - layout.width) / 2, widest)
    centres, top = list(layout.centres), layout.height + 2 * gap
    for row, total in zip(rows, widths, strict=True):
        left, tallest = (layout.width - total) / 2, max(height for _, height in row)
        for width, _ in row:
            centres.append((left + width / 2, top + tallest / 2))
            left += width + gap
        top += tallest + gap
    return replace(layout, height=top - gap + MARGIN, centres=tuple(centres))


def _read(output: bytes, scene: Scene) -> Layout:
    try:
        data = json.loads(output)
        left, bottom, right, top = map(float, data["bb"].split(","))

        def point(text: str) -> Point:
            x, y = text.split(",")[-2:]
            return float(x) - left + MARGIN, top - float(y) + MARGIN

        def route(edge: dict[str, str]) -> Route:
            parts = edge["pos"].split()
            end = parts.pop(0) if parts[0].startswith(("e,", "s,")) else ""
            curve = tuple(map(point, parts))[:: -1 if end.startswith("s") else 1]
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
        centres = tuple(point(objects[f"n{index}"]["pos"]) for index in range(len(scene.boxes)))
        routes = tuple(map(whole_route, range(len(scene.edges))))
        placements = tuple(
            placement(objects[f"cluster{index}"]["bb"].split(",")) for index in range(len(scene.outlines))
        )
    except (LookupError, ValueError):  # it can drop an edge and still report success
        raise LayoutError(
            'Graphviz lost part of the graph. Try another "direction", or another Graphviz through the "dot" '
            "setting."
        ) from None
    return Layout(right - left + 2 * MARGIN, top - bottom + 2 * MARGIN, centres, routes, placements)

"""The positions of a scene's parts."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ..scene.parts import Header, Label

Point = tuple[float, float]
Extent = tuple[float, float, float, float]  # left, top, right, bottom
MARGIN = 4
HEADER_ROW = 14


class Route(Struct, frozen=True):
    curve: tuple[Point, ...]  # a start, then three points for each Bézier segment
    tip: Point | None  # of the arrowhead, which is at the curve's end
    label: Point | None
    junction: Point | None = None  # where it branches off another edge
    is_square: bool = False  # then the curve is its ends and corners, and empty between boxes that touch

    def moved(self, move: Callable[[Point], Point]) -> "Route":
        tip, label, junction = (point and move(point) for point in (self.tip, self.label, self.junction))
        return Route(tuple(map(move, self.curve)), tip, label, junction, self.is_square)

    def passing(self, top: float, bottom: float) -> Iterator[float]:
        """Where, from side to side, the line is between these heights."""
        ending = (self.curve[-1], self.curve[-1], self.tip, self.tip) if self.tip else None
        segments = [self.curve[start : start + 4] for start in range(0, len(self.curve) - 3, 3)]
        for a, b, c, d in [*segments, *([ending] if ending else [])]:
            ys = a[1], b[1], c[1], d[1]
            if min(ys) > bottom or max(ys) < top:
                continue
            steps = 8 + int(abs(d[0] - a[0]) + abs(d[1] - a[1])) // 5
            for t in (step / steps for step in range(steps + 1)):
                p, q, r, s = (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3
                if top <= p * a[1] + q * b[1] + r * c[1] + s * d[1] <= bottom:
                    yield p * a[0] + q * b[0] + r * c[0] + s * d[0]


class OutlinePlacement(Struct, frozen=True):
    left: float
    top: float
    width: float
    height: float
    label: Point | None  # None: it has a header instead
    crossed: bool = False  # an edge runs behind the label
    header: Header | None = None

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def extent(self) -> Extent:
        return self.left, self.top, self.right, self.top + self.height


class HeaderText(NamedTuple):
    line: Label
    extent: Extent
    is_badge: bool = False


def header_texts(header: Header, outline: Extent) -> Iterator[HeaderText]:
    left, top, right = outline[0] + 9, outline[1] + 5, outline[2] - 8
    if header.badge:
        yield HeaderText(header.badge, (right + 3 - header.badge_width, top - 1, right + 3, top + 15), True)
    for row, line in enumerate(header.left):
        yield HeaderText(line, (left, top + row * HEADER_ROW, left + line.width, top + row * HEADER_ROW + 12))
    for row, line in enumerate(header.right):
        end, y = right - (header.badge_width + 3 if header.badge and not row else 0), top + row * HEADER_ROW
        if line.text:
            yield HeaderText(line, (end - line.width, y + bool(row and header.badge) * 2, end, y + 12))


class Layout(Struct, frozen=True):
    width: float
    height: float
    centres: tuple[Point, ...]  # of the boxes, then of the legend's
    routes: tuple[Route, ...]
    placements: tuple[OutlinePlacement, ...] = ()
    sizes: tuple[tuple[int, int], ...] = ()  # of the boxes, where the layout has chosen them

    def moved(self, move: Callable[[Point], Point]) -> "Layout":
        """Outlines and the page grow with their corners. Boxes keep their size."""
        placements = []
        for one in self.placements:
            (left, top), (right, bottom) = move(one.extent[:2]), move(one.extent[2:])
            label = one.label and move(one.label)
            placements.append(
                replace(one, left=left, top=top, width=right - left, height=bottom - top, label=label)
            )
        centres, routes = tuple(map(move, self.centres)), tuple(route.moved(move) for route in self.routes)
        return Layout(*move((self.width, self.height)), centres, routes, tuple(placements), self.sizes)

    def shifted(self, shift: float, width: float) -> "Layout":
        return replace(self.moved(lambda point: (point[0] + shift, point[1])), width=width)

"""The positions of a diagram's parts."""

from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from .diagram import HeaderWidths

Point = tuple[float, float]
Extent = tuple[float, float, float, float]  # left, top, right, bottom
MARGIN = 4
HEADER_ROW = 14


def sign(number: float) -> int:
    if number > 0:
        return 1
    return -1 if number < 0 else 0


def overlap(first: Extent, second: Extent) -> bool:
    return first[0] < second[2] and second[0] < first[2] and first[1] < second[3] and second[1] < first[3]


def hull(extents: Iterable[Extent]) -> Extent:
    lefts, tops, rights, bottoms = zip(*extents, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def moved(extent: Extent, x: float, y: float) -> Extent:
    return extent[0] + x, extent[1] + y, extent[2] + x, extent[3] + y


class Route(Struct, frozen=True):
    curve: tuple[Point, ...]  # a start, then three points for each Bézier segment
    tip: Point | None  # of the arrowhead, which is at the curve's end
    label: Point | None
    junction: Point | None = None  # where it branches off another edge
    is_square: bool = False  # then the curve is its ends and corners, and empty between boxes that touch
    is_narrow: bool = False  # its label is in short lines

    def moved(self, move: Callable[[Point], Point]) -> "Route":
        tip, label, junction = (point and move(point) for point in (self.tip, self.label, self.junction))
        return Route(tuple(map(move, self.curve)), tip, label, junction, self.is_square, self.is_narrow)

    def passing(self, top: float, bottom: float) -> Iterator[float]:
        """Give the places, from side to side, at which the curve is between these heights."""
        ending = (self.curve[-1], self.curve[-1], self.tip, self.tip) if self.tip else None
        segments = [self.curve[start : start + 4] for start in range(0, len(self.curve) - 3, 3)]
        for a, b, c, d in [*segments, *([ending] if ending else [])]:
            ys = a[1], b[1], c[1], d[1]
            if min(ys) > bottom or max(ys) < top:
                continue
            samples = 8 + int(abs(d[0] - a[0]) + abs(d[1] - a[1])) // 5
            for t in (sample / samples for sample in range(samples + 1)):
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
    is_narrow: bool = False  # its header is the narrow one
    header_drop: float = 0  # how far below its top that stands

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def extent(self) -> Extent:
        return self.left, self.top, self.right, self.top + self.height


def header_extents(header: HeaderWidths, outline: Extent) -> tuple[Extent | None, list[Extent]]:
    """Give the extent of an outline's badge, and those of its labels: the left ones, then the right ones."""
    left, top, right = outline[0] + 9, outline[1] + 5, outline[2] - 8
    labels: list[Extent] = []
    for row, width in enumerate(header.left):
        y = top + row * HEADER_ROW
        labels.append((left, y, left + width, y + 12))
    for row, width in enumerate(header.right):
        end, y, drop = right, top + row * HEADER_ROW, 0
        if header.badge and not row:
            end -= header.badge + 3
        elif header.badge:
            drop = 2
        labels.append((end - width, y + drop, end, y + 12))
    return (right + 3 - header.badge, top - 1, right + 3, top + 15) if header.badge else None, labels


class Layout(Struct, frozen=True):
    width: float
    height: float
    centres: tuple[Point, ...]  # of the boxes, then of the legend's
    routes: tuple[Route, ...]
    placements: tuple[OutlinePlacement, ...] = ()
    sizes: tuple[tuple[int, int], ...] = ()  # of the boxes, where the layout has chosen them

    def moved(self, move: Callable[[Point], Point]) -> "Layout":
        """Give the layout with every point moved.

        Outlines grow with their corners, and boxes keep their size.
        """
        placements = []
        for old in self.placements:
            (left, top), (right, bottom) = move(old.extent[:2]), move(old.extent[2:])
            label = old.label and move(old.label)
            placements.append(
                replace(old, left=left, top=top, width=right - left, height=bottom - top, label=label)
            )
        centres, routes = tuple(map(move, self.centres)), tuple(route.moved(move) for route in self.routes)
        return Layout(*move((self.width, self.height)), centres, routes, tuple(placements), self.sizes)

    def shifted(self, shift: float, width: float) -> "Layout":
        return replace(self.moved(lambda point: (point[0] + shift, point[1])), width=width)

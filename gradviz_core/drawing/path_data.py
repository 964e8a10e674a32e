"""An edge's curve as short SVG path data: whole pixels, relative moves, and lines where it hardly bends."""

import math
from collections.abc import Sequence

from .layout.geometry import Point

_UNSEEN_BEND = 1.2  # in pixels, of a control point. The curve strays less.
_CORNER = 5


def path_data(curve: Sequence[Point]) -> str:
    """``curve`` is a start, then three points for each Bézier segment."""
    points = [(round(x), round(y)) for x, y in curve]
    parts, start = [f"M{points[0][0]},{points[0][1]}"], 0
    while start < len(points) - 1:
        ends = range(len(points) - 1, start, -3)
        end = next((end for end in ends if _is_straight(curve[start : end + 1])), None)
        x, y = points[start]
        moves = [(a - x, b - y) for a, b in ([points[end]] if end else points[start + 1 : start + 4])]
        numbers = ",".join(str(number) for move in moves for number in move).replace(",-", "-")
        parts.append(f"c{numbers}" if not end else f"l{numbers}" if moves[0][0] else f"v{moves[0][1]}")
        start = end or start + 3
    return "".join(parts)


def square_path_data(way: Sequence[Point]) -> str:
    """``way`` is a start, the corners, which get rounded, and an end."""
    points = [(round(x), round(y)) for x, y in way]
    (x, y), parts = points[0], [f"M{points[0][0]},{points[0][1]}"]
    for (a, b), following in zip(points[1:], [*points[2:], None], strict=True):
        dx, dy = (a > x) - (a < x), (b > y) - (b < y)
        radius = _CORNER if following else 0
        if length := a - x - radius * dx or b - y - radius * dy:
            parts.append(f"{'h' if dx else 'v'}{length}")
        if following:
            x, y = (
                corner + radius * ((to > corner) - (to < corner))
                for corner, to in zip((a, b), following, strict=True)
            )
            parts.append(
                f"q{radius * dx},{radius * dy},{x - a + radius * dx},{y - b + radius * dy}".replace(",-", "-")
            )
    return "".join(parts)


def _is_straight(points: Sequence[Point]) -> bool:
    (x, y), (far_x, far_y) = points[0], points[-1]
    length = math.hypot(far_x - x, far_y - y)
    bends = (abs((a - x) * (far_y - y) - (b - y) * (far_x - x)) for a, b in points)
    return length > 0 and all(bend <= _UNSEEN_BEND * length for bend in bends)

"""An edge's curve as short SVG path data: whole pixels, relative moves, and lines where it hardly bends."""

import math
from collections.abc import Sequence

from .layout.geometry import Point, sign

_UNSEEN_BEND = 1.2  # in pixels, of a control point. The curve strays less.
_CORNER = 5


def path_data(curve: Sequence[Point]) -> str:
    """Give the path of a curve, which is a start and then three points for each Bézier segment."""
    points = [(round(x), round(y)) for x, y in curve]
    parts, start = [f"M{points[0][0]},{points[0][1]}"], 0
    while start < len(points) - 1:
        ends = range(len(points) - 1, start, -3)
        end = next((end for end in ends if _is_straight(curve[start : end + 1])), None)
        x, y = points[start]
        if end is None:
            end = start + 3
            parts.append(_command("c", [(a - x, b - y) for a, b in points[start + 1 : end + 1]]))
        else:
            dx, dy = points[end][0] - x, points[end][1] - y
            parts.append(_command("l", [(dx, dy)]) if dx else f"v{dy}")
        start = end
    return "".join(parts)


def square_path_data(way: Sequence[Point]) -> str:
    """Give the path of a way at right angles, with its corners rounded."""
    points = [(round(x), round(y)) for x, y in way]
    (x, y), parts = points[0], [f"M{points[0][0]},{points[0][1]}"]
    for (a, b), following in zip(points[1:], [*points[2:], None], strict=True):
        dx, dy = sign(a - x), sign(b - y)
        radius = min(_CORNER, abs(following[0] - a) + abs(following[1] - b)) if following else 0
        if length := a - x - radius * dx or b - y - radius * dy:
            parts.append(f"{'h' if dx else 'v'}{length}")
        if following:
            x, y = a + radius * sign(following[0] - a), b + radius * sign(following[1] - b)
            to_corner = radius * dx, radius * dy
            parts.append(_command("q", [to_corner, (to_corner[0] + x - a, to_corner[1] + y - b)]))
    return "".join(parts)


def _command(letter: str, moves: Sequence[tuple[int, int]]) -> str:
    return letter + ",".join(str(number) for move in moves for number in move).replace(",-", "-")


def _is_straight(points: Sequence[Point]) -> bool:
    (x, y), (far_x, far_y) = points[0], points[-1]
    length = math.hypot(far_x - x, far_y - y)
    bends = (abs((a - x) * (far_y - y) - (b - y) * (far_x - x)) for a, b in points)
    return length > 0 and all(bend <= _UNSEEN_BEND * length for bend in bends)

"""The grid's measures, in px."""

import math

CELL = 12
GAP = 2 * CELL  # between two boxes, for an arrow


def up_to(size: float, step: int = CELL) -> int:
    return math.ceil(size / step) * step

"""The grid's measures, in px."""

import math

CELL = 12
GAP = 2 * CELL  # between two boxes, for an arrow
RIM = 3  # by which a box of several lines sticks out to either side, in a picture that runs across
LONE_WIDTH = 16 * CELL  # the most for a box that stands alone beside a chain


def up_to(size: float, multiple: int = CELL) -> int:
    return math.ceil(size / multiple) * multiple

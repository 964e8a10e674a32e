"""The circles that stand for a sum or a product."""

from msgspec.structs import replace

from .parts import Box, Heading
from .wording import TIMES

SIGNS = {"add": "+", "mul": TIMES}


def spelled_out(box: Box) -> Box:
    """A sign as a box with the name of its operation."""
    names = (name for name, sign in SIGNS.items() if box.heading and box.heading.title == sign)
    is_sign = "sign" in box.variants
    return replace(box, variants=box.variants[1:], heading=Heading(next(names))) if is_sign else box

"""One row of text in a picture, and its size.

Sizes come from counting monospace cells, so a layout never depends on the build machine's fonts.
"""

import math
import textwrap
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import force_setattr

from ...picture.maths import cells_of
from ...picture.text import printable
from ..measures import LABEL_HEIGHT

__all__ = ["FONT_SIZE", "Label", "Style", "printable", "size_of", "width_of", "wrapped"]

# "alert" is about the backward pass, and "invalid" about a forward value.
Style = Literal[
    "bold", "plain", "detail", "attr", "note", "alert", "invalid", "grad", "zero", "weight",
    "heading", "setting", "name", "large", "layers",
]  # fmt: skip
FONT_SIZE: dict[Style, int] = dict.fromkeys(get_args(Style), 12) | {"bold": 13, "plain": 13, "large": 15}
_CELL = 0.61  # in em: the common monospace fonts are 0.55 to 0.602


class Label(Struct, frozen=True):
    text: str
    style: Style
    is_range: bool = False  # it runs from the first step to the last, which the footer explains

    def __post_init__(self) -> None:
        force_setattr(self, "text", printable(self.text))

    @property
    def width(self) -> int:
        return width_of(self.text, self.style)


@lru_cache(maxsize=4096)
def width_of(text: str, style: Style) -> int:
    return math.ceil(cells_of(text) * _CELL * FONT_SIZE[style])


def size_of(labels: Sequence[Label]) -> tuple[int, int]:
    """Give the size of labels that stand one under the other."""
    return max((label.width for label in labels), default=0), len(labels) * LABEL_HEIGHT


def wrapped(
    sentences: Iterable[str], width: float, least: int = 44, style: Style = "detail"
) -> tuple[Label, ...]:
    """Give text for under a picture of that width, in rows of at ``least`` so many characters."""
    columns = max(int(width / (_CELL * FONT_SIZE["detail"])), least)
    return tuple(Label(text, style) for text in textwrap.wrap(" ".join(sentences), columns))

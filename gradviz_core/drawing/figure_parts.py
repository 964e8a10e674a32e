"""The parts of a figure on the page: their order, their places, and whether they fit."""

from collections.abc import Sequence
from typing import NamedTuple

from ..picture.page import PAGE, Page
from .fit import Fitted, Fitter
from .folding.spans import Span
from .framing import framed_size, title_height
from .layout.columns import Bands, Columns, in_bands, in_columns
from .models.folding.detail import ModelChoice
from .models.folding.insets import Design
from .scene.parts import InsetFrame


class Part(NamedTuple):
    fitter: Fitter  # for the width that it has
    fitted: Fitted
    design: Design | None = None

    @property
    def choice(self) -> ModelChoice:
        assert isinstance(self.fitted.choice, ModelChoice)
        return self.fitted.choice


class Placing:
    def __init__(self, page: Page, tallest: int, *, is_tall: bool) -> None:
        """Prepare one figure. If it ``is_tall``, it may have the height of the widest."""
        self._page, self._tallest, self._is_tall = page, tallest, is_tall
        self.frames: dict[Span, InsetFrame] = {}  # by block, to measure with

    def size(self, part: Part) -> tuple[int, int]:
        layout = part.fitted.layout
        if not part.design:
            return round(layout.width), round(layout.height)
        return framed_size(self.frames[part.design.block], layout)

    def columns(self, parts: Sequence[Part], bands: Bands = ()) -> Columns:
        return in_columns(list(map(self.size, in_order(parts))), bands or self.bands(parts))

    def bands(self, parts: Sequence[Part], *, is_roomy: bool = False) -> Bands:
        return in_bands(list(map(self.size, in_order(parts))), self._page.widest, is_roomy=is_roomy)

    def fits(self, parts: Sequence[Part], bands: Bands = ()) -> bool:
        page, columns = self._page, self.columns(parts, bands)
        height = columns.height + title_height(parts[0].fitted.scene, columns.width)
        # A figure that shrinks to fit its column gets shorter too, unless the author has given its room.
        width = page.widest if self._is_tall else columns.width
        scale = max(width / page.column, 1) if page.tallest == PAGE.tallest else 1
        return columns.width <= page.widest and height <= (self._tallest + page.title) * scale


def in_order(parts: Sequence[Part]) -> list[Part]:
    """Give the overview, and then the insets as their classes first occur.

    Each comes before those inside it, and a class's common design before its rare one.
    """
    designs = [part.design for part in parts if part.design]

    def start(own: Design) -> int:
        return min(
            other.start
            for other in designs
            if other is own or (own.class_name and other.class_name == own.class_name)
        )

    def place(part: Part) -> tuple[int, ...]:
        if not (own := part.design):
            return (-1,)
        holders = [start(other) for other in designs if other is not own and other.holds(own)]
        return max([start(own), *holders]), len(holders), -len(own.alike)

    return sorted(parts, key=place)

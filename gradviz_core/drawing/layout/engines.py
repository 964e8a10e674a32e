"""Choosing between our grid and Graphviz, for one figure's diagrams."""

from collections.abc import Sequence
from typing import NamedTuple

from ...picture.page import Page
from .common_ranks import Elements, common_ranks
from .diagram import Diagram
from .dot.graphviz_client import GraphvizClient, LayoutError
from .dot.layout import DotLayouts
from .dot.ranks import least_length
from .geometry import MARGIN, Layout
from .grid.layout import first_placement, grid_layouts
from .legend import with_legend

_MOST_EDGES_ESTIMATED = 120
_LEAST_RANK_GAP = 18


class Estimate(NamedTuple):
    across: float
    along: float  # the way that the picture runs
    is_u: bool = False
    is_cramped: bool = False  # its boxes had to be wrapped as far as they go


class Engines:
    def __init__(self, graphviz: GraphvizClient, direction: str, timeout: float, page: Page) -> None:
        self._dot, self._direction, self._page = DotLayouts(graphviz, direction, timeout), direction, page
        self._is_upright = direction in ("down", "up")
        # A picture that runs sideways will scroll, so there the page's two bounds change places.
        self._widest = page.column if self._is_upright else page.tallest

    def layout(self, diagram: Diagram) -> Layout:
        layouts = grid_layouts([diagram], (), self._page) if self._is_for_grid(diagram) else None
        return with_legend(
            diagram.legend, layouts[0] if layouts else self._dot.finished(diagram, self._widest)
        )

    def aligned(self, diagrams: Sequence[Diagram], elements: Sequence[Elements]) -> list[Layout]:
        """Give layouts in which the boxes that the diagrams share are at one height."""
        ranks, pairs = common_ranks(diagrams, elements, is_upright=self._is_upright)
        layouts = grid_layouts(diagrams, pairs, self._page) if self._is_for_grid(diagrams[0]) else None
        layouts = layouts or self._dot.aligned(diagrams, self._widest, ranks)
        return [
            with_legend(diagram.legend, layout) for diagram, layout in zip(diagrams, layouts, strict=True)
        ]

    def estimate(self, diagram: Diagram) -> Estimate | None:
        """Give about how large a layout would be, at less cost. Give None if it would be far too large."""
        if self._is_for_grid(diagram):
            if not (placement := first_placement(diagram, self._page)):
                return None
            width, height = placement.width + 2 * MARGIN, placement.height + 2 * MARGIN
            return Estimate(width, height, placement.is_u, placement.is_cramped)
        if len(diagram.edges) > _MOST_EDGES_ESTIMATED:
            return None
        if least_length(diagram, int(self._is_upright), _LEAST_RANK_GAP) > self._page.tallest:
            return None
        try:
            layout = self._dot.rough(diagram)
        except LayoutError:
            return None
        return (
            Estimate(layout.width, layout.height)
            if self._is_upright
            else Estimate(layout.height, layout.width)
        )

    def _is_for_grid(self, diagram: Diagram) -> bool:
        return diagram.is_model and self._direction == "down"

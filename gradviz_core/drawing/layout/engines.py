"""Choosing between our grid and Graphviz, for one figure's diagrams."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

from msgspec.structs import replace

from ...picture.page import Page
from .common_ranks import Elements, common_ranks
from .diagram import Diagram
from .dot.graphviz_client import GraphvizClient
from .dot.layout import DotLayouts
from .dot.ranks import least_length
from .errors import LayoutError
from .geometry import MARGIN, Layout
from .grid.layout import Grid
from .legend import with_legend
from .shortening import SharedBoxes, with_captions
from .turning import turned

_MOST_EDGES_ESTIMATED = 120
_LEAST_RANK_GAP = 18


class Estimate(NamedTuple):
    across: float  # what must keep to the page's width
    along: float  # and to its height
    has_levels: bool = False  # it is a U, or has a column for each scale
    is_cramped: bool = False  # its boxes had to be wrapped as far as they go, or it has many rows
    has_rows: bool = False  # it runs across, and is cut into rows


class Engines:
    def __init__(self, graphviz: GraphvizClient, direction: str, timeout: float, page: Page) -> None:
        self._graphviz = graphviz
        self._grids: dict[tuple[Diagram, int], Grid] = {}
        self._dot, self._direction, self._page = DotLayouts(graphviz, direction, timeout), direction, page
        self._timeout, self._is_upright = timeout, direction in ("down", "up")

    def on(self, page: Page) -> "Engines":
        """Give the engines for another page, which know every placement that these have tried."""
        other = copy(self)
        other._page = page
        return other

    def turned(self) -> "Engines":
        """Give the engines for a diagram that is to run to the right."""
        return Engines(self._graphviz, "right", self._timeout, self._page)

    @property
    def _is_swapped(self) -> bool:
        """Say whether the page's two bounds change places, as where a row of operations can scroll."""
        return self._page.scrolls and not self._is_upright

    @property
    def _widest(self) -> int:
        return self._page.tallest if self._is_swapped else self._page.column

    def layout(self, diagram: Diagram) -> Layout:
        layout = self._on_grid(diagram) if diagram.is_model else None
        return with_legend(diagram.legend, layout or self._dot.finished(diagram, self._widest))

    def aligned(self, diagrams: Sequence[Diagram], elements: Sequence[Elements]) -> list[Layout]:
        """Give layouts in which the boxes that the diagrams share are at one height."""
        ranks, pairs = common_ranks(diagrams, elements, is_upright=self._is_upright)
        layouts = None
        if diagrams[0].is_model:
            grid = Grid(list(map(self._for_grid, diagrams)), pairs, self._page.widest_row)
            layouts = grid.layouts(self._page, self._timeout)
        layouts = layouts or self._dot.aligned(diagrams, self._widest, ranks)
        return [
            with_legend(diagram.legend, layout) for diagram, layout in zip(diagrams, layouts, strict=True)
        ]

    def estimate(self, diagram: Diagram) -> Estimate | None:
        """Give about how large a layout would be, at less cost. Give None if it would be far too large."""
        if diagram.is_model:
            shared = self._shared(diagram)
            grid = self._grid(shared.diagram if shared else diagram)
            if not (placement := grid.first_placement(self._page)):
                return None
            width, height = (size + 2 * MARGIN for size in placement.page_size)
            has_levels = placement.is_u or placement.manner.has_streams
            return Estimate(width, height, has_levels, placement.is_cramped, bool(placement.rows))
        if len(diagram.edges) > _MOST_EDGES_ESTIMATED:
            return None
        if least_length(diagram, int(self._is_upright), _LEAST_RANK_GAP) > max(
            self._page.tallest, self._page.widest
        ):
            return None
        try:
            layout = self._dot.rough(diagram)
        except LayoutError:
            return None
        return (
            Estimate(layout.height, layout.width)
            if self._is_swapped
            else Estimate(layout.width, layout.height)
        )

    def _on_grid(self, diagram: Diagram) -> Layout | None:
        shared = self._shared(diagram)
        grid = self._grid(shared.diagram if shared else diagram)
        if not (layouts := grid.layouts(self._page, self._timeout)):
            return None
        return shared.parted(layouts[0]) if shared else layouts[0]

    def _shared(self, diagram: Diagram) -> SharedBoxes | None:
        if self._is_upright:
            return None
        shared = SharedBoxes(diagram, stacks=False)
        is_long = self._grid(shared.diagram).is_long_u(self._page)
        return SharedBoxes(diagram, stacks=True) if is_long else shared

    def _grid(self, diagram: Diagram) -> Grid:
        key = diagram, self._page.widest_row
        if not (grid := self._grids.get(key)):
            grid = self._grids[key] = Grid([self._for_grid(diagram)], (), self._page.widest_row)
        return grid

    def _for_grid(self, diagram: Diagram) -> Diagram:
        return turned(
            replace(
                diagram if self._is_upright else with_captions(diagram.with_narrow_labels),
                direction=self._direction,
            )
        )

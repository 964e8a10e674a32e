"""The places of a legend's boxes, in centred rows under a layout."""

from collections.abc import Sequence

from msgspec.structs import replace

from .diagram import Size
from .geometry import MARGIN, Layout

_GAP = 8
_LEAST_ROW = 420  # a narrower picture is widened for it


def with_legend(sizes: Sequence[Size], layout: Layout) -> Layout:
    if not sizes:
        return layout
    rows = [[sizes[0]]]
    for size in sizes[1:]:
        if sum(width + _GAP for width, _ in rows[-1]) + size[0] > max(layout.width, _LEAST_ROW) - 2 * MARGIN:
            rows.append([])
        rows[-1].append(size)
    widths = [sum(width + _GAP for width, _ in row) - _GAP for row in rows]
    widest = max(layout.width, max(widths) + 2 * MARGIN)
    layout = layout.shifted((widest - layout.width) / 2, widest)
    centres, top = list(layout.centres), layout.height + 2 * _GAP
    for row, total in zip(rows, widths, strict=True):
        left, tallest = (layout.width - total) / 2, max(height for _, height in row)
        for width, _ in row:
            centres.append((left + width / 2, top + tallest / 2))
            left += width + _GAP
        top += tallest + _GAP
    return replace(layout, height=top - _GAP + MARGIN, centres=tuple(centres))

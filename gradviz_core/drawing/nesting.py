"""Which outlines lie around which."""

from collections.abc import Iterable


def outlines_around(parents: Iterable[int | None]) -> dict[int | None, tuple[int, ...]]:
    """Give for each outline itself and then those around it. A parent comes before its children."""
    around: dict[int | None, tuple[int, ...]] = {None: ()}
    for index, parent in enumerate(parents):
        around[index] = index, *around[parent]
    return around

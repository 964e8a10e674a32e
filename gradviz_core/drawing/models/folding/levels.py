"""A model in which each level holds the next, as some U-Nets are written.

Its levels open all together or not at all, and get no outlines: the picture shows them as the rows of a U.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from ...folding.regions import Region
from ...folding.spans import Span
from .units import ModelUnits

_NAMELESS = ("", "Sequential")


@lru_cache(maxsize=1)  # every candidate for a picture asks
def nested_levels(units: ModelUnits, root: Region) -> list[Region]:
    """Give the regions from the outermost level down to the innermost, or none if there are no such levels.

    Levels are two or more calls of one class, each inside the last, and with a skip from their input.
    """
    calls: dict[str, list[Span]] = {}
    pending = list(root.shown.children)
    for span in pending:
        if span.kind == "module" and (class_name := units.class_of(span)) not in _NAMELESS:
            calls.setdefault(class_name, []).append(span)
        pending += (child for child in span.children if child.children)
    for spans in calls.values():
        are_nested = all(a.start <= b.start and b.end <= a.end for a, b in pairwise(spans))
        if len(spans) > 1 and are_nested and _has_skip(spans[-1]):
            way = list(way_down(root, spans[-1]))
            return [
                region
                for region in way
                if spans[0].start <= region.shown.start and region.shown.end <= spans[0].end
            ]
    return []


def _has_skip(level: Span) -> bool:
    """Say whether a level's input, or what its first part makes of that, passes over its next part."""
    for at, passed in enumerate(level.children[:2]):
        if any(taken.source < passed.start for part in level.children[at + 1 :] for taken in part.inputs):
            return True
    return False


def way_down(region: Region, span: Span) -> Iterator[Region]:
    """Give the regions inside one that hold a span, outermost first, down to its own."""
    while region.shown is not span:
        holders = (
            one for one in region.children if one.shown.start <= span.start and span.end <= one.shown.end
        )
        if not (holder := next(holders, None)):
            return
        yield (region := holder)

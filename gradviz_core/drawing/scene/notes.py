"""What ``highlight``, ``notes`` and links put on the boxes and outlines that they name."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from ...config.options import Options
from ...graph.patterns import means_text
from ...graph.select import Selector
from ...graph.selection import Selection
from ..folding.picks import Matches
from ..folding.words import group_lines
from .labels import Label
from .parts import Box, Outline, Scene


class _Mark(NamedTuple):
    pattern: str
    is_highlight: bool = False
    notes: tuple[int, ...] = ()


def with_marks(
    scene: Scene, matches_of: Callable[[Selection], Matches], selector: Selector, options: Options
) -> Scene:
    """Give the scene with each pattern's mark where ``matches_of`` says that it shows."""
    marks = [_Mark(pattern, notes=(number,)) for number, pattern in enumerate(options.note_patterns, 1)]
    marks += (_Mark(pattern, is_highlight=True) for pattern in options.highlight)
    marks += map(_Mark, options.boxed_links)
    boxes, outlines, unshown = list(scene.boxes), list(scene.outlines), []
    edges = list(scene.edges)
    for mark in marks:
        if group_lines(mark.pattern, options):
            matches = _called(scene, mark.pattern)
        else:
            matches = matches_of(selector.select(mark.pattern))
        shown = [at for at, box in enumerate(boxes) if box.role == "node" and box.node in matches.boxes]
        # One of several results is an edge, since its box gave the others too.
        parts = [at for at, edge in enumerate(edges) if edge.part == mark.pattern and edge.tail in shown]
        for at in parts:
            edges[at] = replace(edges[at], is_highlighted=edges[at].is_highlighted or mark.is_highlight)
        for at in shown:
            boxes[at] = boxes[at].marked(mark.is_highlight and not parts, mark.notes)
            if selector.is_variable(mark.pattern) and not parts:
                boxes[at] = _with_variable(boxes[at], mark.pattern)
        for at in matches.outlines:
            outlines[at] = outlines[at].marked(mark.is_highlight, mark.notes)
        if not shown and not matches.outlines:
            unshown.append(mark.pattern)
    return replace(
        scene, boxes=tuple(boxes), edges=tuple(edges), outlines=tuple(outlines), unshown=tuple(unshown)
    )


def _called(scene: Scene, pattern: str) -> Matches:
    """Give the boxes and outlines that have this title of the author's."""

    def is_meant(part: Box | Outline) -> bool:
        return any(means_text(pattern, name) for name in part.called)

    boxes = {box.node for box in scene.boxes if box.node is not None and is_meant(box)}
    return Matches(boxes, {at for at, outline in enumerate(scene.outlines) if is_meant(outline)})


def _with_variable(box: Box, variable: str) -> Box:
    if variable in box.variables:
        return box
    return replace(
        box.spelled_out(),
        labels=(*box.labels, Label(variable, "detail")),
        variables=(*box.variables, variable),
    )

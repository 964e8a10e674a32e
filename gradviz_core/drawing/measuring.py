"""From a scene to the diagram that a layout takes: its sizes, and a few attributes. No text gets through."""

from collections.abc import Sequence
from typing import Literal

from .facts.graph_index import numel
from .layout.diagram import Diagram, DiagramBox, DiagramEdge, DiagramOutline, HeaderWidths, Size
from .measures import LABEL_HEIGHT
from .scene.breaking import line_width, narrow_lines
from .scene.labels import Label, size_of, width_of
from .scene.parts import Box, Header, Outline, Scene

_BRIEF = width_of("x" * 5, "heading") + 2  # each part of a heading is rounded up
_BADGE_PADDING = 14


def diagram_of(scene: Scene) -> Diagram:
    wordings: dict[object, int] = {}
    # One label may stand for the like edges into a box, but no reader of equations would take it so.
    are_apart = any(box.equations for box in scene.boxes)
    shapes: dict[object, int] = {}
    edges = (
        DiagramEdge(
            edge.tail,
            edge.head,
            edge.kind,
            label=size_of(edge.labels) if edge.labels else None,
            narrow_label=_narrow_size(edge.labels) if edge.labels else None,
            wording=wordings.setdefault(
                (edge.labels, are_apart and edge.is_reshaped and edge.tail), len(wordings)
            ),
            is_label_shared=edge.is_shape_only,
            tensor=edge.tensor,
            shape=shapes.setdefault(edge.shapes, len(shapes)),
            scale=numel(edge.shapes[0][2:]) if len(set(edge.shapes)) == 1 and len(edge.shapes[0]) > 3 else 0,
            is_bundle=edge.is_bundle,
            begins=edge.begins,
            is_label_own=edge.is_reshaped,
            may_touch=edge.may_touch,
            is_constant=edge.constant,
            is_copy=edge.original is not None,
        )
        for edge in scene.edges
    )
    return Diagram(
        tuple(map(_box, scene.boxes)),
        tuple(edges),
        tuple(map(_outline, scene.outlines)),
        legend=tuple(box.size for box in scene.legend),
        is_backward=scene.backward,
        is_compact=scene.compact,
        is_model=scene.is_model,
    )


def header_widths(header: Header) -> HeaderWidths:
    return HeaderWidths(
        tuple(label.width for label in header.left),
        tuple(label.width for label in header.right),
        header.badge.width + _BADGE_PADDING if header.badge else 0,
    )


def _narrow_size(labels: Sequence[Label]) -> Size:
    lines = [line for label in labels for line in narrow_lines(label)]
    return max(map(line_width, lines)), len(lines) * LABEL_HEIGHT


def _box(box: Box) -> DiagramBox:
    variants = box.variants
    return DiagramBox(
        box.size,
        box.wraps,
        box.outline,
        box.kind,
        form=_form(box),
        is_copy=box.role == "duplicate",
        is_stacked="stacked" in variants,
        is_quiet="quiet" in variants,
        is_brief=box.heading is not None
        and not box.labels
        and sum(label.width for label in box.text.labels) <= _BRIEF,
        weight=min(box.parameters, 1)
        if "frozen" in variants
        else box.parameters,  # What learns is the main way.
    )


def _form(box: Box) -> Literal["box", "circle", "dot"]:
    if box.role == "dot":
        return "dot"
    return "circle" if "sign" in box.variants else "box"


def _outline(outline: Outline) -> DiagramOutline:
    header, narrow = (
        header_widths(header) if header else None for header in (outline.header, outline.narrow_header)
    )
    return DiagramOutline(outline.parent, outline.label.width, header, narrow)

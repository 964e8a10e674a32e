"""A weight or a buffer that is added to a tensor, such as a table of positions, stands beside the circle."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...scene.parts import Box, Heading, Scene, SceneEdge, variants_where
from ..facts.boxes import BoxFacts
from .formulas import formula_text


def with_addends(scene: Scene, facts: Sequence[object]) -> Scene:
    """Give the scene with a small box for each. ``facts`` are those of its boxes."""
    boxes, edges = list(scene.boxes), list(scene.edges)
    for number, own in enumerate(facts):
        if isinstance(own, BoxFacts) and own.addend:
            variants = variants_where({"frozen": own.is_untrained, "quiet": not own.weights})
            heading, is_cut = (
                Heading(formula_text(own.addend)),
                own.is_untrained or not own.weights or not own.is_reached,
            )
            sum_variants = tuple(variant for variant in boxes[number].variants if variant != "frozen")
            boxes[number] = replace(boxes[number], variants=sum_variants)
            edges.append(SceneEdge(len(boxes), number, constant=is_cut, cut=is_cut, tensor=-len(boxes)))
            boxes.append(Box("leaf", (), variants, heading=heading, outline=boxes[number].outline))
    return replace(scene, boxes=tuple(boxes), edges=tuple(edges))

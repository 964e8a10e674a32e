"""A tensor that feeds many boxes would bury the picture in edges, so each gets a small tag with its name."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import get_args

from msgspec.structs import replace

from ...folding.layer_kinds import LayerKind
from ...nesting import outlines_around
from ...scene.labels import Label
from ...scene.parts import Box, Heading, Scene

_MOST_EDGES = 4
_TAG_CHARS = 16


def with_tags(scene: Scene, names: Sequence[str], given: Sequence[tuple[Label, ...]]) -> Scene:
    """Give the scene with tags in place of such edges.

    ``names`` are those of the outlines, where they tell. ``given`` has for each edge the labels that say
    what its tail gave.
    """
    uses: dict[int | None, list[int]] = defaultdict(list)
    for number, edge in enumerate(scene.edges):
        tail, head = scene.boxes[edge.tail], scene.boxes[edge.head]
        if tail.role != "dot" and "sign" not in tail.variants and head.role != "dot" and head.computes:
            uses[edge.tensor].append(number)
    boxes, edges = list(scene.boxes), list(scene.edges)
    around = outlines_around(outline.parent for outline in scene.outlines)
    edges_into = Counter(edge.head for edge in edges)
    for numbers in uses.values():
        # A box with no other input keeps its edge.
        tagged = [number for number in numbers if edges_into[edges[number].head] > 1]
        if len(numbers) <= _MOST_EDGES or len(tagged) < _MOST_EDGES:
            continue
        first = edges[tagged[0]]
        source = boxes[first.tail]
        # It goes by the largest module that it leaves.
        left = [
            outline for outline in around[source.outline] if outline not in around[boxes[first.head].outline]
        ]
        tag = _tag(source, names[left[-1]] if left else "")
        if source.computes:
            labels = given[tagged[0]]
            edges.append(replace(first, head=len(boxes), original=first.tail, labels=labels))
            boxes.append(replace(tag, outline=scene.outlines[left[-1]].parent if left else source.outline))
        for number in tagged:
            edge, head = edges[number], boxes[edges[number].head]
            edges_into[edge.head] -= 1
            boxes[edge.head] = head.spelled_out()  # a circle has no room for a tag
            tooltip = "" if edge.labels == given[number] else "\n".join(label.text for label in edge.labels)
            edges[number] = replace(
                edge, tail=len(boxes), original=edge.tail, tensor=None, labels=(), tooltip=tooltip
            )
            boxes.append(replace(tag, outline=head.outline))
    return replace(scene, boxes=tuple(boxes), edges=tuple(edges))


def _tag(source: Box, module: str) -> Box:
    assert source.heading
    name = module or source.own_name or source.heading.title
    colours = [variant for variant in source.variants if variant in get_args(LayerKind)]
    heading = Heading(name if len(name) <= _TAG_CHARS else f"{name[: _TAG_CHARS - 1]}…")
    return Box(source.kind, (), ("layer", *colours), role="duplicate", heading=heading)

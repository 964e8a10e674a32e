"""A tensor that feeds many boxes would bury the picture in edges, so each gets a small tag with its name."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import get_args

from msgspec.structs import replace

from ...folding.layer_kinds import LayerKind
from ...scene.parts import Box, Heading, Scene
from ...scene.signs import spelled_out

_MOST_EDGES = 4
_TAG_CHARS = 16


def with_tags(scene: Scene, names: Sequence[str]) -> Scene:
    """``names`` are those of the outlines."""
    uses: dict[int | None, list[int]] = defaultdict(list)
    for number, edge in enumerate(scene.edges):
        tail, head = scene.boxes[edge.tail], scene.boxes[edge.head]
        if tail.heading and "sign" not in tail.variants and head.heading and head.kind in ("op", "module"):
            uses[edge.tensor].append(number)
    boxes, edges, around = list(scene.boxes), list(scene.edges), scene.nesting()
    lines_into = Counter(edge.head for edge in edges)
    for numbers in uses.values():
        # A box with no other input keeps its line.
        tagged = [number for number in numbers if lines_into[edges[number].head] > 1]
        if len(numbers) <= _MOST_EDGES or len(tagged) < _MOST_EDGES:
            continue
        first = edges[tagged[0]]
        source = boxes[first.tail]
        # It goes by the largest module that it leaves.
        left = [one for one in around[source.outline] if one not in around[boxes[first.head].outline]]
        tag = _tag(source, names[left[-1]] if left else "")
        if source.kind in ("op", "module"):
            edges.append(
                replace(
                    first, head=len(boxes), original=first.tail, labels=first.labels[: first.is_shape_only]
                )
            )
            boxes.append(replace(tag, outline=scene.outlines[left[-1]].parent if left else source.outline))
        for number in tagged:
            edge, head = edges[number], boxes[edges[number].head]
            lines_into[edge.head] -= 1
            boxes[edge.head] = spelled_out(head)  # a circle has no room for a tag
            tooltip = "" if edge.is_shape_only else "\n".join(line.text for line in edge.labels)
            edges[number] = replace(
                edge, tail=len(boxes), original=edge.tail, tensor=None, labels=(), tooltip=tooltip
            )
            boxes.append(replace(tag, outline=head.outline))
    return replace(scene, boxes=tuple(boxes), edges=tuple(edges))


def _tag(source: Box, module: str) -> Box:
    assert source.heading
    names = module, source.heading.name.partition(" · ")[0], source.heading.title
    name = next((name for name in names if name.strip("0123456789")), source.heading.title)
    colours = [variant for variant in source.variants if variant in get_args(LayerKind)]
    return Box(
        source.kind,
        (),
        ("layer", *colours),
        role="duplicate",
        heading=Heading(name if len(name) <= _TAG_CHARS else f"{name[: _TAG_CHARS - 1]}…"),
    )

"""A tensor that feeds many boxes would bury the picture in edges, so each box gets a small tag with its name."""

from collections import Counter, defaultdict

from msgspec.structs import replace

from ..model import Box, Heading, Scene, cut

_MOST_EDGES = 4
_TAG_CHARS = 22


def with_tags(scene: Scene) -> Scene:
    uses: dict[int | None, list[int]] = defaultdict(list)
    for number, edge in enumerate(scene.edges):
        if scene.boxes[edge.tail].heading and scene.boxes[edge.head].kind in ("op", "module"):
            uses[edge.tensor].append(number)
    boxes, edges = list(scene.boxes), list(scene.edges)
    lines_into = Counter(edge.head for edge in edges)
    for numbers in uses.values():
        # A box with no other input keeps its line.
        tagged = [number for number in numbers if lines_into[edges[number].head] > 1]
        tagged = [number for number in tagged if boxes[edges[number].head].role == "node"]
        if len(numbers) <= _MOST_EDGES or len(tagged) < _MOST_EDGES:
            continue
        source = edges[numbers[0]].tail
        heading = boxes[source].heading
        assert heading
        name = heading.name.partition(" · ")[0]
        name = name if name.strip("0123456789") else heading.title
        if "sign" in boxes[source].variants:
            continue
        for number in tagged:
            edge, head = edges[number], boxes[edges[number].head]
            lines_into[edge.head] -= 1
            if head.heading and "sign" in head.variants:  # a circle has no room for one
                title = "add" if head.heading.title == "+" else "mul"
                boxes[edge.head] = replace(head, variants=head.variants[1:], heading=Heading(title))
            lines = () if edge.is_shape_only else edge.lines
            edges[number] = replace(edge, tail=len(boxes), original=source, tensor=None, lines=())
            edges[number] = replace(edges[number], tooltip="\n".join(line.text for line in lines))
            tag = Heading(cut(name, _TAG_CHARS))
            boxes.append(Box(boxes[source].kind, (), ("layer",), outline=head.outline, role="duplicate", heading=tag))
    return replace(scene, boxes=tuple(boxes), edges=tuple(edges))

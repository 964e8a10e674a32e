"""What ``notes``, ``highlight`` and links write on the boxes that they name."""

from collections.abc import Callable, Set

from msgspec.structs import replace

from ...config.options import Options
from .parts import Label, Scene
from .signs import spelled_out


def with_notes(
    scene: Scene, highlighted: Callable[[str], Scene], options: Options, variables: Set[str]
) -> Scene:
    """``highlighted`` gives the same scene with only one pattern marked, which shows what that names."""
    boxes, outlines = list(scene.boxes), list(scene.outlines)
    numbered = [(pattern, (number,)) for number, pattern in enumerate(options.note_patterns, 1)]
    named = [(pattern, ()) for pattern in (*options.highlight, *options.boxed_links) if pattern in variables]
    for pattern, number in [*numbered, *named]:
        marked, variable = highlighted(pattern), pattern if pattern in variables else ""
        for at, outline in enumerate(marked.outlines):
            if "highlight" in outline.variants:
                outlines[at] = replace(outlines[at], notes=outlines[at].notes + number)
        for at in (at for at, box in enumerate(marked.boxes) if "highlight" in box.variants):
            box = boxes[at] = replace(boxes[at], notes=boxes[at].notes + number)
            if variable and not any(variable in line.text.split() for line in box.all_labels):
                boxes[at] = replace(spelled_out(box), labels=(*box.labels, Label(variable, "detail")))
    return replace(scene, boxes=tuple(boxes), outlines=tuple(outlines))

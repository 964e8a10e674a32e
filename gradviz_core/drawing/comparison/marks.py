"""The differences of a panel's steps as marks on its boxes and edges, and all panels' in one line."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...graph.differences import Aspect, Differences
from ...picture.text import listing
from ..scene.model import Box, Scene, Variant
from ..scene.wording import MARKS

_ASPECTS: dict[Aspect, str] = {"shape": "Shapes differ at", "saved": "Saved tensors differ at"}


@dataclass
class Marked:
    scene: Scene
    keys: list[Hashable | None]  # for each box. Equal for the same box in another panel
    only: list[str] = field(default_factory=list)  # these two name boxes
    changed: dict[Aspect, list[str]] = field(default_factory=lambda: defaultdict(list))


def name_of(box: Box) -> str:
    if not box.heading:
        return box.lines[0].text if box.lines else ""
    name = box.heading.name.partition(" · ")[0]
    sign = {"+": "add", "\u00d7": "mul"}.get(box.heading.title)
    return sign or (
        name if name.strip("0123456789") and name not in ("frozen", "no grad") else box.heading.title
    )


def marked(scene: Scene, held: Sequence[Sequence[int]], found: Differences) -> Marked:
    """``held`` has the steps of each box that stands for some."""
    result, boxes = Marked(scene, [None] * len(scene.boxes)), list(scene.boxes)
    homes: dict[int, int] = {}
    for at, box in enumerate(scene.boxes):
        steps = held[box.node] if box.node is not None and box.role == "node" else ()
        shared, is_quiet = [step for step in steps if step not in found.only], "quiet" in box.variants
        homes |= {step: at for step in steps if step not in homes or is_quiet}
        aspects = {aspect for step in shared for aspect in found.changed.get(step, ())}
        variant: Variant | None = None
        if shared:
            result.keys[at] = min(found.keys[step] for step in shared), is_quiet
            variant = "differs" if (aspects or len(shared) < len(steps)) and not is_quiet else None
            result.only += [f"part of {name_of(box)}"] * (len(shared) < len(steps))
        elif steps and not any(line.text == MARKS["detached"] for line in box.lines):  # that says it already
            variant = "only"
            result.only += [name_of(box)] * (not is_quiet)
        for aspect in aspects if variant else ():
            result.changed[aspect].append(name_of(box))
        boxes[at] = replace(box, variants=(*box.variants, variant)) if variant else box

    lacking = Counter[tuple[int | None, int | None]]()
    for (tail, head), count in found.edges.items():
        lacking[homes.get(tail), homes.get(head)] += count
    edges = list(scene.edges)
    for at, edge in reversed(list(enumerate(edges))):
        if edge.kind == "flow" and lacking[edge.tail, edge.head] > 0:
            lacking[edge.tail, edge.head] -= 1
            edges[at] = replace(edge, is_only=True, may_touch=False)
            result.only.append(f"an edge from {name_of(boxes[edge.tail])} to {name_of(boxes[edge.head])}")
        elif edge.kind == "flow" and "only" in boxes[edge.tail].variants:
            edges[at] = replace(edge, is_only=True)
    result.scene = replace(scene, boxes=tuple(boxes), edges=tuple(edges))
    return result


def summary(titles: Sequence[str], panels: Sequence[Marked]) -> str:
    def said(start: str, names: Sequence[str]) -> list[str]:
        return [f"{start} {listing(list(dict.fromkeys(names)))}."] if names else []

    # With three panels, what two have is not "only" in either.
    only = "Only in" if len(panels) == 2 else "Not in all, but in"
    sentences = [
        one
        for title, panel in zip(titles, panels, strict=True)
        for one in said(f"{only} {title}:", panel.only)
    ]
    for title, panel in zip(titles, panels, strict=True):
        sentences += said(f"Frozen or cut off in {title}:", panel.changed["frozen"])
    for aspect, start in _ASPECTS.items():
        sentences += said(
            start, next((panel.changed[aspect] for panel in panels if panel.changed[aspect]), [])
        )
    return " ".join(sentences) or "No difference in what is drawn."

"""The differences of a panel's steps as marks on its boxes and edges, and all panels' in one line."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...graph.differences import Aspect, Differences
from ...picture.text import listing
from ..scene.parts import Box, Scene, Variant
from ..scene.signs import spelled_out
from ..scene.wording import MARKS

_ASPECTS: dict[Aspect, str] = {"shape": "Shapes differ at", "saved": "Saved tensors differ at"}


@dataclass(eq=False)
class MarkedScene:
    scene: Scene
    steps: list[set[tuple[int, int]]]  # for each box, as the layout takes them
    only: dict[Hashable, str] = field(default_factory=dict)  # these two name boxes, and this one edges too
    changed: dict[Aspect, list[str]] = field(default_factory=lambda: defaultdict(list))
    is_hiding: bool = False  # a folded box holds both what is shared and what is not


def _name(box: Box) -> str:
    if not box.heading:
        return box.labels[0].text if box.labels else ""
    heading, name = spelled_out(box).heading or box.heading, box.heading.name.partition(" · ")[0]
    is_telling = any(map(str.isalpha, name)) and name not in ("frozen", "no grad")
    return f"{name} ({heading.title})" if is_telling else heading.title


def marked(scene: Scene, held: Sequence[Sequence[int]], found: Differences) -> MarkedScene:
    """``held`` has the steps of each box that stands for some."""
    result, boxes = MarkedScene(scene, []), list(scene.boxes)
    keys: list[Hashable] = []  # for each box. Equal for the same box in another panel
    homes: dict[int, int] = {}
    for at, box in enumerate(scene.boxes):
        steps = held[box.node] if box.node is not None and box.role == "node" else ()
        shared = [step for step in steps if step not in found.only]
        is_quiet = "quiet" in box.variants or (scene.is_unfolded and box.labels[0].text == "AccumulateGrad")
        homes |= {step: at for step in steps if step not in homes or is_quiet}
        aspects = {aspect for step in shared for aspect in found.changed.get(step, ())}
        variant: Variant | None = None
        key = min((found.keys[step] for step in shared or steps), default=None)
        keys.append((key, is_quiet))
        # An AccumulateGrad counts as its leaf, but has a row of its own.
        result.steps.append({(found.keys[step], is_quiet) for step in steps})
        if shared:
            variant = "differs" if (aspects or len(shared) < len(steps)) and not is_quiet else None
            if len(shared) < len(steps):
                result.only["part", key], result.is_hiding = f"part of {_name(box)}", True
        elif steps and not any(line.text == MARKS["detached"] for line in box.labels):  # that says it already
            variant = "only"
            result.only |= {} if is_quiet else {key: _name(box)}
        for aspect in aspects if variant else ():
            result.changed[aspect].append(_name(box))
        boxes[at] = replace(box, variants=(*box.variants, variant)) if variant else box
    _add_saved_tensors(scene, result.steps)

    lacking = Counter[tuple[int | None, int | None]]()
    for (tail, head), count in found.edges.items():
        lacking[homes.get(tail), homes.get(head)] += count
    edges = list(scene.edges)
    for at, edge in reversed(list(enumerate(edges))):
        if edge.kind == "flow" and lacking[edge.tail, edge.head] > 0:
            lacking[edge.tail, edge.head] -= 1
            edges[at] = replace(edge, is_only=True, may_touch=False)
            ends = keys[edge.tail], keys[edge.head]
            result.only[ends] = f"an edge from {_name(boxes[edge.tail])} to {_name(boxes[edge.head])}"
        elif edge.kind == "flow" and "only" in boxes[edge.tail].variants:
            edges[at] = replace(edge, is_only=True)
    result.scene = replace(scene, boxes=tuple(boxes), edges=tuple(edges))
    return result


def _add_saved_tensors(scene: Scene, steps: Sequence[set[tuple[int, int]]]) -> None:
    """They are no steps. Each counts as a further box of the operations that keep it."""
    kept = Counter[int]()
    for edge in (edge for edge in scene.edges if edge.kind == "saved"):
        for tensor, user in ((edge.tail, edge.head), (edge.head, edge.tail)):
            kept[user] += 1
            if scene.boxes[tensor].kind == "saved" and steps[user]:
                steps[tensor].add((max(steps[user])[0], 1 + kept[user]))


def summary(titles: Sequence[str], panels: Sequence[MarkedScene]) -> str:
    found: dict[str, list[str]] = defaultdict(list)  # the names that follow each beginning
    for panel in panels:
        for key, name in panel.only.items():
            having = [title for title, other in zip(titles, panels, strict=True) if key in other.only]
            having = having if len(having) < len(panels) else [titles[panels.index(panel)]]
            found[f"Only in {listing(having)}:"].append(name)
    for title, panel in zip(titles, panels, strict=True):
        found[f"Frozen or cut off in {title}:"] = panel.changed["frozen"]
    for aspect, start in _ASPECTS.items():
        found[start] = [name for panel in panels for name in panel.changed[aspect]]
    sentences = (
        f"{start} {listing(list(dict.fromkeys(names)), 2)}." for start, names in found.items() if names
    )
    return " ".join(sentences) or "No difference in what is drawn."

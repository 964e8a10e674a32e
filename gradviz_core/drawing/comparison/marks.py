"""The differences of a panel's elements as marks on its boxes and edges, and all panels' in a few
sentences.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from ...graph.differences import Aspect, Differences
from ...picture.text import listing
from ..scene.parts import Box, Scene, Variant

_ASPECTS: dict[Aspect, str] = {"shape": "Shapes differ at", "saved": "Saved tensors differ at"}


@dataclass(eq=False)
class MarkedScene:
    scene: Scene
    elements: list[set[tuple[int, int]]] = field(
        default_factory=list
    )  # for each box, as the layout takes them
    only: dict[Hashable, str] = field(default_factory=dict)  # these two name boxes, and this one edges too
    changed: dict[Aspect, list[str]] = field(default_factory=lambda: defaultdict(list))
    is_hiding: bool = False  # a folded box holds both what is shared and what is not


def marked(scene: Scene, held: Sequence[Sequence[int]], differences: Differences) -> MarkedScene:
    """Give the scene with its marks. ``held`` has the elements of each box that stands for some."""
    marker = _Marker(scene, differences)
    boxes = [
        marker.box(at, box, held[box.node] if box.node is not None and box.role == "node" else ())
        for at, box in enumerate(scene.boxes)
    ]
    marker.result.scene = replace(scene, boxes=tuple(boxes))
    marker.mark_edges()
    _add_saved_tensors(scene, marker.result.elements)
    return marker.result


class _Marker:
    def __init__(self, scene: Scene, differences: Differences) -> None:
        self.result, self._differences = MarkedScene(scene), differences
        self._keys: list[Hashable] = []  # for each box. Equal for the same box in another panel
        self._homes: dict[int, int] = {}  # the box of each element

    def box(self, number: int, box: Box, elements: Sequence[int]) -> Box:
        """Give a box with its mark, and note what the summary is to say of it. Call it for each in turn."""
        result, differences = self.result, self._differences
        shared = [element for element in elements if element not in differences.only]
        # An AccumulateGrad counts as its leaf, but has a rank of its own.
        is_quiet = "quiet" in box.variants or box.title_name == "AccumulateGrad"
        self._homes |= {element: number for element in elements if element not in self._homes or is_quiet}
        key = min((differences.keys[element] for element in shared or elements), default=None)
        self._keys.append((key, is_quiet))
        result.elements.append({(differences.keys[element], int(is_quiet)) for element in elements})
        if not shared:
            if not elements or box.is_detached:  # which says it already
                return box
            if not is_quiet:
                result.only[key] = _name(box)
            return _with_variant(box, "only")
        is_mixed = len(shared) < len(elements)
        if is_mixed:
            result.only["part", key], result.is_hiding = f"part of {_name(box)}", True
        aspects = {aspect for element in shared for aspect in differences.changed.get(element, ())}
        if is_quiet or not (aspects or is_mixed):
            return box
        for aspect in aspects:
            result.changed[aspect].append(_name(box))
        return _with_variant(box, "differs")

    def mark_edges(self) -> None:
        scene, lacking = self.result.scene, Counter[tuple[int | None, int | None]]()
        for (tail, head), count in self._differences.edges.items():
            lacking[self._homes.get(tail), self._homes.get(head)] += count
        edges = list(scene.edges)
        for at, edge in reversed(list(enumerate(edges))):
            source, user = scene.boxes[edge.tail], scene.boxes[edge.head]
            if edge.kind == "flow" and lacking[edge.tail, edge.head] > 0:
                lacking[edge.tail, edge.head] -= 1
                edges[at] = replace(edge, is_only=True, may_touch=False)
                ends = self._keys[edge.tail], self._keys[edge.head]
                self.result.only[ends] = f"an edge from {_name(source)} to {_name(user)}"
            elif edge.kind == "flow" and "only" in source.variants:
                edges[at] = replace(edge, is_only=True)
        self.result.scene = replace(scene, edges=tuple(edges))


def _with_variant(box: Box, variant: Variant) -> Box:
    return replace(box, variants=(*box.variants, variant))


def _name(box: Box) -> str:
    """Give what a sentence calls a box."""
    if not (heading := box.spelled or box.heading):
        return box.labels[0].text if box.labels else ""
    return f"{box.own_name} ({heading.title})" if box.own_name else heading.title


def _add_saved_tensors(scene: Scene, elements: Sequence[set[tuple[int, int]]]) -> None:
    """Count each saved tensor, which is no element, as a further box of the operations that keep it."""
    kept = Counter[int]()
    for edge in (edge for edge in scene.edges if edge.kind == "saved"):
        for tensor, user in ((edge.tail, edge.head), (edge.head, edge.tail)):
            kept[user] += 1
            if scene.boxes[tensor].kind == "saved" and elements[user]:
                elements[tensor].add((max(elements[user])[0], 1 + kept[user]))


def summary(titles: Sequence[str], panels: Sequence[MarkedScene]) -> str:
    names_after: dict[str, list[str]] = defaultdict(list)  # by the beginning of their sentence
    for own_title, panel in zip(titles, panels, strict=True):
        for key, name in panel.only.items():
            having = [title for title, other in zip(titles, panels, strict=True) if key in other.only]
            names_after[f"Only in {listing(having if len(having) < len(panels) else [own_title])}:"].append(
                name
            )
    for title, panel in zip(titles, panels, strict=True):
        names_after[f"Frozen or cut off in {title}:"] = panel.changed["frozen"]
    for aspect, start in _ASPECTS.items():
        names_after[start] = [name for panel in panels for name in panel.changed[aspect]]
    sentences = (
        f"{start} {listing(list(dict.fromkeys(names)), 2)}." for start, names in names_after.items() if names
    )
    return " ".join(sentences) or "No difference in what is drawn."

"""The differences of a panel's elements as marks on its boxes, outlines and edges."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from ...graph.differences import Differences
from ...graph.model import Call
from ...graph.traits import Change
from ..scene.parts import Box, Scene, Variant
from .summary import NamedMarks, details_of


class Holdings(NamedTuple):
    """What the parts of a scene stand for."""

    elements: Sequence[Sequence[int]]  # of each box of the folded graph
    calls: Sequence[Call]
    outlined: Sequence[Sequence[int]]  # the calls of each outline
    boxed: Set[int] | None = None  # the calls that have a box to themselves, if some may be inside another's


@dataclass(eq=False)
class MarkedScene:
    scene: Scene
    named: NamedMarks = field(default_factory=lambda: NamedMarks({}, defaultdict(list)))
    # For each box, as the layout takes them.
    elements: list[set[tuple[int, int]]] = field(default_factory=list)
    is_hiding: bool = False  # a folded box holds both what is shared and what is not
    buried: int = 0  # how many modules differ that are inside the box of another


def marked(scene: Scene, holdings: Holdings, differences: Differences, titles: Sequence[str]) -> MarkedScene:
    """Give the scene with its marks. ``titles`` are those of all the panels."""
    marker = _Marker(scene, differences)
    for number, box in enumerate(scene.boxes):
        is_node = box.node is not None and box.role == "node"
        marker.add_box(number, holdings.elements[box.node or 0] if is_node else ())
    marker.add_modules(holdings)
    marker.add_edges()
    return marker.finished(titles)


class _Marker:
    def __init__(self, scene: Scene, differences: Differences) -> None:
        self._scene, self._differences, self._result = scene, differences, MarkedScene(scene)
        self._keys: list[Hashable] = []  # for each box. Equal for the same box in another panel
        self._homes: dict[int, int] = {}  # the box of each element
        self._only: set[int] = set()
        self._changes: dict[int, dict[Change, None]] = {}  # of each box that differs
        self._outlines: set[int] = set()  # that differ
        self._edges: set[int] = set()  # that another panel lacks

    def add_box(self, number: int, elements: Sequence[int]) -> None:
        """Note how a box differs. Call it for each in turn."""
        box, result, differences = self._scene.boxes[number], self._result, self._differences
        shared = [element for element in elements if element not in differences.only]
        # An AccumulateGrad counts as its leaf, but has a rank of its own.
        is_quiet = "quiet" in box.variants or box.title_name == "AccumulateGrad"
        self._homes |= {element: number for element in elements if element not in self._homes or is_quiet}
        key = min((differences.keys[element] for element in shared or elements), default=None)
        self._keys.append((key, is_quiet))
        result.elements.append({(differences.keys[element], int(is_quiet)) for element in elements})
        if not shared:
            if elements and not box.is_detached:  # which says it already
                self._only.add(number)
                if not is_quiet:
                    result.named.only[key] = _name(box)
            return
        if len(shared) < len(elements):
            result.named.only["part", key], result.is_hiding = f"part of {_name(box)}", True
            self._changes[number] = {}
        if not is_quiet:
            for element in shared:
                self._note(differences.changed.get(element, ()), _name(box), [number])

    def add_modules(self, holdings: Holdings) -> None:
        """Note each module that is set up otherwise: at its outline, or else at its boxes.

        One that is open and is the whole picture, as the model itself is, is only named in the summary.
        """
        outlines = {call: number for number, calls in enumerate(holdings.outlined) for call in calls}
        computing = {number for number in self._homes.values() if self._scene.boxes[number].computes}
        for call, (changes, elements) in self._differences.modules.items():
            boxes = {self._homes[element] for element in elements if element in self._homes}
            if not boxes:  # it is outside the focus
                continue
            if call in outlines:
                self._outlines.add(outlines[call])
            elif len(boxes) == 1 and holdings.boxed is not None and call not in holdings.boxed:
                self._result.buried += 1
            is_whole = len(boxes) > 1 and boxes >= computing - self._only
            self._note(
                changes, _module_name(holdings.calls[call]), () if call in outlines or is_whole else boxes
            )

    def add_edges(self) -> None:
        """Note the edges that another panel lacks. One that is not drawn counts at the box that it enters."""
        scene, lacking = self._scene, Counter[tuple[int | None, int | None]]()
        for (tail, head), count in self._differences.edges.items():
            lacking[self._homes.get(tail), self._homes.get(head)] += count
        undrawn = set(lacking)
        for number, edge in reversed(list(enumerate(scene.edges))):
            ends = edge.tail, edge.head
            if edge.kind == "flow" and lacking[ends] > 0:
                lacking[ends] -= 1
                undrawn.discard(ends)
                self._edges.add(number)
                source, user = (_name(scene.boxes[end]) for end in ends)
                key = self._keys[edge.tail], self._keys[edge.head]
                self._result.named.only[key] = f"an edge from {source} to {user}"
        for user_box in sorted({head for _, head in undrawn if head is not None}):
            self._note([Change("inputs")], _name(scene.boxes[user_box]), [user_box])

    def finished(self, titles: Sequence[str]) -> MarkedScene:
        scene = self._scene
        boxes, edges, outlines = list(scene.boxes), list(scene.edges), list(scene.outlines)
        for number in self._only:
            boxes[number] = _with_variant(boxes[number], "only")
        for number, changes in self._changes.items():
            details = (*boxes[number].details, *dict.fromkeys(details_of(changes, titles)))
            boxes[number] = replace(_with_variant(boxes[number], "differs"), details=details)
        for number in self._outlines:
            outlines[number] = replace(outlines[number], variants=(*outlines[number].variants, "differs"))
        for number, edge in enumerate(edges):
            if number in self._edges:
                edges[number] = replace(edge, is_only=True, may_touch=False)
            elif edge.kind == "flow" and edge.tail in self._only:
                edges[number] = replace(edge, is_only=True)
        self._result.scene = replace(scene, boxes=tuple(boxes), edges=tuple(edges), outlines=tuple(outlines))
        _add_saved_tensors(scene, self._result.elements)
        return self._result

    def _note(self, changes: Iterable[Change], name: str, boxes: Collection[int]) -> None:
        for change in changes:
            self._result.named.changed[change].append(name)
            for box in boxes:
                self._changes.setdefault(box, {})[change] = None


def _with_variant(box: Box, variant: Variant) -> Box:
    return replace(box, variants=(*box.variants, variant))


def _name(box: Box) -> str:
    """Give what a sentence calls a box."""
    if not (heading := box.spelled or box.heading):
        return box.labels[0].text if box.labels else ""
    return f"{box.own_name} ({heading.title})" if box.own_name else heading.title


def _module_name(call: Call) -> str:
    """Give what a sentence calls a module. The model's own variable is another in each panel."""
    name = call.name.rpartition(".")[2]
    return f"{name} ({call.kind})" if "." in call.name and not name.isdigit() else call.kind


def _add_saved_tensors(scene: Scene, elements: Sequence[set[tuple[int, int]]]) -> None:
    """Count each saved tensor, which is no element, as a further box of the operations that keep it."""
    kept = Counter[int]()
    for edge in (edge for edge in scene.edges if edge.kind == "saved"):
        for tensor, user in ((edge.tail, edge.head), (edge.head, edge.tail)):
            kept[user] += 1
            if scene.boxes[tensor].kind == "saved" and elements[user]:
                elements[tensor].add((max(elements[user])[0], 1 + kept[user]))

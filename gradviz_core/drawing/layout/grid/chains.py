"""What each outline holds, as chains: the heaviest path is the main line, and the rest stand beside it."""

from collections import defaultdict
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise

from ...scene.parts import Scene

_LEAST_TOWER = 4  # boxes


@dataclass(eq=False, slots=True)
class Item:
    """A box or an outline, or the picture itself. Edges are given by their number."""

    box: int | None = None
    outline: int | None = None
    parent: "Item | None" = None
    items: "list[Item]" = field(default_factory=list)  # each after those that feed it
    chains: "list[list[Item]]" = field(default_factory=list)
    links: "dict[tuple[Item, Item], list[int]]" = field(default_factory=dict)  # between its items
    across: "dict[tuple[Item, Item], list[int]]" = field(default_factory=dict)  # from one tower to the next
    loops: "dict[tuple[Item, Item], list[int]]" = field(default_factory=dict)
    entering: list[int] = field(default_factory=list)  # from outside its parent
    leaving: list[int] = field(default_factory=list)
    boxes: int = 0
    parameters: int = 0
    is_tensor: bool = False
    is_beside: bool = False  # another item of its parent neither feeds it nor follows from it
    is_lone: bool = False  # a box with no input, beside the line that it joins
    # From here on, set by the placement. An item's x is that of its main line.
    x: int = 0
    y: int = 0
    left: int = 0
    right: int = 0
    height: int = 0

    @property
    def first(self) -> "Item":
        """The box at which its main line begins."""
        return self.chains[0][0].first if self.chains else self

    @property
    def last(self) -> "Item":
        return self.chains[0][-1].last if self.chains else self


class Chains:
    def __init__(self, scene: Scene, *, towers: bool) -> None:
        """With ``towers``, an encoder stands beside the decoder that it feeds. A cycle raises CycleError."""
        self._scene, self._towers = scene, towers
        self.top = Item()
        self.outlines = [Item(outline=number) for number in range(len(scene.outlines))]
        tags = {edge.tail for edge in scene.edges if scene.boxes[edge.tail].role == "duplicate"}
        self.boxes = {number: Item(box=number) for number in range(len(scene.boxes)) if number not in tags}
        self.tags: dict[int, list[int]] = defaultdict(list)  # by box: the edges from its tags
        for item, outline in zip(self.outlines, scene.outlines, strict=True):
            self._put(item, outline.parent)
        for number, item in self.boxes.items():
            box = scene.boxes[number]
            self._put(item, box.outline)
            item.is_tensor = box.kind not in ("op", "module") or box.role == "duplicate"
            for around in _path(item):
                around.boxes += 1
                around.parameters += box.parameters
        for number, edge in enumerate(scene.edges):
            if edge.tail in self.boxes:
                self._link(number, _path(self.boxes[edge.tail]), _path(self.boxes[edge.head]))
            else:
                self.tags[edge.head].append(number)
        for item in (*reversed(self.outlines), self.top):
            self._split(item)

    def _put(self, item: Item, outline: int | None) -> None:
        item.parent = self.top if outline is None else self.outlines[outline]
        item.parent.items.append(item)

    def _link(self, number: int, tail: list[Item], head: list[Item]) -> None:
        while tail[-2] is head[-2]:
            del tail[-1], head[-1]
        table = tail[-1].loops if self._scene.edges[number].kind == "loop" else tail[-1].links
        table.setdefault((tail[-2], head[-2]), []).append(number)
        for item in tail[:-2]:
            item.leaving.append(number)
        for item in head[:-2]:
            item.entering.append(number)

    def _split(self, level: Item) -> None:
        sources: dict[Item, list[Item]] = {item: [] for item in level.items}
        for tail, head in level.links:
            sources[head].append(tail)
        level.items = list(TopologicalSorter(sources).static_order())
        before = _ancestors(level.items, sources)
        aside = set[Item]()
        for (tail, head), edges in list(level.links.items()) if self._towers else ():
            tower = {tail, *before[tail]}
            is_midway = head.chains and all(self._scene.edges[one].head != head.first.box for one in edges)
            is_apart = not any(
                tower & {other, *before[other]}
                for other in sources[head]
                if other is not tail and not other.is_tensor
            )
            is_large = min(sum(item.boxes for item in tower), head.boxes) >= _LEAST_TOWER
            if is_midway and is_apart and is_large and not head.entering:
                level.across[tail, head] = level.links.pop((tail, head))
                sources[head].remove(tail)
                aside |= tower

        def weight(item: Item) -> float:
            share = item.boxes / level.boxes + item.parameters / (level.parameters or 1)
            return share / 100 if item in aside else share

        def lead(item: Item) -> float:
            """The main line should come in from outside, and run through a repeat's dot."""
            first = self._scene.boxes[item.first.box or 0]
            if item in aside or level.chains:
                return 0
            return (
                3
                if first.role == "dot" and item.box is not None
                else 2 * bool(item.entering or first.kind == "input")
            )

        def pull(tail: Item, head: Item) -> float:
            return (
                any(self._scene.edges[edge].head == head.first.box for edge in level.links[tail, head])
                / 2
                * (head.box is None)
            )

        left = dict.fromkeys(level.items)
        while left:
            best: dict[Item, tuple[float, Item | None]] = {}
            for item in left:
                ways: list[tuple[float, Item | None]] = [
                    (best[source][0] + pull(source, item), source)
                    for source in sources[item]
                    if source in best
                ]
                most = max(way[0] for way in [*ways, (lead(item), None)])
                ties = [way for way in ways if way[0] > most - 1e-9] or [(most, None)]
                so_far, source = ties[(len(ties) - 1) // 2]  # of like branches, the one in the middle
                best[item] = so_far + weight(item), source
            chain = [max(left, key=lambda item: best[item][0] + bool(item.leaving))]
            while source := best[chain[-1]][1]:
                chain.append(source)
            level.chains.append(chain[::-1])
            for item in chain:
                del left[item]
        self._mark_beside(level, _ancestors(level.items, sources))

    def _mark_beside(self, level: Item, before: dict[Item, set[Item]]) -> None:
        """A short branch that leaves the main line, or a lone box that joins it, takes no room from it."""
        main, rivals = level.chains[0], list[Item]()
        for chain in level.chains[1:]:
            wide = [item for item in chain if not item.is_tensor]
            joins = any(chain[-1] in before[item] for item in main) or chain[-1].leaving
            is_lone = chain[0].is_lone = (
                len(chain) == 1
                and not before[chain[0]]
                and not chain[0].entering
                and chain[0].box is not None
            )
            rivals += wide if (joins and not is_lone) or sum(item.boxes for item in wide) > 3 else []
            for item in chain:
                item.is_beside = True
        for item in main:
            item.is_beside = any(other not in before[item] and item not in before[other] for other in rivals)


def rungs(level: Item) -> list[tuple[int, int]]:
    """The longest series of skips along the main line of which each lies within the last, as places on it."""
    place = {item: at for at, item in enumerate(level.chains[0])}
    skips = sorted(
        (place[a], place[b]) for a, b in level.links if a in place and b in place and place[b] > place[a] + 1
    )
    best: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for start, end in skips:
        outer = (found for (a, b), found in best.items() if a < start and end < b)
        best[start, end] = [*max(reversed(list(outer)), key=len, default=[]), (start, end)]
    return max(reversed(best.values()), key=len, default=[])


def consecutive(level: Item) -> set[tuple[Item, Item]]:
    return {pair for chain in level.chains for pair in pairwise(chain)}


def _path(item: Item) -> list[Item]:
    """It and those around it."""
    path = [item]
    while path[-1].parent:
        path.append(path[-1].parent)
    return path


def _ancestors(items: list[Item], sources: dict[Item, list[Item]]) -> dict[Item, set[Item]]:
    found: dict[Item, set[Item]] = {}
    for item in items:
        found[item] = set(sources[item]).union(*(found[source] for source in sources[item]))
    return found

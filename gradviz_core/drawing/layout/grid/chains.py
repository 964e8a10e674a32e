"""What each outline holds, as chains: the heaviest path is the main chain, and the rest stand beside it."""

from collections import defaultdict
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise

from ..diagram import Diagram, Size
from ..geometry import Extent

_LEAST_TOWER = 4  # boxes
_SHORT_BRANCH = _LEAST_STEPS = 3


@dataclass(eq=False, slots=True)
class Item:
    """A box, or a group: an outline or the picture itself. Edges are given by their number."""

    box: int | None = None
    outline: int | None = None
    parent: "Item | None" = None
    items: "list[Item]" = field(default_factory=list)  # each after those that feed it
    chains: "list[list[Item]]" = field(default_factory=list)  # the main one first
    links: "dict[tuple[Item, Item], list[int]]" = field(default_factory=dict)  # between its items
    across: "dict[tuple[Item, Item], list[int]]" = field(default_factory=dict)  # from one tower to the next
    loops: "dict[tuple[Item, Item], list[int]]" = field(default_factory=dict)
    sources: "list[Item]" = field(default_factory=list)  # the other ends of its parent's links
    users: "list[Item]" = field(default_factory=list)
    entering: list[int] = field(default_factory=list)  # from outside its parent
    leaving: list[int] = field(default_factory=list)
    boxes: int = 0
    weight: int = 0
    is_tensor: bool = False
    is_input: bool = False
    is_for_step: bool = False  # an input of one step of an unrolled loop, or on the way from that to the step
    chain: int = 0  # the number of its chain in its parent
    forks: int = 0  # if it feeds several items: how many in its row do so
    is_beside: bool = False  # another item of its parent neither feeds it nor follows from it
    is_lone: bool = False  # a box with no input, beside the chain that it joins
    # From here on, set by the placement. An item's x is that of its main chain.
    x: int = 0
    y: int = 0
    left: int = 0
    right: int = 0
    height: int = 0
    label: Size = (0, 0)  # the room below it, to the right of its chain, for a label that had no place
    label_lane: int = 0  # more room on the left, where skips run if they can, for a label
    lanes: int = 0  # the room to each side of its chains, for the edges that pass

    @property
    def first(self) -> "Item":
        """Give the box at which its main chain begins."""
        return self.chains[0][0].first if self.chains else self

    @property
    def last(self) -> "Item":
        return self.chains[0][-1].last if self.chains else self

    @property
    def number(self) -> int:
        assert self.box is not None
        return self.box

    @property
    def within(self) -> "list[Item]":
        """Give itself and all inside it, however deep."""
        return [self, *(inner for item in self.items for inner in item.within)]

    @property
    def numbers(self) -> list[int]:
        """Give the numbers of all its boxes."""
        return [item.box for item in self.within if item.box is not None]

    @property
    def path(self) -> "list[Item]":
        """Give itself and the groups around it."""
        return [self, *self.parent.path] if self.parent else [self]

    @property
    def bottom(self) -> int:
        return self.y + self.height

    @property
    def extent(self) -> Extent:
        return self.x - self.left, self.y, self.x + self.right, self.y + self.height


_Sources = dict[Item, list[Item]]


class Chains:
    def __init__(self, diagram: Diagram, *, towers: bool) -> None:
        """Split a diagram, or raise CycleError.

        With ``towers``, an encoder stands beside the decoder it feeds.
        """
        self._diagram, self._towers = diagram, towers
        self.top = Item()
        self.outlines = [Item(outline=number) for number in range(len(diagram.outlines))]
        self.groups = (*reversed(self.outlines), self.top)  # each after those inside it
        tags = {edge.tail for edge in diagram.edges if diagram.boxes[edge.tail].is_copy}
        self.boxes = {number: Item(box=number) for number in range(len(diagram.boxes)) if number not in tags}
        self.tags: dict[int, list[int]] = defaultdict(list)  # by box: the edges from its tags
        for item, outline in zip(self.outlines, diagram.outlines, strict=True):
            self._put(item, outline.parent)
        for number, item in self.boxes.items():
            box = diagram.boxes[number]
            self._put(item, box.outline)
            item.is_tensor, item.is_input = not box.computes, box.kind == "input" and not box.is_copy
            for around in item.path:
                around.boxes += 1
                around.weight += box.weight
        for number, edge in enumerate(diagram.edges):
            if edge.tail in self.boxes:
                self._link(number, self.boxes[edge.tail].path, self.boxes[edge.head].path)
            else:
                self.tags[edge.head].append(number)
        self.inputs = sum(item.is_input for item in self.top.items)
        for group in self.groups:
            self._split(group)

    def clear(self) -> None:
        """Take back what a placement has set, as far as the next one would not set it again."""
        for item in (*self.boxes.values(), *self.outlines):
            item.x, item.label = 0, (0, 0)

    def _put(self, item: Item, outline: int | None) -> None:
        item.parent = self.top if outline is None else self.outlines[outline]
        item.parent.items.append(item)

    def _link(self, number: int, tail: list[Item], head: list[Item]) -> None:
        """Enter an edge in the innermost group with both its ends, and in those that it leaves or enters."""
        while tail[-2] is head[-2]:
            del tail[-1], head[-1]
        table = tail[-1].loops if self._diagram.edges[number].kind == "loop" else tail[-1].links
        table.setdefault((tail[-2], head[-2]), []).append(number)
        for item in tail[:-2]:
            item.leaving.append(number)
        for item in head[:-2]:
            item.entering.append(number)

    def _split(self, group: Item) -> None:
        sources: _Sources = {item: [] for item in group.items}
        for tail, head in group.links:
            sources[head].append(tail)
        group.items = list(TopologicalSorter(sources).static_order())
        self._mark_steps(group, sources)
        towers = self._take_out_towers(group, sources) if self._towers else set()
        for tail, head in group.links:
            tail.users.append(head)
            head.sources.append(tail)
        left = dict.fromkeys(group.items)
        while left:
            free = (
                left
                if group.chains
                else {item: None for item in left if not self._adds_a_stream(group, item)}
            )
            group.chains.append(self._heaviest_chain(group, free, sources, towers))
            for item in group.chains[-1]:
                item.chain = len(group.chains) - 1
                del left[item]
        _count_forks(group)
        if len(group.chains) > 1:
            _mark_beside(group, _ancestors(group.items, sources))

    def _adds_a_stream(self, group: Item, item: Item) -> bool:
        """Say whether a light box makes one more tensor beside a bundle, which is then the main way."""
        if len(item.sources) != 1 or len(item.users) != 1:
            return False
        ends = item.sources[0], item.users[0]
        is_passed = any(self._diagram.edges[edge].is_bundle for edge in group.links.get(ends, ()))
        return is_passed and all(2 * item.weight < end.weight for end in ends)

    def _mark_steps(self, group: Item, sources: _Sources) -> None:
        """Mark inputs of one shape that come in the same way to joins that follow each other."""
        if sum(item.is_input for item in group.items) < _LEAST_STEPS:
            return
        users = defaultdict(list)
        for tail, head in group.links:
            users[tail].append(head)
        alike: dict[object, list[list[Item]]] = defaultdict(list)
        for way in ([item] for item in group.items if item.is_input):
            while len(users[way[-1]]) == 1 and len(sources[way[-1]]) < 2:
                way.append(users[way[-1]][0])
            if len(sources[way[-1]]) > 1:
                shape = self._diagram.edges[group.links[way[0], way[1]][0]].shape
                alike[shape, len(way), sources[way[-1]].index(way[-2])].append(way)
        for ways in (ways for ways in alike.values() if len(ways) >= _LEAST_STEPS):
            before = _ancestors(group.items, sources)
            joins = sorted((way[-1] for way in ways), key=group.items.index)
            if all(earlier in before[later] for earlier, later in pairwise(joins)):
                for item in (item for way in ways for item in way[:-1]):
                    item.is_for_step = True

    def _take_out_towers(self, group: Item, sources: _Sources) -> set[Item]:
        """Give the items that feed a large outline midway. Their links to it no longer keep them above it."""
        midway = [
            (tail, head)
            for (tail, head), edges in group.links.items()
            if head.chains and not head.entering and not self._reaches_first(head, edges)
        ]
        before, towers = _ancestors(group.items, sources) if midway else {}, set[Item]()
        for tail, head in midway:
            tower = {tail, *before[tail]}
            others = (other for other in sources[head] if other is not tail and not other.is_tensor)
            is_apart = not any(tower & {other, *before[other]} for other in others)
            if is_apart and min(sum(item.boxes for item in tower), head.boxes) >= _LEAST_TOWER:
                group.across[tail, head] = group.links.pop((tail, head))
                sources[head].remove(tail)
                towers |= tower
        return towers

    def _reaches_first(self, head: Item, edges: list[int]) -> bool:
        return any(self._diagram.edges[edge].head == head.first.box for edge in edges)

    def _heaviest_chain(
        self, group: Item, left: dict[Item, None], sources: _Sources, towers: set[Item]
    ) -> list[Item]:
        best: dict[Item, tuple[float, Item | None]] = {}  # the weight of the way to each, and its last item
        for item in left:
            ways: list[tuple[float, Item]] = []
            most = 0 if item in towers or group.chains else self._lead(item)
            free = list(filter(best.__contains__, sources[item]))
            # A chain should go on into an outline where that outline's own begins.
            pulled = [
                own for own in free if item.box is None and self._reaches_first(item, group.links[own, item])
            ]
            for source in pulled or free:
                ways.append((weight := best[source][0] + (0.5 if pulled else 0), source))
                most = max(most, weight)
            ties = [way for way in ways if way[0] > most - 1e-9]
            # Of like branches, it takes the one in the middle.
            so_far, previous = ties[(len(ties) - 1) // 2] if ties else (most, None)
            share = item.boxes / group.boxes + item.weight / (group.weight or 1)
            best[item] = so_far + (share / 100 if item in towers else share), previous
        chain = [max(left, key=lambda item: best[item][0] + (1 if item.leaving else 0))]
        while previous := best[chain[-1]][1]:
            chain.append(previous)
        return chain[::-1]

    def _lead(self, item: Item) -> float:
        """Give the head start of a main chain that begins here.

        It should come in from outside, or at a dot.
        """
        first = self._diagram.boxes[item.first.box or 0]
        if first.form == "dot" and item.box is not None:
            return 3
        return 2 if item.entering or (first.kind == "input" and not item.is_for_step) else 0


def _mark_beside(group: Item, before: dict[Item, set[Item]]) -> None:
    """Mark the items that share their height.

    A short branch or a lone box takes no room from the main chain.
    """
    main, rivals = group.chains[0], list[Item]()
    for chain in group.chains[1:]:
        first, wide = chain[0], [item for item in chain if not item.is_tensor]
        joins = any(chain[-1] in before[item] for item in main) or chain[-1].leaving
        first.is_lone = len(chain) == 1 and not before[first] and not first.entering and first.box is not None
        if (joins and not first.is_lone) or sum(item.boxes for item in wide) > _SHORT_BRANCH:
            rivals += wide
        for item in chain:
            item.is_beside = True
    for item in main:
        item.is_beside = any(other not in before[item] and item not in before[other] for other in rivals)


def _count_forks(group: Item) -> None:
    rows: dict[Item, int] = {}
    for item in group.items:
        rows[item] = max([-1, *map(rows.__getitem__, item.sources)]) + 1
    forks = [item for item in group.items if len(item.users) > 1]
    for item in forks:
        item.forks = sum(rows[other] == rows[item] for other in forks)


def _ancestors(items: list[Item], sources: _Sources) -> dict[Item, set[Item]]:
    ancestors: dict[Item, set[Item]] = {}
    for item in items:
        ancestors[item] = set(sources[item]).union(*map(ancestors.__getitem__, sources[item]))
    return ancestors

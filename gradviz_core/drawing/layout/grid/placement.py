"""The place and size of each box and outline, from the innermost outline out.

The boxes of one line have one width. Each item stands as high as its inputs allow, and a side line as near to
the main line as there is room. Space is left for the edges that will skip along beside it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from ...scene.parts import LABEL_HEIGHT, Header, Scene, text_size
from ..geometry import HEADER_ROW, Extent
from . import side_chains
from .cells import CELL, GAP, up_to
from .chains import Chains, Item, rungs

_TAG_ROOM = 3 * CELL
_NARROWEST = 8 * CELL
_WIDEST_BOX, _LONE = 480, 16 * CELL
_TALL = 5  # boxes


class Manner(NamedTuple):
    """One way to lay a scene out."""

    towers: bool = True  # and a U
    widest: float | None = (
        None  # if given, boxes that stand side by side get their own width, of at most this
    )
    slack: int = 0  # more room for edges, in cells
    is_narrow: bool = False  # ``widest`` holds for every box
    rises: bool = False  # a side line that nothing feeds stands above the others, if the row is full


class Placement:
    def __init__(self, scene: Scene, manner: Manner, heights: Mapping[int, int] | None = None) -> None:
        """``heights`` is for boxes that are to be taller than their text."""
        self.scene, self.manner = scene, manner
        self.chains = chains = Chains(scene, towers=manner.towers)
        self._slack = manner.slack * CELL
        self._degrees = Counter(end for edge in scene.edges for end in (edge.tail, edge.head))
        self._forks = Counter(edge.tail for edge in scene.edges)
        self.rungs = self._u_rungs() if manner.towers else []
        main = chains.top.chains[0]
        self._turn = (self.rungs[-1][0] + self.rungs[-1][1]) // 2 if self.rungs else len(main)
        self.upward = {item.box for item in main[self._turn + 1 :]}  # in the second arm of a U
        self.bottom = main[self._turn].box if self.rungs else None
        self._spaced = {item.box for item in main[self.rungs[0][0] :]} if self.rungs else set()
        self._level: set[Item] = set()  # with the box that it feeds
        self.headers: dict[int, Header] = {}
        self.sizes: dict[int, tuple[int, int]] = {}
        self._parted: set[int] = set()  # edges whose boxes would touch, had one not been lowered
        self._size_boxes()
        self.sizes |= {box: (self.sizes[box][0], height) for box, height in (heights or {}).items()}
        self.levels = (*reversed(chains.outlines), chains.top)  # each after those inside it
        for level in self.levels:
            self._place(level)
        self.boxes: dict[int, Extent] = {}
        self.outlines: dict[int, Extent] = {}
        self._fix(chains.top, 0, 0)

    def lower(self, shifts: Mapping[Item, tuple[int, int]]) -> None:
        """Moves each item's top and bottom down the page by so much, and finds the side lines a new x."""
        for level in self.levels:
            for item in level.items:
                top, bottom = shifts[item]
                item.y += top - (0 if level.outline is None else shifts[level][0])
                item.height += bottom - top
            for (tail, head), edges in level.links.items():
                self._parted.update(edges if shifts[tail] != shifts[head] else ())
            self._widen(level, self._spread(level, keeps_y=True))
        self.chains.top.height = max(item.y + item.height for item in self.chains.top.items)
        self._fix(self.chains.top, 0, 0)

    @property
    def width(self) -> int:
        return self.chains.top.left + self.chains.top.right

    @property
    def height(self) -> int:
        return self.chains.top.height

    @property
    def is_u(self) -> bool:
        return bool(self.rungs)

    @property
    def is_cramped(self) -> bool:
        return self.manner.widest is not None and self.manner.widest < _LONE

    def touches(self, edge: int) -> bool:
        one = self.scene.edges[edge]
        return one.may_touch and one.head not in self._spaced and edge not in self._parted

    def _u_rungs(self) -> list[tuple[int, int]]:
        found, main = rungs(self.chains.top), self.chains.top.chains[0]
        if len(found) < 2 or any(item.box is None for item in main[found[-1][0] + 1 :]):
            return []
        sums = ("sign" in self.scene.boxes[main[end].box or 0].variants for _, end in found)
        return [] if len(found) == 2 and any(sums) else found

    def _size_boxes(self) -> None:
        columns: dict[object, list[int]] = defaultdict(list)
        narrow = self.manner.widest

        def visit(level: Item, column: object, most: float) -> None:
            for number, chain in enumerate(level.chains):
                for at, item in enumerate(chain):
                    is_arm = level is self.chains.top and not number and bool(self.rungs)
                    own, width = column if not number else chain[0], most
                    if narrow is not None and (item.is_beside or is_arm):
                        own, width = (chain[0], is_arm and (at > self._turn) - (at < self._turn)), narrow
                        width = min(width, _LONE) if item.is_lone else width
                    if item.outline is not None:
                        header = self.scene.outlines[item.outline].header
                        assert header
                        self.headers[item.outline] = (
                            header.narrow if header.narrow and width < _WIDEST_BOX else header
                        )
                    if item.box is None:
                        visit(item, own, width)
                    elif self._size_box(item.box, width):
                        columns[own].append(item.box)

        visit(self.chains.top, None, narrow if narrow and self.manner.is_narrow else _WIDEST_BOX)
        for boxes in columns.values():
            width = max(_NARROWEST, *(self.sizes[box][0] for box in boxes))
            for box in boxes:
                self.sizes[box] = width, up_to(self.scene.boxes[box].size_within(width)[1])

    def _size_box(self, number: int, most: float) -> bool:
        """Gives whether it takes the width of its line."""
        box = self.scene.boxes[number]
        width, height = (0, 0) if box.role == "dot" else box.size_within(most)
        if box.role != "dot" and "sign" not in box.variants:  # each edge needs a place to end
            width = max(width, CELL * (self._degrees[number] + 2 * self.manner.slack))
        self.sizes[number] = up_to(width, 2 * CELL), up_to(height)
        is_join = (
            box.kind == "op"
            and box.heading
            and len(box.heading.title + box.heading.setting + box.heading.name) <= 5
        )
        is_small = is_join and self._degrees[number] - self._forks[number] > 1 and not box.labels
        return box.kind in ("op", "module") and box.role == "node" and not is_small

    def _tags(self, box: int) -> Iterator[tuple[int, int, int]]:
        """Each tag of a box, with its sides from the box's middle. They take turns left and right."""
        taken = [CELL, CELL]
        for count, edge in enumerate(self.chains.tags.get(box, ())):
            tag, side = self.scene.edges[edge].tail, count % 2
            near = taken[side]
            far = near + up_to(self.scene.boxes[tag].size[0])
            taken[side] = far + CELL
            yield (edge, near, far) if side else (edge, -far, -near)

    def _place(self, level: Item) -> None:
        for item in level.items:
            if item.box is not None:
                (width, height), tags = self.sizes[item.box], list(self._tags(item.box))
                # Its tags' arrows must all land on it.
                width = max([width, *(2 * (min(abs(a), abs(b)) + 2 * CELL) for _, a, b in tags)])
                self.sizes[item.box] = width, height
                item.left = max([width // 2, *(-a for _, a, _ in tags)])
                item.right = max([width // 2, *(b for _, _, b in tags)])
                item.height = height + (_TAG_ROOM if tags else 0)
        self._stack(level)
        if level is self.chains.top and self.is_u:
            self._bend(level)
        lanes = self._spread(level, keeps_y=False)
        top = min(item.y for item in level.items)
        above, below = (0, 0) if level.outline is None else self._padding(level, self.headers[level.outline])
        for item in level.items:
            item.y += above - top
        level.height = max(item.y + item.height for item in level.items) + below
        self._widen(level, lanes)

    def _spread(self, level: Item, *, keeps_y: bool) -> int:
        """Gives the room that it left for edges beside each line."""
        is_u = level is self.chains.top and self.is_u
        lanes = CELL * math.ceil(side_chains.lanes(self.scene, level) / 2) + self._slack if not is_u else 0
        if self.manner.slack > 1:  # some text found no place beside its edge
            numbers = [edge for edges in (*level.links.values(), *level.loops.values()) for edge in edges]
            edges = (
                self.scene.edges[one] for one in [*numbers, *(e for i in level.items for e in i.entering)]
            )
            lanes += up_to(
                max((text_size(one.labels)[0] for one in edges if not one.is_shape_only), default=0)
            )
        side_chains.spread(level, GAP + lanes, is_u, keeps_y, rises=self.manner.rises)
        return lanes

    def _widen(self, level: Item, lanes: int) -> None:
        header = None if level.outline is None else self.headers[level.outline]
        side = lanes + (CELL if header else 0)
        level.left = max(item.left - item.x for item in level.items) + side
        level.right = max(item.right + item.x for item in level.items) + side
        if header:
            first = header.right[0].width if header.right else 0
            texts = text_size(header.left)[0], max(text_size(header.right)[0], first + header.badge_width + 6)
            least = [up_to(width + 20) for width in texts]
            links = (level.links[pair] for pair in pairwise(level.chains[0]))
            labels = (text_size(self.scene.edges[edge].labels)[0] for edges in links for edge in edges[:1])
            least[1] = max(least[1], up_to(max(labels, default=0) + CELL))
            if len(level.chains) == 1:
                least = [max(least)] * 2
            level.left, level.right = max(level.left, least[0]), max(level.right, least[1])

    def _padding(self, level: Item, header: Header) -> tuple[int, int]:
        rows = max(len(header.left), len(header.right), 1)
        entering = [edge for item in level.items for edge in item.entering]
        tensors = Counter(self.scene.edges[edge].tensor for edge in entering)
        is_inner = level.chains[0][0].box is None and len(level.chains) == 1
        first = level.chains[0][0]
        forks = any(count > 1 for count in tensors.values()) and (
            not is_inner or len(entering) > len(first.entering)
        )
        if first.box is not None and self.scene.boxes[first.box].role == "dot":
            return up_to(rows * HEADER_ROW + 8) + CELL * bool(level.loops or rows > 1) + self._slack, CELL * (
                1 + bool(level.loops)
            ) + self._slack
        above = up_to(rows * HEADER_ROW + 8) + CELL * (forks or len(level.chains) > 1) + self._slack
        leaving = sum(bool(item.leaving) for item in level.items)
        return above, CELL * (1 + bool(level.loops or leaving > 1)) + self._slack

    def gap(self, level: Item, tail: Item, head: Item) -> int:
        numbers = level.links.get((tail, head), ())
        if any(map(self.touches, numbers)):
            return 0
        edges = [self.scene.edges[number] for number in numbers]
        forks = sum(a is tail for a, _ in level.links) + bool(tail.leaving) > 1
        joins = sum(b is head for _, b in level.links)
        rows = max((len(edge.labels) for edge in edges), default=0)
        if self.manner.slack > 1:  # room for the text of every edge that leaves the one or enters the other
            links = (
                one
                for (a, b), ones in (*level.links.items(), *level.loops.items())
                if a is tail or b is head
                for one in ones
            )
            rows = sum(len(self.scene.edges[one].labels) for one in (*links, *tail.leaving, *head.entering))
        is_labelled = any(
            self.scene.edges[one].labels for (a, _), ones in level.links.items() if a is tail for one in ones
        )
        gap = max(GAP, up_to(rows * LABEL_HEIGHT + 8)) + CELL * (
            (forks and is_labelled) + max(joins - 2, 0) // 2
        )
        if tail.box is not None and self.scene.boxes[tail.box].role == "dot" and not rows:
            gap = CELL if head.box is not None and not level.loops else GAP
        return gap + self._slack - (CELL if head.box in self.chains.tags and not rows else 0)

    def _stack(self, level: Item) -> None:
        """A side line that nothing feeds then sinks to just above its use."""
        gaps = {pair: self.gap(level, *pair) for pair in level.links}
        into, out = defaultdict(list), defaultdict(list)
        for tail, head in gaps:
            into[head].append(tail)
            out[tail].append(head)
        for item in level.items:
            item.y = max((one.y + one.height + gaps[one, item] for one in into[item]), default=0)
        for chain in level.chains:
            if chain is not level.chains[0] and sum(item.boxes for item in chain) >= _TALL:
                continue  # towers begin at one height
            is_free = [
                not any(one.entering or set(into[one]) - set(chain) for one in chain[: at + 1])
                for at in range(len(chain))
            ]
            for item in reversed([item for item, free in zip(chain, is_free, strict=True) if free]):
                room = (one.y - gaps[item, one] - item.height for one in out[item])
                item.y = max(item.y, min(room, default=item.y))
            if all(is_free) and chain is not level.chains[0] and not self._slack:
                self._level_with_use(chain, out[chain[-1]], into)

    def _level_with_use(self, chain: list[Item], uses: list[Item], into: dict[Item, list[Item]]) -> None:
        """So that its arrow runs straight into the side of a box. Inputs at the very top stay there."""
        last = chain[-1]
        if len(uses) != 1 or last.box is None or (use := uses[0]).box is None or use.box in self.chains.tags:
            return
        others = [one for one in into[use] if one is not last]
        is_at_top = last.is_tensor and all(one.is_tensor for one in others)
        if others and not is_at_top and sum(one in self._level for one in others) < 2:
            shift = use.y + use.height // 2 // CELL * CELL - last.y - last.height // 2 // CELL * CELL
            for item in chain:
                item.y += shift
            self._level.add(last)

    def _bend(self, level: Item) -> None:
        """Into a U: down the left, and up the right, with the two ends of each skip at one height."""
        main = level.chains[0]
        arms = main[: self._turn], main[: self._turn : -1]

        def middle(item: Item) -> int:
            height = item.height if item.box is None else self.sizes[item.box][1]
            return (0 if item.box in self.upward else item.height - height) + height // 2 // CELL * CELL

        for arm, is_up in zip(arms, (False, True), strict=True):
            y = 0
            for item, following in zip(arm, [*arm[1:], main[self._turn]], strict=True):
                item.y = y
                y += item.height + self.gap(level, *((following, item) if is_up else (item, following)))
        for count, pair in enumerate(self.rungs):
            ends = [main[at] for at in pair]
            lowest = max(item.y + middle(item) for item in ends)
            for arm, end in zip(arms, ends, strict=True):
                shift = lowest - end.y - middle(end)
                for item in arm[arm.index(end) if count else 0 :]:
                    item.y += shift
        labels = (
            self.scene.edges[edge].labels for a, b in self.rungs for edge in level.links[main[a], main[b]]
        )
        between = up_to(max(5 * CELL, *(text_size(lines)[0] + 2 * CELL for lines in labels)))
        if self.manner.widest is not None:
            between = min(between, 11 * CELL)
        span = up_to(
            max(item.right for item in arms[0]) + between + max(item.left for item in arms[1]), 2 * CELL
        )
        for item in arms[1]:
            item.x = span
        bottom = main[self._turn]
        bottom.x, bottom.y = span // 2, max(arm[-1].y + arm[-1].height for arm in arms) + GAP + CELL
        if max(bottom.left, bottom.right) + GAP > span // 2:
            bottom.y += CELL

    def _fix(self, level: Item, x: int, y: int) -> None:
        for item in level.items:
            middle, top = x + item.x, y + item.y
            if item.outline is not None:
                self.outlines[item.outline] = middle - item.left, top, middle + item.right, top + item.height
                self._fix(item, middle, top)
            elif item.box is not None:
                width, height = self.sizes[item.box]
                is_up = item.box in self.upward
                start = top if is_up else top + item.height - height
                self.boxes[item.box] = middle - width // 2, start, middle + width // 2, start + height
                for edge, a, b in self._tags(item.box):
                    tag = self.scene.edges[edge].tail
                    size = self.scene.boxes[tag].size[1]
                    upper = start + height + CELL if is_up else start - CELL - size
                    self.boxes[tag] = middle + a, upper, middle + b, upper + size

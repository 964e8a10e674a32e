"""A placement, as its stages fill it in."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, NamedTuple, TypeVar

from ..diagram import Diagram, HeaderWidths, Size
from ..geometry import Extent
from .cells import CELL, GAP, LONE_WIDTH, RIM
from .chains import Chains, Item

_FEW_ROWS = 3
_NARROW = 22 * CELL
_Fact = TypeVar("_Fact")


class Manner(NamedTuple):
    """One way to lay a diagram out."""

    towers: bool = True
    widest: float | None = None  # if given, boxes that stand side by side get their own width, up to this
    slack: int = 0  # more room for edges, in cells
    crowded: tuple[int, ...] = ()  # the edges whose labels had no place, once for each time
    is_narrow: bool = (
        False  # ``widest`` holds for the main chain too, though that stays wider than the narrowest
    )
    longest: int = 0  # if given, a longer picture is wrapped into rows
    wraps_outlines: bool = False  # and so is a longer outline
    bends: bool = True  # into a U, if it has nested skips
    orders: bool = True  # branches stand in the order of the arguments, and not wherever there is room
    sinks: bool = False  # an input stands by its first use, since the top row is full
    rises: bool = False  # a side chain that nothing feeds stands above the others, if the row is full
    has_streams: bool = False  # each scale of a pyramid has a column

    @property
    def has_narrow_labels(self) -> bool:
        return self.widest is not None and self.widest <= _NARROW


@dataclass(eq=False)
class Bend:
    """How a picture is bent into a U. Boxes are given by their number."""

    rungs: list[tuple[int, int]] = field(default_factory=list)  # the ends of each skip, outermost first
    holders: list[Item] = field(default_factory=list)  # the groups that hold both arms, innermost first
    bottom: int | None = None  # the box between the arms, if there is one
    upward: set[int] = field(default_factory=set)  # the second arm
    spaced: set[int] = field(default_factory=set)  # those from the first skip on, which never touch

    def is_upward(self, item: Item) -> bool:
        return item.first.box in self.upward and item not in self.holders

    def arm_of(self, box: int | None) -> int:
        """Give -1 for the first arm, 0 for the bottom and 1 for the second arm."""
        if box == self.bottom:
            return 0
        return 1 if box in self.upward else -1


@dataclass(eq=False)
class Placement:
    diagram: Diagram
    manner: Manner
    widest_row: int
    chains: Chains  # The places of its items hold only until the diagram is placed again.
    heights: Mapping[int, int]  # of the boxes that are to be taller than their text
    known: dict[Hashable, Any]  # what ``remembered`` has found
    bend: Bend = field(default_factory=Bend)
    narrow_outlines: set[int] = field(default_factory=set)
    sizes: dict[int, Size] = field(default_factory=dict)
    parted: set[int] = field(default_factory=set)  # edges whose boxes would touch, had one not been lowered
    # How far a box reaches to either side of its chain, if it is a widened join or an input moved aside.
    widened: dict[int, tuple[int, int]] = field(default_factory=dict)
    rows: dict[Item, int] = field(default_factory=dict)  # how many each group has, if it is wrapped
    turning: set[int] = field(default_factory=set)  # the edges that go on in another row
    captions: dict[int, Extent] = field(default_factory=dict)  # by box
    boxes: dict[int, Extent] = field(default_factory=dict)
    outlines: dict[int, Extent] = field(default_factory=dict)
    width: int = 0
    height: int = 0

    @property
    def page_size(self) -> Size:
        return (self.height, self.width) if self.diagram.is_across else (self.width, self.height)

    @property
    def slack(self) -> int:
        return self.manner.slack * CELL

    @property
    def is_u(self) -> bool:
        return bool(self.bend.rungs)

    @property
    def has_towers(self) -> bool:
        return any(group.across for group in self.chains.groups)

    @property
    def is_cramped(self) -> bool:
        has_many_rows = self.rows.get(self.chains.top, 1) > _FEW_ROWS
        return has_many_rows or (self.manner.widest is not None and self.manner.widest < LONE_WIDTH)

    def drawn(self, box: int) -> Extent:
        """Give a box's extent with its rim."""
        left, top, right, bottom = self.boxes[box]
        rim = RIM if self.diagram.is_across and right - left > GAP else 0
        return left - rim, top, right + rim, bottom

    def header(self, number: int) -> HeaderWidths:
        outline = self.diagram.outlines[number]
        header = outline.narrow_header if number in self.narrow_outlines else outline.header
        assert header
        return header

    def touches(self, number: int) -> bool:
        """Say whether an edge's boxes stand one on the other, so that it needs no way."""
        edge = self.diagram.edges[number]
        return edge.may_touch and edge.head not in self.bend.spaced and number not in self.parted

    def flow_of(self, number: int) -> int:
        """Give 1 if an edge may only run down, -1 if only up, and 0 if it has to turn round."""
        edge = self.diagram.edges[number]
        if (
            edge.kind == "loop"
            or number in self.turning
            or self.bend.arm_of(edge.tail) != self.bend.arm_of(edge.head)
        ):
            return 0
        return -self.bend.arm_of(edge.head)


def remembered(find: Callable[[Placement, Item], _Fact]) -> Callable[[Placement, Item], _Fact]:
    """Find a fact about a group once, for all the placements that differ only in their sizes and places.

    So it must not depend on those, on the sizes of labels, or on the manner's ``widest``, ``is_narrow``,
    ``sinks`` or ``rises``.
    """

    @wraps(find)
    def found(placement: Placement, group: Item) -> _Fact:
        if (fact := placement.known.get((found, group))) is None:
            fact = placement.known[found, group] = find(placement, group)
        return fact

    return found

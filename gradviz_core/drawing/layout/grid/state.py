"""A placement, as its stages fill it in."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ....picture.page import Page
from ..diagram import Diagram, HeaderWidths, Size
from ..geometry import Extent
from .cells import CELL, LONE_WIDTH
from .chains import Chains


class Manner(NamedTuple):
    """One way to lay a diagram out."""

    towers: bool = True  # and a U
    widest: float | None = None  # if given, boxes that stand side by side get their own width, up to this
    slack: int = 0  # more room for edges, in cells
    crowded: tuple[int, ...] = ()  # the edges whose labels had no place, once for each time
    is_narrow: bool = False  # ``widest`` holds for every box
    rises: bool = False  # a side chain that nothing feeds stands above the others, if the row is full


@dataclass(eq=False)
class Bend:
    """How the main chain of the picture is bent into a U."""

    rungs: list[tuple[int, int]] = field(
        default_factory=list
    )  # the places of each skip's ends, outermost first
    turn: int = 0  # the place of the item at the bottom
    bottom: int | None = None  # its box
    upward: set[int | None] = field(default_factory=set)  # the boxes of the second arm
    spaced: set[int | None] = field(default_factory=set)  # those from the first skip on, which never touch


@dataclass(eq=False)
class Placement:
    diagram: Diagram
    manner: Manner
    page: Page
    chains: Chains
    heights: Mapping[int, int]  # of the boxes that are to be taller than their text
    bend: Bend = field(default_factory=Bend)
    narrow_outlines: set[int] = field(default_factory=set)
    sizes: dict[int, Size] = field(default_factory=dict)
    parted: set[int] = field(default_factory=set)  # edges whose boxes would touch, had one not been lowered
    boxes: dict[int, Extent] = field(default_factory=dict)
    outlines: dict[int, Extent] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return self.chains.top.left + self.chains.top.right

    @property
    def height(self) -> int:
        return self.chains.top.height

    @property
    def slack(self) -> int:
        return self.manner.slack * CELL

    @property
    def is_u(self) -> bool:
        return bool(self.bend.rungs)

    @property
    def is_cramped(self) -> bool:
        return self.manner.widest is not None and self.manner.widest < LONE_WIDTH

    def header(self, number: int) -> HeaderWidths:
        outline = self.diagram.outlines[number]
        header = outline.narrow_header if number in self.narrow_outlines else outline.header
        assert header
        return header

    def touches(self, number: int) -> bool:
        """Say whether an edge's boxes stand one on the other, so that it needs no way."""
        edge = self.diagram.edges[number]
        return edge.may_touch and edge.head not in self.bend.spaced and number not in self.parted

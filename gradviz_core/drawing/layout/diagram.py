"""All that a layout is told of a picture: sizes, and the attributes that are listed here."""

from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ..nesting import outlines_around

Size = tuple[int, int]
ACROSS = ("right", "left")  # the directions


class DiagramBox(Struct, frozen=True):
    size: Size
    # If it can be wrapped: each width at which it wraps less, with its size from there on, the widest first.
    wraps: tuple[tuple[int, Size], ...] = ()
    outline: int | None = None
    kind: Literal["op", "module", "input", "leaf", "output", "base", "saved"] = "op"
    form: Literal["box", "circle", "dot"] = "box"  # a dot is where a repeat's step begins
    is_copy: bool = False  # it shows another box again, beside one of its uses
    is_stacked: bool = False  # a copy sticks out behind it
    is_quiet: bool = False  # it belongs to the leaf above it
    is_brief: bool = False  # it has only a few characters
    weight: int = 0  # the main chain takes the way with the most
    caption: Size | None = None  # the label of its edges, if that is to stand by the box instead

    @property
    def computes(self) -> bool:
        return self.kind in ("op", "module") and not self.is_copy

    def size_within(self, width: float) -> Size:
        """Give its size when it is wrapped as near to that width as it can be."""
        for limit, size in self.wraps:
            if limit <= width:
                return size
        return self.wraps[-1][1] if self.wraps else self.size


class DiagramEdge(Struct, frozen=True):
    tail: int
    head: int
    kind: Literal["flow", "saved", "view", "detach", "loop"] = "flow"
    label: Size | None = None
    narrow_label: Size | None = None  # the same in short lines
    wording: int = 0  # equal for edges whose labels read the same
    is_label_shared: bool = False  # an edge with the same wording and tensor, or head, can say it for both
    tensor: int | None = None  # edges that carry the same one run together as far as they can
    begins: tuple[int, ...] = ()  # the outlines in which it is another tensor than outside
    is_label_own: bool = False  # before a fork, it would be false of the other branch
    shape: int = 0  # equal for edges whose tensors have one shape
    scale: int = 0  # the positions in its tensor, if that is an image
    is_bundle: bool = False  # it carries several tensors
    may_touch: bool = False  # its boxes may be stacked, with nothing between
    is_constant: bool = False  # no gradient runs back along it
    is_copy: bool = False  # one of its ends is

    @property
    def label_width(self) -> int:
        return self.label[0] if self.label else 0

    @property
    def label_height(self) -> int:
        return self.label[1] if self.label else 0


class HeaderWidths(NamedTuple):
    """The labels of an outline, row by row, to either side of the edge that comes in."""

    left: tuple[int, ...]
    right: tuple[int, ...]
    badge: int = 0


class DiagramOutline(Struct, frozen=True):
    parent: int | None = None
    label_width: int = 0  # for Graphviz
    header: HeaderWidths | None = None  # these two are for the grid
    narrow_header: HeaderWidths | None = None


class Diagram(Struct, frozen=True, dict=True):
    boxes: tuple[DiagramBox, ...]
    edges: tuple[DiagramEdge, ...] = ()  # those into one box are in the order of its arguments
    outlines: tuple[DiagramOutline, ...] = ()  # a parent comes before its children
    legend: tuple[Size, ...] = ()
    is_backward: bool = False  # arrows point against the edges
    is_compact: bool = False
    is_model: bool = False
    direction: str = "down"
    has_narrow_labels: bool = False

    @cached_property
    def with_narrow_labels(self) -> "Diagram":
        if self.has_narrow_labels:
            return self
        edges = tuple(replace(edge, label=edge.narrow_label) for edge in self.edges)
        return replace(self, edges=edges, has_narrow_labels=True)

    @property
    def is_across(self) -> bool:
        return self.direction in ACROSS

    @cached_property
    def around(self) -> dict[int | None, tuple[int, ...]]:
        """Give for each outline itself and then those around it."""
        return outlines_around(outline.parent for outline in self.outlines)

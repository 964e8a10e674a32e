"""What a picture shows, and how large each part is, before anything has a position."""

import math
import textwrap
import unicodedata
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple, Self, get_args

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from ...graph.model import EdgeKind, NodeKind, Shape
from ...picture.text import printable
from ..folding.layer_kinds import LayerKind

# "alert" is about the backward pass, and "invalid" about a forward value.
Style = Literal[
    "title", "plain", "detail", "attr", "note", "alert", "invalid", "grad", "zero", "weight",
    "heading", "setting", "name",
]  # fmt: skip
BoxKind = Literal[NodeKind, "module"]
# "derived": made by a backward pass. "stacked": a closed repeat. "layer": it holds no modules. "sign": a
# circle with + or x in it. "only": another panel lacks it. "raised": an error in place of a result.
Variant = Literal[
    "quiet", "absent", "changed", "opaque", "derived", "stacked", "fault", "frozen", "highlight",
    "layer", "sign", "only", "differs", "raised", LayerKind,
]  # fmt: skip

# Sizes come from counting monospace cells, so a layout never depends on the build machine's fonts.
FONT_SIZE: dict[Style, int] = dict.fromkeys(get_args(Style), 12) | {"title": 13, "plain": 13}
LABEL_HEIGHT = 15
_CELL = 0.61  # in em: the common monospace fonts are 0.55 to 0.602
_PADDING_X, _PADDING_Y = 10, 6
_DOT = 8
_SPACE, _MARKER = 8, 10  # between the parts of a heading, and for the sign that a box opens
STACK_OFFSET = 4


def truncated(text: str, length: int) -> str:
    length = max(length, 3)
    return text if len(text) <= length else text[: length - 3] + "..."


def shape_text(shape: Shape, *, classic: bool = False) -> str:
    """As Python writes it, or as torchviz does."""
    sizes = ", ".join(map(str, shape))
    return f"({sizes})" if classic or len(shape) > 1 else f"({sizes},)" if shape else "scalar"


class Label(Struct, frozen=True):
    text: str
    style: Style

    def __post_init__(self) -> None:
        force_setattr(self, "text", printable(self.text))

    @property
    def width(self) -> int:
        return _width(self.text, self.style)


@lru_cache(maxsize=4096)
def _width(text: str, style: Style) -> int:
    wide = 0 if text.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return math.ceil((len(text) + wide) * _CELL * FONT_SIZE[style])


def text_size(lines: tuple[Label, ...]) -> tuple[int, int]:
    return max((line.width for line in lines), default=0), len(lines) * LABEL_HEIGHT


def wrapped(sentences: Iterable[str], width: float, least: int = 44) -> tuple[Label, ...]:
    """For under a picture of that width, in lines of at ``least`` so many characters."""
    columns = max(int(width / (_CELL * FONT_SIZE["detail"])), least)
    return tuple(Label(text, "detail") for text in textwrap.wrap(" ".join(sentences), columns))


class Heading(Struct, frozen=True):
    """What a box of a model picture begins with, on one line if there is room."""

    title: str
    setting: str = ""
    name: str = ""  # at the right


class PlacedLabel(NamedTuple):
    line: Label
    row: int
    x: int  # from the box's left. A name's is from its right


class Box(Struct, frozen=True, dict=True):
    kind: BoxKind
    labels: tuple[Label, ...]
    variants: tuple[Variant, ...] = ()
    tooltip: str = ""
    node: int | None = None  # in the graph
    outline: int | None = None
    # Only a "node" stands for part of the graph. A "duplicate" shows a node again beside one of its uses, a
    # "dot" is where a repeat's step begins, and a "key" is in the legend.
    role: Literal["node", "duplicate", "dot", "key"] = "node"
    rows: tuple[int, ...] = ()  # of the shown code that made it
    step: int | None = None  # when the backward pass had done with it
    inner_picture: int | None = None  # which of the figure's inner pictures it opens
    heading: Heading | None = None
    parameters: int = 0  # the main line takes the way with the most
    notes: tuple[int, ...] = ()  # their numbers

    def marked(self, is_highlighted: bool, notes: tuple[int, ...]) -> Self:
        variants = (
            (*self.variants, "highlight")
            if is_highlighted and "highlight" not in self.variants
            else self.variants
        )
        return replace(self, variants=variants, notes=self.notes + notes)

    @property
    def classes(self) -> tuple[str, ...]:
        """These and the other CSS classes are given without their "gradviz-"."""
        if self.role == "dot":
            return ("dot",)
        return self.role, self.kind if self.role == "node" else f"as-{self.kind}", *self.variants

    @cached_property
    def size(self) -> tuple[int, int]:
        if self.role == "dot":
            return _DOT, _DOT
        if self.heading:
            return self.size_within(math.inf)
        width, height = text_size(self.labels)
        stack = STACK_OFFSET if "stacked" in self.variants else 0
        return max(width + width % 2 + 2 * _PADDING_X, 56) + stack, height + 2 * _PADDING_Y + stack

    def texts(self, width: float) -> list[PlacedLabel]:
        """For a box with a heading. The setting, and then the name, go down a row if the width is short."""
        assert self.heading
        title, name = Label(self.heading.title, "heading"), Label(self.heading.name, "name")
        setting = Label(self.heading.setting, "setting" if self.kind in ("op", "module") else "detail")
        if self.role == "duplicate":
            title = Label(title.text, "detail")
        margin = _PADDING_X - 2 + (_MARKER if self.kind == "module" and "layer" not in self.variants else 0)
        room, left = width - _PADDING_X - margin, _PADDING_X

        def fits(*lines: Label) -> bool:
            return sum(line.width + _SPACE for line in lines if line.text) - _SPACE <= room

        after_title = left + title.width + _SPACE
        if fits(title, setting, name):
            places = (0, after_title), 0
        elif fits(title, setting):
            places = (0, after_title), 1
        elif fits(title, name) or not name.text:
            places = (1, left), 0
        else:
            places = (1, left), 1 if fits(setting, name) else 2
        found = [
            PlacedLabel(title, 0, left),
            PlacedLabel(setting, *places[0]),
            PlacedLabel(name, places[1], margin),
        ]
        found = [text for text in found if text.line.text]
        first = 1 + max((text.row for text in found), default=0)
        return found + [PlacedLabel(line, first + row, left) for row, line in enumerate(self.labels)]

    def size_within(self, most: float) -> tuple[int, int]:
        """As near to that width as wrapping gets it."""
        if "sign" in self.variants:
            return 24, 24
        texts = self.texts(most)
        ends = {text.row: text.x + text.line.width + _SPACE for text in texts if text.line.style != "name"}
        marker = _MARKER if self.kind == "module" and "layer" not in self.variants else 0
        widths = [end + _PADDING_X - _SPACE + marker * (not row) for row, end in ends.items()]
        widths += (ends.get(t.row, _PADDING_X) + t.line.width + t.x for t in texts if t.line.style == "name")
        rows = 1 + max((text.row for text in texts), default=0)
        return max(widths, default=0), 18 if self.role == "duplicate" else rows * LABEL_HEIGHT + 6

    @property
    def all_labels(self) -> tuple[Label, ...]:
        if not self.heading:
            return self.labels
        parts = self.heading.title, self.heading.setting, self.heading.name
        return Label(" ".join(filter(None, parts)), "setting"), *self.labels


class SceneEdge(Struct, frozen=True):
    tail: int
    head: int
    kind: Literal[EdgeKind, "loop"] = "flow"  # "loop": from the end of a step back to the dot at its start
    labels: tuple[Label, ...] = ()
    tooltip: str = ""
    constant: bool = False  # it brings an input that needs no gradient
    cut: bool = False  # no gradient crosses it
    dim: bool = False  # its gradient is zero
    original: int | None = None  # where an end is a duplicate, the box that it repeats
    is_only: bool = False  # another panel lacks it
    # These three are for model pictures.
    tensor: int | None = None  # edges that carry the same one share a line as far as they can
    may_touch: bool = False  # its boxes may be stacked, with no line between
    is_shape_only: bool = False  # its label may be left out for want of room


class Header(Struct, frozen=True):
    """What an outline of a model picture says, to either side of the line that comes in."""

    left: tuple[Label, ...]
    right: tuple[Label, ...]
    badge: Label | None = None
    narrow: "Header | None" = None  # for an outline that stands beside another

    @property
    def badge_width(self) -> int:
        return self.badge.width + 14 if self.badge else 0


class Outline(Struct, frozen=True):
    label: Label
    parent: int | None = None
    variants: tuple[Variant, ...] = ()
    header: Header | None = None
    notes: tuple[int, ...] = ()

    def marked(self, is_highlighted: bool, notes: tuple[int, ...]) -> Self:
        variants = (
            (*self.variants, "highlight")
            if is_highlighted and "highlight" not in self.variants
            else self.variants
        )
        return replace(self, variants=variants, notes=self.notes + notes)

    @property
    def classes(self) -> tuple[str, ...]:
        return "cluster", *self.variants


class Scene(Struct, frozen=True):
    boxes: tuple[Box, ...]
    edges: tuple[SceneEdge, ...]
    classic: bool = False
    outlines: tuple[Outline, ...] = ()
    backward: bool = False  # arrows point the way that gradients flow
    compact: bool = False
    is_model: bool = False
    is_unfolded: bool = False  # each box's ``node`` is one of the graph, and not of a folded graph
    legend: tuple[Box, ...] = ()
    footer: tuple[str, ...] = ()  # sentences for under the picture
    unshown: tuple[str, ...] = ()  # the patterns whose marks found no box

    @property
    def classes(self) -> tuple[str, ...]:
        return "graph", "classic" if self.classic else "", "model" if self.is_model else ""

    def classes_of(self, edge: SceneEdge) -> tuple[str, ...]:
        is_input = edge.kind == "flow" and self.boxes[edge.tail].kind == "input"
        is_input &= edge.constant or not self.is_model
        kind = "input" if is_input else "cut" if edge.cut else edge.kind
        return "edge", f"edge-{kind}" * (kind != "flow"), "edge-zero" * edge.dim, "edge-only" * edge.is_only

    def nesting(self) -> dict[int | None, tuple[int, ...]]:
        """For each outline, itself and then those around it."""
        around: dict[int | None, tuple[int, ...]] = {None: ()}
        for index, outline in enumerate(self.outlines):
            around[index] = index, *around[outline.parent]
        return around

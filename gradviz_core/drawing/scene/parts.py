"""What a picture shows, before anything has a position. All its text is final: nothing reads it to decide."""

from functools import cached_property
from typing import Literal, NamedTuple, Self, cast

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from ...graph.model import EdgeKind, NodeKind, Shape
from ..facts.asked import Places
from ..folding.layer_kinds import LayerKind
from ..measures import LETTER, STACK_OFFSET
from . import labels
from .arrangement import MARKER, BoxText, arranged, wraps_of
from .labels import Label, size_of

BoxKind = Literal[NodeKind, "module"]
# "derived": made by a backward pass. "stacked": a closed repeat. "layer": it holds no modules. "sign": a
# circle with + or x in it. "only": another panel lacks it. "raised": an error in place of a result.
Variant = Literal[
    "quiet", "absent", "changed", "opaque", "derived", "stacked", "fault", "frozen", "highlight",
    "layer", "filled", "sign", "formula", "only", "differs", "raised", LayerKind,
]  # fmt: skip

_PADDING_X, _PADDING_Y = 10, 6
_NARROWEST = 56
_DOT, _SIGN = 8, 24


def variants_where(holds: dict[Variant, bool]) -> tuple[Variant, ...]:
    return tuple(variant for variant, is_so in holds.items() if is_so)


def filled(kind: str | None) -> tuple[Variant, ...]:
    """Give the variants for the author's ``fill``, if there is one."""
    return (cast(Variant, kind), "filled") if kind else ()


class Heading(Struct, frozen=True):
    """What a box of a model picture begins with, in one row if there is room."""

    title: str
    setting: str = ""
    name: str = ""  # at the right

    def __post_init__(self) -> None:
        for part in self.__struct_fields__:
            force_setattr(self, part, labels.printable(getattr(self, part)))


class Detail(NamedTuple):
    """One row of a box's tooltip and card."""

    term: str
    value: str
    # What the script may do with it. It knows a fuller "module" or "name", and the player says the other two.
    role: Literal["", "module", "name", "got", "sent"] = ""


class Box(Struct, frozen=True, dict=True):
    kind: BoxKind
    labels: tuple[Label, ...]
    variants: tuple[Variant, ...] = ()
    details: tuple[Detail, ...] = ()
    heading: Heading | None = None
    node: int | None = None  # in the folded graph
    outline: int | None = None
    # Only a "node" stands for part of the graph. A "duplicate" shows a node again beside one of its uses, a
    # "dot" is where a repeat's step begins, and a "key" is in the legend.
    role: Literal["node", "duplicate", "dot", "key"] = "node"
    places: Places = Places()
    inner_picture: int | None = None  # which of the figure's inner pictures it opens
    notes: tuple[int, ...] = ()  # their numbers
    letters: str = ""  # of the insets that show what it holds
    has_spare_name: bool = False  # so that it is left out if it would need a row of its own
    set_width: int = 0  # if given, its text is set in centred lines, for a box that wide
    equations: int = 0  # in a figure of formulas. The first is its heading, and each other has two labels
    # What later stages need to know of it.
    parameters: int = 0
    title_name: str = ""  # the name in the graph that its title writes out in full
    own_name: str = ""  # the author's, if it says more than a number does
    variables: tuple[str, ...] = ()  # that are written on it
    called: tuple[str, ...] = ()  # the author's own names for it, as Find and links take them
    is_detached: bool = False
    spelled: Heading | None = None  # of a sign, for when it can't be a circle

    def marked(self, is_highlighted: bool, notes: tuple[int, ...]) -> Self:
        return replace(self, variants=_highlighted(self.variants, is_highlighted), notes=self.notes + notes)

    def spelled_out(self) -> Self:
        """Give a sign as a box with the name of its operation, and any other box as it is."""
        if not self.spelled:
            return self
        variants = tuple(variant for variant in self.variants if variant != "sign")
        return replace(self, variants=variants, heading=self.spelled, spelled=None)

    @property
    def computes(self) -> bool:
        return self.kind in ("op", "module")

    @property
    def classes(self) -> tuple[str, ...]:
        """Give its CSS classes, which like all the others come without their "gradviz-"."""
        if self.role == "dot":
            return ("dot",)
        return self.role, self.kind if self.role == "node" else f"as-{self.kind}", *self.variants

    @cached_property
    def size(self) -> tuple[int, int]:
        """Give its size when nothing is wrapped."""
        if self.role == "dot":
            return _DOT, _DOT
        if "sign" in self.variants:
            return _SIGN, _SIGN
        if self.heading:
            return arranged(self.text, self.set_width).size if self.set_width else self.wraps[0][1]
        width, height = size_of(self.labels)
        stack = STACK_OFFSET if "stacked" in self.variants else 0
        return max(width + width % 2 + 2 * _PADDING_X, _NARROWEST) + stack, height + 2 * _PADDING_Y + stack

    @property
    def wraps(self) -> tuple[tuple[int, tuple[int, int]], ...]:
        """Give each width at which its heading wraps less, with its size from there on.

        The widest is first.
        """
        return (
            wraps_of(self.text) if self.heading and "sign" not in self.variants and not self.set_width else ()
        )

    @cached_property
    def text(self) -> BoxText:
        """Give the text of a box that has a heading."""
        assert self.heading
        title = Label(self.heading.title, "detail" if self.role == "duplicate" else "heading")
        setting = Label(self.heading.setting, "setting" if self.computes else "detail")
        opens = self.kind == "module" and "layer" not in self.variants
        return BoxText(
            (title, setting, Label(self.heading.name, "name"), *self.labels),
            marker=len(self.letters) * (LETTER + 2) or (MARKER if opens else 0),
            is_tag=self.role == "duplicate",
            is_centred=self.set_width > 0,
            formula=int(bool(setting.text)) if "formula" in self.variants else None,
            has_spare_name=self.has_spare_name,
            equations=self.equations,
        )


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
    is_highlighted: bool = False
    # The rest are for model pictures.
    part: str = ""  # the variable of what it carries, if that is one of several results of its tail
    tensor: int | None = None  # edges that carry the same one run together as far as they can
    shapes: tuple[Shape, ...] = ()  # of what it carries
    begins: tuple[int, ...] = ()  # the outlines of the stacks in which it stands for each step's own input
    is_reshaped: bool = False  # on its way
    is_bundle: bool = False  # it carries several tensors
    may_touch: bool = False  # its boxes may be stacked, with nothing between
    is_shape_only: bool = False  # its label says only what it carries


class Header(Struct, frozen=True):
    """What an outline of a model picture says, to either side of the edge that comes in."""

    left: tuple[Label, ...]
    right: tuple[Label, ...]
    badge: Label | None = None


class Outline(Struct, frozen=True):
    label: Label
    parent: int | None = None
    variants: tuple[Variant, ...] = ()
    header: Header | None = None
    narrow_header: Header | None = None  # for when it stands beside another
    notes: tuple[int, ...] = ()
    details: tuple[Detail, ...] = ()
    called: tuple[str, ...] = ()  # as of a box

    def marked(self, is_highlighted: bool, notes: tuple[int, ...]) -> Self:
        return replace(self, variants=_highlighted(self.variants, is_highlighted), notes=self.notes + notes)

    @property
    def classes(self) -> tuple[str, ...]:
        return "cluster", *self.variants


class Sentence(NamedTuple):
    text: str
    is_total: bool = False  # so each panel of a comparison has its own, even if they are equal


class Title(NamedTuple):
    """What stands over a picture."""

    text: str
    numbers: tuple[str, ...] = ()


class InsetFrame(NamedTuple):
    """What stands around an inset."""

    letter: str
    name: str
    counts: str
    remarks: tuple[str, ...]
    path: str
    class_name: str = ""  # if the name is the author's own
    variants: tuple[Variant, ...] = ()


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
    title: Title | None = None
    footer: tuple[Sentence, ...] = ()
    unshown: tuple[str, ...] = ()  # the patterns whose marks have no box

    @property
    def classes(self) -> tuple[str, ...]:
        return "graph", "classic" if self.classic else "", "model" if self.is_model else ""

    def classes_of(self, edge: SceneEdge) -> tuple[str, ...]:
        classes = ["edge"]
        if (
            edge.kind == "flow"
            and self.boxes[edge.tail].kind == "input"
            and (edge.constant or not self.is_model)
        ):
            classes.append("edge-input")
        elif edge.cut:
            classes.append("edge-cut")
        elif edge.kind != "flow":
            classes.append(f"edge-{edge.kind}")
        if edge.dim:
            classes.append("edge-zero")
        if edge.is_only:
            classes.append("edge-only")
        if edge.is_highlighted:
            classes.append("edge-highlight")
        return tuple(classes)


def _highlighted(variants: tuple[Variant, ...], is_highlighted: bool) -> tuple[Variant, ...]:
    return (*variants, "highlight") if is_highlighted and "highlight" not in variants else variants

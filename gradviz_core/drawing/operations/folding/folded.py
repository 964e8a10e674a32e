"""The folded graph of an operation picture: each node is a box that holds nodes of the full graph."""

from msgspec import Struct

from ....graph.model import Edge, Graph, Node
from ...folding.regions import Steps
from ...folding.spans import SpanKind

Nodes = tuple[int, ...]


class RegionFacts(Struct, frozen=True):
    """What a box lists, or an outline encloses."""

    fold: SpanKind
    name: str = ""  # of a module, from the outline around it. For several: "layer.0-11"
    kind: str = ""  # its class
    gradient: int = 0
    count: int = 1
    exact: bool = True  # the steps have the same shapes
    shared: bool = False  # and use the same weights
    contents: tuple["RegionFacts", ...] = ()  # of a step
    node: int | None = None  # of a unit


class FoldedItem(Struct, frozen=True):
    facts: RegionFacts
    # Its nodes, the one that gives its result last: for each step of the open repeats around it.
    steps: tuple[Nodes, ...]
    within: RegionFacts | None = None  # a module that would outline this box alone
    calls: tuple[tuple[int, ...], ...] = ()  # for each step, the outermost module calls that it holds


class FoldedNode(Node, frozen=True):
    """A box. As a ``Node`` it is its last member."""

    items: tuple[FoldedItem, ...] = ()  # several for a straight run
    outline: int | None = None

    @property
    def members(self) -> list[int]:
        return [index for item in self.items for step in item.steps for index in step]

    @property
    def is_plain(self) -> bool:
        """Say whether it is one operation or tensor, at most with its leaves."""
        return len(self.items) == 1 and self.items[0].facts.fold == "unit"


class FoldedEdge(Edge, frozen=True):
    """All the edges between two boxes. As an ``Edge`` it is the last of them."""

    members: tuple[Edge, ...] = ()
    tied: bool = False  # from the box that holds a tensor to another that uses it too
    loop: int | None = None  # it leads to a later step of the repeat with this outline
    leaves: Steps | None = None
    enters: Steps | None = None


class FoldedOutline(Struct, frozen=True):
    facts: RegionFacts
    parent: int | None = None
    calls: tuple[int, ...] = ()


class Folded(Struct, frozen=True, kw_only=True):
    nodes: tuple[FoldedNode, ...]
    edges: tuple[FoldedEdge, ...] = ()
    outlines: tuple[FoldedOutline, ...] = ()  # a parent comes before its children
    full: Graph
    is_whole: bool = False  # every node that shows has a box to itself, and no edges are bundled

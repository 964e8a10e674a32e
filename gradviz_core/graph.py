"""An autograd graph as plain data: the only thing that crosses from a worker."""

from dataclasses import dataclass
from typing import Literal

MAX_NODES = 1_000_000

# A string stands for a symbolic size, such as the ragged dimension of a nested tensor.
Shape = tuple[int | str, ...]

NodeKind = Literal["op", "leaf", "output", "base", "saved"]
EdgeKind = Literal["flow", "saved", "view"]
# "unsure": written to in place, and torch won't say whether that was before or after it was saved.
SavedState = Literal["kept", "freed", "changed", "unsure", "hooked"]
Mark = Literal[
    "output",  # a leaf that is an output as well
    "parameter",  # a leaf that is an nn.Parameter
    "no-graph",  # an output that autograd knows nothing about
    "custom",  # a torch.autograd.Function
    "checkpoint",  # these three hide other operations
    "compiled",
    "in-place",
]
# What the version of torch that made the graph could not report.
Gap = Literal["shapes", "saved"]


@dataclass(frozen=True)
class Node:
    """An operation or a tensor. A tensor is one node, however many roles it has."""

    kind: NodeKind
    name: str = ""
    shape: Shape | None = None
    attrs: tuple[tuple[str, str], ...] = ()
    marks: tuple[Mark, ...] = ()
    call: int | None = None  # the innermost one that made this operation
    order: int | None = None  # operations ran in this order


@dataclass(frozen=True)
class Edge:
    """Joins two nodes, by their index, in the direction of the forward pass.

    A ``flow`` edge carries a value, a ``view`` edge runs from a base to its view, and a ``saved`` edge
    runs from a tensor to the operation that saved it.
    """

    tail: int
    head: int
    kind: EdgeKind = "flow"
    shape: Shape | None = None
    output_nr: int | None = None  # only where the tail has several results
    slot: str = ""  # what the operation calls the tensor that it saved
    state: SavedState = "kept"
    own: bool = False  # the saved tensor is the operation's own result


@dataclass(frozen=True)
class Call:
    """One call of a module. A module that is called twice has two."""

    name: str  # as in "net.layer1.0", and empty if nothing holds the module
    kind: str = ""  # the class
    caller: int | None = None  # always earlier in the table
    # 1 for the operations that create_graph=True made to differentiate the call, 2 for their gradient, and
    # so on. With no name and no class, it is the backward pass as a whole.
    gradient: int = 0


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...] = ()
    gaps: tuple[Gap, ...] = ()
    calls: tuple[Call, ...] | None = None  # None: nobody watched the code run

"""What the observers saw of the forward pass.

Each event points at those that led to it, and nothing lists them all. So whatever no live tensor or recent
node came from is freed as the code runs.
"""

import itertools
import weakref
from collections.abc import Callable
from types import CodeType

import torch
from msgspec import Struct, field

from ...graph.model import CallKind, Cut, Derivative, ModuleSetup, Oddity, Shape
from .names import Names

next_order = itertools.count().__next__
Region = tuple[range, ...]  # of a tensor, along its first dimensions
# Where each frame stood, from the innermost one that is watched to the one that made a call.
Frames = tuple[tuple[CodeType, int], ...]


class TensorIdentity(Struct, eq=False):
    ref: Callable[[], torch.Tensor | None]  # a tensor has one weak reference, so this tells it from others
    address: int
    name: str = ""  # when it was last used
    version: int = 0  # at which a view's grad_fn was up to date
    origin: "DetachedFrom | None" = None  # of a detached tensor
    seen: "SeenTensor | None" = None  # since its last change
    base: "TensorIdentity | None" = None  # of a view of all of it, which lends its name

    def best_name(self, names: Names) -> str:
        tensor = self.ref()
        name = (names.of(tensor) if tensor is not None else "") or self.name
        return name or (self.base.best_name(names) if self.base else "")


class DetachedFrom(Struct, frozen=True):
    """The tensor that another was detached from."""

    identity: TensorIdentity
    result: tuple[float, int] | None  # the number of its node, and its output_nr
    is_parameter: bool  # then its address tells it, even once we have let go of it


class SeenTensor(Struct, eq=False):
    """A tensor between two changes in place."""

    identity: TensorIdentity
    shape: Shape | None
    dtype: torch.dtype
    requires_grad: bool
    is_parameter: bool
    is_data: bool  # no module and nothing that requires grad is in its history
    maker: "SeenCall | None" = None
    cut: Cut = ""
    tangent_learns: bool = False  # it carries a tangent of forward mode that requires grad
    name: str = ""  # its variable when a model took it or, if it is data, when it was last assigned
    variables: tuple[str, ...] = ()  # all that it was assigned to
    written: Region | None = None  # all that its maker changed of that call's first input
    missed: bool = False  # a module may have made it during a pause
    passed_through: "SeenModuleCall | None" = None  # an outermost one that gave it back unchanged
    place: int | None = None  # in the sequence that its maker gave


class SeenCall(Struct, eq=False):
    """One call of a torch function, a custom Function or compiled code."""

    name: str
    inputs: list[SeenTensor]
    module_call: "SeenModuleCall | None"
    line: "SeenLine | None"
    inside: "SeenCall | None"
    passes: int  # how many backward passes came before it
    checkpoint: "weakref.ref[object] | None" = None  # a non-reentrant one that it ran in
    kind: CallKind = ""
    no_grads: int = 0  # of a checkpoint: how many of the author's no_grad() are open inside it
    variables: tuple[str, ...] = ()  # of its results
    arguments: str | None = None
    frames: Frames = ()
    is_causal: bool = False
    oddity: Oddity = ""
    derivatives: tuple[Derivative, ...] | None = None
    order: int = field(default_factory=next_order)


class SeenProduct(Struct, frozen=True, gc=False):
    """A call that may hold products. It points at no event, so a list of these keeps no history alive."""

    order: int  # that of its call
    name: str
    arguments: str | None
    inputs: tuple[Shape | None, ...]
    result: Shape | None
    oddity: Oddity


class ModuleState(Struct, frozen=True, eq=False):
    """A module as a call left it. Calls share one until the module changes."""

    setup: ModuleSetup
    parameters: list[SeenTensor]
    paths: dict[TensorIdentity, str]  # of its parameters and buffers, unless it only ran inside its owner
    arguments: tuple[str, ...]  # the names of forward()'s positional ones


class SeenModuleCall(Struct, eq=False):
    caller: "SeenModuleCall | None"
    module: "weakref.ref[torch.nn.Module] | None"  # None: a backward pass that makes a graph
    kind: str = ""
    owner: "SeenModuleCall | None" = None  # the nearest caller that has the module among its own
    path: str = ""  # within the owner
    gradient: int = 0
    state: ModuleState | None = None
    # Each with its position or keyword, then the way to it inside that argument.
    inputs: list[tuple[tuple[int | str, ...], SeenTensor]] = field(default_factory=list)
    numbers: list[tuple[int | str, str]] = field(default_factory=list)  # a model's, each with its type
    outputs: list[SeenTensor] = field(default_factory=list)
    gives_tensors: bool = False  # its result is a tensor, or a tuple of nothing else
    passing: "list[SeenModuleCall]" = field(default_factory=list)  # its calls that gave an input back
    called: dict[str, None] = field(default_factory=dict)  # the paths of those that it is the owner of
    products: list[SeenProduct] = field(default_factory=list)  # with those of the calls that have left it
    line: "SeenLine | None" = None
    frames: Frames = ()
    order: int = field(default_factory=next_order)


class SeenFunction(Struct, eq=False):
    """One frame of the author's."""

    code: CodeType
    caller: "SeenLine | None"
    module_call: SeenModuleCall | None
    site: int  # a hash of the lines that led here
    line_at_start: int = 0  # if it was running when the recording began


class SeenLine(Struct, eq=False):
    function: SeenFunction
    number: int
    turn: int  # how often the frame had jumped back, as a loop does

    @property
    def site(self) -> int:
        """Give a number that is equal whenever the same line is reached by the same calls."""
        return self.function.site + self.number

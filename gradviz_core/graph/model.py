"""An autograd graph as plain data: the only thing that crosses from a worker."""

import sys
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

MAX_NODES = 1_000_000
MOST_PANELS = 3

Natural = Annotated[int, Meta(ge=0, le=2**63 - 1)]
# A string stands for a symbolic size, such as the ragged dimension of a nested tensor.
Shape = tuple[Natural | str, ...]

NodeKind = Literal["op", "leaf", "output", "base", "saved", "input"]
EdgeKind = Literal["flow", "saved", "view", "detach"]
# "unsure": written to in place, and torch won't say whether that was before or after it was saved.
SavedState = Literal["kept", "freed", "changed", "unsure", "hooked"]
Mark = Literal[
    "output",  # a leaf that is an output as well
    "parameter",  # an nn.Parameter, frozen or not
    "no-graph",  # an output that autograd knows nothing about
    "custom",  # a torch.autograd.Function
    "checkpoint",  # these three hide other operations
    "compiled",
    "in-place",
    "detached",  # an input that detach() or .data gave
    "first-nan",  # the first operation of the backward pass to turn finite gradients into a NaN or infinity
    "first-nan-value",  # the same for the forward values
    # The operation at which the backward pass raised its error. Or a call that failed, and its result.
    "raised",
    "more-inputs",  # the call that ended in this operation had inputs that fit none of its nodes for certain
    "frozen",  # only in drawing: stands for a module call that is not in the autograd graph
]
# What the version of torch could not report. "forward": part of the forward pass was not recorded.
Gap = Literal["shapes", "saved", "forward"]
# Why no gradient goes back through a tensor.
Cut = Literal["", "frozen", "detach", "no_grad", "integer", "not-differentiable", "constant"]
# Of a tensor whose history is not recorded. "earlier": an earlier training step computed it.
Role = Literal["", "input", "parameter", "buffer", "constant", "earlier"]
# Of a custom Function. A "checkpoint" is torch's reentrant one, with a cut at each tensor inside it that its
# second run will have one at.
CallKind = Literal["", "function", "checkpoint"]
# Why a call's name and shapes don't tell its products. "foreign": an operator that a library registered with
# torch. "sparse": so is one of its tensors. "mapped": it ran under vmap, so its shapes have more dimensions.
Oddity = Literal["", "foreign", "sparse", "mapped"]
Recorded = Literal["inputs", "values", "grads", "flags", "memory"]
Fault = Literal["", "nan", "inf"]
# Where gradients came from: the code's own backward pass, one of ours, or the leaves' .grad.
GradSource = Literal["", "snippet", "ours", "grad-attribute"]
# Which passes the leaves' .grad is the sum of. "some": the drawn one and others, but not all.
AddedUp = Literal["", "some", "all"]
NoFigure = Literal["", "no example", "no graph", "failed", "missing"]


class Data(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """The annotations of its fields are the stored format, and what a file is checked against.

    Its parts refer to each other by index, so there is no cycle for the garbage collector to look for.
    """


class Summary(Data, frozen=True):
    """A value or a gradient, in a few characters."""

    text: str
    whole: bool = False  # the text is the entire value
    # The L2 norm, or None where it is not finite or not known.
    norm: Annotated[float, Meta(ge=0, le=sys.float_info.max)] | None = None
    fault: Fault = ""  # an infinite value is none if it leads only to finite results, as in a mask


class Flags(Data, frozen=True):
    requires_grad: bool
    is_leaf: bool
    retains_grad: bool
    has_grad: bool
    dtype: str  # as in "float32"
    device: str


class Storage(Data, frozen=True):
    """Memory that saved tensors keep alive. Views share one."""

    size: Natural  # in bytes
    parameter: bool = False
    is_counted_outside: bool = False  # only in drawing: an operation outside the excerpt saved it first


class SourceLine(Data, frozen=True):
    text: str
    file: str = ""  # a base name, and empty for a block's body
    function: str = ""
    # From 0, in the code that is shown, after any module's. A worker gives ``later`` instead.
    row: Natural | None = None
    twins: Natural = 0  # of a statement: how many before it in its function have the same text
    later: Natural | None = None  # of a statement that the graph's own block shows: how many follow it there
    height: Natural = 1  # only in drawing: the rows that it takes

    @property
    def has_several_statements(self) -> bool:
        """Say whether the line holds several statements.

        Those are recorded as one, so their variables can't be told apart.
        """
        return ";" in self.text.partition("#")[0]


class Flops(Data, frozen=True):
    """The cost of some products. Only drawing has these."""

    total: Natural = 0
    uncounted: tuple[str, ...] = ()  # the operations that may hold more, so that the total is a lower bound
    nodes: Annotated[int, Meta(ge=1)] = 1  # that share it, as those of one forward call may


class Node(Data, frozen=True):
    """An operation or a tensor. A tensor is one node, however many roles it has."""

    kind: NodeKind
    name: str = ""
    shape: Shape | None = None
    attrs: tuple[tuple[str, str], ...] = ()
    marks: tuple[Mark, ...] = ()
    call: Natural | None = None  # the innermost module call that made this operation
    order: Natural | None = None  # operations ran in this order
    line: Natural | None = None  # the author's innermost line that was running when this operation was made
    values: tuple[Summary | None, ...] = ()  # one for each result of an operation, or one for a tensor
    variables: tuple[str, ...] = ()  # what each result of an operation was bound to
    flags: Flags | None = None  # on an operation, those of its one result while a variable holds it
    grad: Summary | None = None  # the total that reached a leaf, or an operation with one result
    held: Summary | None = None  # a leaf's .grad, where that is not what the drawn pass gave it
    step: Natural | None = None  # the backward pass ran the operations in this order
    origin: str = ""  # what a detached input was detached from, where no edge says so
    forward_call: Natural | None = None  # the forward call that made this operation
    parameter: Natural | None = None  # the parameter that this leaf is
    factors: tuple[tuple[str, Summary], ...] = ()  # the values that the rules of the edges into it name
    flops: Flops | None = None  # only in drawing: those of its forward call


class Edge(Data, frozen=True):
    """An arrow between two nodes, by their index, in the direction of the forward pass.

    A ``flow`` edge carries a value, a ``view`` edge runs from a base to its view, and a ``saved`` edge
    runs from a tensor to the operation that saved it. A ``detach`` edge runs from a tensor, or from the
    operation that gave it, to the input that was detached from it.
    """

    tail: Natural
    head: Natural
    kind: EdgeKind = "flow"
    shape: Shape | None = None
    output_nr: Natural | None = None  # only where the tail has several results
    slot: str = ""  # what the operation calls the tensor that it saved
    state: SavedState = "kept"
    own: bool = False  # the saved tensor is the operation's own result
    storage: Natural | None = None  # of the saved tensor
    grad: Summary | None = None  # the gradient that crossed a flow edge
    place: Natural | None = None  # of an input: how many of the operation's other edges are earlier arguments
    cut: Cut = ""  # only in drawing: on the edges of a frozen node
    rule: str = ""  # the checked formula that gave its gradient from the head's, as in "grad * other"
    carried: bool | None = None  # whether a custom Function sends a gradient along it. None: not known
    returned: bool | None = None  # the same with no backward pass, where the source of its backward() tells
    for_result: Natural | None = None  # of an operation on a list, the only result that depends on it


class Call(Data, frozen=True):
    """One call of a module. A module that is called twice has two."""

    name: str  # as in "net.layer1.0", and empty if nothing holds the module
    kind: str = ""  # the class
    caller: Natural | None = None  # always earlier in the table
    # 1 for the operations that create_graph=True made to differentiate the call, 2 for their gradient, and
    # so on. With no name and no class, it is the backward pass as a whole.
    gradient: Natural = 0
    parameters: tuple[Natural, ...] = ()  # the module's own and its submodules', used or not
    module: Natural | None = None  # these three point into the forward pass
    inputs: tuple[tuple[str, Natural], ...] = ()  # each with the name of its argument, if that is known
    outputs: tuple[Natural, ...] = ()
    idle: tuple[str, ...] = ()  # the paths of its modules that ran, and had no part in the result


class Parameter(Data, frozen=True):
    name: str  # the path of the module that owns it, then its own name
    shape: Shape | None = None
    frozen: bool = False


class ModuleSetup(Data, frozen=True):
    """How a module was set up. Equal layers share one."""

    description: str = ""  # its extra_repr()
    settings: tuple[tuple[str, str], ...] = ()  # such as ("stride", "(2, 2)")
    defined_in: str = ""  # the Python module of its class, as in "torchvision.models.resnet"


class ForwardTensor(Data, frozen=True):
    """A tensor as one call gave it. A change in place makes another. Or a number that a model took."""

    shape: Shape | None = None
    dtype: str = ""
    requires_grad: bool = False
    maker: Natural | None = None  # a forward call. Without one, it has a role
    role: Role = ""
    name: str = ""
    cut: Cut = ""  # only if the gradient stops at this very tensor, and not further back
    parameter: Natural | None = None
    node: Natural | None = None  # the leaf, input or output that it is
    variables: tuple[str, ...] = ()  # that a call's result was seen in
    library_variables: tuple[str, ...] = ()  # that a library's code assigned it to, the innermost first
    place: Natural | None = None  # among its maker's results, if that gave a sequence of them


class Derivative(Data, frozen=True):
    """A node that may hold products, as a call of grad() or backward() ran it."""

    name: str  # as in "MmBackward0"
    received: Shape | None = None  # of the gradient of its first result
    sent: tuple[Shape | None, ...] = ()  # of the gradient that it computed for each input, if it did
    function: str = ""  # the forward call that made it
    arguments: str | None = None  # these two are that call's, for a convolution
    inputs: tuple[Shape | None, ...] = ()
    is_opaque: bool = False  # more ran than its name and its shapes tell
    times: Natural = 1


class ForwardCall(Data, frozen=True):
    """One call of a torch function or a custom Function, such as F.cross_entropy, with or without nodes."""

    name: str
    inputs: tuple[Natural, ...] = ()  # each made by an earlier call, if by any
    call: Natural | None = None  # of the innermost module
    statement: Natural | None = None
    inside: Natural | None = None  # the custom Function or compiled function that made this call
    checkpoint: Natural | None = None  # equal for the calls in one non-reentrant checkpoint
    kind: CallKind = ""
    unused: tuple[str, ...] = ()  # the variables of its results that led to no output
    # As in "t0, -1, keepdim=True", where t0 is the first of its inputs. graph/arguments.py reads it.
    arguments: str | None = None
    library_function: Natural | None = None  # the outermost one around it that calls no module
    is_causal: bool = False  # its mask, or the result of a softmax, gives no weight to a later position
    oddity: Oddity = ""
    derivatives: tuple[Derivative, ...] | None = None  # of a grad() or a backward() that was watched
    library_loss: str = ""  # a public function around it, inside its library function, that is called a loss
    flops: Flops | None = None  # only in drawing


class IdleCall(Data, frozen=True):
    """A forward call that may hold products, and that ran inside a module but led to no output."""

    name: str
    call: Natural  # of the innermost module that did lead to one
    arguments: str | None = None
    inputs: tuple[Shape | None, ...] = ()
    result: Shape | None = None  # the first
    oddity: Oddity = ""


class Statement(Data, frozen=True):
    """One run of one of the author's statements."""

    line: Natural | None = None  # its first line
    variables: tuple[str, ...] = ()  # the variables that it assigns
    function: Natural | None = None


class FunctionCall(Data, frozen=True):
    """One call of a function of the author's. That may be a module's forward()."""

    name: str
    statement: Natural | None = None  # the statement that called it
    call: Natural | None = None  # of the innermost module around it


class ForwardPass(Data, frozen=True):
    """Everything on the way from the inputs to the outputs, whether autograd saw it or not."""

    calls: tuple[ForwardCall, ...] = ()  # in the order in which they ended
    tensors: tuple[ForwardTensor, ...] = ()
    statements: tuple[Statement, ...] = ()
    functions: tuple[FunctionCall, ...] = ()
    modules: tuple[ModuleSetup, ...] = ()
    library_functions: tuple[str, ...] = ()  # one for each call of one, as in "Normal.log_prob"
    idle: tuple[IdleCall, ...] = ()


class Name(Data, frozen=True):
    """A variable, or the path of a module or a weight, that no node or call already has as its name."""

    name: str
    node: Natural | None = None  # the operation or leaf that gave its tensor, if that is in the graph
    calls: tuple[Natural, ...] = ()  # of its module, or of the modules in a list
    parameter: Natural | None = None
    is_module: bool = False
    requires_grad: bool = False  # of a module: one of its weights does


class Graph(Data, frozen=True, forbid_unknown_fields=False):
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...] = ()
    gaps: tuple[Gap, ...] = ()
    calls: tuple[Call, ...] | None = None  # None: nobody watched the code run
    recorded: tuple[Recorded, ...] = ()
    storages: tuple[Storage, ...] = ()
    lines: tuple[SourceLine, ...] = ()
    backward: GradSource = ""
    seed: str = ""  # what seeded an output that is not a scalar, such as "ones"
    other_passes: bool = False  # other calls of backward() reached these leaves too
    added_up: AddedUp = ""
    hooks: bool = False  # the code gave tensors of this graph hooks, which can change a gradient on its way
    backward_error: str = ""  # why the backward pass stopped short
    no_gradients: str = ""  # why they are left out. It completes "A backward pass of ours ..."
    # The names of the leaves that backward passes inside custom Functions reached. None: no such pass ran.
    reached_inside: tuple[str, ...] | None = None
    hidden_bytes: Natural = 0  # only in drawing: what the operations that "hide" took out keep for backward
    parameters: tuple[Parameter, ...] = ()
    forward: ForwardPass | None = None
    names: tuple[Name, ...] = ()
    error: str = ""  # what the code raised, as its "raises" option said it would
    is_documented: bool = False  # It is a call of an object in API docs, whose readers ask what it computes.
    title: str = ""  # of its panel in a comparison
    others: tuple["Graph", ...] = ()  # the graphs that it is compared with

    @property
    def panels(self) -> tuple["Graph", ...]:
        return (replace(self, others=()), *self.others) if self.others else (self,)


class ExampleGraph(Graph, frozen=True):
    """The graph of a docstring's example, or a stand-in that says why it has no figure.

    These fields are read from the stored text. A ``Graph`` that is loaded from it passes over them.
    """

    remark: str = ""
    repeats_name: bool = False  # Its model picture would be one box with the object's own name.
    taken: tuple[str, ...] = ()  # the names in "autodoc_arguments" that the object's signatures have
    missing: tuple[str, ...] = ()  # and those that it lacks
    no_figure: NoFigure = ""  # The remark says why.
    line: str = ""  # the line of the example at which it failed
    message: str = ""  # the name under which this machine keeps the error's message, which may be private
    may_pass: bool = False  # The error may be the machine's.

"""Putting the forward pass on a walked graph: its module calls, parameters, torch calls and tensors."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from msgspec.structs import replace

from ...graph.model import (
    Call,
    ForwardCall,
    ForwardPass,
    ForwardTensor,
    Graph,
    IdleCall,
    ModuleSetup,
    Parameter,
    Role,
)
from ..observers.events import ModuleState, SeenCall, SeenModuleCall, SeenTensor, TensorIdentity
from ..observers.recorder import Recorder
from ..pytorch.containers import spell
from .add_statements import Statements
from .history import History
from .library_code import LibraryCode
from .walk import Walk

_OPERATORS = {
    "rsub": "sub",
    "rdiv": "div",
    "rpow": "pow",
    "rmatmul": "matmul",
    "rmod": "remainder",
    "rfloordiv": "floordiv",
}


def with_forward(
    graph: Graph, walk: Walk, history: History, recorder: Recorder, inputs: Mapping[TensorIdentity, int]
) -> Graph:
    """Give the graph with its forward pass. ``inputs`` are the nodes that show-inputs has added."""
    tables = _Tables(walk, history)
    statements = Statements(recorder.lines, tables.module_calls, recorder.timeline.line)
    nodes = list(graph.nodes)
    for fn, index in walk.in_order:
        if moment := history.moments.get(fn):
            nodes[index] = replace(
                nodes[index],
                call=tables.module_calls.get(moment.module_call),
                line=statements.line(moment.line),
                forward_call=tables.calls.get(moment.call),
            )
    calls = tuple(map(tables.module_call, history.module_calls))

    # A leaf has been alive since its use, so its address has been its own.
    leaves = {id(tensor): index for index, tensor in walk.tensors.items() if nodes[index].kind == "leaf"}
    tensors = []
    for seen in history.makers:
        identity = seen.identity
        leaf = leaves.get(identity.address) if seen.requires_grad and tables.may_be_leaf(seen) else None
        node = history.outputs.get(seen, inputs.get(identity, leaf))
        tensor = tables.tensor(seen, node)
        tensors.append(tensor)
        if leaf is not None:
            nodes[leaf] = replace(
                nodes[leaf], name=nodes[leaf].name or tensor.name, parameter=tensor.parameter
            )
    # A tensor that was computed before the recording may lead back to a parameter that no call here took.
    for address, number in tables.living_parameters():
        if (leaf := leaves.get(address)) is not None and nodes[leaf].parameter is None:
            nodes[leaf] = replace(nodes[leaf], parameter=number)
    checkpoints: dict[int, int] = {}  # by the id of a weak reference, which outlives what it refers to
    used = {(call, name) for seen, call in history.makers.items() for name in seen.variables}
    forward_calls = tuple(
        ForwardCall(
            _plain_name(call.name),
            tuple(map(tables.tensors.__getitem__, call.inputs)),
            tables.module_calls.get(call.module_call),
            statements.statement(call.line),
            tables.calls.get(call.inside),
            checkpoints.setdefault(id(call.checkpoint), len(checkpoints)) if call.checkpoint else None,
            call.kind,
            tuple(name for name in call.variables if (call, name) not in used),
            call.arguments,
            tables.library.function_of.get(call),
            call.is_causal,
            oddity=call.oddity,
            derivatives=call.derivatives,
            library_loss=tables.library.loss_of.get(call, ""),
        )
        for call in history.calls
    )
    forward = ForwardPass(
        forward_calls,
        (*tensors, *tables.numbers),
        tuple(statements.statements),
        tuple(statements.functions),
        tuple(tables.modules),
        tuple(tables.library.functions),
        idle=_idle_calls(history),
    )
    return replace(
        graph,
        nodes=tuple(nodes),
        calls=calls,
        lines=tuple(statements.lines),
        parameters=tuple(tables.parameters),
        forward=forward,
    )


def _idle_calls(history: History) -> tuple[IdleCall, ...]:
    """Give the products that the modules ran, and that led to no output."""
    placed, idle = {call.order for call in history.calls}, {}
    for number, module_call in reversed(list(enumerate(history.module_calls))):  # the inner ones first
        for seen in module_call.products:
            if seen.order not in placed:
                placed.add(seen.order)
                name = _plain_name(seen.name)
                idle[seen.order] = IdleCall(
                    name, number, seen.arguments, seen.inputs, seen.result, seen.oddity
                )
    return tuple(idle[order] for order in sorted(idle))


def _argument_name(state: ModuleState, key: int | str) -> str:
    if isinstance(key, str):
        return key
    return state.arguments[key] if key < len(state.arguments) else ""


@lru_cache(maxsize=1024)
def _plain_name(name: str) -> str:
    name = name.partition(".")[0]  # an operator's overload
    name = name[2:-2] if name.startswith("__") and name.endswith("__") else name
    return _OPERATORS.get(name, name)


class _Tables:
    def __init__(self, walk: Walk, history: History) -> None:
        self._names, self._history = walk.names, history
        self.library = LibraryCode(history)
        self.calls: dict[SeenCall | None, int] = {call: index for index, call in enumerate(history.calls)}
        self.module_calls: dict[SeenModuleCall | None, int] = {
            call: index for index, call in enumerate(history.module_calls)
        }
        self.tensors = {seen: index for index, seen in enumerate(history.makers)}
        self.numbers: list[ForwardTensor] = []  # which follow the tensors in their table
        self.modules: dict[ModuleSetup, int] = {}
        self.parameters: list[Parameter] = []
        self._parameters: dict[tuple[TensorIdentity, bool], int] = {}
        self._used = {(call.owner, call.path) for call in history.module_calls}
        self._call_names: dict[SeenModuleCall, str] = {}
        self._paths: dict[TensorIdentity, str] = {}  # of parameters and buffers
        self._arguments: dict[SeenTensor, str] = {}  # the outermost name that a signature has for each
        self._given = {seen for call in history.calls if not call.module_call for seen in call.inputs}
        self._given |= {seen for call in history.module_calls if not call.caller for _, seen in call.inputs}

    def may_be_leaf(self, seen: SeenTensor) -> bool:
        """Say whether it may be the leaf at its address, and not a dead result that had the address first."""
        return not seen.maker or seen.identity.ref() is not None

    def living_parameters(self) -> Iterator[tuple[int, int]]:
        """Give the address and the number of each parameter so far that may be a leaf."""
        for (identity, requires_grad), number in self._parameters.items():
            if requires_grad and identity.ref() is not None:
                yield identity.address, number

    def module_call(self, call: SeenModuleCall) -> Call:
        """Give the stored form of a module call, and note its names and parameters.

        Its caller must have been asked for first.
        """
        name = self._name_of(call)
        caller = self.module_calls.get(call.caller)
        if not (state := call.state):
            return Call(name, call.kind, caller, call.gradient)
        if not call.owner:
            for identity, path in state.paths.items():
                self._paths.setdefault(identity, f"{name}.{path}".removeprefix("."))
        inputs = []
        for (key, *way), seen in call.inputs:
            argument = _argument_name(state, key)
            if argument:
                argument = spell((argument, *way))
                self._arguments.setdefault(seen, argument)
            if seen in self.tensors:
                inputs.append((argument, self.tensors[seen]))
        for key, kind in call.numbers:
            argument = _argument_name(state, key)
            inputs.append((argument, len(self.tensors) + len(self.numbers)))
            self.numbers.append(ForwardTensor(None, kind, role="input", name=argument))
        outputs = tuple(self.tensors[seen] for seen in call.outputs if seen in self.tensors)
        # functional_call() puts plain tensors in the place of parameters.
        parameters = tuple([self._parameter(seen) for seen in state.parameters if seen.is_parameter])
        module = self.modules.setdefault(state.setup, len(self.modules))
        idle = tuple(path for path in call.called if (call, path) not in self._used)
        return Call(name, call.kind, caller, 0, parameters, module, tuple(inputs), outputs, idle)

    def tensor(self, seen: SeenTensor, node: int | None) -> ForwardTensor:
        maker = self.calls.get(self._history.makers[seen])
        role = self._role(seen) if maker is None else ""
        is_integer = role == "input" and not (seen.dtype.is_floating_point or seen.dtype.is_complex)
        return ForwardTensor(
            seen.shape,
            str(seen.dtype).removeprefix("torch."),
            seen.requires_grad or seen.tangent_learns,
            maker,
            role,
            self._tensor_name(seen) if role else "",
            "integer" if is_integer else seen.cut,
            self._parameter(seen) if seen.is_parameter else None,
            node,
            () if maker is None else seen.variables,
            () if maker is None else tuple(self.library.variables.get(seen, ())),
            None if maker is None else seen.place,
        )

    def _role(self, seen: SeenTensor) -> Role:
        if seen.is_parameter:
            return "parameter"
        if seen in self._history.earlier:
            return "earlier"
        if seen.identity in self._paths:
            return "buffer"
        return "input" if seen in self._given else "constant"

    def _tensor_name(self, seen: SeenTensor) -> str:
        identity = seen.identity
        own = self._names.path_of(identity.ref()) or self._paths.get(identity) or seen.name
        return own or self._arguments.get(seen) or identity.best_name(self._names)

    def _parameter(self, seen: SeenTensor) -> int:
        if (number := self._parameters.get(key := (seen.identity, seen.requires_grad))) is None:
            number = self._parameters[key] = len(self.parameters)
            self.parameters.append(Parameter(self._tensor_name(seen), seen.shape, not seen.requires_grad))
        return number

    def _name_of(self, call: SeenModuleCall) -> str:
        if call not in self._call_names:
            if call.owner:
                self._call_names[call] = ".".join(filter(None, [self._name_of(call.owner), call.path]))
            else:
                self._call_names[call] = self._names.of_module(call.module) if call.module else ""
        return self._call_names[call]

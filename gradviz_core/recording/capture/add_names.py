"""The other names that the code had, so that a claim about one can be told from a misspelling."""

from collections import defaultdict
from itertools import islice
from typing import Any

import torch
from msgspec.structs import replace

from ...graph.model import Graph, Name
from ..observers.names import submodules
from ..pytorch import autograd
from ..pytorch.containers import is_tensor
from .history import History
from .walk import Walk

_MOST_NAMES = 2000


def with_names(graph: Graph, walk: Walk, history: History | None = None) -> Graph:
    said = {call.name for call in graph.calls or ()} | {parameter.name for parameter in graph.parameters}
    said.update(node.name for node in graph.nodes if node.kind in ("leaf", "output"))
    leaves = {id(tensor): at for at, tensor in walk.tensors.items() if graph.nodes[at].kind == "leaf"}
    parameters: dict[int, int | None] = {}  # by the id of the tensor
    if history and graph.forward:
        # The forward pass has its tensors in the order of the history.
        for seen, tensor in zip(history.makers, graph.forward.tensors, strict=False):
            if seen.is_parameter:
                parameters[id(seen.identity.ref())] = tensor.parameter
    calls: dict[int, list[int]] = defaultdict(list)  # by the id of the module
    used = {id(seen.identity.ref()) for seen in history.makers} if history else set()
    if history:
        for at, call in enumerate(history.module_calls):
            if call.module:
                calls[id(call.module())].append(at)

    def module_entry(name: str, module: Any) -> Name | None:
        modules = [inner for _, inner in submodules(module)]
        own = calls.get(id(module)) or [at for inner in modules for at in calls.get(id(inner), ())]
        weights = [
            weight for inner in modules for weight in autograd.own_parameters(inner) if weight is not None
        ]
        learns = any(weight.requires_grad for weight in weights)
        # With no record of calls, a module goes by its weights. Frozen ones don't tell whether it ran.
        if not history and (learns or not weights):
            return None
        return Name(name, calls=tuple(own), is_module=True, requires_grad=learns)

    def entry(name: str, value: Any, is_variable: bool) -> Name | None:
        if not is_tensor(value):
            return module_entry(name, value)
        if isinstance(value, torch.nn.Parameter):
            parameter = parameters.get(id(value))
            return Name(name, leaves.get(id(value)), parameter=parameter, requires_grad=value.requires_grad)
        if not is_variable:
            return None
        # Reading a view's grad_fn can make a node, so a view that was used goes by its statement.
        if value.requires_grad and autograd.base_of(value) is not None:
            is_unused = history and history.is_whole and id(value) not in used
            return Name(name, requires_grad=True) if is_unused else None
        return Name(
            name, leaves.get(id(value), walk.index.get(value.grad_fn)), requires_grad=value.requires_grad
        )

    others = filter(None, (entry(*item) for item in walk.names.known if item[0] not in said))
    return replace(graph, names=tuple(islice(others, _MOST_NAMES)))

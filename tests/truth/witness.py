"""What plain PyTorch says of a run: its calls, its tensors, and where a real backward() arrives.

Nothing here comes from gradviz_core. The result is plain data.
"""

import ast
import dataclasses
import functools
import linecache
import os
import re
import sys
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, field
from unittest import mock

import numpy
import torch
from torch import nn
from torch._functorch import vmap
from torch.nn.modules import module as hooks
from torch.utils._pytree import tree_map_only
from torch.utils.checkpoint import CheckpointFunction
from torch.utils.flop_counter import FlopCounterMode

NOT_THE_AUTHORS = (os.path.dirname(torch.__file__) + os.sep, __file__, "<frozen")
# These read only the shape or the type of all their tensors, or of all but the first.
SHAPED_LIKE = ("_like", "new_zeros", "new_ones", "new_full", "new_empty", "new_tensor", "new")
FIRST_ONLY = ("type_as", "view_as", "expand_as", "reshape_as", "to")
OPERATORS = ("add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor")
REFLECTED = ("rsub", "rdiv", "rpow", "rmatmul", "rmod", "rfloordiv")


@dataclass(eq=False)
class Weight:
    size: int
    shape: tuple
    requires_grad: bool
    has_grad: bool = False
    is_used: bool = False
    names: set = field(default_factory=set)  # as an attribute


@dataclass(eq=False)
class Value:
    """A tensor between two changes in place."""

    shape: tuple
    is_float: bool
    maker: int | None = None
    weight: Weight | None = None
    is_data: bool = False  # no module and nothing that requires grad is behind it
    is_buffer: bool = False
    is_mask: bool = False  # it enters a part of the run, and was made of indices before that
    is_reached: bool = False  # by the gradient
    variables: set = field(default_factory=set)


@dataclass(eq=False)
class Operation:
    name: str
    inputs: list
    results: list
    call: int | None
    lines: tuple  # the first line of each statement that was running
    has_grad_mode: bool
    writes: bool
    is_live: bool = False  # an output depends on it
    arguments: list | None = None  # its tensors and numbers as they were written, out of lists and slices
    equation: str = ""  # of an einsum
    functions: set | None = None  # that were running
    is_causal: bool = False
    flops: int | None = None  # None: they were not asked for


class Given(int):
    """A tensor among an operation's arguments, by its place in the inputs."""


@dataclass(eq=False)
class Call:
    paths: set
    kind: str
    caller: int | None
    start: int  # its operations are those from here to the end
    end: int = 0
    inputs: list = field(default_factory=list)
    weights: list = field(default_factory=list)
    size: int = 0  # of its weights, also of those that functional_call() lends it
    settings: dict = field(default_factory=dict)
    list_length: int = 0  # of the ModuleList that holds it


@dataclass
class Run:
    operations: list
    calls: list
    outputs: list

    @property
    def has_flops(self):
        return any(operation.flops is not None for operation in self.operations)


def witness(function, *, counts_flops=False):
    """Give the run of a function that gives the tensors to draw."""
    watcher = _Watcher(counts_flops)
    with ExitStack() as stack:
        # A reentrant checkpoint computes what a plain call does, but hides it from autograd.
        stack.enter_context(
            mock.patch.object(CheckpointFunction, "apply", lambda run, _, *given: run(*given))
        )
        for name in ("_add_batch_dim", "_remove_batch_dim"):
            stack.enter_context(mock.patch.object(vmap, name, watcher.as_move(getattr(vmap, name))))
        stack.enter_context(hooks.register_module_forward_pre_hook(watcher.enter))
        stack.enter_context(hooks.register_module_forward_hook(watcher.leave, with_kwargs=True))
        stack.callback(sys.settrace, sys.gettrace())
        sys.settrace(watcher.trace)
        stack.enter_context(watcher)
        result = function()
    return watcher.finished(tensors_in(result))


def tensors_in(value, depth=5):
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, Mapping):
        parts = value.values()
    elif isinstance(value, list | tuple):
        parts = value
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = vars(value).values()
    else:
        return []
    return [tensor for part in parts for tensor in tensors_in(part, depth - 1)] if depth else []


class _Watcher(torch.overrides.TorchFunctionMode):
    def __init__(self, counts_flops):
        self.counts_flops = counts_flops
        self.operations, self.calls, self.running = [], [], []
        # By id, each with its object, which keeps that id its own.
        self.values, self.weights, self.paths, self.models = {}, {}, {}, {}
        self.list_lengths = {}  # by the id of a module
        self.indices = {}  # by value: where its maker wrote
        self.nodes = {}  # by value: its grad_fn, or the leaf itself

    def value(self, tensor):
        if id(tensor) not in self.values:
            self.renew(tensor, None, not tensor.requires_grad and not isinstance(tensor, nn.Parameter))
        value = self.values[id(tensor)][0]
        if value not in self.nodes and tensor.requires_grad:  # a Function's result gets its node late
            with suppress(RuntimeError):  # a view of a weight that is being filled
                self.nodes[value] = tensor.grad_fn or tensor
        return value

    def renew(self, tensor, maker, is_data):
        is_float = tensor.is_floating_point() or tensor.is_complex()
        weight = self.weight(tensor) if isinstance(tensor, nn.Parameter) else None
        shape = () if tensor.is_nested else tuple(tensor.shape)
        self.values[id(tensor)] = Value(shape, is_float, maker, weight, is_data), tensor
        return self.value(tensor)

    def weight(self, parameter):
        weight = Weight(parameter.numel(), tuple(parameter.shape), parameter.requires_grad)
        return self.weights.setdefault(id(parameter), (weight, parameter))[0]

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        name, writes = _name_of(function, keywords)
        given = tensors_in([arguments, keywords], 3)
        if any(map(nn.parameter.is_lazy, given)):
            return function(*arguments, **keywords)
        inputs = [self.value(tensor) for tensor in given]
        is_counted_now = self.counts_flops and function is torch.autograd.grad  # It can't run a second time.
        with FlopCounterMode(display=False) if is_counted_now else nullcontext() as counter:
            result = function(*arguments, **keywords)
        results = given[:1] if writes else tensors_in(result)
        if not writes and any(result is tensor for tensor in given):
            return result
        if writes and results and isinstance(results[0], nn.Parameter):
            return result
        if (results and name not in ("grad", "_base")) or function is torch.autograd.grad:
            is_sliced = (
                name in ("getitem", "setitem") and not tensors_in([arguments[1]]) and given[0]._base is None
            )
            if is_sliced and name == "getitem":
                inputs = [self.last_written(inputs[0], arguments[1])]
            if name == "broadcast_tensors":  # Each result has the values of one argument.
                for tensor, value, own in zip(given, inputs, results, strict=True):
                    if own is not tensor:
                        self.note(name, [tensor], [value], [own], writes)
                return result
            self.note(name, given, inputs, results, writes)
            noted = self.operations[-1]
            is_reflected = function.__name__.strip("_") in REFLECTED
            written = [arguments[::-1] if is_reflected else arguments, keywords]
            noted.arguments = list(_flattened(written, given[: len(noted.inputs)]))
            noted.equation = arguments[0] if name == "einsum" else ""
            noted.is_causal = _is_causal(name, arguments, keywords, result)
            if counter:
                noted.flops = counter.get_total_flops()
            elif self.counts_flops:
                has_products = re.search("linear|conv|mm|matmul|einsum|attention|lstm|gru|rnn", name)
                noted.flops = _flops_of(function, arguments, keywords) if has_products else 0
            if is_sliced and name == "setitem":
                self.indices[self.value(given[0])] = arguments[1]
        return result

    def as_move(self, function):
        """Give a function that notes a tensor's way into vmap or out of it, which no mode hears."""

        def noted(tensor, *arguments):
            with torch._C.DisableTorchFunction():
                result = function(tensor, *arguments)
                if result is not tensor:
                    self.note("movedim", [tensor], [self.value(tensor)], [result], False)
            return result

        return noted

    def last_written(self, value, index):
        """Give a tensor as the last write to any of these elements left it."""
        while value in self.indices:
            is_written = numpy.zeros(value.shape, bool)
            is_written[self.indices[value]] = True
            if is_written[index].any():
                break
            value = self.operations[value.maker].inputs[0]
        return value

    def note(self, name, given, inputs, results, writes):
        if name.endswith(SHAPED_LIKE) and not name.startswith("re"):
            inputs = []
        elif name in FIRST_ONLY:
            inputs = inputs[:1]
        for tensor in given if inputs else ():
            if id(base := tensor._base) in self.values and (known := self.values[id(tensor)][0]) in inputs:
                # A write to the base has changed this view, and a write to this view changes the base.
                is_outdated = (self.value(base).maker or -1) > (known.maker or -1)
                if is_outdated or (writes and tensor is given[0]):
                    inputs = [*inputs, self.value(base)]
        if writes and results[0]._base is not None and not isinstance(results[0]._base, nn.Parameter):
            results = [*results, results[0]._base]
        is_data = not self.running and all(value.is_data for value in inputs)
        made = [
            self.renew(tensor, len(self.operations), is_data and not tensor.requires_grad)
            for tensor in results
        ]
        call = self.running[-1] if self.running else None
        lines, functions = _running()
        self.operations.append(Operation(name, inputs, made, call, lines, torch.is_grad_enabled(), writes))
        self.operations[-1].arguments = [*map(Given, range(len(inputs)))]
        self.operations[-1].functions = functions

    def enter(self, module, arguments):
        caller = self.running[-1] if self.running else None
        if id(module) not in self.paths or caller is None:
            self.find_paths(module)
        if caller is None and id(module) not in self.models:
            self.models[id(module)] = module
            for buffer in module.buffers():  # How a buffer was first filled is no part of the run.
                with torch._C.DisableTorchFunction():
                    self.renew(buffer, None, is_data=False).is_buffer = True
        call = Call(self.paths[id(module)][0], type(module).__name__, caller, len(self.operations))
        call.list_length = self.list_lengths.get(id(module), 0)
        self.running.append(len(self.calls))
        self.calls.append(call)
        with torch._C.DisableTorchFunction():
            call.inputs = [self.value(tensor) for tensor in tensors_in(arguments)]

    def leave(self, module, arguments, keywords, result):
        call = self.calls[self.running.pop()]
        call.end = len(self.operations)
        call.settings = {
            name: value
            for name, value in vars(module).items()
            if name[0] != "_" and name != "training" and _is_number(value)
        }
        with torch._C.DisableTorchFunction():
            call.inputs += map(self.value, tensors_in(keywords))
            for tensor in tensors_in(result):
                self.value(tensor)
            parameters = (tensor for tensor in module.parameters() if isinstance(tensor, nn.Parameter))
            call.weights = list(map(self.weight, parameters))
            for name, tensor in module.named_parameters():
                if isinstance(tensor, nn.Parameter):
                    self.weight(tensor).names.add(name.rpartition(".")[2])
            call.size = sum(tensor.numel() for tensor in module.parameters())

    def find_paths(self, module):
        """Note every way to write the module and those in it, from the variables of the frames around."""
        holders, frame = [("", module)], sys._getframe()
        while frame:
            if not frame.f_code.co_filename.startswith(NOT_THE_AUTHORS):
                for name, value in frame.f_locals.items():
                    if isinstance(value, nn.Module) and name != "self":
                        holders.append((name, value))
                    elif type(value) in (list, tuple):
                        holders += ((f"{name}[{at}]", item) for at, item in enumerate(value[:50]))
            frame = frame.f_back
        for name, holder in holders:
            if isinstance(holder, nn.Module) and any(inner is module for _, inner in holder.named_modules()):
                for path, inner in holder.named_modules(prefix=name, remove_duplicate=False):
                    self.paths.setdefault(id(inner), (set(), inner))[0].add(path)
                    if isinstance(inner, nn.ModuleList):
                        self.list_lengths |= dict.fromkeys(map(id, inner), len(inner))

    def trace(self, frame, event, _):
        if frame.f_code.co_filename.startswith(NOT_THE_AUTHORS) or frame.f_code.co_name == "__init__":
            return None
        if event != "call":
            for name, tensor in list(frame.f_locals.items()):
                if id(tensor) in self.values:
                    self.values[id(tensor)][0].variables.add(name)
        return self.trace

    def finished(self, outputs):
        values = [self.value(tensor) for tensor in outputs]
        pending = list(values)
        for value in pending:
            if value.weight:
                value.weight.is_used = True
            if value.maker is not None and not (operation := self.operations[value.maker]).is_live:
                operation.is_live = True
                pending += operation.inputs
        self.run_backward([tensor for tensor in outputs if tensor.requires_grad])
        return Run(self.operations, self.calls, values)

    def run_backward(self, roots):
        ran, pending = set(), [tensor.grad_fn for tensor in roots]
        for node in pending:
            if node is not None and node not in ran:
                ran.add(node)
                pending += (earlier for earlier, _ in node.next_functions)
        leaves = {id(node.variable) for node in ran if hasattr(node, "variable")}
        for value, node in self.nodes.items():
            value.is_reached = id(node) in leaves if isinstance(node, torch.Tensor) else node in ran
        differentiated = set()
        for operation in reversed(self.operations):
            # The gradient of a gradient passes through all that led to the first.
            is_again = operation.name == "grad" and any(value.is_reached for value in operation.results)
            if is_again or not differentiated.isdisjoint(operation.results):
                differentiated.update(value for value in operation.inputs if value in self.nodes)
                for value in differentiated.intersection(operation.inputs):
                    value.is_reached = True
            # A write to a view gives it other nodes.
            if len(operation.results) == 2 and operation.writes and operation.results[0].is_reached:
                for value in (*operation.inputs, *operation.results):
                    value.is_reached |= value in self.nodes
        for weight, parameter in self.weights.values():
            weight.requires_grad, parameter.grad = parameter.requires_grad, None
        try:
            torch.autograd.backward(roots, [torch.ones_like(root) for root in roots])
        except (RuntimeError, NotImplementedError):  # the code has run backward() itself, or meta can't
            for weight, parameter in self.weights.values():
                weight.has_grad = id(parameter) in leaves
        else:
            for weight, parameter in self.weights.values():
                weight.has_grad = parameter.grad is not None


def _flattened(value, tensors):
    if isinstance(value, torch.Tensor):
        yield from [Given(at) for at, tensor in enumerate(tensors) if tensor is value][:1]
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield float(value)
    elif isinstance(value, slice):
        yield from _flattened([value.start, value.stop, value.step], tensors)
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _flattened(item, tensors)


def _is_causal(name, arguments, keywords, result):
    """Say whether an attention or a softmax gives no weight to the later positions of any row."""
    if keywords.get("is_causal") or (name.startswith("scaled_dot") and arguments[5:6] == (True,)):
        return True
    table = result if name == "softmax" else keywords.get("attn_mask")
    if name.startswith("scaled_dot") and len(arguments) > 3:
        table = arguments[3]
    if table is None or table.is_meta or table.dim() < 2:
        return False
    if table.dtype == torch.bool:
        weights = table if name.startswith("scaled_dot") else ~table
    else:
        weights = table.detach() if name == "softmax" else table.detach().float().exp()
    return not numpy.triu(weights.float().numpy(), 1).any()


def _flops_of(function, arguments, keywords):
    """Give what torch's own counter says of a call on the meta device, where it knows attention and LSTM."""
    arguments, keywords = tree_map_only(
        torch.Tensor, lambda given: given.detach().to("meta"), (arguments, keywords)
    )
    with FlopCounterMode(display=False) as counter:
        function(*arguments, **keywords)
    return counter.get_total_flops()


def _is_number(value):
    items = value if type(value) is tuple and 0 < len(value) <= 8 else [value]
    return all(type(item) in (int, float, bool) for item in items)


def _name_of(function, keywords):
    """Give a function's plain name, and whether it writes to its first tensor."""
    name = getattr(function, "__name__", "").partition(".")[0]
    if name == "__get__":
        return function.__self__.__name__, False
    if name.startswith("__"):
        name = name.strip("_")
        is_in_place = name[0] == "i" and name[1:] in OPERATORS
        if name[0] in "ir" and name[1:] in OPERATORS:
            name = name[1:]
        return name.replace("truediv", "div"), is_in_place or name == "setitem"
    is_in_place = name.endswith("_") and name != "requires_grad_"
    return name.strip("_"), is_in_place or keywords.get("inplace") is True


def _running():
    """Give the first line of each statement that is running, and the names of the functions."""
    lines, functions, frame = [], set(), sys._getframe()
    while frame and (code := frame.f_code) is not witness.__code__:
        functions.add(code.co_qualname)
        if not code.co_filename.startswith(NOT_THE_AUTHORS):
            lines += _lines_at(code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return tuple(lines), functions


@functools.cache
def _lines_at(file, number):
    if not (statement := _statements(file).get(number)):
        return [linecache.getline(file, number).strip()]
    # The second is how a module's statement is quoted.
    return [linecache.getline(file, statement.lineno).strip(), ast.unparse(statement)]


@functools.cache
def _statements(file):
    """Give the innermost statement on each line."""
    statements = {}
    pending = [ast.parse("".join(linecache.getlines(file)))]
    for node in pending:
        pending += (inner for inner in ast.iter_child_nodes(node) if not isinstance(inner, ast.expr))
        if isinstance(node, ast.stmt):
            statements |= dict.fromkeys(range(node.lineno, node.end_lineno + 1), node)
    return statements

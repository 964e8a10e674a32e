"""From output tensors to a ``Graph``, with no recursion and no side effects.

It follows ``next_functions`` depth first from each output. A tensor is known by its node and output number,
so one that is both an output and saved becomes one node of the graph.
"""

from collections.abc import Hashable, Sequence

import torch
from msgspec.structs import replace

from ...graph.model import MAX_NODES, Edge, Gap, Graph, Mark, Node, NodeKind, Recorded, Shape, Storage
from ...graph.op_names import is_on_lists
from ...graph.serialize import too_many_nodes
from ..observers.names import Names
from ..observers.recorder import Recorder
from ..observers.saved_tensors import Saved, SavedTensorObserver, describe
from ..observers.tensor_identity import TensorIdentities
from ..pytorch import autograd
from ..pytorch.autograd import Fingerprint, Fn, Slot
from ..pytorch.containers import is_parameter
from ..pytorch.flags import flags_of
from ..pytorch.tensors import Memory, memory_of
from .outputs import grad_fn


class Walk:
    """The autograd graph behind some outputs, as plain data. Make it under ``autograd.unobserved()``."""

    def __init__(
        self,
        outputs: Sequence[tuple[str, torch.Tensor]],
        names: Names,
        recorder: Recorder | None = None,
        as_torchviz: bool = False,
    ) -> None:
        """Walk the graph from the named outputs.

        What a non-reentrant checkpoint saved goes with the first operation inside it. ``as_torchviz`` leaves
        that out, and what a Function keeps on its ctx.
        """
        self.names = names
        self.tensors: dict[int, torch.Tensor] = {}  # by node, where the tensor itself is at hand
        self.held: dict[int, torch.Tensor] = {}  # by operation: its one result, if a variable holds that
        self.operations: dict[Fn, int] = {}
        self.keys: dict[Fn, Fingerprint] = {}
        # By edge between two operations: its head, and its place among the head's inputs.
        self.crossings: dict[int, tuple[int, int]] = {}
        self.saves: dict[int, Saved] = {}  # by edge
        self._before_backward = recorder.saved if recorder else SavedTensorObserver()
        self._values = recorder.state.values if recorder and recorder.values.keeps_values else None
        self._nodes: list[Node] = []
        self._edges: list[Edge] = []
        # An operation's key is its node. A tensor's is (grad_fn, output_nr), or its id if it has no grad_fn.
        self.index: dict[Hashable, int] = {}
        self.shapes: dict[int, list[Shape | None]] = {}  # by operation: those of its results
        self._slots: dict[Fn, dict[str, list[Slot]]] = {}  # also keeps the tensors alive, and so their ids
        self._saved: dict[Fn, list[Saved]] = {}  # of the nodes visited, in depth-first order
        self._gaps: tuple[Gap, ...] = ()

        # Outputs first and saved tensors last, because a tensor's first role is its kind.
        distinct: dict[int, torch.Tensor] = {}
        for name, tensor in outputs:
            distinct[self._add_output(name, tensor)] = tensor
        operations = autograd.operations_behind((tensor.grad_fn for tensor in distinct.values()), MAX_NODES)
        try:
            if len(operations) > MAX_NODES:
                raise too_many_nodes()
            for index, tensor in distinct.items():
                self._add_history(index, tensor)
                self._add_base(index, tensor)
        finally:
            autograd.keep_freeable(operations | self._slots.keys())
        number_of = recorder.timeline.number_of if recorder else autograd.sequence_nr
        self.numbers = numbered = {fn: number for fn in self._slots if (number := number_of(fn)) is not None}
        # Without the AccumulateGrad nodes, which the forward pass does not run.
        self.in_order = [(fn, self.index[fn]) for fn in sorted(numbered, key=numbered.__getitem__)]
        firsts = {id(item.checkpoint): fn for fn, _ in reversed(self.in_order) for item in self._saved[fn]}
        for fn, saved in self._saved.items():
            for item in saved:
                if as_torchviz and (item.checkpoint or item.is_on_ctx):
                    continue
                if item.checkpoint is None or firsts[id(item.checkpoint)] is fn:
                    self._add_saved(fn, item)
        self._add_variables(recorder.identities if recorder else TensorIdentities())
        storages = self._add_storages()

        for order, (_, index) in enumerate(self.in_order):
            self._nodes[index] = replace(self._nodes[index], order=order)
        # What a backward() that was not recorded has freed can't be measured.
        is_freed = any(saved.state == "freed" for saved in self.saves.values())
        lost = "saved" in self._gaps or (is_freed and not recorder)
        recorded: tuple[Recorded, ...] = ("flags",) if lost else ("flags", "memory")
        self.graph = Graph(tuple(self._nodes), tuple(self._edges), self._gaps, None, recorded, storages)

    def _add_variables(self, identities: TensorIdentities) -> None:
        """Note the results that a variable still holds.

        Their flags may have changed since they were saved.
        """
        by_operation: dict[int, list[str]] = {}
        for name, tensor in self.names.bound:
            fn, nr = identities.maker(tensor), autograd.output_nr(tensor)
            if (index := self.operations.get(fn)) is None:
                continue
            variables = by_operation.setdefault(index, [""] * max(len(self.shapes[index]), 1))
            if nr >= len(variables) or variables[nr]:
                continue
            variables[nr] = name
            flags = flags_of(tensor, False)
            if (own := self.index.get((fn, nr))) is not None:
                self._nodes[own] = replace(self._nodes[own], flags=flags)
            if len(variables) == 1:
                self._nodes[index] = replace(self._nodes[index], flags=flags)
                self.held[index] = tensor
        for index, variables in by_operation.items():
            self._nodes[index] = replace(self._nodes[index], variables=tuple(variables))

    def _add_storages(self) -> tuple[Storage, ...]:
        memories = {position: saved.memory for position, saved in self.saves.items() if saved.memory}
        # What detach() gives shares a parameter's memory, and does not know it.
        owners: list[Memory | None] = [*memories.values(), *map(memory_of, self.names.parameters)]
        owners += [memory_of(tensor) for tensor in self.tensors.values() if is_parameter(tensor)]
        parameters = {id(memory.ref) for memory in owners if memory and memory.parameter}
        index: dict[int, int] = {}
        storages: list[Storage] = []
        for position, memory in memories.items():
            if id(memory.ref) not in index:
                index[id(memory.ref)] = len(storages)
                storages.append(Storage(memory.size, id(memory.ref) in parameters))
            self._edges[position] = replace(self._edges[position], storage=index[id(memory.ref)])
        return tuple(storages)

    def _add(self, key: Hashable, node: Node) -> int:
        if key not in self.index:
            if len(self._nodes) == MAX_NODES:
                raise too_many_nodes()
            self.index[key] = len(self._nodes)
            self._nodes.append(node)
        return self.index[key]

    def _add_tensor(self, tensor: torch.Tensor, kind: NodeKind, name: str, *marks: Mark) -> int:
        fn = grad_fn(tensor)
        key = id(tensor) if fn is None else (fn, autograd.output_nr(tensor))
        if kind == "leaf" or (fn is None and tensor.requires_grad):  # a leaf may have been frozen since
            kind, name = "leaf", self.names.of(tensor) or name
        marks += _parameter_mark(tensor)
        flags = flags_of(tensor, fn is None)
        index = self._add(key, Node(kind, name, autograd.shape_of(tensor), marks=marks, flags=flags))
        self.tensors.setdefault(index, tensor)
        return index

    def _add_output(self, name: str, tensor: torch.Tensor) -> int:
        marks: list[Mark] = []
        if grad_fn(tensor) is None:
            marks.append("output" if tensor.requires_grad else "no-graph")
        count = len(self._nodes)
        index = self._add_tensor(tensor, "output", name, *marks)
        node = self._nodes[index]
        if index < count and node.kind == "output" and name != node.name:  # one tensor under two keys
            self._nodes[index] = replace(node, name=f"{node.name}, {name}")
        return index

    def _add_base(self, view: int, tensor: torch.Tensor) -> None:
        base = autograd.base_of(tensor)
        if base is not None and tensor.grad_fn is not None:
            count = len(self._nodes)
            index = self._add_tensor(base, "base", self.names.variable(base))
            if index == count:
                self._add_history(index, base)
            self._edges.append(Edge(index, view, "view"))

    def _add_history(self, index: int, tensor: torch.Tensor) -> None:
        if tensor.grad_fn is None:
            return
        self._add_flow(tensor.grad_fn, autograd.output_nr(tensor), index)
        pending = [tensor.grad_fn]
        while pending:
            if (fn := pending.pop()) in self._saved:
                continue
            slots, head = self._slots[fn], self.index[fn]
            self._saved[fn] = (
                self._before_backward.recall(fn, self.keys[fn], describe(fn, slots, self._values))
                if slots
                else []
            )
            if (leaf := autograd.leaf_of(fn)) is not None:
                self._edges.append(Edge(self._add_tensor(leaf, "leaf", ""), head))
            inputs = fn.next_functions
            node = self._nodes[head]
            length = len(self.shapes[head]) if is_on_lists(node.name) and not node.marks else 0
            for place, (source, output_nr) in enumerate(inputs):
                if source is not None:
                    self.crossings[len(self._edges)] = head, place
                    self._add_flow(source, output_nr, head)
                    if length and len(inputs) % length == 0:
                        self._edges[-1] = replace(self._edges[-1], for_result=place % length)
            pending += [source for source, _ in reversed(inputs) if source is not None]

    def _add_flow(self, fn: Fn, output_nr: int, head: int) -> None:
        tail = self.index[fn] if fn in self.index else self._add_operation(fn)
        shapes = self.shapes[tail]
        shape = shapes[output_nr] if output_nr < len(shapes) else None
        several = len(shapes) > 1 or output_nr > 0
        self._edges.append(Edge(tail, head, shape=shape, output_nr=output_nr if several else None))

    def _add_operation(self, fn: Fn) -> int:
        shapes = autograd.result_shapes(fn)
        key = self.keys[fn] = autograd.fingerprint(fn, shapes)
        slots = self._slots[fn] = autograd.slots(fn, self._before_backward.held(key))
        attrs = autograd.attributes(fn, slots)
        index = self._add(fn, Node("op", autograd.name(fn), attrs=attrs, marks=autograd.marks(fn)))
        self.operations[fn] = index
        self.shapes[index] = shapes
        # Any other operation lacks no more than the first one does.
        if not self.shapes[index] or len(self.operations) == 1:
            self._gaps = self._gaps or autograd.gaps(fn)
        return index

    def _add_saved(self, fn: Fn, saved: Saved) -> None:
        key: Hashable
        name = ""
        tensor = saved.ref() if saved.ref else None
        if saved.output_nr is not None:
            key = (fn, saved.output_nr)
            name = self.names.of_result(fn, saved.output_nr)
        elif saved.input_nr is not None:
            source, output_nr = fn.next_functions[saved.input_nr]
            leaf = autograd.leaf_of(source)
            key = (source, output_nr) if leaf is None else id(leaf)
            slots = (slot for group in self._slots[fn].values() for slot in group)
            live = (slot.tensor for slot in slots if slot.name == saved.slot)
            name = self.names.of_result(source, output_nr, next(live, None))
        elif tensor is not None:
            key = id(tensor)
            name = self.names.of(tensor)
        else:  # gone, but one tensor had one weak reference
            key = id(saved.ref or saved)
        tail = self._add(
            key, Node("saved", name, saved.shape, marks=_parameter_mark(tensor), flags=saved.flags)
        )
        own = saved.output_nr is not None
        self.saves[len(self._edges)] = saved
        self._edges.append(Edge(tail, self.index[fn], "saved", slot=saved.slot, state=saved.state, own=own))


def _parameter_mark(tensor: torch.Tensor | None) -> tuple[Mark, ...]:
    return ("parameter",) if is_parameter(tensor) else ()

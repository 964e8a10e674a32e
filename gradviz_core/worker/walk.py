"""From output tensors to a ``Graph``, with no recursion and no side effects."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import torch

from ..graph import MAX_NODES, Call, Edge, Gap, Graph, Mark, Node, NodeKind, Shape
from ..graph_json import too_many_nodes
from . import internals
from .calls import CallWatch
from .choose import grad_fn
from .internals import Fn, Slot
from .names import Names
from .saved import BackwardWatch, Saved, describe


class Walk:
    """Run it under ``internals.unobserved()``."""

    def __init__(
        self,
        outputs: Sequence[tuple[str, torch.Tensor]],
        names: Names,
        watch: BackwardWatch | None = None,
        calls: CallWatch | None = None,
    ) -> None:
        self.tensors: dict[int, torch.Tensor] = {}  # by node, where the tensor itself is at hand
        self._names = names
        self._watch = watch or BackwardWatch()
        self._nodes: list[Node] = []
        self._edges: list[Edge] = []
        # An operation's key is its node. A tensor's is (grad_fn, output_nr), or its id if it has no grad_fn.
        self._index: dict[Hashable, int] = {}
        self._shapes: dict[int, list[Shape | None]] = {}
        self._slots: dict[Fn, dict[str, list[Slot]]] = {}  # also keeps the tensors alive, and so their ids
        self._saved: dict[Fn, list[Saved]] = {}  # of the nodes visited, in depth-first order
        self._gaps: tuple[Gap, ...] = ()

        # Outputs first and saved tensors last, because a tensor's first role is its kind.
        distinct: dict[int, torch.Tensor] = {}
        for name, tensor in outputs:
            distinct[self._add_output(name, tensor)] = tensor
        operations = internals.operations_behind((tensor.grad_fn for tensor in distinct.values()), MAX_NODES)
        try:
            if len(operations) > MAX_NODES:
                raise too_many_nodes()
            for index, tensor in distinct.items():
                self._add_history(index, tensor)
                self._add_base(index, tensor)
        finally:
            internals.keep_freeable(operations | self._slots.keys())
        for fn, saved in self._saved.items():
            for item in saved:
                self._add_saved(fn, item)
        table = self._add_origins(calls)
        self.graph = Graph(tuple(self._nodes), tuple(self._edges), self._gaps, table)

    def _add_origins(self, calls: CallWatch | None) -> tuple[Call, ...] | None:
        """When each operation ran, and in which call of a module."""
        numbered = {fn: number for fn in self._slots if (number := internals.sequence_nr(fn)) is not None}
        operations = sorted(numbered, key=numbered.__getitem__)
        table, made_by = calls.table(operations, self._names) if calls else (None, [None] * len(operations))
        for order, (fn, call) in enumerate(zip(operations, made_by, strict=True)):
            self._nodes[self._index[fn]] = replace(self._nodes[self._index[fn]], call=call, order=order)
        return table

    def _add(self, key: Hashable, node: Node) -> int:
        if key not in self._index:
            if len(self._nodes) == MAX_NODES:
                raise too_many_nodes()
            self._index[key] = len(self._nodes)
            self._nodes.append(node)
        return self._index[key]

    def _add_tensor(self, tensor: torch.Tensor, kind: NodeKind, name: str, *marks: Mark) -> int:
        fn = grad_fn(tensor)
        key = id(tensor) if fn is None else (fn, internals.output_nr(tensor))
        if kind == "leaf" or (fn is None and tensor.requires_grad):  # a leaf may have been frozen since
            kind, name = "leaf", self._names.of(tensor) or name
            marks += ("parameter",) if isinstance(tensor, torch.nn.Parameter) else ()
        index = self._add(key, Node(kind, name, internals.shape_of(tensor), marks=marks))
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
        base = internals.base_of(tensor)
        if base is not None and tensor.grad_fn is not None:
            count = len(self._nodes)
            index = self._add_tensor(base, "base", self._names.variable(base))
            if index == count:
                self._add_history(index, base)
            self._edges.append(Edge(index, view, "view"))

    def _add_history(self, index: int, tensor: torch.Tensor) -> None:
        if tensor.grad_fn is None:
            return
        self._add_flow(tensor.grad_fn, internals.output_nr(tensor), index)
        pending = [tensor.grad_fn]
        while pending:
            if (fn := pending.pop()) in self._saved:
                continue
            slots, head = self._slots[fn], self._index[fn]
            self._saved[fn] = self._watch.recall(fn, describe(fn, slots)) if slots else []
            if (leaf := internals.leaf_of(fn)) is not None:
                self._edges.append(Edge(self._add_tensor(leaf, "leaf", ""), head))
            inputs = [(source, output_nr) for source, output_nr in fn.next_functions if source is not None]
            for source, output_nr in inputs:
                self._add_flow(source, output_nr, head)
            pending += [source for source, _ in reversed(inputs)]

    def _add_flow(self, fn: Fn, output_nr: int, head: int) -> None:
        tail = self._index[fn] if fn in self._index else self._add_operation(fn)
        shapes = self._shapes[tail]
        shape = shapes[output_nr] if output_nr < len(shapes) else None
        several = len(shapes) > 1 or output_nr > 0
        self._edges.append(Edge(tail, head, shape=shape, output_nr=output_nr if several else None))

    def _add_operation(self, fn: Fn) -> int:
        slots = self._slots[fn] = internals.slots(fn)
        attrs = internals.attributes(fn, slots)
        index = self._add(fn, Node("op", internals.name(fn), attrs=attrs, marks=internals.marks(fn)))
        self._shapes[index] = internals.result_shapes(fn)
        self._gaps = self._gaps or internals.gaps(fn)
        return index

    def _add_saved(self, fn: Fn, saved: Saved) -> None:
        key: Hashable
        name, tensor = "", saved.ref() if saved.ref else None
        if saved.output_nr is not None:
            key, name = (fn, saved.output_nr), self._names.of_result(fn, saved.output_nr)
        elif saved.input_nr is not None:
            source, output_nr = fn.next_functions[saved.input_nr]
            leaf = internals.leaf_of(source)
            key = (source, output_nr) if leaf is None else id(leaf)
            live = (s.tensor for group in self._slots[fn].values() for s in group if s.name == saved.slot)
            name = self._names.of_result(source, output_nr, next(live, None))
        elif tensor is not None:
            key, name = id(tensor), self._names.of(tensor)
        else:  # gone, but one tensor had one weak reference
            key = id(saved.ref or saved)
        tail = self._add(key, Node("saved", name, saved.shape))
        own = saved.output_nr is not None
        self._edges.append(Edge(tail, self._index[fn], "saved", slot=saved.slot, state=saved.state, own=own))

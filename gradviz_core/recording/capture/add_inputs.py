"""Adding to a walked graph the tensors and numbers that went in and need no gradient."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import repeat

from msgspec.structs import replace

from ...graph.model import MAX_NODES, Edge, Graph, Mark, Node
from ...graph.serialize import too_many_nodes
from ..observers.events import DetachedFrom, TensorIdentity
from ..observers.operands import Operand
from ..observers.values import Computed
from ..pytorch import autograd
from ..pytorch.autograd import Fn
from .walk import Walk

# Autograd keeps no empty place for a number or an integer tensor. Only in these does one come first.
_FIRST_HAS_NO_PLACE = ("WhereBackward0", "PowBackward2")


def with_inputs(
    graph: Graph, walk: Walk, seen: Mapping[Fn, Computed]
) -> tuple[Graph, dict[TensorIdentity, int]]:
    """Give the graph with its inputs, and the node of each tensor that has only one."""
    inputs = _Inputs(graph, walk)
    for fn, index in walk.in_order:
        if computed := seen.get(fn):
            for operand, place in zip(computed.operands, _places(fn), strict=False):
                inputs.add(operand, index, place)
            if computed.unplaced:
                node = inputs.nodes[index]
                inputs.nodes[index] = replace(node, marks=(*node.marks, "more-inputs"))
    if len(inputs.nodes) > MAX_NODES:
        raise too_many_nodes()
    only = {identity: nodes[0] for identity, nodes in inputs.by_identity.items() if len(nodes) == 1}
    return replace(graph, nodes=tuple(inputs.nodes), edges=tuple(inputs.edges)), only


def _places(fn: Fn) -> Iterator[int]:
    """Give, for each argument that needs no gradient, how many that do come before it."""
    if autograd.name(fn) in _FIRST_HAS_NO_PLACE:
        yield 0
    before = 0
    for source, _ in fn.next_functions:
        if source is None:
            yield before
        else:
            before += 1
    yield from repeat(before)


class _Inputs:
    def __init__(self, graph: Graph, walk: Walk) -> None:
        self.nodes, self.edges = list(graph.nodes), list(graph.edges)
        self.by_identity: defaultdict[TensorIdentity, list[int]] = defaultdict(list)
        self._walk = walk
        self._known: dict[object, int] = {}
        self._saves: defaultdict[int, list[int]] = defaultdict(list)  # each operation's saved edges
        self._saved_nodes: dict[int, int] = {}  # by the id of the tensor's weak reference
        for position, saved in walk.saves.items():
            edge = self.edges[position]
            self._saves[edge.head].append(position)
            if saved.ref and self.nodes[edge.tail].kind == "saved":
                self._saved_nodes[id(saved.ref)] = edge.tail
        self._numbered = {walk.numbers[fn]: (fn, index) for fn, index in walk.in_order}

    def add(self, operand: Operand, user: int, place: int) -> None:
        saves = [position for position in self._saves[user] if self._is_saved_at(operand, position)]
        # A tensor that was changed between two uses is two inputs.
        key = (operand.identity, operand.value, operand.shape) if operand.identity else object()
        if key not in self._known:
            self._known[key] = self._add_node(operand, saves)
        for position in saves:
            self.edges[position] = replace(self.edges[position], tail=self._known[key])
        self.edges.append(Edge(self._known[key], user, shape=operand.shape, place=place))

    def _is_saved_at(self, operand: Operand, position: int) -> bool:
        saved = self._walk.saves[position]
        if operand.identity:
            # The two were alive at once, in the call that made the operation.
            return saved.ref is not None and saved.address == operand.identity.address
        return saved.slot == operand.slot

    def _add_node(self, operand: Operand, saves: list[int]) -> int:
        identity = operand.identity
        origin = identity.origin if identity else None
        marks: tuple[Mark, ...] = ("parameter",) if operand.parameter else ()
        source = self._source(origin) if origin else None
        node = Node(
            "input",
            identity.best_name(self._walk.names) if identity else "",
            operand.shape,
            marks=(*marks, "detached") if origin else marks,
            values=(operand.value,) if operand.value else (),
            flags=operand.flags,
            origin=origin.identity.best_name(self._walk.names) if origin and not source else "",
        )
        # The node of a saved tensor becomes that of the input.
        taken = [self.edges[position].tail for position in saves]
        index = next((tail for tail in taken if self.nodes[tail].kind == "saved"), len(self.nodes))
        if identity:
            index = self._saved_nodes.pop(id(identity.ref), index)
            self.by_identity[identity].append(index)
        if index < len(self.nodes):
            self.nodes[index] = node
        else:
            self.nodes.append(node)
        if source:
            self.edges.append(Edge(source[0], index, "detach", operand.shape, source[1]))
        return index

    def _source(self, origin: DetachedFrom) -> tuple[int, int | None] | None:
        """Give the node that stands for what was detached, and which of several results that was."""
        if origin.result is None:
            if origin.identity.ref() is None and not origin.is_parameter:  # its address may be another's now
                return None
            leaf = self._walk.index.get(origin.identity.address)
            return (leaf, None) if leaf is not None and self.nodes[leaf].kind == "leaf" else None
        number, nr = origin.result
        if number not in self._numbered:
            return None
        fn, index = self._numbered[number]
        tensor_node = self._walk.index.get((fn, nr))
        if tensor_node is not None and self.nodes[tensor_node].kind == "output":
            return tensor_node, None
        return index, (nr if len(autograd.result_shapes(fn)) > 1 else None)

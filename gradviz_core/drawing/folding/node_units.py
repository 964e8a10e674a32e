"""Autograd's nodes as a sequence of units.

A unit is an operation with the leaves, inputs and saved tensors that it uses, or a tensor on its own. A
weight moves into the first operation that uses it, along with its ``AccumulateGrad`` and its transpose.
"""

from collections import defaultdict
from collections.abc import Sequence

from ...graph.model import Call, Edge, Graph, Node, Shape
from .derived import Stub
from .order import in_sequence

# A few leaves and inputs that belong to no module keep their own boxes. More would be a crowd.
_MOST_LOOSE = 8
_TRANSPOSES = ("TBackward", "TBackward0")
_WEIGHT_VIEWS = ("UnsqueezeBackward0", "ExpandBackward0", "PermuteBackward0", "ViewBackward0")


class NodeUnits:
    """The units of one graph. Each list is by a unit's position, unless it says otherwise."""

    def __init__(self, graph: Graph, *, loose: bool = True) -> None:
        """Put a graph in sequence.

        With ``loose``, the leaves and inputs of no module are units of their own.
        """
        self.graph = graph
        self.calls: Sequence[Call] = graph.calls or ()
        nodes = graph.nodes
        self._into: dict[int, list[Edge]] = defaultdict(list)
        self._out: dict[int, list[Edge]] = defaultdict(list)
        for edge in graph.edges:
            self._out[edge.tail].append(edge)
            self._into[edge.head].append(edge)
        self.is_export = all(node.order is None for node in nodes)

        self._leaf_of: dict[int, int] = {}  # for a leaf that moves in, its AccumulateGrad and its transposes
        self._beside: dict[int, int] = {}  # for the AccumulateGrad of a leaf that stays, that leaf
        carried = self._find_carried(loose)
        main = [index for index in range(len(nodes)) if index not in carried and index not in self._beside]
        edges = {
            index: [edge for edge in self._into[index] if edge.kind in ("flow", "view")] for index in main
        }
        sources = {
            index: [self._beside.get(edge.tail, edge.tail) for edge in into if edge.tail not in carried]
            for index, into in edges.items()
        }
        self.main = in_sequence(nodes, sources)
        self.position = [0] * len(nodes)  # by node
        for position, index in enumerate(self.main):
            self.position[index] = position
        self.attached: list[list[int]] = [[] for _ in self.main]
        self._attach(carried)

        self.edges = [[edge for edge in edges[index] if edge.tail not in carried] for index in self.main]
        self.inputs = [[self.position[edge.tail] for edge in into] for into in self.edges]
        self.leaves = [
            [self._leaf_of[edge.tail] for edge in edges[index] if edge.tail in self._leaf_of]
            for index in self.main
        ]
        self.made_by = [nodes[index].call for index in self.main]

    def node(self, position: int) -> Node:
        return self.graph.nodes[self.main[position]]

    def shapes(self, position: int) -> frozenset[Shape | None]:
        return frozenset(edge.shape for edge in self._out[self.main[position]] if edge.kind == "flow")

    def leaf_behind(self, index: int) -> int:
        """Give the leaf that an AccumulateGrad or a transpose moved with, or else the node itself."""
        return self._leaf_of.get(index, self._beside.get(index, index))

    def is_detached_weight(self, index: int) -> bool:
        return any(edge.tail in self._leaf_of for edge in self._into[index])

    def _feeds_only_operations(self, index: int) -> bool:
        edges = [edge for edge in self._out[index] if edge.kind in ("flow", "view")]
        return bool(edges) and all(self.graph.nodes[edge.head].kind == "op" for edge in edges)

    def _next(self, index: int, names: tuple[str, ...]) -> list[int]:
        """Give the operations of these names that take this node and nothing else."""
        heads = [edge.head for edge in self._out[index] if edge.kind == "flow"]
        return [
            head
            for head in heads
            if self.graph.nodes[head].kind == "op"
            and self.graph.nodes[head].name in names
            and len(self._into[head]) == 1
        ]

    def _find_carried(self, loose: bool) -> set[int]:
        """Give the nodes that go into another's unit, and note which leaf each belongs to."""
        nodes = self.graph.nodes
        carried = {
            index
            for index, node in enumerate(nodes)
            if node.kind == "saved" and self._out[index] and not self._into[index]
        }
        movable = [
            index
            for index, node in enumerate(nodes)
            if node.kind in ("leaf", "input")
            and index not in carried
            and not isinstance(node, Stub)
            and "output" not in node.marks
            and all(edge.kind == "detach" for edge in self._into[index])
            and all(map(self._feeds_only_operations, [index, *self._next(index, ("AccumulateGrad",))]))
        ]
        modules = {call.name for call in self.calls}
        free = [index for index in movable if loose and self._is_loose(index, modules)]
        if len(free) > _MOST_LOOSE:
            free = []
        for index in set(movable).difference(free):
            carried.add(index)
            if nodes[index].kind == "leaf":
                chain = [index, *self._next(index, ("AccumulateGrad",))]
                is_weight = loose and (self.is_export or "parameter" in nodes[index].marks)
                views = self._next(chain[-1], _TRANSPOSES + _WEIGHT_VIEWS if is_weight else _TRANSPOSES)
                chain += filter(self._feeds_only_operations, views)
                self._leaf_of |= dict.fromkeys(chain, index)
        for index, node in enumerate(nodes):
            if node.kind == "leaf" and index not in carried:
                self._beside |= dict.fromkeys(self._next(index, ("AccumulateGrad",)), index)
        return carried | self._leaf_of.keys()

    def _is_loose(self, index: int, modules: set[str]) -> bool:
        node = self.graph.nodes[index]
        owner = node.name.rpartition(".")[0]
        if node.kind == "input":
            return bool(node.name) and not self._into[index] and not (owner and owner in modules)
        if "parameter" in node.marks:
            # A module that no variable holds gives its parameters no path.
            return bool(node.name) and not owner and not ("" in modules and self._is_used_by_unnamed(index))
        return not (owner and self.is_export)

    def _is_used_by_unnamed(self, leaf: int) -> bool:
        users = (edge.head for index in self._next(leaf, ("AccumulateGrad",)) for edge in self._out[index])
        calls = (self.graph.nodes[user].call for user in users)
        return any(
            call is not None and not self.calls[call].name and not self.calls[call].gradient for call in calls
        )

    def _attach(self, carried: set[int]) -> None:
        """Put each carried node with the first unit that uses it, so that its other edges run forward."""
        for index, leaf in self._beside.items():
            self.position[index] = self.position[leaf]
        pending = [(index, position) for position, index in reversed(list(enumerate(self.main)))]
        pending[:0] = [(index, self.position[index]) for index in self._beside]
        homeless = set(carried)
        while pending:
            index, position = pending.pop()
            for edge in self._into[index]:
                if edge.tail in homeless:
                    homeless.remove(edge.tail)
                    self.position[edge.tail] = position
                    pending.append((edge.tail, position))
        for index in sorted(carried | self._beside.keys()):
            self.attached[self.position[index]].append(index)

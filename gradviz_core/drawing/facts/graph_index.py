"""What can be said of a group of a graph's nodes: parameters, memory, shapes."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache

from ...graph.model import Edge, EdgeKind, Graph, Node, Shape


@lru_cache(maxsize=1024)
def numel(shape: Shape | None) -> int:
    return math.prod(size for size in shape or () if isinstance(size, int))


class GraphIndex:
    """Tables over one graph. Each is made when it is first needed, and a model picture needs few."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        # Where everything is a scalar, "()" everywhere says nothing.
        self.has_shapes = any(edge.shape for edge in graph.edges) or any(node.shape for node in graph.nodes)
        self.is_export = all(node.order is None for node in graph.nodes)

    @cached_property
    def into(self) -> dict[int, list[Edge]]:
        return self._edges_by("head", "flow")

    @cached_property
    def out(self) -> dict[int, list[Edge]]:
        return self._edges_by("tail", "flow")

    @cached_property
    def saved_by(self) -> dict[int, list[Edge]]:
        """Give the edges from what each operation saved."""
        return self._edges_by("head", "saved")

    @cached_property
    def saves(self) -> dict[int, list[Edge]]:
        """Give the edges to the operations that saved each tensor."""
        return self._edges_by("tail", "saved")

    @cached_property
    def views(self) -> dict[int, list[str]]:
        """Give the names of each base's views."""
        nodes, by_base = self.graph.nodes, self._edges_by("tail", "view").items()
        return defaultdict(list, {base: [nodes[edge.head].name for edge in edges] for base, edges in by_base})

    def _edges_by(self, end: str, kind: EdgeKind) -> dict[int, list[Edge]]:
        edges = defaultdict(list)
        for edge in self.graph.edges:
            if edge.kind == kind:
                edges[getattr(edge, end)].append(edge)
        return edges

    @cached_property
    def _first_savers(self) -> dict[int, int]:
        """Give for each storage the operation at which it counts, which is the first that saved it."""
        savers: dict[int, int] = {}
        for operation in sorted(self.saved_by, key=lambda index: self.graph.nodes[index].order or 0):
            for number in (edge.storage for edge in self.saved_by[operation]):
                if number is not None and not self.graph.storages[number].is_counted_outside:
                    savers.setdefault(number, operation)
        return savers

    @cached_property
    def _kept(self) -> dict[int, int]:
        """Give the bytes that count at each operation. Those of parameters count at none."""
        kept: dict[int, int] = defaultdict(int)
        for number, operation in self._first_savers.items():
            if not (storage := self.graph.storages[number]).parameter:
                kept[operation] += storage.size
        return kept

    def kept_bytes(self, members: Iterable[int]) -> int:
        return sum(self._kept.get(index, 0) for index in members)

    def saved_storages(self, members: Iterable[int]) -> set[int]:
        edges = (edge for index in members for edge in self.saved_by.get(index, ()))
        return {edge.storage for edge in edges if edge.storage is not None}

    def counted_elsewhere(self, members: Collection[int]) -> set[int]:
        """Give the storages, but for parameters', that these nodes saved after another operation had."""
        inside, storages = set(members), self.graph.storages
        saved = (number for number in self.saved_storages(members) if not storages[number].parameter)
        return {number for number in saved if self._first_savers.get(number) not in inside}

    def leaves(self, members: Iterable[int]) -> list[Node]:
        nodes = self.graph.nodes
        return [nodes[index] for index in members if nodes[index].kind == "leaf"]

    def parameters_of(self, calls: Iterable[int]) -> set[int]:
        """Give the parameters that these calls' modules own, used or not."""
        return {number for call in calls for number in (self.graph.calls or ())[call].parameters}

    def count(self, parameters: Iterable[int], *, trained_only: bool = False) -> int:
        weights = (self.graph.parameters[number] for number in parameters)
        return sum(numel(weight.shape) for weight in weights if not (trained_only and weight.frozen))

    def is_parameter(self, leaf: Node) -> bool:
        return "parameter" in leaf.marks or (self.is_export and "." in leaf.name)

    def leaf_behind(self, index: int) -> int:
        """Give the node two operations back: the leaf, if those are a transpose and an AccumulateGrad."""
        for _ in range(2):
            if self.graph.nodes[index].kind == "op" and self.into[index]:
                index = self.into[index][0].tail
        return index

    def result_shapes(self, index: int) -> list[Shape]:
        # What leaves a frozen call may be reshaped before it enters the graph.
        shapes = [self.graph.nodes[index].shape, *(edge.shape for edge in self.out[index] if not edge.cut)]
        return list(dict.fromkeys(shape for shape in shapes if shape is not None))

    def was_reached(self, leaf: int) -> bool:
        return any(self.graph.nodes[edge.head].step is not None for edge in self.out[leaf])

    def is_derived(self, index: int) -> bool:
        call = self.graph.nodes[index].call
        return call is not None and bool(self.graph.calls and self.graph.calls[call].gradient)

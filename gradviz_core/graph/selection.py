"""Parts of a graph, by their indices."""

from collections.abc import Iterable, Sequence, Set

from msgspec import Struct

from .model import Call


class Selection(Struct, frozen=True):
    """What a pattern means, whichever way the graph is then drawn."""

    nodes: Set[int] = frozenset()
    calls: Set[int] = frozenset()  # of modules
    forward_calls: Set[int] = frozenset()
    tensors: Set[int] = frozenset()  # of the forward pass, that no call made
    parameters: Set[int] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.nodes or self.calls or self.forward_calls or self.tensors or self.parameters)

    @classmethod
    def union(cls, selections: Iterable["Selection"]) -> "Selection":
        nodes, calls, forward_calls, tensors, parameters = (set[int]() for _ in range(5))
        for selection in selections:
            nodes |= selection.nodes
            calls |= selection.calls
            forward_calls |= selection.forward_calls
            tensors |= selection.tensors
            parameters |= selection.parameters
        return cls(nodes, calls, forward_calls, tensors, parameters)


def with_inner_calls(calls: Sequence[Call], outer: Set[int]) -> set[int]:
    """Give these module calls, and all that they made."""
    inside = set(outer)
    if inside:
        for index, call in enumerate(calls):
            if call.caller in inside:
                inside.add(index)
    return inside

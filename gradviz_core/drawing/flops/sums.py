"""Adding FLOPs up. A sum is only a lower bound if any of its parts is."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...graph.model import Flops, Node


class Cost(NamedTuple):
    """The FLOPs of a box or an outline."""

    instances: Sequence[Flops] = ()  # one for each step of the repeats around it
    steps: Sequence[Flops] = ()  # if it is a repeat itself

    def __bool__(self) -> bool:
        return any(flops.total or flops.uncounted for flops in self.instances)


def added(parts: Iterable[Flops | None]) -> Flops:
    count, uncounted = 0, dict[str, None]()
    for part in parts:
        if part is not None:
            count += part.total
            if part.uncounted:
                uncounted |= dict.fromkeys(part.uncounted)
    return Flops(count, tuple(uncounted))


def without(whole: Flops, part: Flops) -> Flops:
    uncounted = tuple(name for name in whole.uncounted if name not in part.uncounted)
    return Flops(whole.total - part.total, uncounted)


def of_nodes(nodes: Iterable[Node]) -> Flops:
    """Give the FLOPs of these nodes. If they have only some of a call's, that is what they are a part of."""
    held = Counter(node.flops for node in nodes if node.flops is not None)
    calls = (flops for flops, times in held.items() for _ in range(-(-times // flops.nodes)))
    whole = added(calls)
    is_part = any(times % flops.nodes for flops, times in held.items())
    return Flops(whole.total, whole.uncounted, nodes=2) if is_part else whole

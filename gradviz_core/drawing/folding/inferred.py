"""Modules for a graph whose run was not recorded.

Going along the sequence of units, the dotted name of each weight says which modules end and which begin.
"""

from collections import Counter

from msgspec.structs import replace

from ...graph.model import Call, Graph
from ...graph.op_names import short_name
from .naming import shared_start
from .node_units import NodeUnits


def with_inferred_calls(graph: Graph) -> Graph:
    """Give the graph with module calls, if it has none and its weights have paths.

    A module reaches from the first operation that uses its parameters to the last.
    """
    if graph.calls is not None or not any(node.kind == "leaf" and "." in node.name for node in graph.nodes):
        return graph
    inference = _Inference(NodeUnits(graph))
    inference.run()
    made_by = inference.made_by
    nodes = (
        replace(node, call=made_by[at]) if at in made_by else node for at, node in enumerate(graph.nodes)
    )
    return replace(graph, nodes=tuple(nodes), calls=tuple(inference.calls))


class _Inference:
    def __init__(self, units: NodeUnits) -> None:
        self._units = units
        self._uses = Counter(leaf for leaves in units.leaves for leaf in leaves)
        self.calls: list[Call] = []
        self.made_by: dict[int, int] = {}  # by node
        self._open: list[int] = []  # the calls that have not ended, the outermost first
        self._starts: list[int] = []  # of each call

    def run(self) -> None:
        units, open_calls = self._units, self._open
        before, last = list[str](), 0
        for position in range(len(units.main)):
            if (path := self._owner(position)) is None:
                continue
            kept = len(shared_start([before, path]))
            last = self._end_residual(kept, last, position)
            del open_calls[kept:]
            if open_calls:
                self.made_by |= dict.fromkeys(units.main[last + 1 : position], open_calls[-1])
            while len(open_calls) < len(path):
                caller = open_calls[-1] if open_calls else None
                self.calls.append(Call(".".join(path[: len(open_calls) + 1]), caller=caller))
                open_calls.append(len(self.calls) - 1)
                self._starts.append(position)
            if open_calls:
                self.made_by[units.main[position]] = open_calls[-1]
            before, last = path, position
        self._end_residual(0, last, len(units.main))
        self._add_transposes()

    def _owner(self, position: int) -> list[str] | None:
        """Give the path of the module whose weights a unit uses, if it uses any."""
        units = self._units
        # A weight with several uses may be tied to another module's.
        leaves = (units.graph.nodes[leaf] for leaf in units.leaves[position] if self._uses[leaf] == 1)
        names = [
            leaf.name
            for leaf in leaves
            if "." in leaf.name and (units.is_export or "parameter" in leaf.marks)
        ]
        return shared_start([name.split(".")[:-1] for name in names]) if names else None

    def _end_residual(self, kept: int, last: int, end: int) -> int:
        """Give the last unit of the modules that end, which takes in a sum that closes a skip around one."""
        units = self._units
        sources = units.inputs[last + 1] if last + 1 < end else []
        if len(sources) == 2 and last in sources and short_name(units.node(last + 1).name) == "Add":
            for call in reversed(self._open[kept:]):
                first = self._starts[call]
                if first < last and (min(sources) >= first or min(sources) in units.inputs[first]):
                    self.made_by[units.main[last + 1]] = call
                    return last + 1
        return last

    def _add_transposes(self) -> None:
        units = self._units
        for index, attached in zip(units.main, units.attached, strict=True):
            if index in self.made_by:
                transposes = (other for other in attached if units.graph.nodes[other].order is not None)
                self.made_by |= dict.fromkeys(transposes, self.made_by[index])

"""Modules for a graph whose run was not recorded.

Going along the sequence of units, the dotted name of each weight says which modules end and which begin.
"""

from collections import Counter
from itertools import groupby

from msgspec.structs import replace

from ...graph.model import Call, Graph
from ...graph.op_names import function_name, short_name
from .layer_kinds import kind_of_operation
from .naming import shared_start
from .node_units import NodeUnits

_LONGEST_LEAD = 12  # operations of a layer before it uses a weight


def with_inferred_calls(graph: Graph) -> Graph:
    """Give the graph with module calls, if it has none and its weights have paths.

    A module reaches from the first operation that uses its parameters to the last, and a little further where
    the wiring shows that it does.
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
        self._users = Counter(source for sources in units.inputs for source in sources)
        self.calls: list[Call] = []
        self.made_by: dict[int, int] = {}  # by node
        self._open: list[int] = []  # the calls that have not ended, the outermost first
        self._starts: list[int] = []  # of each call

    def run(self) -> None:
        units, open_calls = self._units, self._open
        owned = [(at, path) for at in range(len(units.main)) if (path := self._owner(at)) is not None]
        before, last = list[str](), -1
        for path, group in groupby(owned, lambda item: item[1]):
            positions = [position for position, _ in group]
            kept = len(shared_start([before, path]))
            last = self._end_modules(kept, last, positions[0])
            del open_calls[kept:]
            start = self._start(last + 1, positions[0], positions[-1])
            if open_calls:
                self.made_by |= dict.fromkeys(units.main[last + 1 : start], open_calls[-1])
            while len(open_calls) < len(path):
                caller = open_calls[-1] if open_calls else None
                self.calls.append(Call(".".join(path[: len(open_calls) + 1]), caller=caller))
                open_calls.append(len(self.calls) - 1)
                self._starts.append(start)
            before, last = path, positions[-1]
            if open_calls:
                self.made_by |= dict.fromkeys(units.main[start : last + 1], open_calls[-1])
        self._end_modules(0, last, len(units.main))
        self._add_transposes()

    def _start(self, earliest: int, first: int, last: int) -> int:
        """Give the start of the module whose weights are used from ``first`` to ``last``.

        A layer takes one tensor. So if it would take several, and they all come from one, it begins there.
        """
        units = self._units
        taken = {source for position in range(first, last + 1) for source in units.inputs[position]}
        for start in range(first, max(earliest, first - _LONGEST_LEAD) - 1, -1):
            if start < first and (start not in taken or units.node(start).kind != "op"):
                break
            taken.update(units.inputs[start])
            if sum(source < start for source in taken) <= 1:
                return start
        return first

    def _end_modules(self, kept: int, last: int, end: int) -> int:
        """Give the last unit of the modules that end. A block takes in the activation that follows it."""
        units, blocks = self._units, self._open[kept:-1]
        if self._open[kept:] and self._follower(last, end) == "view":  # as a linear layer's own ends
            self.made_by[units.main[last + 1]] = self._open[-1]
            last += 1
        last = self._end_residual(kept, last, end)
        if blocks and kind_of_operation(self._follower(last, end)) == "activation":
            around = self.made_by[units.main[last]]
            self.made_by[units.main[last + 1]] = around if around in blocks else blocks[-1]
            last += 1
        return last

    def _follower(self, position: int, end: int) -> str:
        """Give the function of the next unit, if that takes only this one's result, and nothing else does."""
        units, after = self._units, position + 1
        if after < end and units.inputs[after] == [position] and self._users[position] == 1:
            return function_name(units.node(after)) if units.node(after).kind == "op" else ""
        return ""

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

"""Modules for a graph whose run was not recorded.

Going along the line of units, the dotted name of each weight says which modules end and which begin there.
"""

from collections import Counter

from msgspec.structs import replace

from ...graph.model import Call, Graph
from ...graph.op_names import short_name
from .naming import shared_start
from .node_units import NodeUnits


def with_inferred_calls(graph: Graph) -> Graph:
    """A module reaches from the first operation that uses its parameters to the last."""
    if graph.calls is not None or not any(node.kind == "leaf" and "." in node.name for node in graph.nodes):
        return graph
    units = NodeUnits(graph)
    uses = Counter(leaf for leaves in units.leaves for leaf in leaves)
    calls: list[Call] = []
    made_by: dict[int, int] = {}
    stack: list[int] = []
    before: list[str] = []
    starts: list[int] = []  # of each call
    last = 0

    def end_residuals(kept: int, last: int, end: int) -> int:
        """A sum of a module's result and what it took or made earlier is the end of that module."""
        sources = units.inputs[last + 1] if last + 1 < end else []
        if len(sources) == 2 and last in sources and short_name(units.node(last + 1).name) == "Add":
            for call in reversed(stack[kept:]):
                first = starts[call]
                if first < last and (min(sources) >= first or min(sources) in units.inputs[first]):
                    made_by[units.main[last + 1]] = call
                    return last + 1
        return last

    for position, leaves in enumerate(units.leaves):
        # A weight with several uses may be tied to another module's.
        weights = [graph.nodes[leaf] for leaf in leaves if uses[leaf] == 1]
        names = [w.name for w in weights if "." in w.name and (units.is_export or "parameter" in w.marks)]
        if not names:
            continue
        path = shared_start([name.split(".")[:-1] for name in names])
        kept = len(shared_start([before, path]))
        last = end_residuals(kept, last, position)
        del stack[kept:]
        if stack:
            made_by |= dict.fromkeys(units.main[last + 1 : position], stack[-1])
        while len(stack) < len(path):
            calls.append(Call(".".join(path[: len(stack) + 1]), caller=stack[-1] if stack else None))
            stack.append(len(calls) - 1)
            starts.append(position)
        if stack:
            made_by[units.main[position]] = stack[-1]
        before, last = path, position
    end_residuals(0, last, len(units.main))
    for index, attached in zip(units.main, units.attached, strict=True):
        transposes = [other for other in attached if graph.nodes[other].order is not None]
        made_by |= dict.fromkeys(transposes, made_by[index]) if index in made_by else {}
    nodes = (replace(n, call=made_by[i]) if i in made_by else n for i, n in enumerate(graph.nodes))
    return replace(graph, nodes=tuple(nodes), calls=tuple(calls))

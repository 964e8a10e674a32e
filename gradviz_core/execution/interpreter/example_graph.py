"""The graph of a docstring's example, as it is cached.

An example that gives no figure gives a stand-in graph with the reason, so that it does not run again.
"""

from collections.abc import Sequence
from graphlib import TopologicalSorter

from msgspec.structs import asdict, replace

from ...graph.model import ExampleGraph, ForwardPass, Graph, Node, NoFigure
from ...picture.text import listing


def no_figure(kind: NoFigure, reason: str) -> ExampleGraph:
    return ExampleGraph((Node("output", marks=("no-graph",)),), remark=reason, no_figure=kind)


def example_graph(graph: Graph, changed: Sequence[str]) -> Graph:
    """``changed`` names the arguments that were made to require grad."""
    leaves = {node.name for node in graph.nodes if node.kind == "leaf"}
    made = listing([name for name in changed if name in leaves] or list(changed))
    remark = made and f"For this figure, requires_grad was set on {made}."
    # A tensor with no name would be drawn as "input", which many signatures call an argument.
    nodes = tuple(
        replace(node, name="tensor") if node.kind == "input" and not node.name and node.shape else node
        for node in graph.nodes
    )
    graph = replace(graph, nodes=nodes, forward=graph.forward and _without_wrappers(graph.forward))
    return ExampleGraph(**asdict(graph), remark=remark, longest_path=_longest_path(graph))


def _without_wrappers(forward: ForwardPass) -> ForwardPass:
    """A function that does all the work would be the picture's only box. Its caller gets its statements."""

    def functions_around(statement: int | None) -> set[int]:
        found = set()
        while statement is not None and (function := forward.statements[statement].function) is not None:
            found.add(function)
            statement = forward.functions[function].statement
        return found

    around = [functions_around(statement) for statement in {call.statement for call in forward.calls}]
    outermost: dict[int | None, int] = {}  # by module call
    moved: dict[int | None, int] = {
        function: outermost.setdefault(forward.functions[function].call, function)
        for function in sorted(set.intersection(*around) if around else ())
    }
    statements = (replace(one, function=moved.get(one.function, one.function)) for one in forward.statements)
    return replace(forward, statements=tuple(statements))


def _longest_path(graph: Graph) -> int:
    before: dict[int, list[int]] = {}
    for edge in graph.edges:
        if edge.kind == "flow":
            before.setdefault(edge.head, []).append(edge.tail)
    lengths: dict[int, int] = {}
    for node in TopologicalSorter(before).static_order():
        lengths[node] = 1 + max((lengths[tail] for tail in before.get(node, ())), default=0)
    return max(lengths.values(), default=1)

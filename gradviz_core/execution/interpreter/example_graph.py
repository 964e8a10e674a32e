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
    """Give the graph as it is cached for an example.

    ``changed`` names the arguments that were made to require grad.
    """
    leaves = {node.name for node in graph.nodes if node.kind == "leaf"}
    made = listing([name for name in changed if name in leaves] or list(changed))
    remark = f"For this figure, requires_grad was set on {made}." if made else ""
    # A tensor with no name would be drawn as "input", which is also an argument's name in many signatures.
    nodes = tuple(
        replace(node, name="tensor") if node.kind == "input" and not node.name and node.shape else node
        for node in graph.nodes
    )
    forward = _without_wrappers(graph.forward) if graph.forward else None
    graph = replace(graph, nodes=nodes, forward=forward)
    return ExampleGraph(**asdict(graph), remark=remark, longest_path=_longest_path(graph))


def _without_wrappers(forward: ForwardPass) -> ForwardPass:
    """Move the statements of each function that does all the work to its caller.

    That function would be the picture's only box.
    """

    def functions_around(statement: int | None) -> set[int]:
        functions = set()
        while statement is not None and (function := forward.statements[statement].function) is not None:
            functions.add(function)
            statement = forward.functions[function].statement
        return functions

    around = [functions_around(statement) for statement in {call.statement for call in forward.calls}]
    wrappers = set.intersection(*around) if around else set()
    outermost: dict[int | None, int] = {}  # by module call
    moved: dict[int | None, int] = {}
    for function in sorted(wrappers):
        moved[function] = outermost.setdefault(forward.functions[function].call, function)
    statements = (
        replace(statement, function=moved.get(statement.function, statement.function))
        for statement in forward.statements
    )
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

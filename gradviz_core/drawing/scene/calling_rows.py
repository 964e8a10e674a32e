"""The shown line that led to an operation whose own line is not shown, as in the author's package."""

from functools import cache

from msgspec.structs import replace

from ...graph.model import Graph


def with_calling_rows(graph: Graph) -> Graph:
    """Give the graph with each such line listed once for each row that led to it."""
    forward = graph.forward
    if not forward or all(line.row is None for line in graph.lines):
        return graph
    lines, copies = list(graph.lines), dict[tuple[int, int], int]()

    @cache
    def shown_line(index: int | None) -> int | None:
        for _ in forward.statements:  # a saved graph may go in a circle
            if index is None:
                break
            statement = forward.statements[index]
            if statement.line is not None and lines[statement.line].row is not None:
                return statement.line
            index = None if statement.function is None else forward.functions[statement.function].statement
        return None

    nodes = list(graph.nodes)
    for index, node in enumerate(nodes):
        if node.line is None or node.forward_call is None or lines[node.line].row is not None:
            continue
        if (shown := shown_line(forward.calls[node.forward_call].statement)) is not None:
            if (node.line, shown) not in copies:
                copies[node.line, shown] = len(lines)
                lines.append(replace(lines[node.line], row=lines[shown].row, height=lines[shown].height))
            nodes[index] = replace(node, line=copies[node.line, shown])
    return replace(graph, nodes=tuple(nodes), lines=tuple(lines))

"""What gave the tensor in each of the author's variables."""

from msgspec.structs import replace

from .model import Graph
from .patterns import matches_name


def assigned_calls(graph: Graph) -> dict[str, int]:
    """The last forward call of the last statement that assigned each variable, if it assigned no other."""
    if not (forward := graph.forward):
        return {}
    last: dict[int, int] = {}
    for at, call in enumerate(forward.calls):
        number = call.statement
        while number is not None and last.get(number) != at:
            last[number] = at
            function = forward.statements[number].function
            number = None if function is None else forward.functions[function].statement
    found = {}
    for number, at in sorted(last.items(), key=lambda item: item[1]):
        line, variables = forward.statements[number].line, forward.statements[number].variables
        if len(variables) == 1 and (line is None or not graph.lines[line].has_several_statements):
            found[variables[0]] = at
    return found


def with_variables(graph: Graph, patterns: tuple[str, ...]) -> tuple[Graph, set[str]]:
    """With the variables that the patterns name on their operations. Also those that are named exactly."""
    if not patterns:
        return graph, set()
    ran = sorted(
        (node.order or 0, at) for at, node in enumerate(graph.nodes) if node.forward_call is not None
    )
    faces = {graph.nodes[at].forward_call: at for _, at in ran}
    givers = {name: faces.get(call) for name, call in assigned_calls(graph).items()}
    givers |= {one.name: one.node for one in graph.names}  # these outlived the run, so they are certain
    nodes, named = list(graph.nodes), set[str]()
    outputs = {node.name for node in nodes if node.kind == "output"}
    for name, at in givers.items():
        is_named = any(matches_name(pattern, name) for pattern in patterns)
        if is_named and at is not None and nodes[at].kind == "op" and name not in outputs:
            named |= {name} & set(patterns)
            if not any(nodes[at].variables):
                nodes[at] = replace(nodes[at], variables=(name,))
    return replace(graph, nodes=tuple(nodes)), named

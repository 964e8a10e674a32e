"""The graph of a docstring's example, as it is cached.

An example that gives no figure gives a stand-in graph with the reason, so that it does not run again.
"""

import re
from collections.abc import Mapping, Sequence, Set
from itertools import product

from msgspec.structs import asdict, replace

from ...graph.model import ExampleGraph, ForwardPass, Graph, Node, NoFigure
from ...picture.text import listing

# What tells the name of a layer's class from that of its function, as in BatchNorm2d and batch_norm.
_SPELLING = re.compile(r"(?<=^rnn)_(tanh|relu)|_forward$|_|[123]d$|loss$")
_FITTING = ("reshape", "view", "squeeze", "unsqueeze")  # for a function that wants a batch
_MOST_SETTINGS = 8


def no_figure(kind: NoFigure, reason: str) -> ExampleGraph:
    return ExampleGraph((Node("output", marks=("no-graph",)),), remark=reason, no_figure=kind)


def example_graph(
    graph: Graph,
    title: str,
    made_with: str,
    numbers: Mapping[str, str],
    chosen: Set[str],
    changed: Sequence[str],
    *,
    has_casts: bool,
) -> ExampleGraph:
    """Give the graph as it is cached for an example.

    ``numbers`` are among the call's arguments, and ``changed`` names those that were made to require grad.
    ``chosen`` names the arguments of the call and of the constructor that were not left at a default.
    One that ``has_casts`` ran under autocast, whose casts only autograd's nodes show.
    """
    graph = _with_settings(graph, numbers)
    remarks = [made_with] if made_with else []
    if not made_with and (settings := _settings_to_say(graph, chosen)):
        remarks.append(f"The example has {', '.join(settings[:_MOST_SETTINGS])}.")
    if has_casts:
        remarks.append("It ran under torch.autocast.")
    # What the object computes is the same with or without a gradient, but autograd's nodes are not.
    if changed and (has_casts or "inputs" in graph.recorded):
        remarks.append(f"For this figure, requires_grad was set on {listing(list(changed))}.")
    # A tensor with no name would be drawn as "input", which is also an argument's name in many signatures.
    nodes = tuple(
        replace(node, name="tensor") if node.kind == "input" and not node.name and node.shape else node
        for node in graph.nodes
    )
    forward = _without_wrappers(graph.forward) if graph.forward else None
    graph = replace(graph, nodes=nodes, forward=forward, is_documented=not has_casts)
    repeats_name = not has_casts and _repeats_name(graph, title)
    return ExampleGraph(**asdict(graph), remark=" ".join(remarks), repeats_name=repeats_name)


def _with_settings(graph: Graph, numbers: Mapping[str, str]) -> Graph:
    """Give the graph with the call's numbers among the object's settings, so that formulas can name them."""
    if not numbers or not graph.calls or not graph.forward or (module := graph.calls[0].module) is None:
        return graph
    modules = graph.forward.modules
    setup = replace(modules[module], settings=tuple({**dict(modules[module].settings), **numbers}.items()))
    calls = (replace(graph.calls[0], module=len(modules)), *graph.calls[1:])
    return replace(graph, calls=calls, forward=replace(graph.forward, modules=(*modules, setup)))


def _settings_to_say(graph: Graph, chosen: Set[str]) -> list[str]:
    """Give the numbers that an example chose for a loss or a layer, unless a formula has them.

    A network has too many, and its boxes show those that matter.
    """
    if not graph.calls or not graph.forward or any(call.parameters for call in graph.calls[1:]):
        return []
    forward, module = graph.forward, graph.calls[0].module
    if len(forward.calls) == 1 and not graph.parameters:  # Its one formula has all its arguments.
        return []
    words = {word for line in graph.lines for word in re.findall(r"\w+", line.text)}
    return [
        f"{name}={text}"
        for name, text in (() if module is None else forward.modules[module].settings)
        if name in chosen and text not in ("True", "False") and (name not in words or "," in text)
    ]


def _repeats_name(graph: Graph, title: str) -> bool:
    """Say whether all that the object does is one call of a function, or a Function, of its own name."""
    calls = [call for call in graph.forward.calls if call.inside is None] if graph.forward else []
    if len(calls) > 1:  # as with the zeros that a recurrence begins with
        calls = [call for call in calls if call.inputs and call.name not in _FITTING]
    if graph.gaps or len(calls) != 1:
        return False
    return _SPELLING.sub("", calls[0].name.lower()) == _SPELLING.sub("", title.lower())


def without_copies(graph: Graph, copies: Mapping[int, str]) -> Graph:
    """Give the graph as if the call had got the leaves themselves.

    ``copies`` has the name of each argument, by the operation that copied its leaf.
    """
    source = {edge.head: edge.tail for edge in graph.edges if edge.kind == "flow"}
    accumulators = {copy: source[copy] for copy in copies}
    leaves = {copy: source[accumulator] for copy, accumulator in accumulators.items()}
    by_name = {copies[copy]: leaf for copy, leaf in leaves.items()}
    merged = dict(accumulators)
    # A copy has a node of its own if it was saved, or if the result is a view of it.
    users = {(edge.tail, edge.head) for edge in graph.edges if edge.kind == "flow" and edge.tail in copies}
    merged |= {head: leaves[copy] for copy, head in users if graph.nodes[head].kind == "base"}
    saves = (edge for edge in graph.edges if edge.kind == "saved" and graph.nodes[edge.tail].kind == "saved")
    for edge, copy in product(saves, copies):
        if not edge.own and (copy, edge.head) in users and graph.nodes[edge.tail].name == copies[copy]:
            merged[edge.tail] = leaves[copy]

    kept = [index for index in range(len(graph.nodes)) if index not in merged]
    numbers = {index: number for number, index in enumerate(kept)}
    numbers |= {index: numbers[into] for index, into in merged.items()}
    steps = sorted(step for index in kept if (step := graph.nodes[index].step) is not None)
    turns = {step: turn for turn, step in enumerate(steps, min(steps, default=0))}
    nodes = (graph.nodes[index] for index in kept)
    edges = (edge for edge in graph.edges if edge.head not in merged)
    forward = graph.forward or ForwardPass()
    tensors = []
    for tensor in forward.tensors:
        node = tensor.node
        if node is None and tensor.role == "input" and tensor.requires_grad:
            node = by_name.get(tensor.name)
        tensors.append(tensor if node is None else replace(tensor, node=numbers[node]))
    # A variable that holds a copy means the leaf.
    meant = numbers | {copy: numbers[leaf] for copy, leaf in leaves.items()}
    return replace(
        graph,
        nodes=tuple(node if node.step is None else replace(node, step=turns[node.step]) for node in nodes),
        edges=tuple(replace(edge, tail=numbers[edge.tail], head=numbers[edge.head]) for edge in edges),
        forward=graph.forward and replace(forward, tensors=tuple(tensors)),
        names=tuple(
            name if name.node is None else replace(name, node=meant[name.node]) for name in graph.names
        ),
    )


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

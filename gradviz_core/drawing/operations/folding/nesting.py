"""The calls of modules as spans of autograd's nodes, alike if they have the same operations and classes."""

from collections.abc import Hashable, Set

from ...folding.naming import without_numbers
from ...folding.node_units import NodeUnits
from ...folding.spans import DEEPEST, Input, Span

_STRUCTURAL = ("custom", "checkpoint", "compiled", "in-place", "no-graph", "frozen")


def nest(units: NodeUnits, apart_nodes: Set[int], apart_calls: Set[int]) -> Span:
    """Give the whole sequence as nested spans.

    What is set apart never gets the token of something that is not.
    """
    paths: dict[int | None, tuple[int, ...]] = {None: ()}
    for index, call in enumerate(units.calls):
        paths[index] = (*paths[call.caller], index)[:DEEPEST]
    tokens: dict[Hashable, int] = {}
    nodes = units.graph.nodes
    apart = {units.position[index] for index in apart_nodes}
    stack = [Span("whole", 0, len(units.main))]

    def sign(span: Span, rough: Hashable, exact: Hashable) -> None:
        span.variant = span.rough = tokens.setdefault(rough, len(tokens))
        span.token = tokens.setdefault((span.rough, exact), len(tokens))

    def close(depth: int, end: int) -> None:
        while len(stack) > depth + 1:
            span = stack.pop().gather()
            assert span.call is not None
            call, span.end = units.calls[span.call], end
            # Names that differ by more than a number, as query and key do, are different jobs.
            role = without_numbers(call.name), call.kind, call.gradient, span.call in apart_calls
            inside = span.children
            sign(span, (role, *(child.rough for child in inside)), tuple(child.token for child in inside))

    current: tuple[int, ...] = ()
    for position, made_by in enumerate(units.made_by):
        if (path := paths[made_by]) is not current:
            shared = 0
            while shared < min(len(path), len(current)) and path[shared] == current[shared]:
                shared += 1
            close(shared, position)
            for index in path[shared:]:
                stack[-1].children.append(span := Span("module", position, position, call=index))
                stack.append(span)
            current = path
        node, leaves = units.node(position), units.leaves[position]
        inputs = [Input(source) for source in units.inputs[position]]
        stack[-1].children.append(span := Span("unit", position, position + 1, inputs=inputs))
        # A leaf or an input that kept its box must not be folded with another.
        name = {"op": node.name, "output": ""}.get(node.kind, position)
        marks = tuple(mark for mark in node.marks if mark in _STRUCTURAL)
        shapes = units.shapes(position), node.shape, *(nodes[leaf].shape for leaf in leaves)
        sign(span, (node.kind, name, marks, len(leaves), position in apart), shapes)
    close(0, len(units.main))
    return stack[0].gather()

"""One call of a module, with stubs for what enters and leaves it."""

from msgspec.structs import replace

from ...graph import patterns
from ...graph.model import Edge, Graph
from .excerpt import Excerpts
from .node_units import NodeUnits


def focus_on(graph: Graph, pattern: str) -> tuple[Graph, int, str]:
    """Gives the excerpt, the call, and the call in words."""
    units = NodeUnits(graph)
    calls = units.calls
    matches = patterns.modules("focus", pattern, calls)
    # A call may have left nothing but the transpose of a weight, which went with a later use.
    used = {call for call in units.made_by if call is not None}
    for index in reversed(range(len(calls))):
        if index in used and (caller := calls[index].caller) is not None:
            used.add(caller)
    if not (matches := matches & used):
        raise patterns.unmatched("focus", pattern, [calls[index] for index in sorted(used)])
    chosen = min(matches, key=lambda index: (calls[index].gradient, index))
    inside = {chosen}
    for index, call in enumerate(calls):
        if call.caller in inside:
            inside.add(index)
    positions = [position for position, call in enumerate(units.made_by) if call in inside]

    def name_of(edge: Edge, enters: bool) -> str:
        position = units.position[edge.tail if enters else edge.head]
        node, call = units.node(position), units.made_by[position]
        if node.kind != "op":
            return node.name or node.kind
        # The largest module on the other side that is not on this side too.
        other = node.name
        while call is not None and not f"{calls[chosen].name}.".startswith(f"{calls[call].name}."):
            other, call = calls[call].name.split(".", 1)[-1] or calls[call].kind or other, calls[call].caller
        return f"{'from' if enters else 'to'} {other}"

    members = [index for at in positions for index in (units.main[at], *units.attached[at])]
    part = Excerpts(graph).of(members, name_of)
    words = "the gradient of " * calls[chosen].gradient + (calls[chosen].name or calls[chosen].kind)
    if (count := sum(calls[index].gradient == calls[chosen].gradient for index in matches)) > 1:
        words += f", the first of {count} calls that match"
    alone = tuple(replace(call, caller=None) if index == chosen else call for index, call in enumerate(calls))
    return replace(part, calls=alone), chosen, words

"""One call of a module, with stubs for what enters and leaves it."""

from collections.abc import Set
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ...errors import GradvizError
from ...graph.model import Call, Edge, Graph
from ...graph.selection import with_inner_calls
from .excerpt import Excerpts, Outside
from .naming import neighbour_name
from .node_units import NodeUnits


class Focus(Struct, frozen=True):
    index: int  # of the module call that is drawn
    call: Call
    matches: int  # how many calls the pattern means


class Focused(NamedTuple):
    part: Graph
    focus: Focus


def focus_on(graph: Graph, matches: Set[int], pattern: str) -> Focused:
    """Give the excerpt for the first of the calls that the pattern matches."""
    units = NodeUnits(graph)
    calls = units.calls
    # A call may have left nothing but the transpose of a weight, which went with a later use.
    used = {call for call in units.made_by if call is not None}
    for index in reversed(range(len(calls))):
        if index in used and (caller := calls[index].caller) is not None:
            used.add(caller)
    if not (matches := used & matches):
        raise GradvizError(
            f'"focus" names "{pattern}", which matches no module that has an operation to draw. Name another '
            "module, or remove the options that leave its operations out."
        )
    chosen = min(matches, key=lambda index: (calls[index].gradient, index))

    def outside_of(edge: Edge, enters: bool) -> Outside:
        position = units.position[edge.tail if enters else edge.head]
        node = units.node(position)
        if node.kind != "op":
            return Outside(node.name or node.kind, units.main[position])
        return Outside(
            neighbour_name(calls, calls[chosen], units.made_by[position], node.name, enters=enters)
        )

    inside = with_inner_calls(calls, {chosen})
    positions = [position for position, call in enumerate(units.made_by) if call in inside]
    members = [index for at in positions for index in (units.main[at], *units.attached[at])]
    part = Excerpts(graph).of(members, outside_of)
    count = sum(calls[index].gradient == calls[chosen].gradient for index in matches)
    alone = tuple(replace(call, caller=None) if index == chosen else call for index, call in enumerate(calls))
    return Focused(replace(part, calls=alone), Focus(chosen, calls[chosen], count))

"""What the options' patterns mean in a graph. This is settled before the kind of picture is chosen."""

from collections.abc import Set
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ...config.options import Options
from ...errors import GradvizError
from ...graph.model import Graph
from ...graph.select import Selector
from ...graph.selection import Selection, with_inner_calls


class Picks(Struct, frozen=True):
    picked: Selection = Selection()  # by a highlight, a note or a link, so that it should have a box
    hidden: Selection = Selection()  # with the calls inside a hidden module
    expanded: Set[int] = frozenset()  # module calls
    focused: Set[int] = frozenset()  # module calls, of which the first is drawn
    insets: Set[int] = frozenset()  # module calls


def picks_of(graph: Graph, selector: Selector, options: Options) -> Picks:
    """Give what the options select, or raise an error for a pattern that must match and does not."""
    focused = selector.module_calls("focus", options.focus) if options.focus else set()
    expanded = {call for pattern in options.expand for call in selector.module_calls("expand", pattern)}
    insets = {call for pattern in options.insets or () for call in selector.module_calls("insets", pattern)}
    for pattern in options.highlight:
        if not selector.things(pattern):
            raise GradvizError(selector.unmatched("highlight", pattern))
    hidden = selector.select(*options.hide)
    hidden = replace(hidden, calls=with_inner_calls(graph.calls or (), hidden.calls))
    return Picks(selector.select(*options.picked), hidden, expanded, focused, insets)


class Matches(NamedTuple):
    """The boxes and outlines of a folded graph that show a selection."""

    boxes: Set[int]
    outlines: Set[int]

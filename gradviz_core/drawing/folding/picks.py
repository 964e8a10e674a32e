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
from ...picture.text import listing
from .words import Words, group_lines, loop_variables, words_of


class Picks(Struct, frozen=True):
    picked: Selection = Selection()  # by a highlight, a note, a link or "keep", so that it should have a box
    hidden: Selection = Selection()  # with the calls inside a hidden module
    expanded: Set[int] = frozenset()  # module calls
    focused: Set[int] = frozenset()  # module calls, of which the first is drawn
    insets: Set[int] = frozenset()  # module calls
    words: Words = Words()


def can_expand(graph: Graph, selector: Selector, pattern: str) -> bool:
    return bool(selector.select(pattern).calls) or pattern in loop_variables(graph)


def picks_of(graph: Graph, selector: Selector, options: Options) -> Picks:
    """Give what the options select, or raise an error for a pattern that must match and does not."""
    focused = selector.module_calls("focus", options.focus) if options.focus else set()
    expanded, unrolled = _expanded(graph, selector, options)
    insets = {call for pattern in options.insets or () for call in selector.module_calls("insets", pattern)}
    for pattern in options.highlight:
        if not selector.things(pattern):
            raise GradvizError(selector.unmatched("highlight", pattern))
    hidden = selector.select(*options.hide)
    hidden = replace(hidden, calls=with_inner_calls(graph.calls or (), hidden.calls))
    # A group has its box anyway, and its patterns match more than it holds.
    picked = (pattern for pattern in (*options.picked, *options.keep) if not group_lines(pattern, options))
    words = words_of(graph, selector, options, unrolled)
    return Picks(selector.select(*picked), hidden, expanded, focused, insets, words)


def _expanded(graph: Graph, selector: Selector, options: Options) -> tuple[set[int], set[str]]:
    """Give the module calls to keep open, and the variables whose loops to unroll."""
    calls, variables = set[int](), set[str]()
    for pattern in options.expand:
        if group_lines(pattern, options):
            continue
        loops, things = loop_variables(graph), selector.things(pattern)
        is_module = any(thing.kind == "module" and selector.is_own_name(pattern, thing) for thing in things)
        if pattern.removeprefix("self.") in loops and not is_module:
            variables.add(pattern.removeprefix("self."))
        elif selected := selector.select(pattern).calls:
            calls |= selected
        else:
            advice = f" To unroll a loop, name what it assigns: {listing(sorted(loops), 8)}." if loops else ""
            raise GradvizError(selector.no_module("expand", pattern) + advice)
    return calls, variables


class Matches(NamedTuple):
    """The boxes and outlines of a folded graph that show a selection."""

    boxes: Set[int]
    outlines: Set[int]

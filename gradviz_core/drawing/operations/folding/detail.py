"""From the options to the folded graph of an operation picture, in which every module is open."""

from collections.abc import Sequence
from graphlib import CycleError

from msgspec.structs import replace

from ....config.options import Options
from ....graph import patterns
from ....graph.model import Call, Graph
from ...folding.faults import faults_of
from ...folding.focus import focus_on
from ...folding.inferred import with_inferred_calls
from ...folding.node_units import NodeUnits
from ...folding.regions import Region
from .choice import Choice, Marked
from .tree import Tree
from .whole import unfolded, without_accumulation

# With "ops", a few steps are better seen one by one.
_MOST_UNROLLED = 30


def choose(graph: Graph, options: Options) -> Choice:
    try:
        known = with_inferred_calls(graph)
        part, focused, focus = focus_on(known, options.focus) if options.focus else (known, None, "")
        units = NodeUnits(part, loose=options.detail != "ops")
    except CycleError:  # no autograd graph has a cycle, but a file may
        return Choice(unfolded(graph, options.show_saved))
    expanded = {
        call for pattern in options.expand for call in patterns.modules("expand", pattern, units.calls)
    }
    for pattern in options.highlight:
        if _marked(units.graph, units.calls, [pattern]) == Marked(set(), set()):
            raise patterns.unmatched(
                "highlight", pattern, units.calls, units.graph.nodes, bool(options.focus)
            )
    marked = _marked(units.graph, units.calls, options.picked)
    tree = Tree(
        units,
        repeats=options.detail == "ops" and len(units.main) > _MOST_UNROLLED,
        apart_nodes=marked.nodes | faults_of(part, options),
        apart_calls=marked.calls | expanded,
    )
    opened = {region for region in tree.root.walk() if not _is_one_operation(region)}
    outlined = {region for region in opened if not {focused, *marked.calls}.isdisjoint(region.calls)}
    whole, listed = options.detail != "ops", options.detail == "ops" and not options.show_attrs
    folded = tree.fold(opened, listed=listed, whole=whole, saved=options.show_saved, outlined=outlined)
    # Beside a leaf's own gradient, its AccumulateGrad is only in the way.
    if options.detail == "auto" and (options.show_grads or options.show_values):
        folded = without_accumulation(folded)
    return Choice(folded, marked, focus, inferred=graph.calls is None and bool(known.calls))


def highlighting(choice: Choice, some: Sequence[str]) -> Choice:
    """The same folding, with only these patterns marked."""
    return replace(choice, marked=_marked(choice.folded.full, choice.folded.calls or (), some))


def _marked(graph: Graph, calls: Sequence[Call], some: Sequence[str]) -> Marked:
    return Marked(
        {node for pattern in some for node in patterns.matching_nodes(pattern, graph.nodes)},
        {call for pattern in some for call in patterns.matching_calls(pattern, calls)},
    )


def _is_one_operation(region: Region) -> bool:
    return region.is_series and region.length == region.count

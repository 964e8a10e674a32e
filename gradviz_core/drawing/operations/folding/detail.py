"""From the options to the folded graph of an operation picture, in which every module is open."""

from graphlib import CycleError

from ....config.options import Options
from ....graph.model import Graph
from ...folding.derived import nodes_with_any
from ...folding.faults import faults_of
from ...folding.focus import Focus
from ...folding.node_units import NodeUnits
from ...folding.picks import Picks
from ...folding.regions import Region
from ...folding.words import Words
from .choice import Choice
from .tree import Tree
from .whole import unfolded, without_accumulation

# With "ops", a few steps are better seen one by one.
_MOST_UNROLLED = 30


def choose(graph: Graph, options: Options, picks: Picks, focus: Focus | None = None) -> Choice:
    """Give the folded graph, for a graph that is nodes alone."""
    is_ops = options.detail == "ops"
    try:
        units = NodeUnits(graph, loose=not is_ops)
    except CycleError:  # no autograd graph has a cycle, but a file may
        return Choice(unfolded(graph, options.show_saved), words=picks.words)
    picked = {
        at
        for at in nodes_with_any(graph, picks.picked)
        if options.show_saved or graph.nodes[at].kind != "saved"
    }
    tree = Tree(
        units,
        repeats=is_ops and len(units.main) > _MOST_UNROLLED and not picks.words.unrolled,
        apart_nodes=picked | faults_of(graph, options),
        apart_calls={*picks.picked.calls, *picks.expanded, *_named_apart(graph, picks.words)},
    )
    opened = {region for region in tree.root.walk() if not _is_one_operation(region)}
    opened = {region for region in opened if picks.words.folded.isdisjoint(region.calls)}
    named = {*picks.picked.calls, focus and focus.index}
    outlined = {region for region in opened if not named.isdisjoint(region.calls)}
    listed = is_ops and not options.show_attrs
    folded = tree.fold(opened, listed=listed, whole=not is_ops, saved=options.show_saved, outlined=outlined)
    # Beside a leaf's own gradient, its AccumulateGrad is only in the way.
    if options.detail == "auto" and (options.show_grads or options.show_values):
        folded = without_accumulation(folded)
    return Choice(folded, focus, picks.words)


def _named_apart(graph: Graph, words: Words) -> set[int]:
    """Give the module calls that the author treats unlike others of their class."""
    calls = graph.calls or ()
    named = (
        call for call in words.names.calls if call < len(calls) and calls[call].kind not in words.classes
    )
    return {*named, *words.fills.calls, *words.folded}


def _is_one_operation(region: Region) -> bool:
    return region.is_series and region.length == region.count

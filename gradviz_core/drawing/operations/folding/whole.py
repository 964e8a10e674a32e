"""Folded graphs in which next to nothing is folded."""

from msgspec.structs import asdict, replace

from ....graph.model import Graph
from .folded import Folded, FoldedEdge, FoldedItem, FoldedNode, RegionFacts


def unfolded(graph: Graph, saved: bool) -> Folded:
    """With no outlines either, for a graph that can't be lined up."""
    shown = [index for index, node in enumerate(graph.nodes) if saved or node.kind != "saved"] or [0]
    new = {old: index for index, old in enumerate(shown)}
    folded_nodes = (
        FoldedNode(
            **asdict(graph.nodes[index]), items=(FoldedItem(RegionFacts("unit", node=index), ((index,),)),)
        )
        for index in shown
    )
    folded_edges = (
        FoldedEdge(**{**asdict(edge), "tail": new[edge.tail], "head": new[edge.head]}, members=(edge,))
        for edge in graph.edges
        if (saved or edge.kind != "saved") and edge.tail in new and edge.head in new
    )
    return Folded(
        **{**asdict(graph), "nodes": tuple(folded_nodes), "edges": tuple(folded_edges)},
        full=graph,
        is_whole=True,
    )


def without_accumulation(folded: Folded) -> Folded:
    """Each AccumulateGrad moves into its leaf."""
    folded_nodes = list(folded.nodes)
    home = list(range(len(folded_nodes)))
    for folded_edge in folded.edges:
        if (
            folded_nodes[folded_edge.head].name == "AccumulateGrad"
            and folded_nodes[folded_edge.tail].kind == "leaf"
        ):
            (item,) = folded_nodes[folded_edge.tail].items
            steps = ((*folded_nodes[folded_edge.head].members, *item.steps[0]),)
            folded_nodes[folded_edge.tail] = replace(
                folded_nodes[folded_edge.tail], items=(replace(item, steps=steps),)
            )
            home[folded_edge.head] = folded_edge.tail
    kept = {old: new for new, old in enumerate(index for index, at in enumerate(home) if index == at)}
    folded_edges = (
        replace(folded_edge, tail=kept[home[folded_edge.tail]], head=kept[folded_edge.head])
        for folded_edge in folded.edges
        if folded_edge.head in kept
    )
    return replace(folded, nodes=tuple(folded_nodes[index] for index in kept), edges=tuple(folded_edges))

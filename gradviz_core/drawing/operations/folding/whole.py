"""Folded graphs in which next to nothing is folded."""

from msgspec.structs import asdict, replace

from ....graph.model import Graph
from .folded import Folded, FoldedEdge, FoldedItem, FoldedNode, RegionFacts


def unfolded(graph: Graph, saved: bool) -> Folded:
    """Give a box for each node and no outlines, for a graph that can't be put in sequence."""
    shown = [index for index, node in enumerate(graph.nodes) if saved or node.kind != "saved"] or [0]
    new = {old: index for index, old in enumerate(shown)}
    boxes = (
        FoldedNode(
            **asdict(graph.nodes[index]), items=(FoldedItem(RegionFacts("unit", node=index), ((index,),)),)
        )
        for index in shown
    )
    edges = (
        FoldedEdge(**{**asdict(edge), "tail": new[edge.tail], "head": new[edge.head]}, members=(edge,))
        for edge in graph.edges
        if (saved or edge.kind != "saved") and edge.tail in new and edge.head in new
    )
    return Folded(nodes=tuple(boxes), edges=tuple(edges), full=graph, is_whole=True)


def without_accumulation(folded: Folded) -> Folded:
    """Give the folded graph with each AccumulateGrad moved into its leaf."""
    boxes = list(folded.nodes)
    homes = list(range(len(boxes)))
    for edge in folded.edges:
        leaf, head = boxes[edge.tail], boxes[edge.head]
        if head.name == "AccumulateGrad" and leaf.kind == "leaf":
            (item,) = leaf.items
            boxes[edge.tail] = replace(leaf, items=(replace(item, steps=((*head.members, *item.steps[0]),)),))
            homes[edge.head] = edge.tail
    staying = [index for index, home in enumerate(homes) if index == home]
    new = {old: index for index, old in enumerate(staying)}
    edges = (
        replace(edge, tail=new[homes[edge.tail]], head=new[edge.head])
        for edge in folded.edges
        if edge.head in new
    )
    return replace(folded, nodes=tuple(boxes[index] for index in staying), edges=tuple(edges))

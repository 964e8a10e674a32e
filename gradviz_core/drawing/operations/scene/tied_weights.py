"""The labels of the boxes that use one weight.

The first holds it, and the others say that they are tied to it.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from ...facts.graph_index import GraphIndex
from ...facts.sharing import Sharing
from ...folding.naming import shared_start
from ...folding.regions import Steps
from ...scene.labels import Label
from ...scene.steps import entering
from ...scene.wording import sharing_text
from ..folding.folded import Folded


def tie_labels(folded: Folded, index: GraphIndex) -> Mapping[int, list[Label]]:
    borrowed: dict[int, dict[int, str]] = defaultdict(dict)  # by box: the name of each leaf
    steps: dict[int, Steps | None] = {}
    lenders = set()
    for edge in (edge for edge in folded.edges if edge.tied and edge.kind == "flow"):
        for number in {index.leaf_behind(member.tail) for member in edge.members}:
            if (leaf := folded.full.nodes[number]).kind == "leaf":
                borrowed[edge.head][number], steps[edge.head] = leaf.name, edge.enters
                lenders.add(edge.tail)
    if not borrowed:
        return {}

    paths = [leaf.name.split(".") for leaf in folded.full.nodes if leaf.kind == "leaf" and "." in leaf.name]
    model = shared_start(paths)[:1]
    labels = {box: [Label(sharing_text(Sharing("lends")), "weight")] for box in lenders}
    for box, leaves in borrowed.items():
        texts = sharing_text(_sharing(leaves.values(), model)), entering(steps[box], "in")
        labels[box] = [Label(text, "weight") for text in texts if text]
    return labels


def _sharing(names: Collection[str], model: list[str]) -> Sharing:
    """Give what these weights have in common.

    The model's own name goes without saying, if there is only one.
    """
    path = shared_start([name.split(".") for name in names])
    least = 3 if len(names) == 1 else 2
    if path[:1] == model and len(path) >= least and not path[1].isdigit():
        del path[0]
    return Sharing("tied", ".".join(path), len(names))

"""A shared weight belongs to the first box that uses it. That box and the others say that it is shared."""

from collections import defaultdict
from collections.abc import Mapping

from ...folding.naming import shared_start
from ...scene.graph_index import GraphIndex
from ...scene.parts import Label
from ...scene.steps import entering
from ...scene.wording import shortened
from ..folding.folded import Folded


def tie_labels(folded: Folded, graph_index: GraphIndex) -> Mapping[int, list[Label]]:
    borrowed: dict[int, dict[int, str]] = defaultdict(dict)
    steps: dict[int, str] = {}
    lenders = set()
    for folded_edge in (
        folded_edge for folded_edge in folded.edges if folded_edge.tied and folded_edge.kind == "flow"
    ):
        for index in {graph_index.leaf_behind(edge.tail) for edge in folded_edge.members}:
            if (leaf := folded.full.nodes[index]).kind == "leaf":
                borrowed[folded_edge.head][index] = leaf.name
                steps[folded_edge.head] = entering(folded_edge.enters, "in")
                lenders.add(folded_edge.tail)
    if not borrowed:
        return {}

    # The model's own name goes without saying, if there is only one.
    paths = [leaf.name.split(".") for leaf in folded.full.nodes if leaf.kind == "leaf" and "." in leaf.name]
    model = shared_start(paths)[:1]
    lines: dict[int, list[Label]] = defaultdict(list)
    for number, leaves in borrowed.items():
        path = shared_start([name.split(".") for name in leaves.values()])
        is_clear = len(path) > 1 + (len(leaves) == 1) and not path[1].isdigit()
        name = ".".join(path[1:] if path[:1] == model and is_clear else path)
        what = (
            name or "a leaf"
            if len(leaves) == 1
            else f"{len(leaves)} weights" + (f" of {name}" if name else "")
        )
        lines[number] += [
            Label(shortened(text), "weight") for text in (f"tied to {what}", steps[number]) if text
        ]
    for number in lenders - borrowed.keys():
        lines[number].append(Label("weights used again", "weight"))
    return lines

"""The gradients that cross between two boxes, in either kind of picture."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

from ...graph.model import Edge, Summary
from .graph_index import GraphIndex

# Those of one tensor, with one for each step of a repeat that it is in.
Gradients = Sequence[Summary]


def crossing_gradients(
    index: GraphIndex, edges: Mapping[tuple[int, Hashable], Sequence[Edge]], *, is_spread: bool
) -> list[Gradients]:
    """Give the gradients of each tensor that are known well enough to be shown.

    ``edges`` are by their tail and its role, which is the same for a tensor's like in each step. With
    ``is_spread``, a tensor's uses are in different steps, and so make one range too.
    """
    by_role: dict[Hashable, list[Summary]] = defaultdict(list)
    for (tail, role), uses in edges.items():
        # All the uses of a tensor add up to its total.
        total = index.graph.nodes[tail].grad if len(uses) == len(index.out[tail]) > 1 else None
        for number, gradient in enumerate([total] if total else [use.grad for use in uses]):
            if gradient:
                by_role[role, 0 if is_spread else number].append(gradient)
    return [gradients for gradients in by_role.values() if are_values(gradients) or have_norms(gradients)]


def are_values(gradients: Gradients) -> bool:
    """Say whether these can be written out: one short tensor, or a range of single numbers."""
    is_single = len(gradients) == 1
    # A summary stores no shape, but that of a tensor with dimensions is a list.
    return all(gradient.whole and (is_single or "[" not in gradient.text) for gradient in gradients)


def have_norms(gradients: Gradients) -> bool:
    return all(gradient.fault or gradient.norm is not None for gradient in gradients)


def are_zero(gradients: Gradients) -> bool:
    return all(gradient.norm == 0 and not gradient.fault for gradient in gradients)

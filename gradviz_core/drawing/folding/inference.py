"""Telling a run for inference, whose picture has no gradient to speak of."""

from typing import Literal

from ...graph.model import Graph
from .layer_kinds import is_reshape, is_resize

# Why autograd recorded nothing of a model's run. It is empty for any other graph.
Inference = Literal["", "frozen", "no_grad"]


def inference_of(graph: Graph) -> Inference:
    """Give the reason why a model ran with no graph at all, if it did.

    In a comparison, or where the code raises an error, that lack is what the reader is to see.
    """
    forward = graph.forward
    if not forward or graph.title or graph.error or "forward" in graph.gaps:
        return ""
    if any(node.kind == "op" for node in graph.nodes) or all(call.call is None for call in forward.calls):
        return ""
    # A view of a weight requires grad even under no_grad().
    learning = (tensor.maker for tensor in forward.tensors if tensor.requires_grad)
    names = (forward.calls[maker].name for maker in learning if maker is not None)
    if not all(is_reshape(name) or is_resize(name) for name in names):
        return ""
    weights = [tensor for tensor in forward.tensors if tensor.parameter is not None]
    if not weights:
        return ""
    return "no_grad" if any(weight.requires_grad for weight in weights) else "frozen"

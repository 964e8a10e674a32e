"""Why no gradient goes back through a tensor. A recording says so only where the cut is."""

from collections.abc import Iterable

from ...graph.model import Cut, ForwardPass, ForwardTensor

# Any other reason tells the reader more.
_VAGUE: tuple[Cut, ...] = ("constant", "integer")


def cuts_of(forward: ForwardPass) -> list[Cut]:
    """Give the reason for each tensor: its own, or else the most telling of its inputs'."""
    tensors = forward.tensors
    cuts = [_cut_of_source(tensor) for tensor in tensors]
    made = sorted((tensor.maker, index) for index, tensor in enumerate(tensors) if tensor.maker is not None)
    for maker, index in made:
        tensor, call = tensors[index], forward.calls[maker]
        # A reentrant checkpoint runs with no graph, and builds one in backward.
        if call.inside is not None and (tensor.requires_grad or "float" in tensor.dtype):
            cuts[index] = tensor.cut if tensor.cut in ("detach", "no_grad") else ""
        elif tensor.cut or tensor.requires_grad:
            cuts[index] = tensor.cut
        else:
            cuts[index] = _most_telling(cuts[source] for source in call.inputs)
    return cuts


def nearer_cut(later: Cut, earlier: Cut) -> Cut:
    """Give the reason for a way that has two. A detach() or the like counts before any earlier one."""
    if later in ("", "constant", "frozen"):
        return earlier or later
    return later


def _cut_of_source(tensor: ForwardTensor) -> Cut:
    return "constant" if tensor.role in ("input", "earlier") and not tensor.requires_grad else ""


def _most_telling(cuts: Iterable[Cut]) -> Cut:
    return min(filter(None, cuts), key=_VAGUE.__contains__, default="constant")

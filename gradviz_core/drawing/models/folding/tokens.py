"""The calls that change a model's tokens or labels. Other arithmetic on integers only makes indices."""

from ....graph.model import ForwardCall, ForwardPass, ForwardTensor
from ....graph.op_names import plain_name
from ...folding.layer_kinds import is_loss, kind_of_operation


def calls_on_tokens(forward: ForwardPass) -> set[int]:
    """Give the calls by which the values of an integer input get to an embedding or a loss."""
    tensors, calls = forward.tensors, forward.calls
    carrying: set[int | None] = set()  # the calls that took such values

    def is_tokens(index: int) -> bool:
        tensor = tensors[index]
        return _is_integer(tensor) and (tensor.maker in carrying or _is_given(tensor))

    if not any(map(_is_given, tensors)):
        return set()
    pending: list[int] = []
    for number, call in enumerate(calls):
        if taken := list(filter(is_tokens, _values_of(call))):
            carrying.add(number)
            if is_loss(call.name) or kind_of_operation(call.name) == "embedding":
                pending += taken
    found: set[int] = set()
    for index in pending:
        if (maker := tensors[index].maker) is not None and maker not in found:
            found.add(maker)
            pending += filter(is_tokens, _values_of(calls[maker]))
    return found


def _is_integer(tensor: ForwardTensor) -> bool:
    return "int" in tensor.dtype and tensor.shape is not None


def _is_given(tensor: ForwardTensor) -> bool:
    return tensor.role == "input" and _is_integer(tensor) and "mask" not in tensor.name


def _values_of(call: ForwardCall) -> tuple[int, ...]:
    """Give the inputs whose values a call passes on, and not those that only say which."""
    picks = plain_name(call.name) in ("getitem", "gather", "index_select")
    return call.inputs[:1] if picks else call.inputs

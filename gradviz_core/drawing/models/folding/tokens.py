"""The calls that change a model's tokens, labels or pixels. Other arithmetic on integers makes indices."""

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


def calls_making_data(forward: ForwardPass) -> set[int]:
    """Give the calls that turn integers into what a layer computes with, as for an image of bytes."""
    tensors, calls = forward.tensors, forward.calls
    if not any(map(_is_integer, tensors)):
        return set()
    converting: set[int] = set()  # the calls that took nothing but integers, and what came of them
    constant: set[int] = set()
    pending: list[int] = []
    for number, call in enumerate(calls):
        taken = (tensors[index] for index in call.inputs)
        live = [one for one in taken if one.role not in ("buffer", "constant") and one.maker not in constant]
        if not live:
            constant.add(number)
        elif all(_is_integer(one) or one.maker in converting for one in live):
            converting.add(number)
        elif kind_of_operation(call.name) in ("conv", "linear"):
            pending.append(call.inputs[0])
    found: set[int] = set()
    for index in pending:
        maker = tensors[index].maker
        if maker in converting and maker not in found and not _is_integer(tensors[index]):
            found.add(maker)
            pending += calls[maker].inputs
    return found


def _is_integer(tensor: ForwardTensor) -> bool:
    return "int" in tensor.dtype and tensor.shape is not None


def _is_given(tensor: ForwardTensor) -> bool:
    return tensor.role == "input" and _is_integer(tensor) and "mask" not in tensor.name


def _values_of(call: ForwardCall) -> tuple[int, ...]:
    """Give the inputs whose values a call passes on, and not those that only say which."""
    picks = plain_name(call.name) in ("getitem", "gather", "index_select")
    return call.inputs[:1] if picks else call.inputs

"""The arguments of a call that need no gradient, and which of the call's nodes used each."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from msgspec import Struct
from msgspec.structs import replace

from ...graph.model import Flags, Shape, Summary
from ..pytorch import autograd
from ..pytorch.autograd import Fn, Slot
from ..pytorch.containers import is_tensor, is_tensor_class
from ..pytorch.modes import tensor_places
from ..pytorch.transforms import unwrapped
from .events import TensorIdentity

CUSTOM = "Function.apply"
_OPERATORS = {"__rsub__": "sub", "__rdiv__": "div", "__rpow__": "pow", "__rmod__": "remainder"}
# These look at their other tensor's shape or type, and never at its elements.
_TEMPLATES = frozenset(["to", "type_as", "expand_as", "view_as", "reshape_as"])
_SHAPED_LIKE = frozenset(
    [f"{kind}_like" for kind in ("empty", "full", "ones", "rand", "randint", "randn", "zeros")]
    + [f"new_{kind}" for kind in ("empty", "full", "ones", "zeros")]
)
_SEQUENCES, _NUMBERS = (list, tuple), (int, float, bool)
_CARRIERS = re.compile(
    r"(Alias|AsStrided|Clone|Expand|Permute|ReshapeAlias|Select|Slice|Squeeze|T|ToCopy|Transpose|UnsafeView"
    r"|Unsqueeze|View)Backward\d"
)


class Operand(Struct, frozen=True):
    """A tensor or a number, as it was when it was used."""

    value: Summary | None
    identity: TensorIdentity | None = None  # None: a number
    shape: Shape | None = None
    flags: Flags | None = None
    parameter: bool = False
    slot: str = ""  # in which the node saved a number, as a tensor


def is_carrier(fn: Fn) -> bool:
    """Say whether the node only moves the elements of one tensor about."""
    return bool(_CARRIERS.fullmatch(autograd.name(fn)))


def tensors_among(values: Any, depth: int = 2) -> list[torch.Tensor]:
    """Give the tensors among the values and in their sequences, without the wrappers of torch.func."""
    tensors = []
    for value in values:
        kind = type(value)
        if is_tensor_class(kind):
            tensors.append(unwrapped(value))
        # A list of numbers is not worth a search. A tuple may be an index, as in x[0, rows].
        elif (
            depth
            and issubclass(kind, _SEQUENCES)
            and not (kind is list and value and type(value[0]) in _NUMBERS)
        ):
            tensors += tensors_among(value, depth - 1)
    return tensors


def used_tensors(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[torch.Tensor]:
    if name in _SHAPED_LIKE:
        return []
    if name == "new_tensor":
        args = args[1:]
    return tensors_among(args[:1] if name in _TEMPLATES else (*args, *kwargs.values()))


def used_numbers(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[complex]:
    """Give the numbers that stand where a tensor could, so an exponent but not a dimension."""
    numbers = [item for item in (*enumerate(args), *kwargs.items()) if _is_number(item[1])]
    if not numbers:
        return []
    if name == CUSTOM:  # whose every argument is an input, by its author's own word
        return [number for _, number in numbers]
    if name.startswith("_") and not name.endswith("__"):  # an inner operator, whose overloads differ widely
        return []
    places = {2} if name == "__setitem__" else tensor_places(_OPERATORS.get(name, name.partition(".")[0]))
    return [number for place, number in numbers if place in places]


def _is_number(value: object) -> bool:
    return issubclass(type(value), (int, float, complex)) and type(value) is not bool


def place(
    given: Sequence[tuple[Any, Operand]], slots: Mapping[Fn, Sequence[Slot]]
) -> Iterator[tuple[Fn | None, Operand]]:
    """Give each operand with a node that used it, or with None if the evidence does not single one out.

    ``given`` has the tensor or number beside its operand, and ``slots`` has every node of the call.
    """
    nodes = list(slots) if len(slots) == 1 else [fn for fn in slots if not is_carrier(fn)]
    # Autograd leaves an empty place among a node's inputs for each that could have had a gradient.
    empty = {fn: sum(source is None for source, _ in fn.next_functions) for fn in nodes}
    unsaved = []
    for raw, operand in given:
        savers = {fn: slot for fn in nodes for slot in slots[fn] if _holds(slot, raw, given)}
        if operand.identity is None and len(savers) > 1:  # the call may have that number inside it too
            savers = {}
        for fn, slot in savers.items():
            if _could_have_gradient(raw):
                empty[fn] -= 1
            yield fn, (operand if operand.identity else replace(operand, slot=slot.name))
        if not savers:
            unsaved.append((raw, operand))
    for raw, operand in unsaved:
        users = nodes if len(nodes) == 1 else [fn for fn in nodes if empty[fn] > 0]
        sure = len(nodes) == 1 or (len(users) == 1 and _could_have_gradient(raw))
        yield (users[0] if sure else None), operand


def _could_have_gradient(raw: Any) -> bool:
    return not is_tensor(raw) or raw.is_floating_point() or raw.is_complex()


def _holds(slot: Slot, raw: Any, given: Sequence[tuple[Any, Operand]]) -> bool:
    saved = slot.tensor
    if saved is None or saved.requires_grad:
        return False
    if is_tensor(raw):
        base = autograd.base_of(saved)
        return saved is raw or (base is not None and (base is raw or base is autograd.base_of(raw)))
    # A number becomes a tensor on the CPU, of the widest type of its kind.
    return (
        type(saved) is torch.Tensor
        and saved.dtype in (torch.int64, torch.float64, torch.complex128)
        and saved.dim() == 0
        and saved.is_cpu
        and all(saved is not other for other, _ in given)
        and saved.item() == raw
    )

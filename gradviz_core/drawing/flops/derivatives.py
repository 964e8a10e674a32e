"""The multiply-adds of the nodes that a call of grad() ran. Each gradient of a product is one product."""

from math import prod

from ...graph.arguments import arguments_of
from ...graph.model import Derivative, ForwardCall
from ...graph.op_names import plain_name, short_name
from .formulas import FORMULAS
from .operands import Operands, require, sizes_of

# For each node, the places of the left and the right factor among its inputs. A gradient that is an outer
# product, as that of the matrix in mv, is elementwise work, and so has no place here.
_FACTORS: dict[str, tuple[int | None, int | None]] = {
    **dict.fromkeys(["Mm", "Bmm"], (0, 1)),
    **dict.fromkeys(["Addmm", "Baddbmm", "Addbmm"], (1, 2)),
    **dict.fromkeys(["Dot", "Vdot"], (None, None)),
    "Mv": (None, 1),
    "Addmv": (None, 2),
}


def multiply_adds(derivative: Derivative) -> int:
    """Count one run of the node."""
    require(not derivative.is_opaque)
    name, sent = short_name(derivative.name), dict(enumerate(derivative.sent))
    if name == "Convolution":
        return _convolution(derivative) * sum(sent.get(place) is not None for place in (0, 1))
    require(name in _FACTORS)
    received, count = sizes_of(derivative.received), 0
    # The left factor's gradient sums over the result's columns, and the right one's over its rows.
    for place, summed in zip(_FACTORS[name], (received[-1:], received[-2:][:1]), strict=True):
        if place is not None and sent.get(place) is not None:
            count += prod(sizes_of(sent[place])) * prod(summed)
    return count


def _convolution(derivative: Derivative) -> int:
    """Count the convolution itself. The gradients of its input and of its weight each cost as much."""
    name = plain_name(derivative.function)
    require("conv" in name and name in FORMULAS)
    call = ForwardCall(name, tuple(range(len(derivative.inputs))), arguments=derivative.arguments)
    return FORMULAS[name](Operands(arguments_of(call), derivative.inputs, derivative.received))

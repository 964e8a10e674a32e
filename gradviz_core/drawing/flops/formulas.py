"""The multiply-adds of each of torch's functions that we can count."""

from collections.abc import Callable
from functools import partial
from math import isqrt, prod

from .attention import dot_product_attention, fused_attention, fused_encoder_layer, multi_head_attention
from .einsum import einsum
from .operands import Operands, Sizes, UncountableError, require

Formula = Callable[[Operands], int]
_LEFT, _RIGHT = "input self mat_a", "other mat2 vec tensor mat_b"
_LONGEST_CHAIN = 50


def _product(left: Sizes, right: Sizes, result: Sizes) -> int:
    require(left and right and left[-1] == right[-2:][0])
    return prod(result) * left[-1]


def _matmul(operands: Operands) -> int:
    left, right = operands.leading(_LEFT, _RIGHT)
    return _product(left, right, operands.result)


def _added_product(operands: Operands) -> int:
    """Count addmm and its like, which take first what they add to."""
    _, left, right = operands.leading(_LEFT, "mat1 mat batch1", "mat2 vec batch2")
    return _product(left, right, operands.result)


def _summed_batches(operands: Operands) -> int:
    _, left, right = operands.leading(_LEFT, "batch1", "batch2")
    return _product(left, right, left[:1] + operands.result)


def _grouped_product(operands: Operands) -> int:
    """Count grouped_mm. An operand with two dimensions has all the groups' parts, one after another."""
    left, right = operands.leading(_LEFT, _RIGHT)
    require(len(left) in (2, 3) and len(right) in (2, 3))
    batches = left[:1] if len(left) == len(right) == 3 else ()
    return _product(left, right, (*batches, left[-2], right[-1]))


def _tensordot(operands: Operands) -> int:
    """Count it by the sizes alone: both operands have the summed dimensions, and the result has the rest."""
    left, right = operands.leading(f"{_LEFT} a", f"{_RIGHT} b")
    if not left or not right or not (elements := prod(operands.result)):
        return 0
    summed = isqrt(prod(left) * prod(right) // elements)
    require(summed**2 * elements == prod(left) * prod(right))
    return elements * summed


def _vecdot(operands: Operands) -> int:
    shapes = operands.leading("x", "y")
    length = max(map(len, shapes))
    padded = [(1,) * (length - len(shape)) + shape for shape in shapes]
    return prod(right if left == 1 else left for left, right in zip(*padded, strict=True))


def _chain(operands: Operands) -> int:
    """Count a product of several matrices in the cheapest order, which is the one that torch takes."""
    shapes = operands.shapes_from(0, "tensors matrices")
    require(0 < len(shapes) <= _LONGEST_CHAIN and all(shapes))
    sizes = [prod(shapes[0][:-1]), *(shape[-1] for shape in shapes[:-1]), prod(shapes[-1][1:])]
    cheapest = {(start, start + 1): 0 for start in range(len(shapes))}
    for length in range(2, len(sizes)):
        for start in range(len(sizes) - length):
            end = start + length
            cheapest[start, end] = min(
                cheapest[start, cut] + cheapest[cut, end] + sizes[start] * sizes[cut] * sizes[end]
                for cut in range(start + 1, end)
            )
    return cheapest[0, len(shapes)]


def _matrix_power(operands: Operands) -> int:
    """Count a power by repeated squaring. A negative one needs an inverse."""
    matrices, exponent = operands.shape(0, _LEFT), operands.value(1, "n")
    if not isinstance(exponent, int) or exponent < 0 or not matrices:
        raise UncountableError
    return max(exponent.bit_length() + exponent.bit_count() - 2, 0) * prod(matrices) * matrices[-1]


def _linear(operands: Operands) -> int:
    given, weight = operands.leading("input", "weight")
    return _product(given, weight[-1:], operands.result)


def _linear_with_loss(operands: Operands) -> int:
    given, weight = operands.leading("input", "linear_weight")
    return prod(given[:-1]) * prod(weight)


def _bilinear(operands: Operands) -> int:
    """Count the first input times the weight, and then that times the second."""
    _, _, weight = operands.leading("input1", "input2", "weight")
    require(len(weight) == 3)
    return prod(operands.result) * (weight[1] + 1) * weight[2]


def _convolution(operands: Operands, dimensions: int, *, is_transposed: bool) -> int:
    """Count a filter for each element of the result or, if it is transposed, of the input."""
    given, weight = operands.leading("input", "weight")
    require(len(weight) == dimensions + 2)
    return prod(given if is_transposed else operands.result) * prod(weight[1:])


def _any_convolution(operands: Operands) -> int:
    dimensions, is_transposed = len(operands.shape(1, "weight")) - 2, bool(operands.value(6, "transposed"))
    return _convolution(operands, dimensions, is_transposed=is_transposed)


def _time_first_convolution(operands: Operands) -> int:
    return prod(operands.result) * prod(operands.leading("input", "weight")[1][:-1])


def _recurrent(operands: Operands) -> int:
    """Count each matrix of each layer and direction once for each position. A packed input has no padding."""
    is_packed = not isinstance(operands.value(3, "has_biases"), bool)
    weights = operands.shapes_from(3 if is_packed else 2, "params")
    positions = prod(operands.shape(0, "input data")[:-1])
    return positions * sum(prod(weight) for weight in weights if len(weight) == 2)


def _cell(operands: Operands) -> int:
    weights = operands.shape(2, "w_ih"), operands.shape(3, "w_hh")
    return prod(operands.shape(0, "input")[:-1]) * sum(map(prod, weights))


_CONVOLUTIONS = {f"conv{n}d": partial(_convolution, dimensions=n, is_transposed=False) for n in (1, 2, 3)}
# These go by the size of the result, so they hold under vmap too, where a shape has a dimension more.
BY_RESULT: dict[str, Formula] = {
    **dict.fromkeys(["matmul", "linalg_matmul", "mm", "bmm", "mv", "dot", "vdot"], _matmul),
    **dict.fromkeys(["int_mm", "scaled_mm"], _matmul),
    **dict.fromkeys(["addmm", "addmv", "baddbmm"], _added_product),
    **_CONVOLUTIONS,
    "linear": _linear,
    "bilinear": _bilinear,
    "scaled_dot_product_attention": dot_product_attention,
    "scaled_dot_product_flash_attention_for_cpu": dot_product_attention,
    "flex_attention": dot_product_attention,
}
FORMULAS: dict[str, Formula] = {
    **BY_RESULT,
    **{f"conv_transpose{n}d": partial(_convolution, dimensions=n, is_transposed=True) for n in (1, 2, 3)},
    **dict.fromkeys(["tensordot", "inner"], _tensordot),
    **dict.fromkeys(["linalg_multi_dot", "chain_matmul"], _chain),
    **dict.fromkeys(["matrix_power", "linalg_matrix_power"], _matrix_power),
    **dict.fromkeys(["grouped_mm", "scaled_grouped_mm"], _grouped_product),
    **dict.fromkeys(["lstm", "gru", "rnn_tanh", "rnn_relu"], _recurrent),
    **dict.fromkeys(["lstm_cell", "gru_cell", "rnn_tanh_cell", "rnn_relu_cell"], _cell),
    "addbmm": _summed_batches,
    "linalg_vecdot": _vecdot,
    "einsum": einsum,
    "linear_cross_entropy": _linear_with_loss,
    "convolution": _any_convolution,
    "conv_tbc": _time_first_convolution,
    "multi_head_attention_forward": multi_head_attention,
    "native_multi_head_attention": fused_attention,
    "transformer_encoder_layer_fwd": fused_encoder_layer,
}

"""The multiply-adds of attention. A mask saves none, since most kernels compute what it hides."""

from math import prod

from .operands import Operands, Sizes, require


def dot_product_attention(operands: Operands) -> int:
    query, key, value = operands.leading("query", "key", "value")
    result = operands.result
    require(min(map(len, (query, key, value, result))) >= 2)
    require((query[-1], key[-2], result[-2:]) == (key[-1], value[-2], (query[-2], value[-1])))
    return prod(result[:-1]) * key[-2] * (key[-1] + value[-1])


def multi_head_attention(operands: Operands) -> int:
    """Count F.multi_head_attention_forward, whose tensors have their positions first."""
    query, key, value = operands.leading("query", "key", "value")
    require(len(query) == len(key) == len(value) >= 2)
    if operands.value(21, "static_k") is None:
        keys = key[0] + (operands.value(7, "bias_k") is not None)
    else:
        static_keys = operands.shape(21, "static_k")
        require(len(static_keys) == 3)
        keys = static_keys[1]
    keys += bool(operands.value(9, "add_zero_attn"))
    return _with_projections(query, key, value, keys, operands.shape(11, "out_proj_weight"))


def fused_attention(operands: Operands) -> int:
    """Count the fast path of MultiheadAttention, whose tensors have the batch first."""
    query, key, value = operands.leading("query", "key", "value")
    require(len(query) == len(key) == len(value) >= 2)
    return _with_projections(query, key, value, key[-2], operands.shape(7, "proj_weight"))


def fused_encoder_layer(operands: Operands) -> int:
    """Count the fast path of TransformerEncoderLayer."""
    tokens = operands.shape(0, "src")
    require(len(tokens) >= 2)
    attention = _with_projections(tokens, tokens, tokens, tokens[-2], operands.shape(5, "proj_weight"))
    weights = operands.shape(14, "ffn_weight_1"), operands.shape(16, "ffn_weight_2")
    return attention + prod(tokens[:-1]) * sum(map(prod, weights))


def _with_projections(query: Sizes, key: Sizes, value: Sizes, keys: int, out_weight: Sizes) -> int:
    """Count an attention in which each query sees so many ``keys``. All heads together have its width."""
    queries, width = prod(query[:-1]), query[-1]
    projected_in = (prod(query) + prod(key) + prod(value)) * width
    return projected_in + 2 * queries * keys * width + queries * prod(out_weight)

"""What kind of layer an operation or a class is, by the words in its name."""

import re
from functools import cache
from typing import Literal

LayerKind = Literal["", "conv", "linear", "attention", "recurrent", "norm", "activation", "pool", "embedding"]
LeftOut = Literal["", "reshape", "dropout", "index", "constant", "unread", "checkpoint", "hidden"]

_OPERATIONS: dict[LayerKind, str] = {
    "attention": r".*attention.*",
    "recurrent": r"(lstm|gru|rnn)(_\w+)?",
    "conv": r"conv(olution|(_transpose)?\dd)|slow_conv.*",
    "linear": r"(bi)?linear|addmm|grouped_mm",
    "embedding": r"embedding(_bag)?",
    "norm": r"\w+_norm",
    "pool": r".*pool.*",
    "activation": r"(leaky_|r|p)?relu6?|[gsc]?elu|silu|mish|glu|tanh|(log_?)?(sigmoid|softmax)|softplus"
    r"|hard(tanh|swish|sigmoid)",
}
_CLASSES: dict[LayerKind, str] = {
    "attention": r"(Attention|Attn)([0-9]d?|Block|Layer)?$",
    "recurrent": r"LSTM|GRU|RNN",
    "conv": r"Conv(Transpose)?([0-9][dD])?$",
    "linear": r"Linear$",
    "embedding": r"Embed(dings?|dingBag)?$",
    "norm": r"(Norm|^(?!.*(Conv|Linear)).*NormAct)([0-9][dD])?$",
    "pool": r"Pool([0-9][dD])?$",
    "activation": r"Activation$|LU6?$",
}
_TRANSPOSES = frozenset(
    ["moveaxis", "movedim", "mT", "permute", "swapaxes", "swapdims", "t", "T", "transpose"]
)
_RESHAPES = _TRANSPOSES | {
    "alias", "atleast_1d", "atleast_2d", "atleast_3d", "bfloat16", "broadcast_tensors", "broadcast_to",
    "clone", "contiguous", "cpu", "cuda", "data", "detach", "double", "expand", "expand_as", "flatten",
    "float", "half", "ravel", "repeat", "repeat_interleave", "reshape", "reshape_as", "squeeze", "tile", "to",
    "to_dense", "to_mkldnn", "type", "type_as", "unflatten", "unsqueeze", "view", "view_as",
}  # fmt: skip
_RESIZES = frozenset(
    {
        "as_strided", "cat", "chunk", "concat", "dsplit", "getitem", "hsplit", "narrow", "select", "slice",
        "split", "split_with_sizes", "stack", "tensor_split", "unbind", "unfold", "vsplit",
    }
)  # fmt: skip
_DROPOUT = re.compile(r"Dropout|DropPath|StochasticDepth")
_SUMS = frozenset(["add", "index_add", "scatter_add", "setitem"])


@cache
def kind_of_operation(name: str) -> LayerKind:
    if name in ("linalg_norm", "linalg_vector_norm", "linalg_matrix_norm"):  # these give a length
        return ""
    return next((kind for kind, pattern in _OPERATIONS.items() if re.fullmatch(pattern, name)), "")


@cache
def kind_of_class(name: str) -> LayerKind:
    return next((kind for kind, pattern in _CLASSES.items() if re.search(pattern, name)), "")


def is_reshape(name: str) -> bool:
    """Say whether a function always gives all the values of one tensor, and no others."""
    return name in _RESHAPES


def is_transpose(name: str) -> bool:
    return name in _TRANSPOSES


def is_resize(name: str) -> bool:
    """Say whether a function computes nothing, but may give only part of a tensor, or more than it."""
    return name in _RESIZES


def is_resampling(name: str) -> bool:
    return name in ("interpolate", "pixel_shuffle") or kind_of_operation(name) == "pool"


@cache
def is_dropout(operation: str, module: str) -> bool:
    return "dropout" in operation or bool(_DROPOUT.search(module))


def is_loss(name: str) -> bool:
    return any(word in name for word in ("loss", "entropy", "kl_div"))


def is_random(name: str) -> bool:
    return name in ("bernoulli", "uniform", "normal", "exponential") or name.startswith("rand")


def is_sum(name: str) -> bool:
    return name in _SUMS

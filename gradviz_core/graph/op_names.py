"""What can be told of a node or a forward call by itself."""

import re
from functools import cache

from .model import Node

_SHAPE_ONLY = frozenset(
    {
        "Alias", "AsStrided", "Clone", "Expand", "Permute", "ReshapeAlias", "Squeeze", "T", "Transpose",
        "Unfold", "UnsafeView", "Unsqueeze", "View",
    }
)  # fmt: skip
# Where the node is named after a kernel, and not after the function that people call.
_FUNCTIONS = {
    "AccumulateGrad": "accumulate grad",
    "CheckpointFunction": "checkpoint",
    "CompiledFunction": "compiled",
    "MaxPool2DWithIndices": "max_pool2d",
    "MaxPool3DWithIndices": "max_pool3d",
    "ReshapeAlias": "reshape",
    "ToCopy": "to",
    "UnsafeView": "view",
    "UnsafeSplit": "split",
}


@cache
def short_name(name: str) -> str:
    """Give "Mul" for "MulBackward0"."""
    return re.sub(r"(?<=.)Backward[0-9]*$", "", name)


@cache
def forward_name(name: str) -> str:
    """Give "mul" for "MulBackward0", and "batch_norm" for "NativeBatchNormBackward0"."""
    short = short_name(name)
    if short.startswith("ScaledDotProduct"):
        return "scaled_dot_product_attention"
    plain = re.sub(r"^(Native|Cudnn|Mkldnn|Miopen)(?=[A-Z])", "", short)
    return _FUNCTIONS.get(short) or re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[0-9]D)(?=[A-Z])", "_", plain).lower()


def function_name(node: Node) -> str:
    """Give what the author would call an operation. A frozen call and a custom Function go by their class."""
    if "frozen" in node.marks:
        return node.name
    if "custom" in node.marks and not {"checkpoint", "compiled"} & set(node.marks):
        return short_name(node.name)
    return forward_name(node.name)


@cache
def names_of_operation(name: str) -> tuple[str, ...]:
    """Give the names that a node goes by: "MulBackward0", "Mul" and "mul"."""
    return tuple(dict.fromkeys([name, short_name(name), forward_name(name)]))


@cache
def plain_name(function: str) -> str:
    """Give one name for the forms of a function: "add" for add_, for += and for 1 + x."""
    name = function.strip("_") or function
    if name in ("iadd", "isub", "imul", "idiv", "radd", "rmul", "itruediv"):
        name = name[1:]
    return {"truediv": "div", "concat": "cat", "concatenate": "cat"}.get(name, name)


def is_reentrant_checkpoint(function: str) -> bool:
    return "Checkpoint" in function


def is_shape_only(name: str) -> bool:
    return short_name(name) in _SHAPE_ONLY


def holds_nan(node: Node) -> bool:
    """Say whether a tensor has a NaN that no operation made. An infinity may be meant, as in a mask."""
    return node.kind in ("leaf", "input") and any(value and value.fault == "nan" for value in node.values)


def is_on_lists(name: str) -> bool:
    """Say whether a node is that of a ``_foreach_`` function, which treats each place of its lists apart."""
    return name.startswith("Foreach")

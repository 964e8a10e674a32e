"""A call as a person would write it: one name for each function, and no argument that says nothing."""

import re
from collections.abc import Sequence

from ....graph.arguments import Arguments, Dtype, NotRecorded, TensorArgument
from .terms import Applied, Plain, Term, applied

_SYNONYMS = {
    "mm": "matmul", "bmm": "matmul", "mv": "matmul", "imatmul": "matmul", "multiply": "mul", "divide": "div",
    "true_divide": "div", "subtract": "sub", "negative": "neg", "ipow": "pow", "floor_divide": "floordiv",
    "ifloordiv": "floordiv", "mod": "remainder", "imod": "remainder", "iand": "and", "ior": "or",
    "ixor": "xor", "view": "reshape",
}  # fmt: skip
_PACKAGES = ("linalg_", "special_", "fft_")
_REDUCTIONS = frozenset(
    ["all", "amax", "amin", "any", "argmax", "argmin", "logsumexp", "max", "mean", "min", "prod", "sum"]
)
# These say where a result is kept, or in what type or shape.
_UNSAID = frozenset(
    {
        "copy", "device", "dtype", "generator", "inplace", "keepdim", "keepdims", "layout", "memory_format",
        "non_blocking", "out", "pin_memory", "requires_grad", "sorted", "sparse_grad", "training",
    }
)  # fmt: skip
_ON_BY_DEFAULT = ("unbiased", "largest", "log_input", "normalized")
# torch's functions that are written in Python pass on every argument, given or not.
_DEFAULTS: dict[str, dict[str, object]] = {
    "": {"reduction": "mean", "ignore_index": -100, "label_smoothing": 0, "approximate": "none", "alpha": 1},
    "normalize": {"p": 2, "eps": 1e-12},
    "norm": {"p": "fro"},
    "pad": {"mode": "constant"},
    "interpolate": {"mode": "nearest"},
    "grid_sample": {"mode": "bilinear", "padding_mode": "zeros"},
    "leaky_relu": {"negative_slope": 0.01},
    "smooth_l1_loss": {"beta": 1},
    "huber_loss": {"delta": 1},
    "layer_norm": {"eps": 1e-5},
    "embedding": {"norm_type": 2},
    "gumbel_softmax": {"eps": 1e-10},
}
_PRODUCT = re.compile(
    r"(?P<batch>\w*)(?P<row>\w)(?P<inner>\w),(?P=batch)(?P<right>\w\w)->(?P=batch)(?P=row)(?P<column>\w)"
)
_IN_ORDER = ("input", "self", "tensors", "other", "exponent")


def as_written(
    name: str, arguments: Arguments, *, starts_with_mask: bool
) -> tuple[str, list[object], list[str]]:
    """Give a call's function, the arguments that are worth writing, and the keywords of the last of them."""
    name = _SYNONYMS.get(name, name)
    name = next((name.removeprefix(package) for package in _PACKAGES if name.startswith(package)), name)
    defaults = _DEFAULTS[""] | _DEFAULTS.get(name, {})
    values = [value for value in arguments.positional if not isinstance(value, Dtype) or name == "reshape"]
    keywords = {key: value for key, value in arguments.keywords.items() if _is_said(key, value, defaults)}
    for key in _IN_ORDER:
        if key in keywords and len(values) == (key in ("other", "exponent")):
            values.append(keywords.pop(key))
    if name in _REDUCTIONS and len(values) == 3 and isinstance(values[2], bool):  # keepdim
        values.pop()
    for key in ("k", "dim", "axis"):
        is_next = len(values) == 1 + (name == "topk" and key != "k")
        if key in keywords and is_next and name not in ("norm", "vector_norm", "normalize"):
            values.append(keywords.pop(key))
    if name in _REDUCTIONS and len(values) == 2 and not isinstance(values[1], TensorArgument | None):
        keywords = {"dim": values.pop(), **keywords}  # or max(x, 2) would read as a bound
    if name in ("softmax", "log_softmax") and len(values) == 2 and values[1] is not None:
        keywords = {"dim": values.pop(), **keywords}
    while values and values[-1] is None and name not in ("getitem", "setitem"):
        values.pop()
    if name == "square":
        name, values = "pow", [*values, 2]
    elif (
        name == "where"
        and len(values) == 3
        and not starts_with_mask
        and isinstance(values[0], TensorArgument)
    ):
        values[:2] = values[1], values[0]  # The method has the condition second.
    elif name.endswith("_like") and values and isinstance(values[0], NotRecorded):
        name = name.removesuffix("_like")
    elif name.startswith("new_") and values and isinstance(values[0], NotRecorded):
        name, values = name.removeprefix("new_"), values[1:]
    return name, [*values, *keywords.values()], list(keywords)


def as_product(terms: Sequence[Term]) -> Term | None:
    """Give the arguments of an einsum as a product of matrices, if it is just that."""
    equation, *operands = terms
    if not isinstance(equation, Plain) or len(operands) != 2 or any(map(_is_transposed, operands)):
        return None
    found = _PRODUCT.fullmatch(str(equation.value).replace(" ", ""))
    if not found or len(set(letters := "".join(found.group("batch", "row", "inner", "column")))) < len(
        letters
    ):
        return None
    left, right = operands
    if found["right"] == found["column"] + found["inner"]:
        return applied("matmul", [left, applied("mT", [right])])
    return applied("matmul", operands) if found["right"] == found["inner"] + found["column"] else None


def _is_transposed(term: Term) -> bool:
    return isinstance(term, Applied) and term.function == "mT"


def _is_said(key: str, value: object, defaults: dict[str, object]) -> bool:
    if key in _UNSAID or key.startswith("_") or value is None:
        return False
    if value is False:
        return key in _ON_BY_DEFAULT
    return key not in defaults or value != defaults[key]

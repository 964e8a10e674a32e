"""A call as a person would write it: one name for each function, and no argument that says nothing."""

import re
from collections.abc import Sequence

from ....graph.arguments import Arguments, Dtype, NotRecorded, TensorArgument
from .terms import Applied, Omitted, Plain, Symbol, Term, applied

_SYNONYMS = {
    "mm": "matmul", "bmm": "matmul", "mv": "matmul", "imatmul": "matmul", "multiply": "mul", "divide": "div",
    "true_divide": "div", "subtract": "sub", "negative": "neg", "ipow": "pow", "floor_divide": "floordiv",
    "ifloordiv": "floordiv", "mod": "remainder", "imod": "remainder", "iand": "and", "ior": "or",
    "ixor": "xor", "view": "reshape", "clip": "clamp",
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
_ON_BY_DEFAULT = ("unbiased", "largest", "log_input", "normalized", "count_include_pad")
_PLAIN_WINDOW: dict[str, object] = {"padding": 0, "output_padding": 0, "dilation": 1}
# torch's functions that are written in Python pass on every argument, given or not.
_DEFAULTS: dict[str, dict[str, object]] = {
    "": {"reduction": "mean", "ignore_index": -100, "label_smoothing": 0, "approximate": "none", "alpha": 1},
    "normalize": {"p": 2, "eps": 1e-12},
    "norm": {"p": "fro"},
    "pad": {"mode": "constant", "value": 0},
    **dict.fromkeys(("conv", "conv_transpose"), _PLAIN_WINDOW | {"stride": 1, "groups": 1}),
    **dict.fromkeys(("avg_pool", "max_pool"), _PLAIN_WINDOW | {"count_include_pad": True}),
    "batch_norm": {"momentum": 0.1},
    "cosine_embedding_loss": {"margin": 0},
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
_FILLED = {"zeros": 0, "ones": 1}
_MOST_COLONS = 2
# The keywords of a function's second argument and those after it, where a bare number would be a riddle.
_POOL = ("kernel_size", "stride", "padding")
_KEYWORDS = {
    "conv": ("", "", "stride", "padding", "dilation", "groups"),
    "conv_transpose": ("", "", "stride", "padding", "output_padding", "groups", "dilation"),
    "avg_pool": (*_POOL, "ceil_mode", "count_include_pad"),
    "max_pool": (*_POOL, "dilation", "ceil_mode"),
    "group_norm": ("num_groups", "weight", "bias", "eps"),
    "clamp": ("min", "max"),
    **dict.fromkeys(("std", "var"), ("dim", "unbiased", "keepdim")),
    **dict.fromkeys(("cumprod", "cumsum", "median", "sort", "unbind"), ("dim",)),
}
_IN_ORDER = ("input", "self", "tensors", "other", "exponent")


def as_written(
    name: str, arguments: Arguments, *, starts_with_mask: bool
) -> tuple[str, list[object], list[str]]:
    """Give a call's function, the arguments that are worth writing, and the keywords of the last of them."""
    name = _SYNONYMS.get(name, name)
    name = next((name.removeprefix(package) for package in _PACKAGES if name.startswith(package)), name)
    if name in ("clamp_min", "clamp_max") and len(arguments.positional) == 2:
        arguments = Arguments(arguments.positional[:1], {name[-3:]: arguments.positional[1]})
        name = "clamp"
    family = re.sub("[123]d$", "", name)
    defaults = _DEFAULTS[""] | _DEFAULTS.get(family, {})
    arguments = _with_keywords(arguments, _KEYWORDS.get(family, ()))
    values = [value for value in arguments.positional if not isinstance(value, Dtype) or name == "reshape"]
    keywords = {key: value for key, value in arguments.keywords.items() if _is_said(key, value, defaults)}
    for key in _IN_ORDER:
        if key in keywords and len(values) == (key in ("other", "exponent")):
            values.append(keywords.pop(key))
    if name in _REDUCTIONS and len(values) == 3 and isinstance(values[2], bool):  # keepdim
        values.pop()
    for key in ("k", "dim", "axis"):
        is_next = len(values) == 1 + (name == "topk" and key != "k")
        if key in keywords and is_next and name not in ("norm", "vector_norm", "normalize", *_KEYWORDS):
            values.append(keywords.pop(key))
    if name in _REDUCTIONS and len(values) == 2 and not isinstance(values[1], TensorArgument | None):
        keywords = {"dim": values.pop(), **keywords}  # or max(x, 2) would read as a bound
    if name in ("softmax", "log_softmax") and len(values) == 2 and values[1] is not None:
        keywords = {"dim": values.pop(), **keywords}
    while values and values[-1] is None and name not in ("getitem", "setitem"):
        values.pop()
    if name == "gather" and len(values) == 2 and "index" in keywords:
        values.append(keywords.pop("index"))
    if name == "masked_scatter" and len(values) == 3:
        name = "setitem"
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


def _with_keywords(arguments: Arguments, names: Sequence[str]) -> Arguments:
    """Give the arguments with these names for those after the first. A window's equal sizes become one."""
    kept = 1 + names.count("")
    later = arguments.positional[kept:]
    is_flag = names[:1] == ("dim",) and any(isinstance(value, bool) for value in later[:1])  # std(x, False)
    if not names or is_flag or len(later) > len(names) + 1 - kept:
        return arguments
    keywords = {**dict(zip(names[kept - 1 :], later, strict=False)), **arguments.keywords}
    for key, value in keywords.items():
        is_sizes = isinstance(value, list | tuple) and all(type(item) is int for item in value)
        if isinstance(value, list | tuple) and is_sizes and len(set(value)) == 1:
            keywords[key] = value[0]
    return Arguments(arguments.positional[:kept], keywords)


def in_a_formula(
    function: str, terms: Sequence[Term], keywords: Sequence[str]
) -> tuple[str, list[Term], list[str]]:
    """Give a call as it reads best where formulas are all that a figure has, and have room."""
    terms, keywords = list(terms), list(keywords)
    match function, terms:
        case "unsqueeze", [tensor, Plain(value=int() as dim)] if abs(dim) <= _MOST_COLONS:
            colons = [applied(":", [Plain(None)] * 3)] * (dim if dim >= 0 else -1 - dim)
            index: list[Term] = [*colons, Plain(None)] if dim >= 0 else [Plain(...), Plain(None), *colons]
            return "getitem", [tensor, applied("()", index)], []
        case (("cat" | "stack"), [_, Plain()]) if not keywords:
            keywords = ["dim"]
        case "reciprocal", [tensor]:
            return "div", [Plain(1), tensor], []
        case (("addcmul" | "addcdiv"), [tensor, left, right]) if not keywords:
            return "add", [tensor, applied(function.removeprefix("addc"), [left, right])], []
        case "chunk", [_, Plain(), Plain()] if not keywords:
            keywords = ["dim"]
        case (("layer_norm" | "batch_norm"), _) if keywords[:2] == ["weight", "bias"]:
            keywords = keywords[2:]  # They are in their places.
        case (
            ("bernoulli" | "uniform" | "normal"),
            [Symbol(role="constant") | Applied(function="empty"), _, *_],
        ):
            del terms[0]  # It only has the shape to fill.
        case (("where" | "max" | "min" | "maximum" | "minimum"), [*others, last]) if not keywords:
            terms = [*others[:1], *map(_as_number, [*others[1:], last])]
    return function, terms, keywords


def product_of(left: Term, right: Term) -> Term:
    """Give a product without a factor of 1, with one number for two, and as a square if it is one."""
    match left, right:
        case _, Plain(value=1):
            return left
        case (
            Applied(function="mul", arguments=(inner, Plain(value=int() | float() as one))),
            Plain(value=-1),
        ):
            return applied("mul", [inner, Plain(-one)])
        case _, Plain(value=-1):
            return applied("neg", [left])
        case Symbol(), Symbol() if left == right:
            return applied("pow", [left, Plain(2)])
    return applied("mul", [left, right])


def _as_number(term: Term) -> Term:
    """Give 0 for the zeros that are as large as another operand."""
    if isinstance(term, Applied) and term.arguments == (Omitted(),) and term.function in _FILLED:
        return Plain(_FILLED[term.function])
    return term


def filling(name: str, arguments: Arguments) -> float | None:
    """Give the number that a call fills a new tensor with, if it does that."""
    name = name.removeprefix("new_").removesuffix("_like")
    numbers = [value for value in arguments.positional if isinstance(value, int | float)]
    if name in ("tensor", "as_tensor", "scalar_tensor", "full"):
        return numbers[-1] if numbers and "fill_value" not in arguments.keywords else None
    return _FILLED.get(name)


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

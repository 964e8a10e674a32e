"""The formula by which a node turned the gradient that it got into each one that it sent.

A rule is kept only if, worked out on the node's own tensors, it gives the gradient that torch sent. The text
that is worked out is the text that readers are shown.
"""

import math
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import torch

from ...graph.model import Summary
from ..pytorch import autograd
from ..pytorch.autograd import Fn
from ..pytorch.containers import is_tensor
from ..pytorch.summaries import summarise, summarise_number
from ..pytorch.tensors import is_in_plain_memory, is_opaque

_MOST_ELEMENTS = 2**20  # past so many, a check would cost too much time and memory
_POWER = "grad * exponent * self ** (exponent - 1)"
# By the names of nodes, a rule for each input. Other words than "grad" and "count" are what the node saved.
RULES = {
    f"{name[:-1]}Backward{name[-1]}": rules
    for names, rules in {
        "Add0 Add1": ("grad", "grad * alpha"),
        "Sub0 Sub1": ("grad", "-grad * alpha"),
        "Rsub1": ("-grad * alpha",),
        "Neg0": ("-grad",),
        "Clone0": ("grad",),
        "Mul0 Mul1": ("grad * other", "grad * self"),
        "Div0 Div1": ("grad / other", "-grad * self / other ** 2"),
        "Reciprocal0": ("-grad * result ** 2",),
        "Pow0 Pow1": (_POWER, "grad * result * log(self)"),
        "Pow2": ("grad * result * log(self)",),
        "Sqrt0": ("grad / (2 * result)",),
        "Rsqrt0": ("-grad * result ** 3 / 2",),
        "Exp0": ("grad * result",),
        "Expm10": ("grad * (result + 1)",),
        "Log0": ("grad / self",),
        "Log1P0": ("grad / (self + 1)",),
        "Log20": ("grad / (self * log(2))",),
        "Log100": ("grad / (self * log(10))",),
        "Exp20": ("grad * result * log(2)",),
        "Asin0": ("grad / (1 - self ** 2) ** 0.5",),
        "Acos0": ("-grad / (1 - self ** 2) ** 0.5",),
        "Erf0": ("grad * 2 * exp(-(self ** 2)) / 3.14159 ** 0.5",),
        "Clamp1": ("grad * (self >= min) * (self <= max)",),
        "ClampMin0": ("grad * (self >= min)",),
        "ClampMax0": ("grad * (self <= max)",),
        "Hardtanh0": ("grad * (self > min_val) * (self < max_val)",),
        "MaskedFill0": ("grad * (mask == 0)",),
        "Sin0": ("grad * cos(self)",),
        "Cos0": ("-grad * sin(self)",),
        "Tan0": ("grad * (1 + result ** 2)",),
        "Atan0": ("grad / (1 + self ** 2)",),
        "Sinh0": ("grad * cosh(self)",),
        "Cosh0": ("grad * sinh(self)",),
        "Abs0": ("grad * sign(self)",),
        "Round0 Floor0 Ceil0 Trunc0 Sign0": ("grad * 0",),
        "Maximum0": ("grad * (self > other)", "grad * (other > self)"),
        "Minimum0": ("grad * (self < other)", "grad * (other < self)"),
        "Where0": ("grad * condition", "grad * (condition == 0)"),
        "Tanh0": ("grad * (1 - result ** 2)",),
        "Sigmoid0": ("grad * result * (1 - result)",),
        "Relu0": ("grad * (result > 0)",),
        "LeakyRelu0": ("grad * where(self > 0, 1, negative_slope)",),
        "Elu0": ("grad * where(self > 0, 1, exp(self) * alpha)",),
        "Softplus0": ("grad * sigmoid(self * beta)",),
        "Silu0": ("grad * sigmoid(self) * (1 + self * sigmoid(-self))",),
        "Gelu0": ("grad * (normal_cdf(self) + self * normal_pdf(self))",),
        "Dot0": ("grad * tensor", "grad * self"),
        "Mv0": ("outer(grad, vec)", "self.mT @ grad"),
        "Mm0 Bmm0": ("grad @ mat2.mT", "self.mT @ grad"),
        "Addmm0": ("grad * beta", "grad @ mat2.mT * alpha", "mat1.mT @ grad * alpha"),
        "T0": ("grad.mT",),
        "Sum0 Sum1": ("expand(grad)",),
        "Mean0 Mean1": ("expand(grad) / count",),
        "MseLoss0": ("grad * 2 * (self - target) / count", "grad * 2 * (target - self) / count"),
    }.items()
    for name in names.split()
}
_FUNCTIONS = {
    **{name: getattr(torch, name) for name in ("cos", "cosh", "exp", "sigmoid", "sign", "sin", "sinh")},
    "outer": torch.outer,
    "where": torch.where,
    "log": lambda x: torch.log(torch.as_tensor(x)),
    "normal_cdf": torch.special.ndtr,
    "normal_pdf": lambda x: torch.exp(-x * x / 2) / math.sqrt(2 * math.pi),
}
_IDLE = {"alpha": 1, "beta": 1, "min": None, "max": None}  # A clamp may have one side only.
_NUMBERS = (int, float)
_FACTOR = re.compile(r"(?<![\w.])(?!grad\b)[a-z]\w*\b(?!\()")


class _Rule(NamedTuple):
    text: str
    factors: tuple[str, ...]
    work_out: Callable[..., torch.Tensor]  # from "expand", "grad" and the factors


@cache
def _rule(text: str, idle: tuple[str, ...] = ()) -> _Rule:
    """Give a rule without the factors that change nothing."""
    for name in idle:
        text = re.sub(rf" \* ({name}|\(self .= {name}\))", "", text)
    factors = tuple(dict.fromkeys(_FACTOR.findall(text)))
    return _Rule(text, factors, eval(f"lambda expand, grad, {', '.join(factors)}: {text}", dict(_FUNCTIONS)))


def checked_rules(
    fn: Fn, received: Sequence[Any], sent: Sequence[Any]
) -> tuple[dict[int, str], dict[str, Summary]]:
    """Give the rules that hold, by place among the node's inputs, and the values that they name.

    Call it under ``autograd.unobserved()``, after the node has run and before it frees what it saved.
    """
    if not (known := RULES.get(autograd.name(fn))) or autograd.is_custom(fn) or not _is_plain(received[0]):
        return {}, {}
    device = "cpu" if received[0].is_cpu else received[0].device.type
    # Both are nearly always off, and entering them costs as much as a rule.
    if torch.is_grad_enabled() or torch.is_autocast_enabled(device):
        with torch.no_grad(), torch.autocast(device, enabled=False):
            return _holding(known, fn, received[0], sent)
    return _holding(known, fn, received[0], sent)


def _holding(
    known: Sequence[str], fn: Fn, grad: torch.Tensor, sent: Sequence[Any]
) -> tuple[dict[int, str], dict[str, Summary]]:
    rules: dict[int, str] = {}
    factors: dict[str, Summary] = {}
    saved = autograd.slots(fn)
    for place, (text, gradient) in enumerate(zip(known, sent, strict=False)):
        if gradient is None or (gradient is not grad and not _is_plain(gradient)):
            continue
        values: dict[str, Any] = {}
        idle: tuple[str, ...] = ()
        for name in _rule(text).factors:
            if name in saved:
                value = saved[name][0].tensor if saved[name] else None
            else:
                value = (
                    gradient.numel() // grad.numel() if name == "count" else autograd.saved_value(fn, name)
                )
            if name in _IDLE and value == _IDLE[name]:
                idle += (name,)
            elif isinstance(value, _NUMBERS) or _is_plain(value):
                values[name] = value
            else:
                break
        else:
            if held := _checked(_rule(text, idle), fn, grad, values, gradient):
                rules[place] = held
                for name, value in values.items():
                    if name in factors and name != "count":
                        continue
                    summary = summarise_number(value) if isinstance(value, _NUMBERS) else summarise(value)
                    if summary:
                        factors[name] = summary
    return rules, factors


def _is_plain(tensor: Any) -> bool:
    if not is_in_plain_memory(tensor):
        is_dense = is_tensor(tensor) and tensor.layout == torch.strided and not tensor.is_nested
        if not is_dense or is_opaque(tensor):
            return False
    return bool(0 < tensor.numel() <= _MOST_ELEMENTS)


def _checked(rule: _Rule, fn: Fn, grad: torch.Tensor, values: dict[str, Any], gradient: torch.Tensor) -> str:
    """Give the rule if it yields this gradient, or else nothing.

    It comes inside "sum(...)" if the input was broadcast.
    """

    try:
        text, result = rule.text, rule.work_out(partial(_expanded, fn, gradient), grad, **values)
        if result is gradient:
            return text
        if result.shape != gradient.shape:
            text, result = f"sum({text})", result.sum_to_size(gradient.shape)
        if result.dtype is not gradient.dtype:
            result = result.to(gradient.dtype)
        return text if _agree(result, gradient) else ""
    except (RuntimeError, TypeError, IndexError):
        return ""


def _expanded(fn: Fn, gradient: torch.Tensor, grad: torch.Tensor) -> torch.Tensor:
    dims = autograd.saved_value(fn, "dim") if 0 < grad.dim() < gradient.dim() else ()
    for dim in sorted(dim % gradient.dim() for dim in dims):
        grad = grad.unsqueeze(dim)
    return grad.expand(gradient.shape)


def _agree(result: torch.Tensor, gradient: torch.Tensor) -> bool:
    """Say whether they are equal but for rounding. The first tests are quick cases of the last."""
    if result.is_set_to(gradient) or torch.equal(result, gradient):
        return True
    error = max(torch.finfo(gradient.dtype).eps * 8, 1e-4)
    allowed = error * float(gradient.abs().nan_to_num(0, 0, 0).max())
    is_near = float((result - gradient).abs().max()) <= allowed
    return is_near or torch.allclose(result, gradient, error, allowed, equal_nan=True)

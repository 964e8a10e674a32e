"""A tensor in a few characters.

A small one is written out. A larger one is read piece by piece in float64, and the pieces' means and spreads
are merged, so no temporary is as large as the tensor. One of a few KiB is met several times: as a result,
as a factor of a rule, and as what one node sends and the next receives. So its summary is remembered.
"""

import cmath
import ctypes
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from ...graph.model import Fault, Summary
from . import tensors

PIECE = 1 << 16  # elements
_WHOLE_CHARS = 30
_WHOLE_ELEMENTS = 10  # more never fit
_MODEST, _REMEMBERED_BYTES = 1 << 13, 1 << 25
_NARROW = (torch.float32, torch.bfloat16, torch.float16)  # No sum of their squares leaves float64's range.
# As ctypes.string_at(), without its audit event, which a worker's hook makes slow.
_bytes_at = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi)
)


def summarise(tensor: torch.Tensor) -> Summary | None:
    """Give the tensor in a few characters, or None where there is nothing to read.

    Run it under ``autograd.unobserved()``.
    """
    try:
        if _WHOLE_ELEMENTS < tensor.numel() <= _MODEST and (summary := _recent.summary(tensor)):
            return summary
        if tensor.layout == torch.jagged:
            values = tensors.jagged_values(tensor)
            return None if values is None or values.is_meta else _of_parts([values.detach()], tensor.dtype)
        if tensors.is_opaque(tensor) or tensor.is_quantized or tensor.is_mkldnn:
            return None
        tensor = tensor.detach()  # even tolist() can make a node
        if tensor.is_nested:
            return _of_parts(tensor.unbind(), tensor.dtype)
        if tensor.layout in tensors.SPARSE:
            return _of_sparse(tensor)
        whole = _whole(tensor.tolist()) if 0 < tensor.numel() <= _WHOLE_ELEMENTS else None
        return whole or _of_parts([tensor], tensor.dtype)
    except (RuntimeError, TypeError):  # a kind of tensor that lacks one of these operations
        return None


class _Recent:
    """The summaries of tensors by their address. One holds as long as the same bytes are there."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[bytes, torch.dtype, Summary]] = {}
        self._size = 0

    def summary(self, tensor: torch.Tensor) -> Summary | None:
        """Give the summary of a plain tensor of floats on the CPU, and None for any other."""
        if (dtype := tensor.dtype) not in _NARROW or not tensors.is_in_plain_memory(tensor):
            return None
        address = tensor.data_ptr()
        if not tensor.is_contiguous():
            tensor = tensor.detach()
            is_transposed = tensor.dim() == 2 and tensor.stride(0) == 1
            tensor = (tensor.t() if is_transposed else tensor).contiguous()
        content = _bytes_at(tensor.data_ptr(), tensor.nbytes)
        if (known := self._known.get(address)) and known[0] == content and known[1] is dtype:
            return known[2]
        summary = _of_narrow(tensor.detach())
        self._size += len(content) - (len(known[0]) if known else 0)
        self._known[address] = content, dtype, summary
        if self._size > _REMEMBERED_BYTES:
            self.forget()
        return summary

    def forget(self) -> None:
        self._known, self._size = {}, 0


_recent = _Recent()
forget_summaries = _recent.forget


def _of_narrow(tensor: torch.Tensor) -> Summary:
    """Give what ``_of_parts`` would, in half of its operations, since the extremes are not needed."""
    flat, count = tensor.double().view(-1), tensor.numel()
    if not math.isfinite(mean := flat.sum().item() / count):
        return _of_parts([tensor], tensor.dtype)
    spread = math.sqrt(flat.sub_(mean).dot(flat).item())
    text = _mean_text(mean, spread, count) if spread else _constant_text(mean)
    return Summary(text, False, math.hypot(spread, mean * math.sqrt(count)))


def _mean_text(mean: float, spread: float, count: int) -> str:
    return f"mean {_real(mean, 3)}, std {_real(spread / math.sqrt(count - 1), 3)}"


def _constant_text(value: float) -> str:
    return f"all {_real(value, 4)}"


def summarise_number(number: complex) -> Summary | None:
    try:
        return _whole(number)
    except OverflowError:
        return None


def are_alike(first: Summary | None, second: Summary | None) -> bool:
    """Say whether both are known, and equal but for rounding."""
    if not first or not second:
        return False
    return first.text == second.text and math.isclose(first.norm or 0, second.norm or 0, rel_tol=1e-5)


def is_ones(tensor: torch.Tensor) -> bool:
    if tensor.layout != torch.strided or tensor.is_nested or tensors.is_opaque(tensor):
        return False
    return all(bool((piece == 1).all()) for piece in _pieces(tensor.detach()))


def _number(value: complex, digits: int = 3) -> str:
    if isinstance(value, complex):
        real, imaginary = _number(value.real, digits), _number(value.imag, digits)
        return f"{real}{'' if imaginary.startswith('-') else '+'}{imaginary}j"
    return str(value) if isinstance(value, int) else _real(value, digits)


def _real(value: float, digits: int) -> str:
    if 10**digits - 1 < abs(value) < 1e6:
        return f"{value:.0f}"
    mantissa, _, exponent = f"{value + 0.0:.{digits}g}".partition("e")  # the sum turns -0.0 into 0.0
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def _spell(value: Any, digits: int) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_spell(item, digits) for item in value)}]"
    return _number(value, digits)


def _flat(value: Any) -> list[complex]:
    return [number for item in value for number in _flat(item)] if isinstance(value, list) else [value]


def _whole(value: Any) -> Summary | None:
    for digits in (4, 3):
        if len(text := _spell(value, digits)) <= _WHOLE_CHARS:
            numbers = _flat(value)
            if all(map(cmath.isfinite, numbers)):
                return Summary(text, True, _finite(math.hypot(*map(abs, numbers))))
            return Summary(text, True, None, "nan" if any(map(cmath.isnan, numbers)) else "inf")
    return None


def _finite(norm: float) -> float | None:
    return norm if math.isfinite(norm) else None


@dataclass
class _Tally:
    count: int = 0
    nans: int = 0
    infinities: int = 0
    negative_infinities: int = 0  # among those
    low: float = math.inf
    high: float = -math.inf
    mean: float = 0.0
    spread: float = 0.0  # the norm of the differences from the mean

    @property
    def fault(self) -> Fault:
        if self.nans:
            return "nan"
        return "inf" if self.infinities else ""

    @property
    def norm(self) -> float | None:
        return None if self.fault else _finite(math.hypot(self.spread, self.mean * math.sqrt(self.count)))

    def add(self, piece: torch.Tensor, repeats: int) -> None:
        """Count in a piece, which is flat and in float64. This overwrites the piece."""
        before = self.count
        count = piece.numel() * repeats
        self.count += count
        least, most = torch.aminmax(piece)
        low, high = least.item(), most.item()
        if not (math.isfinite(low) and math.isfinite(high)):
            self.nans += int(piece.isnan().sum()) * repeats
            self.infinities += int(piece.isinf().sum()) * repeats
            self.negative_infinities += int(piece.isneginf().sum()) * repeats
            return
        self.low, self.high = min(self.low, low), max(self.high, high)
        mean, spread = low, 0.0
        if low != high:
            # The squares of a vanishing or exploding gradient would leave even float64's range.
            scale = 1.0 if 1e-100 < max(-low, high) < 1e100 else max(-low, high)
            if scale != 1:
                piece.div_(scale)
            centre = piece.mean()
            piece.sub_(centre)  # a Python number would first be made a tensor
            mean = centre.item() * scale
            spread = math.sqrt(piece.dot(piece).item() * repeats) * scale
        shift = mean - self.mean
        self.mean += shift * (count / self.count)
        self.spread = math.hypot(self.spread, spread, shift * math.sqrt(before * count / self.count))


def _pieces(tensor: torch.Tensor) -> Iterator[torch.Tensor]:
    """Give the tensor in small pieces.

    They are views, since flattening would copy a tensor that is not contiguous.
    """
    if tensor.numel() <= PIECE:
        yield tensor
        return
    dim = max((dim for dim in range(tensor.dim()) if tensor.size(dim) > 1), key=tensor.stride)
    size = tensor.size(dim)
    length = max(1, PIECE * size // tensor.numel())
    for start in range(0, size, length):
        yield from _pieces(tensor.narrow(dim, start, min(length, size - start)))


def _tally(parts: Iterable[torch.Tensor]) -> _Tally:
    """Tally the elements of the parts, or their magnitudes if they are complex."""
    tally = _Tally()
    for part in (part for part in parts if part.numel()):
        # The gradient of a sum is one element, expanded.
        strides = part.stride()
        distinct = part
        if not all(strides):
            distinct = part[tuple(slice(None) if stride else slice(1) for stride in strides)]
        for piece in _pieces(distinct):
            wide = torch.complex128 if piece.is_complex() else torch.float64
            copy = piece.cpu().to(wide, copy=True, memory_format=torch.contiguous_format).view(-1)
            tally.add(copy.abs() if copy.is_complex() else copy, part.numel() // distinct.numel())
    return tally


def _of_parts(parts: Iterable[torch.Tensor], dtype: torch.dtype) -> Summary:
    tally = _tally(parts)
    if not tally.count:
        return Summary("[]", True, 0.0)
    if tally.nans:
        text = f"{tally.nans} of {tally.count} nan"
    elif tally.infinities:
        sign = {0: "", tally.infinities: "-"}.get(tally.negative_infinities, "±")
        text = f"{tally.infinities} of {tally.count} {sign}inf"
    elif dtype.is_complex:
        text = f"mean magnitude {_number(tally.mean)}"
    elif dtype == torch.bool:
        text = f"{round(tally.mean * tally.count)} of {tally.count} True"
    elif not dtype.is_floating_point and tally.low != tally.high:
        text = f"min {tally.low:.0f}, max {tally.high:.0f}"
    elif tally.low == tally.high:
        text = _constant_text(tally.low)
    else:
        text = _mean_text(tally.mean, tally.spread, tally.count)
    return Summary(text, False, tally.norm, tally.fault)


def _of_sparse(tensor: torch.Tensor) -> Summary:
    if 0 < tensor.numel() <= _WHOLE_ELEMENTS and (whole := _whole(tensor.to_dense().tolist())):
        return whole
    if tensor.is_sparse and tensors.stored_values(tensor).numel() <= PIECE:
        tensor = tensor.coalesce()  # which copies
    tally = _tally([tensors.stored_values(tensor)])
    exact = not tensor.is_sparse or tensor.is_coalesced()
    return Summary(f"sparse, {tally.count} stored", False, tally.norm if exact else None, tally.fault)

"""The names in formulas that no box explains: numbers, and a documented object's weights and buffers."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ....graph.model import Shape
from ..folding.units import ModelUnits
from .formulas import Formula

_UNSAID = ("running_mean", "running_var", "tensor", "…")


class Symbols(NamedTuple):
    numbers: Mapping[str, float]
    weights: Mapping[str, Shape | None]
    fixed: Mapping[str, Shape | None]  # the buffers, and the other tensors that it holds


def symbols_of(units: ModelUnits, formulas: Iterable[Formula]) -> Symbols:
    symbols = [symbol for formula in formulas for symbol in formula.symbols]

    known = units.forward.tensors
    held = {
        symbol: known[symbol.tensor].shape
        for symbol in (symbols if units.is_formulas else ())
        if symbol.tensor is not None and known[symbol.tensor].maker is None and symbol.name not in _UNSAID
    }

    def shapes(*roles: str) -> dict[str, Shape | None]:
        return {symbol.name: shape for symbol, shape in held.items() if symbol.role in roles}

    numbers = {symbol.name: symbol.value for symbol in symbols if symbol.value is not None}
    return Symbols(numbers, shapes("weight"), shapes("buffer", "constant"))

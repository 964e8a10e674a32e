"""Counting each parameter once: with the first box that has it. A later one shares it."""

from collections.abc import Iterable, Set
from typing import NamedTuple

from ...facts.graph_index import numel
from ...facts.sharing import Sharing
from ...folding.naming import relative_name, shared_start
from ...folding.regions import Region
from ..folding.folded import FoldedModel

_MOST_OF_LAYER = 2  # a weight and a bias
_LEAST_TIED = 0.001  # of all parameters


class ParameterCount(NamedTuple):
    """A number of elements."""

    total: int = 0
    trainable: int = 0  # they require grad

    @property
    def is_mixed(self) -> bool:
        return 0 < self.trainable < self.total


def weight_name(path: str) -> str:
    """Give as much of a weight's path as tells it apart: "cls_token", or "embed.weight"."""
    *owner, name = parts = path.split(".")
    if name not in ("weight", "bias"):
        return name
    return ".".join(parts[-3:] if owner and owner[-1].isdigit() else parts[-2:])


class Parameters:
    def __init__(self, folded: FoldedModel) -> None:
        self._units, self._bases = folded.units, folded.bases
        self._is_all_frozen = folded.units.inference == "frozen"  # The footer says that once for all.
        self._of: dict[Region, set[int]] = {}
        self._first: dict[int, Region] = {}
        for region in (box.region for box in folded.boxes if box.region):
            for number in self.of_all(region):
                self._first.setdefault(number, region)

    def of(self, region: Region, *, step: bool = False) -> set[int]:
        """Give those of the instance or the step that is shown. functional_call() leaves some with none."""
        spans = (region.shown_step, *region.steps[:1]) if step else (region.shown, region.spans[0])
        return next(filter(None, map(self._units.parameters_of, spans)), set())

    def borrowed(self, region: Region) -> set[int]:
        """Give those of a region's that a box before it has."""
        start, known = region.spans[0].start, self.of_all(region) & self._first.keys()
        return {number for number in known if self._first[number].spans[0].start < start}

    def borrows_all(self, region: Region) -> bool:
        return self.borrowed(region) >= self.of_all(region) & self._first.keys()

    def sharing(self, region: Region) -> Sharing | None:
        if not (borrowed := self.borrowed(region)):
            return None
        lender, is_all = self._first[min(borrowed)], self.borrows_all(region)
        if is_all and (not lender.calls or self._runs(region, self._units.calls[lender.calls[0]].name)):
            return Sharing("same")
        # A whole decoder is not tied to the one table that it borrows.
        is_layer = len(self.of_all(region)) <= _MOST_OF_LAYER
        is_tied = (len(borrowed) == 1 and is_layer) or (is_all and len(borrowed) == len(self.of_all(lender)))
        name = self._lender_name(region, lender, borrowed)
        if is_tied:
            return Sharing("tied", name)
        return Sharing("shares", name, part=self._borrower(region, borrowed))

    def is_minor_tie(self, region: Region) -> bool:
        """Say whether no reader would miss what a block borrows, since that is frozen or next to nothing."""
        borrowed, total = self.borrowed(region), self.count(self._units.parameters).total
        return self.are_frozen(self.of_all(region)) or self.count(borrowed).total < _LEAST_TIED * total

    def count(self, numbers: Iterable[int]) -> ParameterCount:
        total = trainable = 0
        for weight in map(self._units.weights.__getitem__, numbers):
            total += (size := numel(weight.shape))
            if not weight.frozen:
                trainable += size
        return ParameterCount(total, trainable)

    def get_no_gradient(self, region: Region) -> bool:
        """Say whether a region has parameters, and none of them gets a gradient, here or anywhere else."""
        weights = self.of_all(region)
        return bool(weights) and weights.isdisjoint(self._units.trainable) and not self._is_all_frozen

    def are_frozen(self, numbers: Set[int]) -> bool:
        are_all = bool(numbers) and all(self._units.weights[number].frozen for number in numbers)
        return are_all and not self._is_all_frozen

    def of_all(self, region: Region) -> set[int]:
        """Give those of all of a region's instances."""
        if region not in self._of:
            self._of[region] = set[int]().union(*map(self._units.parameters_of, region.spans))
        return self._of[region]

    def _lender_name(self, region: Region, lender: Region, borrowed: Set[int]) -> str:
        calls = self._units.calls
        name = relative_name(calls, lender.calls[0], self._bases) if lender.calls else ""
        if len(borrowed) == 1 and (not name or name.isdigit() or len(self.of_all(lender)) > 1):
            name = self._first_user(lender, min(borrowed)) or weight_name(
                self._units.weights[min(borrowed)].name
            )
        if not lender.calls:
            return name
        path = calls[lender.calls[0]].name
        if region.calls and path.startswith(f"{calls[region.calls[0]].name}."):  # The box holds it too.
            return path.rpartition(".")[2] if not path[-1].isdigit() else path
        if name.isdigit():
            return path
        if region.calls and name == relative_name(calls, region.calls[0], self._bases):
            # As "encoder.embed", for a box that is itself called "embed".
            parts = path.split(".")
            return ".".join(parts[len(shared_start([parts[:-1], calls[region.calls[0]].name.split(".")])) :])
        return name

    def _borrower(self, region: Region, borrowed: Set[int]) -> str:
        """Give the name of the one layer inside a module that uses all that it borrows, and no more."""
        units = self._units
        users = {unit.call for unit in units.within(region.shown) if not borrowed.isdisjoint(unit.weights)}
        if region.kind != "module" or len(users) != 1 or (user := users.pop()) in (None, *region.calls):
            return ""
        name = units.calls[user or 0].name.rpartition(".")[2]
        return name if len(borrowed) == 1 and name.isidentifier() else ""

    def _first_user(self, lender: Region, weight: int) -> str:
        """Give the layer inside a box that uses a weight, if the weight's own name is that of another."""
        units = self._units
        user = next((unit.call for unit in units.within(lender.spans[0]) if weight in unit.weights), None)
        if user is None or units.weights[weight].name.startswith(f"{units.calls[user].name}."):
            return ""
        return relative_name(units.calls, user, self._bases)

    def _runs(self, region: Region, module: str) -> bool:
        """Say whether a region is that module, holds it or, as a function may, calls it."""
        calls = self._units.calls
        if region.calls:
            return f"{module}.".startswith(f"{calls[region.calls[0]].name}.")
        inner = {calls[unit.call].name for unit in self._units.within(region.shown) if unit.call is not None}
        return any(f"{name}.".startswith(f"{module}.") for name in inner)

"""Counting each parameter once: with the first box that has it. A later one says that it shares it."""

from collections.abc import Iterable, Set

from ...folding.naming import relative_name, shared_start
from ...folding.regions import Region
from ...folding.spans import Span
from ...scene.graph_index import numel
from ...scene.number_format import count_text, part_text
from ...scene.wording import shortened
from ..folding.folded import FoldedModel


def weight_name(path: str) -> str:
    """As "cls_token" or "embed.weight"."""
    steps = path.split(".")
    count = 1 if steps[-1] not in ("weight", "bias") else 3 if steps[-2:-1] and steps[-2].isdigit() else 2
    return ".".join(steps[-count:])


def _from_difference(path: str, other: str) -> str:
    """As "encoder.embed", for a box that is itself called "embed"."""
    steps = path.split(".")
    return ".".join(steps[len(shared_start([steps[:-1], other.split(".")])) :])


class Parameters:
    def __init__(self, folded: FoldedModel) -> None:
        self._units, self._bases = folded.units, folded.bases
        self._of: dict[Region, set[int]] = {}
        self._first: dict[int, Region] = {}
        for region in (box.region for box in folded.boxes if box.region):
            for number in self._all(region):
                self._first.setdefault(number, region)

    def _all(self, region: Region) -> set[int]:
        if region not in self._of:
            self._of[region] = set[int]().union(*map(self._units.parameters_of, region.spans))
        return self._of[region]

    def of(self, region: Region, *, step: bool = False) -> set[int]:
        """Of the instance that is shown. functional_call() leaves some instances with none."""
        spans: Iterable[Span] = (
            (region.shown_step, *region.steps[:1]) if step else (region.shown, region.spans[0])
        )
        return next(filter(None, map(self._units.parameters_of, spans)), set())

    def borrowed(self, region: Region) -> set[int]:
        """Those that a box before it has."""
        start = region.spans[0].start
        return {n for n in self._all(region) if n in self._first and self._first[n].spans[0].start < start}

    def borrows_all(self, region: Region) -> bool:
        return self.borrowed(region) >= self._all(region) & self._first.keys()

    def sharing(self, region: Region) -> str:
        if not (borrowed := self.borrowed(region)):
            return ""
        calls, lender = self._units.calls, self._first[min(borrowed)]
        is_all = self.borrows_all(region)
        own = calls[region.calls[0]].name if region.calls else ""
        if is_all and (not lender.calls or self._runs(region, calls[lender.calls[0]].name)):
            return "same weights"
        is_tied = len(borrowed) == 1 or (is_all and len(borrowed) == len(self._all(lender)))
        name = relative_name(calls, lender.calls[0], self._bases) if lender.calls else ""
        if len(borrowed) == 1 and (not name.strip("0123456789") or len(self._all(lender)) > 1):
            name = weight_name(self._units.weights[min(borrowed)].name)
        if name.isdigit():
            name = calls[lender.calls[0]].name
        elif lender.calls and region.calls and name == relative_name(calls, region.calls[0], self._bases):
            name = _from_difference(calls[lender.calls[0]].name, own)
        return shortened(f"{'tied to' if is_tied else 'shares with'} {name or 'an earlier box'}")

    def _runs(self, region: Region, module: str) -> bool:
        """Whether it is that module, holds it or, as a function may, calls it."""
        calls = self._units.calls
        if region.calls:
            return f"{module}.".startswith(f"{calls[region.calls[0]].name}.")
        inner = {calls[unit.call].name for unit in self._units.within(region.shown) if unit.call is not None}
        return any(f"{name}.".startswith(f"{module}.") for name in inner)

    def count(self, numbers: Iterable[int], *, trained_only: bool = False) -> int:
        found = (self._units.weights[number] for number in numbers)
        return sum(numel(one.shape) for one in found if not (trained_only and one.frozen))

    def are_frozen(self, numbers: Set[int]) -> bool:
        return bool(numbers) and all(self._units.weights[number].frozen for number in numbers)

    def text(self, numbers: Set[int]) -> str:
        total, trained = self.count(numbers), self.count(numbers, trained_only=True)
        if 0 < trained < total:
            return f"{part_text(trained, total)} trained"
        return "" if not total else f"{total} params" if total < 1000 else count_text(total)

    def sentence(self, numbers: Set[int]) -> str:
        """What only runs where no gradient arrives, as under no_grad, is not trained."""
        shown = [unit for unit in self._units.sequence if not unit.left_out]
        unreached = {weight for unit in shown for weight in unit.weights}
        unreached -= {weight for unit in shown if unit.is_reached for weight in unit.weights}
        total, trained = self.count(numbers), self.count(set(numbers) - unreached, trained_only=True)
        if trained < total and not self.are_frozen(numbers):
            return f"{part_text(trained, total)} parameters are trained."
        if total == 1:
            return f"1 parameter, {'trained' if trained else 'frozen'}."
        return f"{count_text(total)} parameters, all {'trained' if trained else 'frozen'}." if total else ""

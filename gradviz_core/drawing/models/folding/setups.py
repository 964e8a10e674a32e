"""The settings of all the modules that ran in a span, those that have no box too."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from itertools import zip_longest

from ....graph.model import Call, ModuleSetup
from ...folding.spans import Span

# A layer's place in its list is not one of its settings.
_PLACE = re.compile(r"(.*_)?(idx|index|id|ix)|(layer|block)_?(num|number|no)|i")


class Setups:
    def __init__(self, calls: Sequence[Call], modules: Sequence[ModuleSetup], made_by: Sequence[int | None]):
        """Find where each call lies. ``made_by`` has the innermost call of each unit."""
        starts, ends = [len(made_by)] * len(calls), [0] * len(calls)
        for position, number in enumerate(made_by):
            if number is not None:
                starts[number], ends[number] = min(starts[number], position), position + 1
        for number in reversed(range(len(calls))):
            if (caller := calls[number].caller) is not None:
                starts[caller], ends[caller] = (
                    min(starts[caller], starts[number]),
                    max(ends[caller], ends[number]),
                )
        self._settings = [
            frozenset(item for item in setup.settings if not _PLACE.fullmatch(item[0])) for setup in modules
        ]
        self._places = sorted(
            (starts[number], ends[number], number, call.module)
            for number, call in enumerate(calls)
            if ends[number] and call.module is not None
        )
        self._within = cache(self._modules_within)

    def unlike_settings(self, steps: Sequence[Span]) -> list[str]:
        """Give the names of the settings in which some steps differ, though they run the same operations."""
        names: set[str] = set()
        for modules in zip_longest(*{self._within(step) for step in steps}):
            settings = [self._settings[module] for module in set(modules) if module is not None]
            names.update(name for name, _ in frozenset.union(*settings) - frozenset.intersection(*settings))
        return sorted(names)

    def _modules_within(self, span: Span) -> tuple[int, ...]:
        first, end = (bisect_left(self._places, (position,)) for position in (span.start, span.end))
        return tuple(module for _, last, _, module in self._places[first:end] if last <= span.end)

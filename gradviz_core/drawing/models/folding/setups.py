"""The settings of all the modules that ran in a span, those that have no box too."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from functools import cache, lru_cache

from ....graph.model import Call, ModuleSetup
from ...folding.layer_kinds import is_dropout
from ...folding.naming import without_numbers
from ...folding.spans import Span

# A layer's place in its list is not one of its settings.
_PLACE = re.compile(r"(.*_)?(idx|index|id|ix)|(layer|block)_?(num|number|no)|i")
_RATE = re.compile(r"p|drop\w*")
_GEOMETRY = ("dilation", "kernel_size", "output_size", "stride")  # A reader would not count these as sizes.

Values = tuple[str, ...]
Geometry = tuple[tuple[str, str], ...]  # each with its name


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
        dropouts = {call.module for call in calls if is_dropout("", call.kind)}
        self._settings = [_telling(setup, is_dropout=at in dropouts) for at, setup in enumerate(modules)]
        self._places = sorted(
            (starts[number], ends[number], number, (without_numbers(call.name), call.kind), call.module)
            for number, call in enumerate(calls)
            if ends[number] and call.module is not None
        )
        self._within = cache(self._modules_within)

    def varying(self, steps: Sequence[Span]) -> dict[str, Values]:
        """Give by name the settings in which like modules of these steps differ, with each step's value.

        There are no values if several modules vary in one setting, each in its own way.
        """
        if len(set(map(self._within, steps))) == 1:
            return {}
        by_role: dict[Hashable, list[dict[str, str]]] = defaultdict(list)
        for step in steps:
            seen = Counter[Hashable]()
            for role, module in self._within(step):
                by_role[role, seen[role]].append(self._settings[module])
                seen[role] += 1
        ways: dict[str, set[Values]] = defaultdict(set)
        for settings in by_role.values():
            for name in set[str]().union(*settings):
                if len(set(values := tuple(own.get(name, "") for own in settings))) > 1:
                    ways[name].add(tuple(map(_one_size, values)) if len(values) == len(steps) else ())
        return {name: own.pop() if len(own) == 1 else () for name, own in sorted(ways.items())}

    def geometry_of(self, layers: Sequence[Span]) -> Geometry:
        """Give the kernels, strides and the like of these layers, in order."""
        modules = (self._settings[module] for layer in layers for _, module in self._within(layer))
        return tuple((name, _one_size(own[name])) for own in modules for name in _GEOMETRY if name in own)

    def _modules_within(self, span: Span) -> tuple[tuple[Hashable, int], ...]:
        first, end = (bisect_left(self._places, (position,)) for position in (span.start, span.end))
        return tuple(
            (role, module) for _, last, _, role, module in self._places[first:end] if last <= span.end
        )


def _telling(setup: ModuleSetup, *, is_dropout: bool) -> dict[str, str]:
    """Give a module's settings by name. A dropout has no box, so "p" would leave the reader guessing."""
    return {
        "drop_rate" if is_dropout and _RATE.fullmatch(name) else name: value
        for name, value in setup.settings
        if not _PLACE.fullmatch(name)
    }


@lru_cache(maxsize=256)
def _one_size(value: str) -> str:
    """Give "2" for "(2, 2)", as one would write it for a layer."""
    sizes = set(re.findall(r"[^(), ]+", value))
    return sizes.pop() if value.startswith("(") and len(sizes) == 1 else value

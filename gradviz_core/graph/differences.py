"""How two or three computations differ: in their elements, their edges, and the traits of what they share."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations, count
from typing import NamedTuple

from .alignment import Element, align
from .traits import (
    Change,
    ModuleTraits,
    Traits,
    argument_changes,
    common_changes,
    module_changes,
    own_changes,
)

# These follow from a layer's settings, which say it better.
_SAID_BY_LAYER = ("setting", "number", "operations", "arguments")
# These say better that the arguments differ.
_SAYING_ARGUMENTS = ("setting", "number", "type")
# Autograd picks its nodes by these, among other things.
_PICKING_NODES = ("shape", "type", "frozen", "unreached", "checkpoint", "setting", "arguments")


class ChangedModule(NamedTuple):
    changes: Sequence[Change]
    elements: list[int]  # the shared ones in it


@dataclass
class Differences:
    """How one computation differs from the others."""

    keys: list[int]  # for each element. Equal for those that are the same
    only: set[int] = field(default_factory=set)  # the elements that another lacks
    changed: dict[int, list[Change]] = field(default_factory=dict)
    modules: dict[int, ChangedModule] = field(default_factory=dict)  # by call
    # The edges between shared elements that another lacks.
    edges: Counter[tuple[int, int]] = field(default_factory=Counter)


def differences(sides: Sequence[Sequence[Element]], traits: Sequence[Sequence[Traits]]) -> list[Differences]:
    """Give the differences of each side."""
    keys = _keys(sides)
    shared = set(keys[0]).intersection(*keys)
    compared = [_Side(*parts, shared) for parts in zip(sides, traits, keys, strict=True)]
    comparison = _Comparison(compared)
    for key in keys[0]:
        if key in shared:
            comparison.add(key)
    return [side.differences for side in compared]


class _Side:
    def __init__(
        self, elements: Sequence[Element], traits: Sequence[Traits], keys: list[int], shared: set[int]
    ) -> None:
        self._elements, self._traits, self._keys, self._shared = elements, traits, keys, shared
        self.differences = Differences(keys, {at for at, key in enumerate(keys) if key not in shared})
        self.places = {key: at for at, key in enumerate(keys)}
        self._sources = _sources(elements, keys, shared)
        self.users: dict[int, set[int]] = defaultdict(set)  # by weight: the keys of shared elements
        for key, own in zip(keys, traits, strict=True):
            if key in shared:
                for weight in own.weights:
                    self.users[weight].add(key)

    def traits(self, key: int) -> Traits:
        return self._traits[self.places[key]]

    def direct_sources(self, key: int) -> Counter[int]:
        inputs = (self._keys[source] for source in self._elements[self.places[key]].inputs)
        return Counter(source for source in inputs if source in self._shared)

    def sources(self, key: int) -> Counter[int]:
        return self._sources[self.places[key]]

    def arguments(self, key: int) -> list[int | None]:
        """Give the keys of an element's arguments, with None for each that is no shared element."""
        keys = (None if at is None else self._keys[at] for at in self.traits(key).arguments)
        return [source if source in self._shared else None for source in keys]

    def takes_unshared(self, key: int) -> bool:
        return not self.differences.only.isdisjoint(self.traits(key).arguments)


class _Comparison:
    def __init__(self, sides: Sequence[_Side]) -> None:
        self._sides = sides
        # Many elements are in one module, and a loop's all have one weight.
        self._module_changes = cache(module_changes)
        self._has_more_users = cache(_has_more_users)

    def add(self, key: int) -> None:
        """Note in each side how a shared element differs there."""
        sides, panels = self._sides, [side.traits(key) for side in self._sides]
        has_other_edges = self._add_edges(key)
        common = [*common_changes(panels), *self._argument_changes(key, has_other_edges)]
        if not any(change.aspect in _SAYING_ARGUMENTS for change in common):
            common += argument_changes(panels)
        if self._add_modules(key, panels):
            common = [change for change in common if change.aspect not in _SAID_BY_LAYER]
        own = [[*own_changes(side.traits(key), panels), *self._ties(side, key)] for side in sides]
        if any(change.aspect in _PICKING_NODES for changes in (common, *own) for change in changes):
            common = [change for change in common if change.aspect != "operations"]
        for side, changes in zip(sides, own, strict=True):
            if common or changes:
                side.differences.changed[side.places[key]] = [*dict.fromkeys(common), *changes]

    def _add_edges(self, key: int) -> bool:
        """Note the edges into an element that not all sides have, and say whether there are any."""
        is_any = False
        for side in self._sides:
            direct = side.direct_sources(key)
            for other in self._sides:
                for tail, more in (direct - other.sources(key)).items():
                    side.differences.edges[side.places[tail], side.places[key]] = more
                    is_any = True
        return is_any

    def _argument_changes(self, key: int, has_other_edges: bool) -> Iterator[Change]:
        first, *others = (side.arguments(key) for side in self._sides)
        if any(other != first and Counter(other) == Counter(first) for other in others):
            yield Change("order")
        elif not has_other_edges and not any(side.takes_unshared(key) for side in self._sides):
            # One edge may bring a tensor twice, as in x * x.
            taken = Counter(source for source in first if source is not None)
            if any(Counter(source for source in other if source is not None) != taken for other in others):
                yield Change("inputs")

    def _add_modules(self, key: int, panels: Sequence[Traits]) -> bool:
        """Note the modules around an element that differ, and say whether a layer is among them."""
        by_role = [{module.role: module for module in traits.modules} for traits in panels]
        is_layer_changed = False
        for role in by_role[0]:
            modules: tuple[ModuleTraits, ...] = tuple(own[role] for own in by_role if role in own)
            if len(modules) < len(panels) or not (changes := self._module_changes(modules)):
                continue
            is_layer_changed |= modules[0].is_layer
            for side, module in zip(self._sides, modules, strict=True):
                changed = side.differences.modules.setdefault(module.call, ChangedModule(changes, []))
                changed.elements.append(side.places[key])
        return is_layer_changed

    def _ties(self, side: _Side, key: int) -> Iterator[Change]:
        """Give a change if an element shares a weight with another here, and not in all sides."""
        for other in self._sides:
            weights = zip(side.traits(key).weights, other.traits(key).weights, strict=False)
            if any(self._has_more_users(side, own, other, theirs) for own, theirs in weights):
                yield Change("tied")
                return


def _has_more_users(side: _Side, weight: int, other: _Side, other_weight: int) -> bool:
    return not side.users[weight] <= other.users[other_weight]


def _keys(sides: Sequence[Sequence[Element]]) -> list[list[int]]:
    numbers = count()
    keys = [[next(numbers) for _ in side] for side in sides]
    for first, second in combinations(range(len(sides)), 2):
        used = set(keys[second])
        for at, to in align(sides[first], sides[second]).items():
            if keys[first][at] not in used and keys[second][to] >= len(sides[0]):
                keys[second][to] = keys[first][at]
    return keys


def _sources(elements: Sequence[Element], keys: Sequence[int], shared: set[int]) -> list[Counter[int]]:
    """Give the shared elements that feed each, at once or through elements that are not shared."""
    all_sources: list[Counter[int]] = []
    for element in elements:
        sources = Counter[int]()
        for at in element.inputs:
            sources.update([keys[at]] if keys[at] in shared else all_sources[at])
        all_sources.append(sources)
    return all_sources

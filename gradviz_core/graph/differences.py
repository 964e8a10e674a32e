"""How two or three computations differ: in their elements, in what a shared one is like, and in their
edges.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, count
from typing import Literal, NamedTuple

from .alignment import Element, align

Aspect = Literal["shape", "frozen", "saved"]


class Traits(NamedTuple):
    shape: Hashable = None
    frozen: bool = False  # or cut off
    saved: Hashable = ()


@dataclass
class Differences:
    """How one computation differs from the others."""

    keys: list[int]  # for each element. Equal for those that are the same
    only: set[int] = field(default_factory=set)  # the elements that another lacks
    changed: dict[int, set[Aspect]] = field(default_factory=lambda: defaultdict(set))
    # The edges between shared elements that another lacks.
    edges: Counter[tuple[int, int]] = field(default_factory=Counter)


def differences(sides: Sequence[Sequence[Element]], traits: Sequence[Sequence[Traits]]) -> list[Differences]:
    """Give the differences of each side."""
    results = [Differences(keys) for keys in _keys(sides)]
    places = [{key: at for at, key in enumerate(result.keys)} for result in results]
    shared = set(places[0]).intersection(*places)
    sources = [_sources(side, result.keys, shared) for side, result in zip(sides, results, strict=True)]
    for number, (side, result) in enumerate(zip(sides, results, strict=True)):
        keys = result.keys
        for at, key in enumerate(keys):
            if key not in shared:
                result.only.add(at)
                continue
            direct = Counter(keys[source] for source in side[at].inputs if keys[source] in shared)
            for other, place in enumerate(places):
                if aspects := _changed(traits[number][at], traits[other][place[key]]):
                    result.changed[at] |= aspects
                for tail, more in (direct - sources[other][place[key]]).items():
                    result.edges[places[number][tail], at] = more
    return results


def _changed(own: Traits, theirs: Traits) -> set[Aspect]:
    differs: dict[Aspect, bool] = {
        "shape": own.shape != theirs.shape,
        "frozen": own.frozen and not theirs.frozen,
        "saved": own.saved != theirs.saved,
    }
    return {aspect for aspect, is_so in differs.items() if is_so}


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

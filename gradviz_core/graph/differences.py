"""How two or three computations differ: in their steps, in what a shared step is like, and in their edges."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, count
from typing import Literal, NamedTuple

from .alignment import Step, align

Aspect = Literal["shape", "frozen", "saved"]


class Traits(NamedTuple):
    shape: Hashable = None
    frozen: bool = False  # or cut off
    saved: Hashable = ()


@dataclass
class Differences:
    """Of one computation against the others."""

    keys: list[int]  # for each step. Equal for those that are the same
    only: set[int] = field(default_factory=set)  # the steps that another lacks
    changed: dict[int, set[Aspect]] = field(default_factory=lambda: defaultdict(set))
    edges: Counter[tuple[int, int]] = field(
        default_factory=Counter
    )  # between shared steps. Another lacks them


def differences(sides: Sequence[Sequence[Step]], traits: Sequence[Sequence[Traits]]) -> list[Differences]:
    found = [Differences(keys) for keys in _keys(sides)]
    places = [{key: at for at, key in enumerate(one.keys)} for one in found]
    shared = set(places[0]).intersection(*places)
    sources = [_sources(side, one.keys, shared) for side, one in zip(sides, found, strict=True)]
    for number, (side, one) in enumerate(zip(sides, found, strict=True)):
        for at, key in enumerate(one.keys):
            if key not in shared:
                one.only.add(at)
                continue
            own = traits[number][at]
            for other, place in enumerate(places):
                theirs = traits[other][place[key]]
                aspects: dict[Aspect, bool] = {
                    "shape": own.shape != theirs.shape,
                    "frozen": own.frozen and not theirs.frozen,
                    "saved": own.saved != theirs.saved,
                }
                for aspect in filter(aspects.get, aspects):
                    one.changed[at].add(aspect)
                direct = Counter(one.keys[source] for source in side[at].inputs if one.keys[source] in shared)
                for tail, more in (direct - sources[other][place[key]]).items():
                    one.edges[places[number][tail], at] = more
    return found


def _keys(sides: Sequence[Sequence[Step]]) -> list[list[int]]:
    numbers = count()
    keys = [[next(numbers) for _ in side] for side in sides]
    for first, second in combinations(range(len(sides)), 2):
        used = set(keys[second])
        for at, to in align(sides[first], sides[second]).items():
            if keys[first][at] not in used and keys[second][to] >= len(sides[0]):
                keys[second][to] = keys[first][at]
    return keys


def _sources(steps: Sequence[Step], keys: Sequence[int], shared: set[int]) -> list[Counter[int]]:
    """The shared steps that feed each, at once or through steps that are not shared."""
    found: list[Counter[int]] = []
    for step in steps:
        sources = Counter[int]()
        for at in step.inputs:
            sources.update([keys[at]] if keys[at] in shared else found[at])
        found.append(sources)
    return found

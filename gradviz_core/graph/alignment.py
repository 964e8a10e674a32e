"""Which steps of one computation are which of another.

A step's hash from below covers all that it leads to, and its hash from above all that led to it. One inserted
step leaves every other with one of the two as it was, so those come first. What lies between two changes is
lined up in the order in which it ran. Tensors go last, by name or by the argument that they are.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

_LONGEST_EXACT = 3000  # past so many steps, lining up takes short cuts


class Step(NamedTuple):
    """An operation, or with no label a tensor that goes in."""

    label: str
    inputs: tuple[int, ...] = ()  # earlier steps, in the order of the arguments
    path: str = ""  # of an operation's module within the model, or a tensor's name
    likeness: Hashable = None  # what tells operations of one label apart, such as a class and a shape


def align(one: Sequence[Step], other: Sequence[Step]) -> dict[int, int]:
    """For each step of ``one`` that ``other`` has too, its index there."""
    return _Alignment(one, other).pairs


class _Alignment:
    def __init__(self, one: Sequence[Step], other: Sequence[Step]) -> None:
        self._sides = _with_known_paths(one, other), _with_known_paths(other, one)
        self.pairs: dict[int, int] = {}
        self._taken: set[int] = set()
        self._pair_by_hashes(lambda step: step.path)
        self._pair_by_hashes(_role)
        self._line_up(lambda step: (step.path, step.likeness))
        self._line_up(lambda step: (_role(step), step.likeness))
        self._line_up(lambda step: step.path)
        self._pair_by_hashes(lambda step: None)
        self._line_up(lambda step: step.likeness)
        self._line_up(lambda step: None)
        self._pair_tensors()

    def _pair_by_hashes(self, key: Callable[[Step], Hashable]) -> None:
        for hashes in (_from_below, _from_above):
            first, second = (
                hashes(side, [(step.label, key(step) if step.label else step.path) for step in side])
                for side in self._sides
            )
            self._pair_equal(first, second)

    def _pair(self, at: int, to: int) -> None:
        if at not in self.pairs and to not in self._taken:
            self.pairs[at] = to
            self._taken.add(to)

    def _free(self, side: int, *, operations: bool) -> Iterable[int]:
        done = self._taken if side else self.pairs
        return (
            at
            for at, step in enumerate(self._sides[side])
            if at not in done and bool(step.label) == operations
        )

    def _pair_equal(
        self, keys: Sequence[Hashable], others: Sequence[Hashable], operations: bool = True
    ) -> None:
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for to in self._free(1, operations=operations):
            waiting[others[to]].append(to)
        for at in list(self._free(0, operations=operations)):
            if keys[at] and waiting[keys[at]]:
                self._pair(at, waiting[keys[at]].popleft())

    def _line_up(self, key: Callable[[Step], Hashable]) -> None:
        if not all(list(self._free(side, operations=True)) for side in (0, 1)):
            return
        # The pairs so far are landmarks.
        known = self.pairs, {to: to for to in self._taken}
        places = [[at for at, step in enumerate(side) if step.label] for side in self._sides]
        first, second = (
            [done.get(at, (side[at].label, key(side[at]))) for at in order]
            for side, done, order in zip(self._sides, known, places, strict=True)
        )
        matcher = SequenceMatcher(None, first, second, autojunk=len(second) > _LONGEST_EXACT)
        for start, to, size in matcher.get_matching_blocks():
            for offset in range(size):
                self._pair(places[0][start + offset], places[1][to + offset])

    def _pair_tensors(self) -> None:
        one, other = self._sides
        self._pair_equal([step.path for step in one], [step.path for step in other], operations=False)
        arguments = [
            pair
            for at, to in self.pairs.items()
            for pair in zip(one[at].inputs, other[to].inputs, strict=False)
        ]
        for source, twin in arguments:
            if not one[source].label and not other[twin].label:
                self._pair(source, twin)
        for source, twin in arguments:  # through steps that only one side has
            while source not in self.pairs and one[source].inputs:
                source = one[source].inputs[0]
            while twin not in self._taken and other[twin].inputs:
                twin = other[twin].inputs[0]
            if (
                not one[source].label
                and not other[twin].label
                and one[source].likeness == other[twin].likeness
            ):
                self._pair(source, twin)


def _role(step: Step) -> str:
    """Its path without numbers, which an inserted layer shifts."""
    return re.sub(r"(?<![^.])[0-9]+(?![^.])", "", step.path)


def _with_known_paths(steps: Sequence[Step], others: Sequence[Step]) -> list[Step]:
    """As much of each path as the other side has too, so that a layer is still itself inside an adapter."""
    roles = {tuple(_role(step).split(".")) for step in others if step.label}
    roles |= {role[:end] for role in roles for end in range(len(role))}
    names = {step.path for step in others if not step.label}

    def known(step: Step) -> str:
        role = tuple(_role(step).split("."))
        return ".".join(
            step.path.split(".")[: next((n for n in range(len(role), 0, -1) if role[:n] in roles), 0)]
        )

    return [
        step._replace(path=known(step) if step.label else step.path * (step.path in names)) for step in steps
    ]


def _from_above(steps: Sequence[Step], own: Sequence[Hashable]) -> list[int]:
    hashes: list[int] = []
    for step, key in zip(steps, own, strict=True):
        hashes.append(hash((key, *(hashes[source] for source in step.inputs))))
    return hashes


def _from_below(steps: Sequence[Step], own: Sequence[Hashable]) -> list[int]:
    uses: list[list[tuple[int, int]]] = [[] for _ in steps]
    hashes = [0] * len(steps)
    for at in reversed(range(len(steps))):
        hashes[at] = hash((own[at], *sorted(uses[at])))
        for place, source in enumerate(steps[at].inputs):
            uses[source].append((hashes[at], place))
    return hashes

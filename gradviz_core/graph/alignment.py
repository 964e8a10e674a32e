"""Which elements of one computation are which of another.

An element's hash from below covers all that it leads to, and its hash from above all that led to it. One
inserted element leaves every other with one of the two as it was, so those come first. What lies between two
changes is lined up in the order in which it ran. Tensors go last, by name or by the argument that they are.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

_LONGEST_EXACT = 3000  # past so many elements, lining up is only approximate


class Element(NamedTuple):
    """An operation, or a tensor that goes in."""

    operation: str  # empty for a tensor
    inputs: tuple[int, ...] = ()  # earlier elements, in the order of the arguments
    path: str = ""  # of an operation's module within the model, or a tensor's name
    likeness: Hashable = None  # what tells operations of one name apart, such as a class and a shape


def align(first: Sequence[Element], second: Sequence[Element]) -> dict[int, int]:
    """Give for each element of the first that the second has too its index there."""
    pairs = _Alignment(first, second).run(trusts_numbers=False)
    alike, _ = agreement = _agreement(first, second, pairs)
    if alike == min(len(first), len(second)):
        return pairs
    # A layer that is inserted shifts the numbers in paths, and a stage that is made longer does not.
    by_numbers = _Alignment(first, second).run(trusts_numbers=True)
    return by_numbers if _agreement(first, second, by_numbers) > agreement else pairs


def _agreement(first: Sequence[Element], second: Sequence[Element], pairs: dict[int, int]) -> tuple[int, int]:
    """Give how many of the pairs are alike, and how many edges both sides then have."""
    alike = sum(first[at].likeness == second[to].likeness for at, to in pairs.items())
    edges = sum(
        pairs.get(source) in second[to].inputs for at, to in pairs.items() for source in first[at].inputs
    )
    return alike, edges


class _Alignment:
    def __init__(self, first: Sequence[Element], second: Sequence[Element]) -> None:
        self._sides = _with_known_paths(first, second), _with_known_paths(second, first)
        self._pairs: dict[int, int] = {}
        self._taken: set[int] = set()

    def run(self, *, trusts_numbers: bool) -> dict[int, int]:
        """Give the pairs, found from the surest sign to the weakest."""
        self._pair_by_hashes(lambda element: element.path)
        if trusts_numbers:
            self._line_up(lambda element: (element.path, element.likeness))
        self._pair_by_hashes(_role)
        self._line_up(lambda element: (element.path, element.likeness))
        self._line_up(lambda element: (_role(element), element.likeness))
        self._line_up(lambda element: element.path)
        self._pair_by_hashes(lambda element: None)
        self._line_up(lambda element: element.likeness)
        self._line_up(lambda element: None)
        self._pair_tensors()
        return self._pairs

    def _pair_by_hashes(self, key: Callable[[Element], Hashable]) -> None:
        def own(element: Element) -> Hashable:
            return element.operation, key(element) if element.operation else element.path

        for hashes in (_from_below, _from_above):
            first, second = (hashes(side, list(map(own, side))) for side in self._sides)
            self._pair_equal(first, second)

    def _pair(self, at: int, to: int) -> None:
        if at not in self._pairs and to not in self._taken:
            self._pairs[at] = to
            self._taken.add(to)

    def _unpaired(self, side: int, *, operations: bool) -> Iterable[int]:
        done = self._taken if side else self._pairs
        elements = enumerate(self._sides[side])
        return (at for at, element in elements if at not in done and bool(element.operation) == operations)

    def _pair_equal(
        self, keys: Sequence[Hashable], others: Sequence[Hashable], operations: bool = True
    ) -> None:
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for to in self._unpaired(1, operations=operations):
            waiting[others[to]].append(to)
        for at in list(self._unpaired(0, operations=operations)):
            if keys[at] and waiting[keys[at]]:
                self._pair(at, waiting[keys[at]].popleft())

    def _line_up(self, key: Callable[[Element], Hashable]) -> None:
        if not all(list(self._unpaired(side, operations=True)) for side in (0, 1)):
            return
        landmarks = self._pairs, {to: to for to in self._taken}
        places = [[at for at, element in enumerate(side) if element.operation] for side in self._sides]
        first, second = (
            [done.get(at, (side[at].operation, key(side[at]))) for at in order]
            for side, done, order in zip(self._sides, landmarks, places, strict=True)
        )
        matcher = SequenceMatcher(None, first, second, autojunk=len(second) > _LONGEST_EXACT)
        for start, to, size in matcher.get_matching_blocks():
            for offset in range(size):
                self._pair(places[0][start + offset], places[1][to + offset])

    def _pair_tensors(self) -> None:
        first, second = self._sides
        names, other_names = ([element.path for element in side] for side in self._sides)
        self._pair_equal(names, other_names, operations=False)
        arguments = [
            pair
            for at, to in self._pairs.items()
            for pair in zip(first[at].inputs, second[to].inputs, strict=False)
        ]
        for source, twin in arguments:
            if not first[source].operation and not second[twin].operation:
                self._pair(source, twin)
        for source, twin in arguments:  # through elements that only one side has
            while source not in self._pairs and first[source].inputs:
                source = first[source].inputs[0]
            while twin not in self._taken and second[twin].inputs:
                twin = second[twin].inputs[0]
            are_tensors = not first[source].operation and not second[twin].operation
            if are_tensors and first[source].likeness == second[twin].likeness:
                self._pair(source, twin)
        self._pair_equal(_loose(first), _loose(second), operations=False)


def _loose(elements: Sequence[Element]) -> list[Hashable]:
    """Give a key for each element that has no name and that nothing takes, such as a loss's own target."""
    taken = {source for element in elements for source in element.inputs}
    return [not own.path and at not in taken and (own.likeness,) for at, own in enumerate(elements)]


def _role(element: Element) -> str:
    """Give an element's path without its numbers, which an inserted layer shifts."""
    return re.sub(r"(?<![^.])[0-9]+(?![^.])", "", element.path)


def _with_known_paths(elements: Sequence[Element], others: Sequence[Element]) -> list[Element]:
    """Give the elements with their paths cut to what the other side has too.

    So a layer is still itself inside an adapter.
    """
    roles = {tuple(_role(element).split(".")) for element in others if element.operation}
    roles |= {role[:end] for role in roles for end in range(len(role))}
    names = {element.path for element in others if not element.operation}

    def known(element: Element) -> str:
        if not element.operation:
            return element.path if element.path in names else ""
        role = tuple(_role(element).split("."))
        length = next((length for length in range(len(role), 0, -1) if role[:length] in roles), 0)
        return ".".join(element.path.split(".")[:length])

    return [element._replace(path=known(element)) for element in elements]


def _from_above(elements: Sequence[Element], own: Sequence[Hashable]) -> list[int]:
    hashes: list[int] = []
    for element, key in zip(elements, own, strict=True):
        hashes.append(hash((key, *(hashes[source] for source in element.inputs))))
    return hashes


def _from_below(elements: Sequence[Element], own: Sequence[Hashable]) -> list[int]:
    uses: list[list[tuple[int, int]]] = [[] for _ in elements]
    hashes = [0] * len(elements)
    for at in reversed(range(len(elements))):
        hashes[at] = hash((own[at], *sorted(uses[at])))
        for place, source in enumerate(elements[at].inputs):
            uses[source].append((hashes[at], place))
    return hashes

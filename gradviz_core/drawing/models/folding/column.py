"""Where a row of equations is cut into boxes.

A formula names its operands, so tangled wires add nothing to it, and boxes side by side leave it no room.
So the best cuts are those that come nearest to one column, with like equations in one box.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

from ....graph.model import Shape
from ...folding.layer_kinds import kind_of_operation
from .equations import Equation
from .parts import Body, DocumentedCode

_MOST_EQUATIONS = 6  # in one box
_LONGEST_BODY = 40  # equations, beyond which each has a box
_SHORT = 32  # characters, which have room beside another box

# What each of these costs a reader.
_BOX = 0.15
_SKIP = 1.0  # a wire that passes a box. The first is free
_LATE_INPUT = 0.5  # times the square of the inputs that stand beside the column
_BESIDE_SHORT, _BESIDE_LONG = 0.4, 1.6
_CROWD = 0.1  # times the square of a box's further equations
_WIRE_UNSEEN = 0.2  # between two equations of one box
_STRANGER = 0.25  # an equation that has nothing to do with the one above it in its box
_LAYER_UNSEEN = 0.9  # which has no colour among other equations
_RESHAPE_WRITTEN = 1.0  # as a term, for want of an edge
_TWINS_APART = 0.8


class _Wire(NamedTuple):
    tail: int  # an equation, or a negative number for a tensor from outside
    head: int
    source: int  # the unit
    is_rearranged: bool
    shape: Shape | None  # in which it arrives


class Column:
    """The cost of each way to cut some equations. A cut is the number of the equation that follows it."""

    def __init__(self, code: DocumentedCode, body: Body, equations: Sequence[Equation]) -> None:
        self.equations, self._wires = equations, set(_wires(code, body, equations))
        lasts = [equation.last for equation in equations]
        alone = [
            at
            for at, last in enumerate(lasts)
            if not last.is_written or last.is_in_loop or code.is_apart(last)
        ]
        self._fixed = {0, len(equations), *alone, *(at + 1 for at in alone)}
        names = [code.units.sequence[last.start].name if last.is_operation else "" for last in lasts]
        kinds = map(kind_of_operation, names)
        self._layers = {at for at, kind in enumerate(kinds) if kind not in ("", "activation")}
        self._needs = {(wire.tail, wire.head) for wire in self._wires}
        self._twins = set(self._find_twins(code)) if len(equations) <= _LONGEST_BODY else set()

    def best_cuts(self) -> list[int]:
        """Give the cuts that no move of one or of a few neighbours makes cheaper."""
        cuts = frozenset(range(len(self.equations) + 1))
        cost = self.cost(cuts)
        while len(self.equations) <= _LONGEST_BODY:
            others = ((self.cost(other), sorted(other)) for other in set(self._near(cuts)))
            least, best = min(others, default=(cost, []))
            if least >= cost:
                break
            cost, cuts = least, frozenset(best)
        return sorted(cuts)

    def said_reshapes(self, cuts: Sequence[int]) -> set[int]:
        """Give the units whose results are rearranged where no edge of their own could show that."""
        boxes = _boxes(cuts)
        ends = {wire: (boxes.get(wire.tail), boxes[wire.head]) for wire in self._wires}
        loads = Counter(pair for pair, _ in {(pair, wire.source) for wire, pair in ends.items()})
        return {
            wire.source
            for wire, (tail, head) in ends.items()
            if wire.is_rearranged and (tail == head or loads[tail, head] > 1)
        }

    def cost(self, unordered: Collection[int]) -> float:
        cuts = sorted(unordered)
        return round(self._cost_of_wires(cuts) + self._cost_of_boxes(cuts), 6)

    def _find_twins(self, code: DocumentedCode) -> Iterator[tuple[int, int]]:
        """Give the equations that do the like with other operands, as the sums for tp, fp and fn do."""
        units = code.units

        def words(equation: Equation) -> set[str]:
            return {
                units.sequence[part.start].name
                if part.helper is None
                else units.forward.functions[part.helper].name
                for part in equation.parts
            }

        runs = (equation.last.run for equation in self.equations)
        lines = [None if run is None else units.forward.statements[run].line for run in runs]
        for one, other in combinations(range(len(self.equations)), 2):
            if (one, other) in self._needs or {one, other} <= self._layers:
                continue
            own, others = words(self.equations[one]), words(self.equations[other])
            is_like = other == one + 1 and 2 * len(own & others) >= len(own | others)
            # So are those of one line in two calls of a helper.
            is_again = lines.count(lines[one]) == 2 and lines[one] == lines[other] and own == others
            if is_like or is_again:
                yield one, other

    def _near(self, cuts: frozenset[int]) -> Iterator[frozenset[int]]:
        """Give the ways in which some neighbouring equations become one paragraph."""
        for start in range(len(self.equations)):
            for end in range(start + 1, min(start + _MOST_EQUATIONS, len(self.equations)) + 1):
                if self._fixed.isdisjoint(between := range(start + 1, end)):
                    yield cuts.difference(between) | {start, end}

    def _cost_of_wires(self, cuts: Sequence[int]) -> float:
        boxes = _boxes(cuts)
        edges = {(boxes.get(tail, tail), boxes[head]) for tail, head in self._needs}
        fed = {head for tail, head in edges if tail != head}
        cost, levels = 0.0, [0]
        for box in range(1, len(cuts) - 1):
            both = self.equations[cuts[box - 1] : cuts[box + 1]]
            is_beside = (box - 1, box) not in edges
            # Below the top, a second column would narrow all the boxes.
            squeezed = self.equations if levels[-1] else both
            has_room = len(both) == 2 and all(equation.length <= _SHORT for equation in squeezed)
            levels.append(levels[-1] + (not (is_beside and has_room)))
            if is_beside:
                cost += _BESIDE_SHORT if has_room or box not in fed else _BESIDE_LONG
        firsts = {tail: levels[head] for tail, head in sorted(edges, reverse=True) if tail < 0}
        skips = sum(levels[head] > (levels[tail] + 1 if tail >= 0 else firsts[tail]) for tail, head in edges)
        cost += _SKIP * max(skips - 1, 0) + _LATE_INPUT * sum(level > 0 for level in firsts.values()) ** 2
        forms = {(wire.source, boxes[wire.head], wire.shape) for wire in self._wires}
        written = len(self.said_reshapes(cuts)) + len(forms) - len({form[:2] for form in forms})
        return cost + _RESHAPE_WRITTEN * written

    def _cost_of_boxes(self, cuts: Sequence[int]) -> float:
        boxes = _boxes(cuts)
        cost = _WIRE_UNSEEN * sum(boxes.get(tail) == boxes[head] for tail, head in self._needs)
        cost += _TWINS_APART * sum(boxes[one] != boxes[other] for one, other in self._twins)
        for start, end in pairwise(cuts):
            cost += _BOX + _CROWD * (end - start - 1) ** 2
            if end - start > 1:
                cost += _LAYER_UNSEEN * len(self._layers.intersection(range(start, end)))
            for at in range(start + 1, end):
                above = {(earlier, at) for earlier in range(start, at)}
                cost += _STRANGER * (above.isdisjoint(self._needs) and above.isdisjoint(self._twins))
        return cost


def _boxes(cuts: Sequence[int]) -> dict[int, int]:
    """Give the box of each equation."""
    return {at: box for box, (start, end) in enumerate(pairwise(cuts)) for at in range(start, end)}


def _wires(code: DocumentedCode, body: Body, equations: Sequence[Equation]) -> Iterator[_Wire]:
    turns = {part: turn for turn, equation in enumerate(equations) for part in equation.parts}
    for part, turn in turns.items():
        for taken in part.inputs:
            shape = (taken if part.is_operation else taken.entering(part.start)).shape
            if not (source := body.part_at(taken.source)):
                yield _Wire(-1 - taken.source, turn, taken.source, False, shape)
            elif turns[source] != turn:
                yield _Wire(turns[source], turn, taken.source, code.is_rearranged(taken, source, part), shape)

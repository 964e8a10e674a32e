"""Which equations share a box.

A formula names its operands, so tangled wires add nothing to it, and boxes side by side leave it no room.
The equations keep the order of the code, and are cut into the paragraphs that come nearest to one column.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ....graph.model import Shape
from ...folding.layer_kinds import kind_of_operation
from .equation_names import name_results
from .equations import Equation, by_depth, equations_of
from .helpers import inlined_functions
from .parts import Body, Code
from .units import ModelUnits

_MOST_EQUATIONS = 6  # in one box
_LONGEST_BODY = 60  # equations, beyond which each has a box
_SHORT = 32  # characters, which have room beside another box
# What each costs a reader. A skip is a wire that passes a box, and the first of them is free.
_SKIP, _LATE_INPUT, _BESIDE_SHORT, _BESIDE_LONG = 1.0, 0.5, 0.4, 1.6
_TWINS_APART, _OTHER_ORDER = 0.8, 1.2
_BOX, _CROWD, _WIRE_UNSEEN, _LAYER_UNSEEN, _RESHAPE_WRITTEN = 0.15, 0.1, 0.15, 0.9, 1.0


def arrange_paragraphs(units: ModelUnits) -> None:
    """Mark the equations, their names and their paragraphs, and put the units of a paragraph in a row."""
    units.inlined = inlined_functions(units)
    code = Code(units)
    # The author's words are for the boxes of single equations.
    may_share = not units.words.has_texts and not units.words.groups
    places: dict[int, list[int]] = defaultdict(list)  # by unit: its turn in each body around it
    needed: dict[Body, set[str]] = {}  # the names that the code after it still uses
    for body in code.whole.walk():
        column = _Column(code, body, equations_of(code, body))
        cuts = column.best_cuts() if may_share else list(range(len(column.equations) + 1))
        if may_share and not any(part.is_in_loop for part in body.parts):
            other = _Column(code, body, by_depth(column.equations, body))
            if other.cost(others := other.best_cuts()) + _OTHER_ORDER < column.cost(cuts):
                column, cuts = other, others
        equations = column.equations
        paragraphs = [equations[start:end] for start, end in pairwise(cuts)]
        for paragraph in paragraphs:
            _mark(units, paragraph)
        units.said_reshapes.update(units.sequence[source] for source in column.said_reshapes(cuts))
        needed |= name_results(code, body, paragraphs, needed.get(body, set()))
        for position, turn in _turns(units, body, equations).items():
            places[position] += turn
    units.reorder(sorted(places, key=places.__getitem__))


def _mark(units: ModelUnits, paragraph: Sequence[Equation]) -> None:
    for equation in paragraph:
        for part in (part for part in equation.parts if part.is_written):
            unit = units.sequence[part.start]
            units.paragraphs[unit if part.helper is None else part.helper] = paragraph[0].last.start
            if part.is_operation:
                unit.ends_equation = part is equation.last
            elif part.helper is not None and part is not equation.last:
                units.call_terms.add(part.helper)


def _turns(units: ModelUnits, body: Body, equations: Sequence[Equation]) -> dict[int, tuple[int, int]]:
    """Give a key by which each unit of a body comes after all that it takes. A reshape follows its tensor."""
    of_part = {part: turn for turn, equation in enumerate(equations) for part in equation.parts}
    turns = {}
    for position in range(body.start, body.end):
        unit = units.sequence[position]
        if part := body.part_at(position):
            turns[position] = of_part[part], part.start
        elif unit.kind == "output":
            turns[position] = len(equations), position
        else:
            sources = (body.part_at(taken.source) for taken in unit.inputs)
            turns[position] = max((of_part[source] for source in sources if source), default=-1), position
    return turns


def _is_like(code: Code, one: Equation, other: Equation) -> bool:
    units = code.units

    def words(equation: Equation) -> set[str]:
        return {
            units.sequence[part.start].name
            if part.helper is None
            else units.forward.functions[part.helper].name
            for part in equation.parts
        }

    return 2 * len(words(one) & words(other)) >= len(words(one) | words(other))


class _Wire(NamedTuple):
    tail: int  # an equation, or a negative number for a tensor from outside
    head: int
    source: int  # the unit
    is_rearranged: bool
    shape: Shape | None  # in which it arrives


class _Column:
    """The cost of each way to cut a body's equations. A cut is the number of the equation that follows it."""

    def __init__(self, code: Code, body: Body, equations: Sequence[Equation]) -> None:
        self.equations, self._wires = equations, set[_Wire]()
        turns = {part: turn for turn, equation in enumerate(equations) for part in equation.parts}
        for part, turn in turns.items():
            for taken in part.inputs:
                shape = (taken if part.is_operation else taken.entering(part.start)).shape
                if not (source := body.part_at(taken.source)):
                    self._wires.add(_Wire(-1 - taken.source, turn, taken.source, False, shape))
                elif turns[source] != turn:
                    is_rearranged = code.is_rearranged(taken, source, part)
                    self._wires.add(_Wire(turns[source], turn, taken.source, is_rearranged, shape))
        lasts = [equation.last for equation in equations]
        alone = [at for at, last in enumerate(lasts) if not last.is_written or last.is_in_loop]
        self._fixed = {0, len(equations), *alone, *(at + 1 for at in alone)}
        names = [code.units.sequence[last.start].name if last.is_operation else "" for last in lasts]
        self._layers = {
            at for at, name in enumerate(names) if kind_of_operation(name) not in ("", "activation")
        }
        needs = {wire[:2] for wire in self._wires}
        # These do the like with other operands, as the sums for tp, fp and fn do.
        self._twins = {
            at
            for at in range(1, len(equations))
            if (at - 1, at) not in needs
            and not {at - 1, at} <= self._layers
            and _is_like(code, equations[at - 1], equations[at])
        }

    def best_cuts(self) -> list[int]:
        """Give the cuts that no move of one or of a few neighbours makes cheaper."""
        cuts = frozenset(range(len(self.equations) + 1))
        cost = self.cost(cuts)
        while len(self.equations) <= _LONGEST_BODY:
            others = ((self.cost(other), sorted(other)) for other in self._near(cuts))
            least, best = min(others, default=(cost, []))
            if least >= cost - 1e-9:
                break
            cost, cuts = least, frozenset(best)
        return sorted(cuts)

    def said_reshapes(self, cuts: Sequence[int]) -> Iterator[int]:
        """Give the units whose results are rearranged where no edge of their own could show that."""
        boxes = self._boxes(cuts)
        joined = [(boxes.get(wire.tail), boxes[wire.head], wire) for wire in self._wires]
        loads = Counter((tail, head) for tail, head, _ in {(*ends, wire.source) for *ends, wire in joined})
        for tail, head, wire in joined:
            if wire.is_rearranged and (tail == head or loads[tail, head] > 1):
                yield wire.source

    def _near(self, cuts: frozenset[int]) -> Iterator[frozenset[int]]:
        """Give the ways in which some neighbouring equations become one paragraph."""
        for start in range(len(self.equations)):
            for end in range(start + 1, min(start + _MOST_EQUATIONS, len(self.equations)) + 1):
                if self._fixed.isdisjoint(between := range(start + 1, end)):
                    yield cuts.difference(between) | {start, end}

    def _boxes(self, cuts: Sequence[int]) -> dict[int, int]:
        return {at: box for box, (start, end) in enumerate(pairwise(cuts)) for at in range(start, end)}

    def cost(self, unordered: Collection[int]) -> float:
        cuts = sorted(unordered)
        boxes, bounds = self._boxes(cuts), list(pairwise(cuts))
        edges = {(boxes.get(wire.tail, wire.tail), boxes[wire.head]) for wire in self._wires}
        firsts = {tail: head for tail, head in sorted(edges, reverse=True) if tail < 0}
        skips = sum(head > (tail + 1 if tail >= 0 else firsts[tail]) for tail, head in edges)
        cost = _SKIP * max(skips - 1, 0) + _LATE_INPUT * sum(head > 0 for head in firsts.values())
        cost += _WIRE_UNSEEN * len(
            {wire[:2] for wire in self._wires if boxes.get(wire.tail) == boxes[wire.head]}
        )
        cost += _RESHAPE_WRITTEN * len(set(self.said_reshapes(cuts)))
        forms = Counter(
            key[:2] for key in {(wire.source, boxes[wire.head], wire.shape) for wire in self._wires}
        )
        cost += _RESHAPE_WRITTEN * (forms.total() - len(forms))
        cost += _TWINS_APART * len(self._twins.intersection(cuts))
        fed = {head for tail, head in edges if tail != head}
        for box, (start, end) in enumerate(bounds):
            cost += _BOX + _CROWD * (end - start - 1) ** 2 + 0.06 * (end - start > 1)
            if end - start > 1:
                cost += _LAYER_UNSEEN * len(self._layers.intersection(range(start, end)))
            if box and (box - 1, box) not in edges:
                both = self.equations[bounds[box - 1][0] : end]
                is_short = len(both) == 2 and all(equation.length <= _SHORT for equation in both)
                cost += _BESIDE_SHORT if is_short or box not in fed else _BESIDE_LONG
        return cost

"""The paragraphs of a figure of formulas: the equations that share a box, their order and their names."""

from collections import defaultdict
from collections.abc import Sequence, Set
from itertools import pairwise

from .column import Column
from .equation_names import name_results
from .equations import Equation, by_depth, equations_of
from .helpers import inlined_functions
from .parts import Body, DocumentedCode
from .units import ModelUnits

_OTHER_ORDER = 1.0  # what it costs a reader that the order is not the code's


def arrange_paragraphs(units: ModelUnits, apart: Set[int]) -> None:
    """Mark the equations, their names and their paragraphs, and put the units of a paragraph in a row.

    The units that are ``apart``, as highlighted ones are, get boxes of their own.
    """
    units.inlined = inlined_functions(units)
    code = DocumentedCode(units, apart)
    places: dict[int, list[int]] = defaultdict(list)  # by unit: its turn in each body around it
    needed: dict[Body, set[str]] = {}  # the names that the code after it still uses
    for body in code.whole.walk():
        column, cuts = _best_column(code, body)
        paragraphs = [column.equations[start:end] for start, end in pairwise(cuts)]
        for paragraph in paragraphs:
            _mark(units, paragraph)
        units.said_reshapes.update(units.sequence[source] for source in column.said_reshapes(cuts))
        needed |= name_results(code, body, paragraphs, needed.get(body, set()))
        for position, turn in _turns(units, body, column.equations).items():
            places[position] += turn
    units.reorder(sorted(places, key=places.__getitem__))


def _best_column(code: DocumentedCode, body: Body) -> tuple[Column, list[int]]:
    column, words = Column(code, body, equations_of(code, body)), code.units.words
    if words.has_texts or words.groups:  # The author's words are for the boxes of single equations.
        return column, list(range(len(column.equations) + 1))
    cuts, in_step = column.best_cuts(), by_depth(column.equations, body)
    if in_step == column.equations or any(part.is_in_loop for part in body.parts):
        return column, cuts
    other = Column(code, body, in_step)
    other_cuts = other.best_cuts()
    return (
        (other, other_cuts) if other.cost(other_cuts) + _OTHER_ORDER < column.cost(cuts) else (column, cuts)
    )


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

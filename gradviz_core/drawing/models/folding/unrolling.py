"""Which step of a loop each unit ran in, for the loops that ``expand`` names by a variable."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from ...folding.spans import Span, all_spans
from .units import ModelUnits

# The runs of one line, each as the positions of its units.
_Runs = list[list[int]]


def number_steps(units: ModelUnits) -> None:
    """Give each unit in such a loop its step, from 1. In nested loops the outermost counts."""
    statements, by_line = units.forward.statements, _runs_by_line(units)
    for lines in by_line.values():
        assigning = [
            runs
            for number, runs in lines.items()
            if len(runs) > 1
            and any(
                name.removeprefix("self.") in units.words.unrolled for name in statements[number].variables
            )
        ]
        for runs in sorted(assigning, key=len):
            if not any(units.sequence[run[-1]].step for run in runs):
                _number_loop(units, [run[-1] for run in runs], list(lines.values()))


def holds_steps(units: ModelUnits, span: Span) -> bool:
    """Say whether a span must be open for each step to show."""
    if not units.words.unrolled or span.kind in ("unit", "statement"):
        return False
    steps = {unit.step for unit in units.within(span)} - {0}
    return len(steps) > (span.kind not in ("piece", "stretch"))


def cells_of_steps(units: ModelUnits, root: Span) -> set[int]:
    """Give the module calls that the steps consist of. One that was open would look unlike the rest."""
    loops = [span for span in all_spans(root) if holds_steps(units, span)] if units.words.unrolled else []
    parts = (part for loop in loops for part in loop.children if part.kind == "module")
    cells = (part for part in parts if not holds_steps(units, part) and units.shown_within(part)[-1].step)
    return {cell.call for cell in cells if cell.call is not None}


def _runs_by_line(units: ModelUnits) -> dict[int | None, dict[int, _Runs]]:
    """Give the runs by function call, the outer ones first, and then by the first statement of their line."""
    statements, positions = units.forward.statements, defaultdict[int, list[int]](list)
    for position, unit in enumerate(units.sequence):
        if unit.kind == "op" and not unit.left_out:
            for number in reversed(list(_around(units, unit.statement))):
                positions[number].append(position)
    firsts: dict[object, int] = {}
    by_line: dict[int | None, dict[int, _Runs]] = defaultdict(lambda: defaultdict(list))
    for number, run in positions.items():
        statement = statements[number]
        first = firsts.setdefault((statement.function, statement.line, statement.variables), number)
        by_line[statement.function][first].append(run)
    return by_line


def _around(units: ModelUnits, statement: int | None) -> Iterator[int]:
    """Give a statement and those that called its function."""
    seen = set[int]()
    while statement is not None and statement not in seen:
        seen.add(statement)
        yield statement
        function = units.forward.statements[statement].function
        statement = None if function is None else units.forward.functions[function].statement


def _number_loop(units: ModelUnits, ends: list[int], lines: list[_Runs]) -> None:
    """Number the runs of the lines in one loop, whose variable is assigned at these ``ends``."""
    for runs in lines:
        if not any(ends[0] < run[0] <= ends[-1] for run in runs):
            continue
        # A line that first runs after the assignment follows it in the loop's body.
        first_step = 0 if runs[0][0] > ends[0] else 1
        for run in runs:
            for position in run:
                unit = units.sequence[position]
                unit.step = unit.step or min(first_step + bisect_left(ends, run[0]), len(ends))

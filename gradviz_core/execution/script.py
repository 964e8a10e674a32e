"""A context as a worker sees it, and the way back from its made-up file names to the author's own lines."""

import re

from ..blocks.block import Block
from ..blocks.context import Context, PlannedBlock
from ..blocks.sources import CodePart
from ..blocks.syntax import parse, plain_python
from ..config.settings import Settings
from ..errors import Place, Problem
from ..graph.quotes import all_statements
from .interpreter.printed import COLOURS
from .protocol import BlockToRun, Code, Expression, Failure, FileLine

_SETUP = "<setup>"


class Script:
    def __init__(self, context: Context, settings: Settings) -> None:
        self._starts: dict[str, Place] = {}  # by file name: the place of its line 1
        self._included: dict[str, Block] = {}  # by file name: the bodies whose lines are from several files
        self._owned: dict[int, set[str]] = {planned.index: set() for planned in context.blocks}
        setup = None
        if settings.setup:
            self._starts[_SETUP] = Place('the "setup" setting', 1)
            setup = Code("setup", str(context.blocks[0].block.folder), _SETUP, settings.setup)
        self.blocks = [
            self._block(number, planned, setup if number == 1 else None)
            for number, planned in enumerate(context.blocks, 1)
        ]
        self.filenames = list(self._starts)

    def _block(self, number: int, planned: PlannedBlock, setup: Code | None) -> BlockToRun:
        def own(filename: str, start: Place) -> str:
            self._starts[filename] = start
            self._owned[planned.index].add(filename)
            return filename

        parts = []
        for part, later in zip(planned.parts, _later_statements(planned), strict=True):
            if part.kind == "file":
                filename = own(part.place.path, Place(part.place.path, 1))
                parts.append(_code_of(part, filename, part.place.line, later))
            else:
                parts.append(_code_of(part, own(f"<{part.kind} {number}>", part.place), 1, later))
        if planned.block.body_places:
            self._included[f"<body {number}>"] = planned.block
        options = planned.block.options
        output = None
        if expression := options.output or options.compare:
            output = Expression(expression, own(f"<output {number}>", planned.block.place))
        return BlockToRun(
            parts=parts,
            setup=setup,
            seed=planned.seed,
            output=output,
            compares=bool(options.compare),
            raises=options.raises,
            show_output=options.show_output,
            allow_empty=options.allow_empty,
        )

    def problem(self, planned: PlannedBlock, failure: Failure, printed: str) -> Problem:
        """Give the failure with the author's own places, and with what the block printed."""
        place = self._place_of(planned, failure)
        details = ["Traceback (most recent call last):"] if failure.frames else []
        for line, function, text in failure.frames:
            details.append(f"  {self._place(line)}" + ("" if function == "<module>" else f", in {function}"))
            details += [f"    {row}" for row in text.split("\n") if row]
        if printed:
            printed = re.sub(r'(<\w+ [0-9]+>)(?:", line |:)([0-9]+)', self._placed, COLOURS.sub("", printed))
            details += ["It printed:", *(f"  {row}" for row in printed.split("\n"))]
        if planned.block.place.path not in ("", place.path):
            details.append(f"The block is at {planned.block.place}.")
        problem = Problem(place, failure.message, "\n".join(details))
        return problem._replace(kind=failure.kind or problem.kind)

    def _place_of(self, planned: PlannedBlock, failure: Failure) -> Place:
        """Give the deepest line that is to blame, or else the place of the block."""
        lines = [frame.line for frame in failure.frames]
        if not lines and failure.last_line:
            lines = [failure.last_line]
        blamed = [line for line in lines if line.filename in self._owned[planned.index]]
        # A package.module:function has no lines of its own, so there any file will do.
        has_module = any(part.kind in ("module", "names") for part in planned.parts)
        if not blamed and has_module and lines and lines[0].filename != _SETUP:
            blamed = [line for line in lines if line.filename not in self._starts]
        if failure.is_typo and lines[-1].filename not in self._starts:  # in a module that the block imports
            blamed = lines
        if blamed and (place := self._place(blamed[-1])).line:
            return place
        return planned.block.place

    def _place(self, line: FileLine) -> Place:
        if block := self._included.get(line.filename):
            return block.place_in_body(line.number - 1)
        start = self._starts.get(line.filename, Place(line.filename, 1))
        if not start.line:  # the host could not tell
            return start
        return Place(start.path, start.line + line.number - 1)

    def _placed(self, match: re.Match[str]) -> str:
        """Give the real place for a made-up one in Python's own warning or traceback."""
        place = self._place(FileLine(match[1], int(match[2])))
        return f'{place.path}", line {place.line}' if "line" in match[0] else str(place)


def _later_statements(planned: PlannedBlock) -> list[int | None]:
    """Give for each part that the block shows how many statements the parts after it have."""
    counts: list[int | None] = []
    later = 0
    for part in reversed(planned.parts):
        counts.append(later if part.shown else None)
        if part.shown and (tree := parse(plain_python(part.runnable))):
            later += len(all_statements(tree))
    return counts[::-1]


def _code_of(part: CodePart, filename: str, first_line: int, later: int | None) -> Code:
    return Code(
        kind=part.kind,
        folder=str(part.folder),
        filename=filename,
        text=part.runnable,
        first_line=first_line,
        later=later,
        module=part.module,
        function=part.function,
        raises=part.raises,
        cell=part.cell,
        may_raise=part.may_raise,
        is_module=part.is_module,
        has_skips=bool(part.replacements),
        arguments=part.arguments,
    )

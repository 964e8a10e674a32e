"""The tables of the author's lines, statements and function calls."""

import ast
from functools import cache
from types import CodeType

from ...graph.model import FunctionCall, SourceLine, Statement
from ..observers.events import SeenFunction, SeenLine, SeenModuleCall
from ..observers.source_lines import SourceLines, function_name

# One run of a statement: its frame, its first line, and the turn of a loop around it.
_Run = tuple[SeenFunction, int, int]


class Statements:
    """The three tables. Each method adds what it is asked for, and gives its index."""

    def __init__(
        self, source: SourceLines, module_calls: dict[SeenModuleCall | None, int], running: SeenLine | None
    ) -> None:
        """Begin empty tables. ``running`` is the innermost line that is running now."""
        self.lines: dict[SourceLine, int] = {}
        self.statements: list[Statement] = []
        self.functions: list[FunctionCall] = []
        self._source, self._module_calls = source, module_calls
        self._statements: dict[_Run, int] = {}
        self._functions: dict[SeenFunction, int | None] = {}
        # By the code's id, since equal code objects can come from different blocks.
        self._codes: dict[int, CodeType] = {}
        self._line, self._syntax = cache(self._add_line), cache(self._read_syntax)
        # These have assigned nothing yet, as in "picture = draw(model, x)".
        self._unfinished = set[_Run]()
        while running:
            self._unfinished.add(self._run_of(running))
            running = running.function.caller

    def line(self, line: SeenLine | None) -> int | None:
        return self._line(self._id_of(line), line.number) if line else None

    def statement(self, line: SeenLine | None) -> int | None:
        if not (line := _named(line)):
            return None
        if (key := self._run_of(line)) not in self._statements:
            first, variables, _ = self._syntax(self._id_of(line), line.number)
            variables = () if key in self._unfinished else variables
            function = self._function(line.function)
            self._statements[key] = len(self.statements)
            self.statements.append(Statement(self._line(self._id_of(line), first), variables, function))
        return self._statements[key]

    def _run_of(self, line: SeenLine) -> _Run:
        first, _, is_looped = self._syntax(self._id_of(line), line.number)
        return line.function, first, line.turn if is_looped else 0

    def _function(self, innermost: SeenFunction) -> int | None:
        new, function = [], innermost
        while function not in self._functions:
            new.append(function)
            if not (caller := _named(function.caller)):
                break
            function = caller.function
        for function in reversed(new):  # the outermost first, or a deep recursion would be one here too
            self._functions[function] = None
            if function.code.co_name != "<module>" and not function.line_at_start:
                statement = self.statement(function.caller)
                call = self._module_calls.get(function.module_call)
                self._functions[function] = len(self.functions)
                self.functions.append(FunctionCall(function_name(function.code), statement, call))
        return self._functions[innermost]

    def _id_of(self, line: SeenLine) -> int:
        self._codes[id(line.function.code)] = line.function.code
        return id(line.function.code)

    def _add_line(self, code: int, number: int) -> int | None:
        line = self._source.read(self._codes[code], number)
        return self.lines.setdefault(line, len(self.lines)) if line.text else None

    def _read_syntax(self, code: int, number: int) -> tuple[int, tuple[str, ...], bool]:
        """Give the statement's first line, its variables, and whether it may be in a loop."""
        around = self._source.statements_at(self._codes[code], number)
        is_looped = not around or any(isinstance(statement, ast.For | ast.While) for statement in around)
        return (
            around[-1].lineno if around else number,
            self._source.variables_at(self._codes[code], number),
            is_looped,
        )


def _named(line: SeenLine | None) -> SeenLine | None:
    """Give the line to which this one counts.

    A comprehension or a lambda is part of the statement that runs it. A cell that a magic runs is not.
    """
    while line and line.function.caller and line.function.code.co_name.startswith("<"):
        if line.function.code.co_name == "<module>" and line.function.caller.function.line_at_start:
            break
        line = line.function.caller
    return line

"""``%time`` and ``%%time`` under the cell magic.

IPython would run their code as a program of its own, whose lines and last value we could not see. So the code
stays in the cell, and is timed there.
"""

import ast
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import groupby

from ..blocks.magics import written_as

_TIMED = f"__import__({__name__!r}, fromlist=['_']).timed()"


@contextmanager
def timed() -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"CPU time: {cpu * 1000:,.1f} ms\nWall time: {wall * 1000:,.1f} ms, with the recording")


class TimedCell:
    """A cell as Python. ``transform`` is IPython's way from a cell to its calls on ``get_ipython()``."""

    def __init__(self, cell: str, transform: Callable[[str], str]) -> None:
        cell, self._is_timed = re.subn(r"\A\s*%%time[ \t]*\n", "", cell)
        self._timed_lines: set[int] = set()
        lines = transform(cell).split("\n")
        for number, line in enumerate(lines, 1):
            if statement := _statement_after_time(line):
                lines[number - 1] = line.removesuffix(line.lstrip()) + statement
                self._timed_lines.add(number)
        self.code = "\n".join(lines)

    def timing(self) -> AbstractContextManager[None]:
        return timed() if self._is_timed else nullcontext()

    def add_timers(self, node: ast.AST) -> None:
        """Put the statements of each timed line of the parsed code under one ``with``."""
        for field in ("body", "orelse", "finalbody"):
            if isinstance(body := getattr(node, field, None), list):
                setattr(node, field, list(self._with_timers(body)))
        for part in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            self.add_timers(part)

    def _with_timers(self, body: list[ast.stmt]) -> Iterator[ast.stmt]:
        for line, statements in groupby(body, lambda statement: statement.lineno):
            if line in self._timed_lines:
                wrapper = ast.increment_lineno(ast.parse(f"with {_TIMED}: pass"), line - 1).body[0]
                assert isinstance(wrapper, ast.With)
                wrapper.body = list(statements)
                yield wrapper
            else:
                for statement in statements:
                    self.add_timers(statement)
                    yield statement


def _statement_after_time(line: str) -> str:
    """Give the code of a line that was ``%time code``, unless it needs IPython itself."""
    if not line.lstrip().startswith("get_ipython().run_line_magic('time', "):
        return ""
    with suppress(SyntaxError):
        call = ast.parse(line.lstrip(), mode="eval").body
        statement = written_as(call).removeprefix("%time").strip()
        ast.parse(statement)
        return statement
    return ""

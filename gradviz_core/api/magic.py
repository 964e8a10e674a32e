"""The cell magic ``%%autograd_graph``."""

import argparse
import ast
import shlex
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import partial, update_wrapper
from pathlib import Path
from types import CodeType
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import no_var_expand

from ..blocks.block import refuse_running_options
from ..config.options import RECORDED, Options
from ..drawing.about import gap_warning
from ..errors import GradvizError
from ..output import files
from . import flags
from .draw import Drawing
from .timed_cell import TimedCell


def register(shell: Any) -> None:
    magic = update_wrapper(partial(autograd_graph, shell), autograd_graph)
    # A caption may have a "$", and an output may have braces.
    shell.register_magic_function(no_var_expand(magic), "cell", "autograd_graph")


def autograd_graph(shell: Any, line: str, cell: str) -> Drawing | None:
    """Run the cell, and draw its autograd graph as a block's would be drawn.

    It takes the options of ``autograd-graph draw``::

        %%autograd_graph --show-values --caption "The loss"
        loss = (w * x).sum()
    """
    __tracebackhide__ = True  # for IPython
    with _as_usage_error():
        written, file = _read(line)
        options = Options().updated(written)
        options.check_subject()

    from ..execution.interpreter.cells import CellInterpreter
    from ..execution.interpreter.interpreter import seed_all
    from ..recording.capture.expected_error import ExpectedError
    from ..recording.capture.in_process import thread_recorder

    if "seed" in written:
        seed_all(options.seed)
    timed = TimedCell(cell, shell.transform_cell)

    def compile_cell(tree: ast.Module, filename: str) -> CodeType:
        timed.add_timers(tree)
        code: CodeType = shell.compile(tree, filename, "exec")  # which knows the __future__ imports so far
        return code

    recorder = thread_recorder()
    # All is kept, as by record(), since a later cell may draw these tensors with other options.
    with closing(CellInterpreter(recorder, shell.user_ns)) as interpreter, recorder.listening(RECORDED):
        expected = ExpectedError(options.raises, recorder) if options.raises else None
        with (
            _as_usage_error() if expected else nullcontext(),
            expected.catching() if expected else nullcontext(),
            timed.timing(),
        ):
            interpreter.run_cell(timed.code, shell.compile.cache(timed.code), compile_cell)
        if not options.shows_graph:
            return None
        with _as_usage_error():
            if expected:
                graph = expected.graph(interpreter.variables(), options.recorded)
            else:
                graph = interpreter.draw(options)
    if warning := gap_warning(graph, options):
        warnings.warn(warning, stacklevel=1)
    with _as_usage_error():
        drawing = Drawing(graph, written, cell.strip("\n") if options.include_source else "")
        drawing._draw()
        if file:
            drawing.save(file)
    return drawing


def _read(line: str) -> tuple[dict[str, object], Path | None]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    flags.add_flags(parser)
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise GradvizError(
            f"The options can't be read: {error}. Put a value with spaces in quotes."
        ) from None
    arguments, unknown = parser.parse_known_args(flags.with_values(words))
    advice = "Give options with two dashes, and put a value with spaces in quotes."
    written = flags.written_options(arguments, unknown, advice)
    refuse_running_options(written.keys() - {"seed", "raises"}, "this cell runs in the notebook")
    if arguments.file:
        files.format_of(arguments.file)
    return written, arguments.file


@contextmanager
def _as_usage_error() -> Iterator[None]:
    """Turn our errors into a ``UsageError``, which IPython shows in one line, with no traceback of ours."""
    try:
        yield
    except (GradvizError, argparse.ArgumentError) as error:
        raise UsageError(f"%%autograd_graph: {error}") from None

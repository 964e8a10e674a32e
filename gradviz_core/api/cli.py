"""The ``autograd-graph`` command."""

import argparse
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ..blocks.block import Block
from ..config.options import Options
from ..config.settings import read_settings
from ..drawing.about import gap_warning
from ..errors import GradvizError, Place
from ..hashing import relative
from ..output import files
from ..output.table_files import TABLE_FORMATS, as_text
from ..pipeline.batch import build
from . import cache_cli, diff_cli, flags

_EXIT_CODES = "exit status: 0 if the file was written, 1 if the source failed, 2 for a wrong command line"


def _parsers() -> tuple[argparse.ArgumentParser, argparse.ArgumentParser]:
    summary = "Run PyTorch code and draw its autograd graph."
    parser = argparse.ArgumentParser(prog="autograd-graph", description=summary)
    commands = parser.add_subparsers(dest="command", required=True)
    cache_cli.add_commands(commands.add_parser("cache", help="look at a site's cache, or prune it"))
    diff_cli.add_arguments(commands.add_parser("diff", help="say which figures changed", allow_abbrev=False))
    draw = commands.add_parser(
        "draw",
        help="draw one graph to a file",
        description=summary,
        usage="%(prog)s SOURCE -o FILE [options]",
        epilog=_EXIT_CODES,
        allow_abbrev=False,  # a new option must never break a script
        prog="autograd-graph draw",
    )
    draw.add_argument(
        "source",
        help="file.py, file.py:function, package.module:function, notebook.ipynb, graph.json or "
        "torchviz's graph.gv",
    )
    flags.add_flags(draw)
    return parser, draw


def _block(source: str, written: dict[str, object]) -> Block:
    options = Options().updated(written)
    # In a page a leading "/" means the docs root. In a shell it means what it says.
    if os.path.isabs(source):
        source = relative(source, Path.cwd())
    depends = tuple(relative(path, Path.cwd()) if os.path.isabs(path) else path for path in options.depends)
    options = replace(options, depends=depends)
    return Block(Place(""), "", Path.cwd(), source, options=options, written=frozenset(written))


def main(argv: Sequence[str] | None = None) -> int:
    parser, draw = _parsers()
    arguments, unknown = parser.parse_known_args(flags.with_values(sys.argv[1:] if argv is None else argv))
    if arguments.command == "cache":
        return _guarded(lambda: cache_cli.run(parser.parse_args(argv)))
    if arguments.command == "diff":
        return _guarded(lambda: diff_cli.run(parser.parse_args(argv)), diff_cli.TROUBLE)
    try:
        written = flags.written_options(arguments, unknown, "Give one source, and options with two dashes.")
        block = _block(arguments.source, written)
        if arguments.file:
            files.format_of(arguments.file)
        elif not block.options.nofigs and not block.options.table:
            raise GradvizError("Name the file to write, as in -o graph.svg.")
    except GradvizError as error:
        draw.error(str(error))
    return _guarded(lambda: _draw(block, arguments.file))


def _guarded(command: Callable[[], int], failure: int = 1) -> int:
    try:
        return command()
    except GradvizError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename} can't be written: {error.strerror}. Check the path and its permissions.")
    except KeyboardInterrupt:
        return 130
    except Exception:  # Python's own status would be 1, which for "diff" means a change
        traceback.print_exc()
    return failure


def _draw(block: Block, file: Path | None) -> int:
    here = block.folder
    settings = read_settings({}, here, here)._replace(cache_dir=None, execute="always")
    result = build([block], settings, pictures=False).results[0]
    if problem := result.problem:
        return _fail(problem.text, str(problem.place))
    if result.graph and block.options.shows_graph:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            if file:
                files.save(result.graph, block.options, file, result.source, result.printed, result.python)
            if block.options.table and not (file and files.format_of(file) in ("html", *TABLE_FORMATS)):
                print(as_text(files.Files(result.graph, block.options, viewer=False).tables), end="")
        said = [
            result.remark,
            *result.log,
            gap_warning(result.graph, block.options),
            *(str(caught_warning.message) for caught_warning in caught),
        ]
        for warning in filter(None, said):
            print(f"autograd-graph: warning: {warning}", file=sys.stderr)
    return 0


def _fail(message: str, place: str = "") -> int:
    print(f"{place or 'autograd-graph'}: error: {message}", file=sys.stderr)
    return 1

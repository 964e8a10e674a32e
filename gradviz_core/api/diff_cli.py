"""``autograd-graph diff``."""

import argparse
import sys
from pathlib import Path

from ..cache.store import write_atomically
from ..errors import GradvizError
from ..output.diff_report import html_report, markdown_report
from ..picture.text import printable
from ..pipeline.figure_diff import diff

TROUBLE = 2
_REPORTS = {".html": html_report, ".md": markdown_report}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.description = "Print a line for each figure that was added, removed or changed."
    parser.epilog = "exit status: 0 if nothing changed, 1 if something did, 2 for trouble"
    parser.add_argument("old", type=Path, metavar="OLD", help="a cache folder, or a saved graph")
    parser.add_argument("new", type=Path, metavar="NEW", help="the same, after the change")
    parser.add_argument("-o", dest="file", type=Path, help="a report to write: .html with pictures, or .md")


def run(arguments: argparse.Namespace) -> int:
    file: Path | None = arguments.file
    if file and file.suffix.lower() not in _REPORTS:
        raise GradvizError(f'"{file.name}" does not say which report to write. End it with .html or .md.')
    changes, troubles = diff(arguments.old, arguments.new)
    encoding = sys.stdout.encoding or "utf-8"
    for change in changes:
        print(f"{change.label}: {change.summary}".encode(encoding, "backslashreplace").decode(encoding))
    for trouble in troubles:
        print(f"autograd-graph: error: {printable(trouble)}", file=sys.stderr)
    if file:
        report = _REPORTS[file.suffix.lower()](changes, troubles)
        try:
            write_atomically(file.resolve(), report.encode(errors="backslashreplace"))
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(file)) from None
    return TROUBLE if troubles else int(bool(changes))

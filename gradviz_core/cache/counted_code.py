"""Which parts of the author's modules count for a run, and whether an edit has left those as they were.

A module's row in an entry is a hash of the parts that count, and then their names. Without a row, its whole
file counts.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from .outline import DOCSTRINGS, Outline, Reads, outline_of, reads_in
from .usage_log import EVERY_FILE, UsageLog


def code_rows(
    outlines: Mapping[str, Outline | None], usage_log: UsageLog, written: Sequence[str], printed: str
) -> dict[str, str]:
    """Give the row of each module that need not count whole, by path.

    ``written`` is the code of the blocks themselves, and ``printed`` is the output that the entry holds.
    """
    known = {path: outline for path, outline in outlines.items() if outline}
    if len(known) < len(outlines) or EVERY_FILE in usage_log.whole or usage_log.untracked:
        return {}
    ran = {path: _functions_that_ran(path, outline, usage_log) for path, outline in known.items()}
    reads = {path: known[path].reads(names) for path, names in ran.items()}
    anywhere = set[Reads]().union(*reads.values(), *map(_reads_of_block, written))
    if "layout" in anywhere or (printed and _may_print_lines(known, written)):
        return {}
    rows = {}
    for path, names in ran.items():
        if path in usage_log.whole or path not in usage_log.ran or _is_quoted(path, printed):
            continue
        if "docstrings" in anywhere or "own docstring" in reads[path]:
            names = [DOCSTRINGS, *names]
        rows[path] = " ".join([known[path].digest(names), *names])
    return rows


def _functions_that_ran(path: str, outline: Outline, usage_log: UsageLog) -> list[str]:
    if path not in usage_log.ran or path in usage_log.whole or usage_log.has_unseen_calls:
        return sorted(outline.functions.values())
    places = {(line, name) for line, name in usage_log.ran[path]}
    return sorted(name for place, name in outline.functions.items() if place in places)


def _reads_of_block(code: str) -> set[Reads]:
    if not reads_in(code) or not (outline := outline_of(code)):
        return reads_in(code)
    return outline.reads(list(outline.functions.values()))


def _may_print_lines(outlines: Mapping[str, Outline], written: Sequence[str]) -> bool:
    """Say whether a log's format may have put the number of a line in the output."""
    texts = [*written, *(text for outline in outlines.values() for text in outline.texts.values())]
    return any("lineno" in text for text in texts)


def _is_quoted(path: str, printed: str) -> bool:
    """Say whether the output names the module and then a number, as a traceback or a log does."""
    file = Path(path)
    name = file.parent.name if file.stem == "__init__" else file.stem
    return bool(re.search(rf"\b{re.escape(name)}\b.*[0-9]", printed))

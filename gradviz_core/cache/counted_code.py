"""Which parts of the author's modules count for a run, and whether an edit has left those as they were.

A module's row in an entry is a hash of the parts that count, and then their names. Without a row, its whole
file counts. The comments and layout of the blocks themselves count by the same rule.
"""

import functools
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..blocks.context import Context
from ..blocks.syntax import plain_python
from ..errors import GradvizError
from ..hashing import hash_file
from ..textfile import read_text
from .entries import BlockOutput
from .key import Key
from .migration import former_code_hash
from .outline import DOCSTRINGS, ModuleOutline, Reads, outline_of, reads_in
from .usage_log import EVERY_FILE, UsageLog

_MADE_UP_FILE = re.compile(r"<(?:setup|(?:body|example|output) [0-9]+)>")


class Counted(NamedTuple):
    """What counts of a run's code. By default, every character does."""

    rows: Mapping[str, str] = {}  # of each module that need not count whole, by path
    has_own_text: bool = True  # The comments and the layout of the blocks count.


class CountedCode:
    """One build's view of the modules' texts, each read and parsed once."""

    def __init__(self, key: Key) -> None:
        self._key = key
        self._text = functools.cache(_read_module)
        self._outline = functools.cache(outline_of)
        self.is_same = functools.cache(self._is_same)

    def of_run(
        self, context: Context, setup: str, usage_log: UsageLog, outputs: Sequence[BlockOutput]
    ) -> Counted:
        parts = [part for planned in context.blocks for part in planned.parts if not part.is_module]
        written = [plain_python(part.runnable) for part in parts]
        written += [
            planned.block.options.output or planned.block.options.compare for planned in context.blocks
        ]
        hashes = {path: usage_log.files.get(path) or hash_file(path) for path in usage_log.sources}
        texts = {path: self._text(Path(path), digest) for path, digest in hashes.items() if digest}
        texts |= {part.place.path: part.code for part in context.modules}
        outlines = {path: None if text is None else self._outline(text) for path, text in texts.items()}
        printed = "\n".join([*(output.printed for output in outputs), *_errors(context, outputs)]).strip()
        if (rows := _rows(outlines, usage_log, [*written, setup], printed)) is None:
            return Counted()
        files = [part.place.path for part in parts if part.kind == "file"]
        is_quoted = _MADE_UP_FILE.search(printed) or any(_is_quoted(path, printed) for path in files)
        # A remark quotes a line.
        has_remark = any(output.remark for output in outputs)
        return Counted(rows, usage_log.has_read_own_text or bool(is_quoted) or has_remark)

    def is_same_file(self, file: Path, digest: str, row: str | None) -> bool:
        """Say whether the row holds for the file, which now has that hash."""
        return row is not None and self.is_same(self._text(file, digest), row)

    def is_same_but_for_docstrings(self, file: Path, digest: str, former: str) -> bool:
        text = self._text(file, digest)
        return text is not None and former_code_hash(text) == former

    def _is_same(self, text: str | None, row: str | None) -> bool:
        if text is None or not row or not (outline := self._outline(text)):
            return False
        digest, *names = row.split(" ")
        return self._key.agree(outline.digest(names), digest)


def _read_module(file: Path, digest: str) -> str | None:
    """Give the file's text, or None if it no longer has that hash, as after an edit during the run."""
    with suppress(GradvizError, OSError):
        text = read_text(file)
        # We read UTF-16, but Python does not.
        if b"\0" not in file.read_bytes() and hash_file(file) == digest:
            return text
    return None


def _errors(context: Context, outputs: Sequence[BlockOutput]) -> list[str]:
    """Give the messages that the graphs hold, of the errors that "raises" expects."""
    pairs = zip(context.blocks, outputs, strict=True)
    return [
        output.graph.unpack().error
        for planned, output in pairs
        if output.graph and planned.block.options.raises
    ]


def _rows(
    outlines: Mapping[str, ModuleOutline | None], usage_log: UsageLog, written: Sequence[str], printed: str
) -> dict[str, str] | None:
    """Give the rows, or None if the run may have seen the layout of any code.

    ``written`` is the blocks' own code, and ``printed`` the text from the run that the entry holds.
    """
    known = {path: outline for path, outline in outlines.items() if outline}
    if len(known) < len(outlines) or EVERY_FILE in usage_log.whole or usage_log.untracked:
        return None
    ran = {path: _functions_that_ran(path, outline, usage_log) for path, outline in known.items()}
    reads = {path: known[path].reads(names) for path, names in ran.items()}
    anywhere = set[Reads]().union(*reads.values(), *map(_reads_of_block, written))
    if "layout" in anywhere or (printed and _may_print_lines(known, written)):
        return None
    rows = {}
    for path, names in ran.items():
        if path in usage_log.whole or path not in usage_log.ran or _is_quoted(path, printed):
            continue
        if "docstrings" in anywhere or "own docstring" in reads[path]:
            names = [DOCSTRINGS, *names]
        rows[path] = " ".join([known[path].digest(names), *names])
    return rows


def _functions_that_ran(path: str, outline: ModuleOutline, usage_log: UsageLog) -> list[str]:
    if path not in usage_log.ran or path in usage_log.whole or usage_log.has_unseen_calls:
        return sorted(outline.functions.values())
    places = {(line, name) for line, name in usage_log.ran[path]}
    return sorted(name for place, name in outline.functions.items() if place in places)


def _reads_of_block(code: str) -> set[Reads]:
    if not reads_in(code) or not (outline := outline_of(code)):
        return reads_in(code)
    return outline.reads(list(outline.functions.values()))


def _may_print_lines(outlines: Mapping[str, ModuleOutline], written: Sequence[str]) -> bool:
    """Say whether a log's format may have put the number of a line in the output."""
    texts = [*written, *(text for outline in outlines.values() for text in outline.texts.values())]
    return any("lineno" in text for text in texts)


def _is_quoted(path: str, printed: str) -> bool:
    """Say whether the output names the module and then a number, as a traceback or a log does."""
    file = Path(path)
    name = file.parent.name if file.stem == "__init__" else file.stem
    return bool(re.search(rf"\b{re.escape(name)}\b.*[0-9]", printed))

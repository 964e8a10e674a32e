"""A file in which a worker notes what it uses as it goes.

The notes are not in its replies, because they must outlive a crash, and because forked children, such as a
DataLoader's, add to them.
"""

import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

from ..hashing import hash_file, stamp_of

EVERY_FILE = "*"
# A note has a kind, a name such as a path, and for some kinds a value.
Kind = Literal[
    "file",  # a file that was read. With its hash
    "passed",  # a path given to code that may read or write it. With its time stamp
    "asked",  # a path that was asked about, as by exists(). With what was there
    "listing",  # a glob from the docs root. With the names that it matched
    "wrote",
    "appended",  # to a file that was not read
    "kept",  # a file that the run wrote, and also read or asked about
    "made",  # a folder
    "effect",  # anything else that lasts: a path that was deleted, or with no name, a program
    "source",  # a file that was compiled for an import
    "ran",  # with the first line and the name of each function in that file that was used
    "whole",  # a Python file of which more than that may have been used
    "own text",  # the comments or the layout of the blocks' code may have been used
    "unseen calls",  # any function may have run
    "package",  # a local one that was imported
    "distribution",
    "import",  # with its distribution, as in ``Used``
    "absent",  # a top-level module whose import failed
    "variable",
    "unshared",  # it could tell that a library had been loaded ahead. With what it did
    "untracked",  # a reason to run it in every build
]


class UsageLog:
    """What a run used, read as soon as it has ended. Paths are absolute."""

    def __init__(self, notes: dict[Kind, dict[str, Any]]) -> None:
        self.files: dict[str, str | None] = notes["file"]
        # That the run deleted a file is no reason to run again.
        self.asked = {path: kind for path, kind in notes["asked"].items() if path not in notes["effect"]}
        self.listings: dict[str, list[str]] = notes["listing"]
        self.imports: dict[str, str | None] = notes["import"]
        self.variables = set(notes["variable"])
        self.packages = set(notes["package"])
        self.distributions = set(notes["distribution"])
        self.absent = set(notes["absent"])
        self.sources = set(notes["source"])
        self.ran: dict[str, list[tuple[int, str]]] = notes["ran"]
        self.whole = set(notes["whole"])
        self.has_read_own_text = bool(notes["own text"])
        self.has_unseen_calls = bool(notes["unseen calls"])
        self.kept = set(notes["kept"])
        self.untracked = set(notes["untracked"])
        self.unshared = set(notes["unshared"])
        self.made = set(filter(os.path.isdir, notes["made"]))
        self.appended = notes["appended"].keys() - notes["wrote"].keys() - self.kept
        # These are the hashes after the run. None: the file is gone again.
        self.written = {file: hash_file(file) for file in [*notes["wrote"], *notes["appended"]]}
        self.missing: set[str] = set()  # passed to a call and not there, if they were paths at all
        for file, stamp in notes["passed"].items():
            if file not in self.written:
                self._add_passed(file, stamp)
        self.has_effects = bool(self.written or notes["made"] or notes["effect"])

    def _add_passed(self, file: str, stamp: str | None) -> None:
        if (now := stamp_of(file)) != stamp:
            self.written[file] = hash_file(file)
        elif not now:
            self.missing.add(file)
        # Native code that changed a file may have read it too, as with a database.
        if now and file not in self.files:
            self.files[file] = self.written.get(file) or hash_file(file)


@contextmanager
def empty_usage_log() -> Iterator[str]:
    descriptor, path = tempfile.mkstemp(prefix="gradviz-")
    os.close(descriptor)
    try:
        yield path
    finally:
        with suppress(OSError):  # on Windows, a process that the block detached may hold it
            os.unlink(path)


def note(descriptor: int, kind: Kind, name: str = "", value: object = None) -> None:
    os.write(descriptor, json.dumps([kind, name, value]).encode() + b"\n")


def read_usage_log(path: str) -> UsageLog:
    notes: dict[Kind, dict[str, Any]] = defaultdict(dict)
    # A kill can leave the last line unfinished.
    with suppress(FileNotFoundError, ValueError), open(path, "rb") as lines:
        for kind, name, value in map(json.loads, lines):
            notes[kind].setdefault(name, value)
    return UsageLog(notes)

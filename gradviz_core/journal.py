"""A file in which a worker notes what it uses as it goes.

Not in its replies, because the notes must outlive a crash, and forked children, such as a DataLoader's, add
to them.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["file", "package", "distribution", "absent", "source", "data", "wrote"]


@dataclass
class Journal:
    files: dict[str, str | None] = field(default_factory=dict)  # hashes, by absolute path
    packages: set[str] = field(default_factory=set)  # the local ones that were imported
    distributions: set[str] = field(default_factory=set)
    absent: set[str] = field(default_factory=set)  # top-level modules whose import failed
    sources: set[str] = field(default_factory=set)  # the files that were compiled for an import
    data: set[str] = field(default_factory=set)  # the Python files that were opened for anything else
    wrote: bool = False


def note(descriptor: int, kind: Kind, name: str = "", digest: str | None = None) -> None:
    os.write(descriptor, json.dumps([kind, name, digest]).encode() + b"\n")


def read_journal(path: str) -> Journal:
    journal = Journal()
    names = {"package": journal.packages, "distribution": journal.distributions, "absent": journal.absent}
    names |= {"source": journal.sources, "data": journal.data}
    with suppress(FileNotFoundError, ValueError), open(path, "rb") as lines:  # a kill can cut the last line
        for kind, name, digest in map(json.loads, lines):
            if kind == "file":
                journal.files.setdefault(name, digest)
            elif kind == "wrote":
                journal.wrote = True
            else:
                names[kind].add(name)
    return journal

"""A file in which a worker notes what it uses as it goes.

Not in its replies, because the notes must outlive a crash, and forked children, such as a DataLoader's, add
to them.
"""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from ..hashing import hash_file, stamp_of

_Table = Literal["file", "passed", "listing", "import"]
Kind = (
    _Table | Literal["package", "distribution", "variable", "absent", "source", "data", "wrote", "unshared"]
)


class UsageLog:
    def __init__(self) -> None:
        self.files: dict[str, str | None] = {}  # hashes, by absolute path
        self.listings: dict[str, str | None] = {}  # hashes, by glob from the docs root
        self.imports: dict[str, str | None] = {}  # as in ``Used``
        self.variables: set[str] = set()
        self.packages: set[str] = set()  # the local ones that were imported
        self.distributions: set[str] = set()
        self.absent: set[str] = set()  # top-level modules whose import failed
        self.sources: set[str] = set()  # the files that were compiled for an import
        self.data: set[str] = set()  # the Python files that were opened for anything else
        self.written: dict[str, str | None] = {}  # hashes after the run; None: it is gone again
        self.missing: set[str] = set()  # passed to a call and not there, if they were paths at all
        # A shared library went back to the folder that it was loaded in, or a variable that it read was set.
        self.must_not_share = False


@contextmanager
def empty_usage_log() -> Iterator[str]:
    descriptor, path = tempfile.mkstemp(prefix="gradviz-")
    os.close(descriptor)
    try:
        yield path
    finally:
        with suppress(OSError):  # on Windows, a process that the block detached may hold it
            os.unlink(path)


def note(descriptor: int, kind: Kind, name: str = "", digest: str | None = None) -> None:
    os.write(descriptor, json.dumps([kind, name, digest]).encode() + b"\n")


def read_usage_log(path: str) -> UsageLog:
    """As soon as the run has ended, since this looks at the files that it may have written."""
    usage_log = UsageLog()
    wrote: set[str] = set()
    passed: dict[str, str | None] = {}
    names = {
        "package": usage_log.packages,
        "distribution": usage_log.distributions,
        "absent": usage_log.absent,
        "wrote": wrote,
    }
    names |= {"source": usage_log.sources, "data": usage_log.data, "variable": usage_log.variables}
    tables = {"file": usage_log.files, "listing": usage_log.listings, "import": usage_log.imports}
    tables["passed"] = passed
    with suppress(FileNotFoundError, ValueError), open(path, "rb") as lines:  # a kill can cut the last line
        for kind, name, digest in map(json.loads, lines):
            if kind in tables:
                tables[kind].setdefault(name, digest)
            elif kind == "unshared":
                usage_log.must_not_share = True
            else:
                names[kind].add(name)
    usage_log.written = {file: hash_file(file) for file in wrote}
    for file, stamp in passed.items():
        if file in wrote:
            continue
        if (now := stamp_of(file)) != stamp:
            usage_log.written[file] = hash_file(file)
        elif not now:
            usage_log.missing.add(file)
        # Native code that changed a file may have read it too, as with a database.
        if now and file not in usage_log.files:
            usage_log.files[file] = usage_log.written.get(file) or hash_file(file)
    return usage_log

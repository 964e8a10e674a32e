"""What a run used, as a cache entry holds it."""

import re
from typing import NamedTuple

from .checkout import Checkout
from .key import ALL_NAMES, PRIVATE

Table = dict[str, str | None]
# The tables whose keys are paths from the docs root.
_INPUTS = ("files", "depends", "listings", "asked")
_OUTPUTS = ("written", "kept", "made", "theirs")
_PRIVATE_HASH = re.compile(f"{PRIVATE}:[0-9a-f]+")


class Used(NamedTuple):
    """The tables of what a run used. The hash of a file that is no part of the checkout is private."""

    files: Table  # hashes, by path from the docs root; None: looked for, and not there
    # Hashes, by path from wherever the import system finds the package. A bare name: its import failed.
    modules: Table
    depends: Table  # hashes of what :depends: matched
    distributions: Table  # versions
    homes: Table  # for packages in the checkout, the folder that held each, from the docs root
    # What counts of a module, as in ``counted_code``. By its path, with "./" before one from the docs root.
    code: Table
    sources: Table  # hashes of the files that blocks name and run as modules, by path from the docs root
    builds: Table  # hashes of the distributions that a version does not settle
    # For top-level modules that were not the author's, their distribution. None: the standard library.
    imports: Table
    listings: Table  # hashes of the names that a glob matched, by glob from the docs root
    variables: Table  # private hashes of environment variables; None: not set
    written: Table  # hashes of the files that the run left, by path from the docs root
    asked: Table  # "file", "folder" or None, for the paths whose existence mattered
    # The next five have only keys.
    kept: Table  # the written files that the run also read or asked about
    made: Table  # folders
    theirs: Table  # what other blocks made where the run looked, if it wrote files itself
    untracked: Table  # reasons why the run may be out of date at any time
    outside: Table  # the tables whose rows for paths outside the checkout were left out

    @property
    def by_blocks(self) -> set[str]:
        """Give the paths whose coming and going is no reason to run again."""
        return {*self.written, *self.made, *self.theirs}


def committed_form(used: Used, checkout: Checkout) -> Used:
    """Give the tables without the hashes of what is private, and without paths outside the checkout."""
    tables: dict[str, Table] = {}
    outside: Table = {}
    for name, table in used._asdict().items():
        tables[name] = {}
        for path, value in table.items():
            if name in _INPUTS + _OUTPUTS and checkout.lies_outside(path):
                outside[name] = None
            else:
                tables[name][path] = value and _PRIVATE_HASH.sub(PRIVATE, value)
    return Used(**tables)._replace(outside=outside)


def private_input(committed: Used) -> str | None:
    """Name an input of the run that its committed form can't vouch for, if it has any."""
    for name, digest in committed.variables.items():
        if digest:
            return "the environment" if name == ALL_NAMES else f"the environment variable {name}"
    for table in (committed.modules, committed.files, committed.depends, committed.listings):
        for path, digest in table.items():
            if digest and digest.endswith(PRIVATE):
                return path
    return None if committed.outside.keys().isdisjoint(_INPUTS) else "a file outside the checkout"

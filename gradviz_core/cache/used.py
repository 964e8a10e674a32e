"""What a run used, as a cache entry holds it."""

import json
from typing import NamedTuple

from .. import machine
from .checkout import Checkout

Table = dict[str, str | None]
# The tables whose keys are paths from the docs root.
_INPUTS = ("files", "depends", "listings", "asked")
_OUTPUTS = ("written", "kept", "made", "theirs")


class Used(NamedTuple):
    """The tables of what a run used. The hash of a file that is no part of the checkout is keyed."""

    files: Table  # hashes, by path from the docs root; None: looked for, and not there
    # Hashes, by path from wherever the import system finds the package. A bare name: its import failed.
    modules: Table
    depends: Table  # hashes of what :depends: matched
    distributions: Table  # versions
    homes: Table  # for packages in the checkout, the folder that held each, from the docs root
    code: Table  # for modules whose docstrings the run did not read: from the file's hash to its code's alone
    builds: Table  # hashes of the distributions that a version does not settle
    # For top-level modules that were not the author's, their distribution. None: the standard library.
    imports: Table
    listings: Table  # hashes of the names that a glob matched, by glob from the docs root
    variables: Table  # keyed hashes of environment variables; None: not set
    written: Table  # hashes of the files that the run left, by path from the docs root
    asked: Table  # "file", "folder" or None, for the paths whose existence mattered
    # The next four have only keys.
    kept: Table  # the written files that the run also read or asked about
    made: Table  # folders
    theirs: Table  # what other blocks made where the run looked, if it wrote files itself
    untracked: Table  # reasons why the run may be out of date at any time
    outside: Table  # the name of the rows for paths outside the checkout. With "needed" if they are inputs

    @property
    def by_blocks(self) -> set[str]:
        """Give the paths whose coming and going is no reason to run again."""
        return {*self.written, *self.made, *self.theirs}


def without_outside_paths(used: Used, checkout: Checkout) -> Used:
    """Give the form that is stored. The rows for paths outside the checkout stay on this machine."""
    inside: dict[str, Table] = {}
    outside: dict[str, Table] = {}
    for name in _INPUTS + _OUTPUTS:
        inside[name] = {}
        for path, value in getattr(used, name).items():
            tables = outside if checkout.lies_outside(path) else inside
            tables.setdefault(name, {})[path] = value
    if not outside:
        return used
    need = None if outside.keys().isdisjoint(_INPUTS) else "needed"
    return used._replace(**inside, outside={machine.keep(json.dumps(outside)): need})


def with_outside_paths(used: Used) -> Used | None:
    """Undo ``without_outside_paths``. Give None if the run read such files on another machine."""
    for name, need in used.outside.items():
        if (text := machine.recall(name)) is not None:
            used = used._replace(**{key: getattr(used, key) | rows for key, rows in json.loads(text).items()})
        elif need:
            return None
    return used._replace(outside={})

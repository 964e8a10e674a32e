"""Restating what an entry of formats 1 to 3 used, by today's rules for hashes."""

from collections.abc import Container
from pathlib import Path

from ..hashing import hash_file, names_matching
from .listings import hash_listing
from .used import Table, Used


def migrated(used: Used, root: Path, matches: Container[str]) -> Used:
    """Give ``used`` with today's hash in place of each old one that still holds.

    ``matches`` are the files that ":depends:" matches now.
    """

    def files(table: Table) -> Table:
        same = [path for path in table if table[path] == hash_file(root / path, _was_text)]
        return table | {path: hash_file(root / path) for path in same}

    # The hidden files in a folder were among the matches.
    depends = {path: digest for path, digest in used.depends.items() if path in matches or "/." not in path}
    # The files that the run wrote were in its listings.
    listings = dict(used.listings)
    for pattern, digest in used.listings.items():
        if hash_listing(names := names_matching(pattern, root), ()) == digest:
            listings[pattern] = hash_listing(names, used.written)
    return used._replace(
        files=files(used.files), depends=files(depends), written=files(used.written), listings=listings
    )


def _was_text(start: bytes, path: str) -> bool:
    """Say whether those formats took a file for text, as they did any file with no zero byte."""
    return b"\0" not in start

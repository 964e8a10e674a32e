"""Restating what an entry of formats 1 to 3 used, by today's rules for hashes."""

import ast
from collections.abc import Container
from pathlib import Path

from ..blocks.syntax import parse
from ..hashing import hash_data, hash_file, names_matching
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


def former_code_hash(text: str) -> str | None:
    """Give the hash that those formats had of a module without its docstrings."""
    if not (tree := parse(text)):
        return None
    lines = text.encode().split(b"\n")  # columns count bytes
    kept = dict(enumerate(lines))
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
            beside = lines[first][: node.col_offset] + lines[last][node.end_col_offset :].partition(b"#")[0]
            if isinstance(node.value.value, str) and not beside.strip():
                kept[first] = lines[first][: node.col_offset] + b'""'
                for number in range(first + 1, last + 1):
                    del kept[number]
    return hash_data([line.decode() for line in kept.values()])


def _was_text(start: bytes, path: str) -> bool:
    """Say whether those formats took a file for text, as they did any file with no zero byte."""
    return b"\0" not in start

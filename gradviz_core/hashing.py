"""Hashes and paths that come out the same in every checkout."""

import glob
import hashlib
import json
import os
import re
import stat
from collections.abc import Callable, Iterable
from functools import cache
from operator import attrgetter
from pathlib import Path

LENGTH = 32
_CHUNK = 1 << 20
# Text has no control characters but white space, a terminal's escapes, and the end mark of DOS.
_NOT_TEXT = re.compile(rb"[\0-\7\16-\31\34-\37]")
_RAW_DATA = (".bin", ".raw")
_JSON = json.JSONEncoder(sort_keys=True)


def hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:LENGTH]


def hash_data(data: object) -> str:
    return hash_bytes(_JSON.encode(data).encode())


def is_text(start: bytes, path: str) -> bool:
    """Say whether a file that starts so is text."""
    return not path.lower().endswith(_RAW_DATA) and not _NOT_TEXT.search(start)


def hash_file(path: str | Path, is_text: Callable[[bytes, str], bool] = is_text) -> str | None:
    """Hash a file's contents, or give None if there is no such file.

    Line ends don't count in text files, because git converts them.
    """
    if not os.path.isfile(path):  # opening a pipe would block
        return None
    digest = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            start = chunk = file.read(_CHUNK)
            while chunk:
                if b"\r" in chunk and is_text(start, str(path)):
                    if chunk.endswith(b"\r"):  # the next chunk may start with its "\n"
                        chunk += file.read(1)
                    chunk = chunk.replace(b"\r\n", b"\n")
                digest.update(chunk)
                chunk = file.read(_CHUNK)
    except OSError:
        return None
    return digest.hexdigest()[:LENGTH]


def stamp_of(path: str) -> str | None:
    """Give a stamp that changes when the file is written, or None if there is no such file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns}" if stat.S_ISREG(status.st_mode) else None


def kind_of(path: str | Path) -> str | None:
    """Give "file" or "folder", or None if nothing is there."""
    if os.path.isdir(path):
        return "folder"
    return "file" if os.path.exists(path) else None


def names_matching(pattern: str, root: str | Path) -> list[str]:
    """Give the names that a glob matches. Hidden files and bytecode come and go, and don't count."""
    try:
        names = glob.glob(pattern, root_dir=root, recursive=True)
    except ValueError:  # a NUL
        return []
    return sorted(Path(name).as_posix() for name in names if "__pycache__" not in name)


def hash_own_code(names: Iterable[str], package: Path = Path(__file__).parent) -> str:
    """Hash some of a package's modules and subpackages, as a version that nobody can forget to raise."""
    return hash_data([_hash_code(str(package / name)) for name in names])


@cache
def _hash_code(stem: str) -> str:
    # A name that stands for nothing must raise, or caches would silently stop being invalidated.
    in_package = _code_in(stem) if os.path.isdir(stem) else []
    digest = hashlib.sha256()
    for path in in_package or [f"{stem}.py"]:
        with open(path, "rb", buffering=0) as file:  # every build reads hundreds
            code = file.read()
        if b"\r" in code:
            code = code.replace(b"\r\n", b"\n")
        digest.update(code + b"\0")
    return digest.hexdigest()


def _code_in(folder: str) -> list[str]:
    paths = []
    for entry in sorted(os.scandir(folder), key=attrgetter("name")):
        if entry.name.endswith((".py", ".css")):
            paths.append(entry.path)
        elif entry.name != "__pycache__" and entry.is_dir():
            paths += _code_in(entry.path)
    return paths


def relative(path: str | Path, root: Path) -> str:
    try:
        return os.path.relpath(path, root).replace(os.sep, "/")
    except ValueError:  # another drive on Windows
        return Path(path).as_posix()

"""Facts about this machine, which a committed cache must not give away.

A plain hash would let whoever reads the cache try out passwords. So such a hash is keyed, and the key stays
in the user's home. So does any private text, for which the cache has only a name. On another machine, all of
these count as changed.
"""

import functools
import os
import re
from contextlib import suppress
from pathlib import Path

from .hashing import LENGTH

ALL_NAMES = "*"  # stands for the names of all environment variables, which a copy of them depends on
_KEY_BYTES = 32
_KEYED = "keyed:"
_NAME = re.compile(f"[0-9a-f]{{{LENGTH}}}")


def machine_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "gradviz-docs")


def hash_variable(name: str) -> str | None:
    """Give a keyed hash of the environment variable, or None if it is not set."""
    if name == ALL_NAMES:
        return _keyed_hash("=".join(sorted(os.environ)))
    return _keyed_hash(f"{name}={os.environ[name]}") if name in os.environ else None


def keyed(digest: str | None) -> str | None:
    """Give the form in which a private file's hash is stored."""
    if not digest:
        return digest
    return _KEYED + _keyed_hash(digest)


def is_keyed(digest: str | None) -> bool:
    return digest is not None and digest.startswith(_KEYED)


def agree(first: str | None, second: str | None) -> bool:
    """Say whether two hashes are of the same contents. Either may be keyed."""
    if is_keyed(first) == is_keyed(second):
        return first == second
    return first == keyed(second) if is_keyed(first) else keyed(first) == second


def keep(text: str) -> str:
    """Store the text on this machine, and give the name under which ``recall`` finds it."""
    name = _keyed_hash(text)
    if recall(name) is None:
        with suppress(OSError):  # then it is unknown here too, which only costs a run
            path = machine_folder() / "kept" / name
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(text.encode(errors="backslashreplace"))
    return name


def recall(name: str) -> str | None:
    with suppress(OSError, ValueError):
        if _NAME.fullmatch(name):
            text = (machine_folder() / "kept" / name).read_bytes().decode()
            return text if _keyed_hash(text) == name else None
    return None


def _keyed_hash(text: str) -> str:
    import hmac

    key = _key(machine_folder() / "key")
    return hmac.digest(key, text.encode(errors="backslashreplace"), "sha256").hex()[:LENGTH]


@functools.cache
def _key(path: Path) -> bytes:
    """Give the key. Where it can't be kept, each build has its own, which only costs runs."""
    key = stored = os.urandom(_KEY_BYTES)
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError), open(path, "xb") as file:
            file.write(key)
        stored = path.read_bytes()
    return stored if len(stored) == _KEY_BYTES else key

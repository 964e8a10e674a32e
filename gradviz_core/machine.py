"""Texts that stay on this machine, such as an error's message. A cache has only a name for each.

The name is a keyed hash, since a plain one would let whoever reads the cache try out passwords.
"""

import functools
import os
import re
from contextlib import suppress
from pathlib import Path

from .hashing import LENGTH

_KEY_BYTES = 32
_NAME = re.compile(f"[0-9a-f]{{{LENGTH}}}")


def machine_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "gradviz-docs")


def keep(text: str) -> str:
    """Store the text on this machine, and give the name under which ``recall`` finds it."""
    name = _keyed_hash(text)
    if recall(name) is None:
        with suppress(OSError):  # then it is unknown here too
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
    """Give the key. Where it can't be kept, each build has its own."""
    key = stored = os.urandom(_KEY_BYTES)
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError), open(path, "xb") as file:
            file.write(key)
        stored = path.read_bytes()
    return stored if len(stored) == _KEY_BYTES else key

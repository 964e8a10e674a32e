"""Hashes of what is private: environment variables, and files that are no part of the checkout.

A committed entry has only the word "private" in their place. So it gives nobody a way to try out passwords,
and is the same on every machine. The hashes stay with their key, in a part of the cache that git never takes.
"""

import functools
import os

from ..hashing import LENGTH

ALL_NAMES = "*"  # stands for the names of all environment variables, which a loop over them depends on
PRIVATE = "private"
KEY_BYTES = 32


def is_private(digest: str | None) -> bool:
    return digest is not None and digest.startswith(PRIVATE)


@functools.cache
def new_secret() -> bytes:
    """Give the key for a cache that has none yet. A live server's builds all get the same."""
    return os.urandom(KEY_BYTES)


class Key:
    def __init__(self, secret: bytes) -> None:
        self.secret = secret

    def hashed(self, text: str | None) -> str | None:
        """Give the form in which a private text, or a private file's hash, is kept."""
        import hmac

        if not text:
            return text
        digest = hmac.digest(self.secret, text.encode(errors="backslashreplace"), "sha256")
        return f"{PRIVATE}:{digest.hex()[:LENGTH]}"

    def of_variable(self, name: str) -> str | None:
        """Give the hash of an environment variable, or None if it is not set."""
        if name == ALL_NAMES:
            return self.hashed("=".join([ALL_NAMES, *sorted(os.environ)]))
        return self.hashed(f"{name}={os.environ[name]}") if name in os.environ else None

    def agree(self, first: str | None, second: str | None) -> bool:
        """Say whether two hashes are of the same contents. Either may be private."""
        if is_private(first) == is_private(second):
            return first == second
        return first == self.hashed(second) if is_private(first) else self.hashed(first) == second

"""The hash of the names that a glob matched.

If some of them are private, it has two parts: the plain hash of the others, for any machine, and then the
private hash of all, for this one.
"""

from collections.abc import Container, Iterable, Sequence

from ..hashing import hash_data
from .checkout import Checkout
from .key import Key


def hash_listing(names: Iterable[str], left_out: Container[str]) -> str:
    return hash_data([name for name in names if name not in left_out])


def stored_listing(pattern: str, names: Sequence[str], own: set[str], checkout: Checkout, key: Key) -> str:
    """Give what an entry holds. The run's ``own`` files are no reason to run again, and are left out."""
    private = checkout.private_among({pattern, *names} - own)
    if not private:
        return hash_listing(names, own)
    public = hash_listing(names, own | private)
    return f"{public} {key.hashed(hash_listing(names, own))}"


def is_same_listing(stored: str, names: Sequence[str], own: set[str], key: Key) -> bool:
    return key.agree(hash_listing(names, own), stored.split(" ")[-1])


def is_same_in_checkout(stored: str, names: Sequence[str], own: set[str], checkout: Checkout) -> bool:
    """Say whether the names that are not private are the same."""
    public = stored.split(" ")[0]
    if public == hash_listing(names, own):  # which spares asking git
        return True
    return public == hash_listing(names, own | checkout.private_among(names))

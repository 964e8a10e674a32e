"""Which of the attributes that an operation keeps for backward are its settings."""

import re
from functools import cache

# What an operation keeps only to give gradients the right shape.
_BOOKKEEPING = re.compile(r".*(sym_\w+|_scalar_type|_options|_opt|_args_\w+)")


@cache
def is_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(name))


def is_placeholder(value: str) -> bool:
    """Say whether the recording wrote this in place of a value, as it does for a saved tensor."""
    return value.startswith("[")

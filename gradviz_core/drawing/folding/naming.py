"""The author's names, as short as their place in a picture allows."""

import re
from collections.abc import Iterable, Sequence, Set
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import TypeVar

from ...graph.model import Call

_T = TypeVar("_T")
DASH = "\N{EN DASH}"
_NUMBER = re.compile(r"([0-9]{1,18})")


def shared_start(paths: Sequence[Sequence[_T]]) -> list[_T]:
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*paths, strict=False))
    return [column[0] for column in columns]


@lru_cache(maxsize=4096)
def without_numbers(name: str) -> str:
    """Give a form of the name that is equal for the members of a list."""
    return re.sub(r"[0-9]+", "0", name)


def differ_only_in_numbers(names: Iterable[str]) -> bool:
    return len({tuple(_NUMBER.split(name)[::2]) for name in set(names)}) < 2


def merged_name(names: Iterable[str]) -> str:
    """Give one name for many: "layer.0-11" or "0,2,...,8", or else the first and the last."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) < 2:
        return "".join(distinct)
    if not differ_only_in_numbers(distinct):
        return f"{distinct[0]} … {distinct[-1]}"
    return "".join(_merged_number(column) for column in zip(*map(_NUMBER.split, distinct), strict=True))


def _merged_number(column: Sequence[str]) -> str:
    texts = list(dict.fromkeys(column))
    if len(texts) == 1:
        return texts[0]
    if len(texts) < len(column) and max(map(int, texts)) - min(map(int, texts)) == len(texts) - 1:
        texts.sort(key=int)  # some of them in each step of a repeat
    if all(abs(int(b) - int(a)) == 1 for a, b in pairwise(texts)):
        return f"{texts[0]}{DASH}{texts[-1]}"
    return ",".join(texts if len(texts) <= 3 else [*texts[:2], "…", texts[-1]])


def relative_name(calls: Sequence[Call], index: int, bases: Set[int]) -> str:
    """Give a module's path from the nearest of the ``bases``, which the reader sees or takes for granted."""
    name, caller = calls[index].name, calls[index].caller
    while caller is not None:
        if caller in bases and name.startswith(f"{calls[caller].name}."):
            return name[len(calls[caller].name) + 1 :]
        caller = calls[caller].caller
    return name


def neighbour_name(
    calls: Sequence[Call], focus: Call | None, call: int | None, operation: str, *, enters: bool
) -> str:
    """Give the name of a stub, after the largest module around an operation that does not hold the
    focus too.
    """
    name = operation
    while call is not None and focus and not f"{focus.name}.".startswith(f"{calls[call].name}."):
        name = calls[call].name.split(".", 1)[-1] or calls[call].kind or name
        call = calls[call].caller
    return f"from {name}" if enters else f"to {name}"

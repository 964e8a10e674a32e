"""Labels for regions. A module is named from the nearest outline around it."""

import re
from collections.abc import Iterable, Sequence, Set
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import TypeVar

from ...graph.model import Call

_T = TypeVar("_T")
DASH = "\N{EN DASH}"


def shared_start(paths: Sequence[Sequence[_T]]) -> list[_T]:
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*paths, strict=False))
    return [column[0] for column in columns]


@lru_cache(maxsize=4096)
def without_numbers(name: str) -> str:
    """Equal for the members of a list."""
    return re.sub(r"[0-9]+", "0", name)


def merged_name(names: Iterable[str]) -> str:
    """One name for many that differ in their numbers, as in "layer.0-11" or "0,2,...,8"."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) < 2:
        return "".join(distinct)
    parts = [re.split(r"([0-9]{1,18})", name) for name in distinct]
    if len({tuple(part[::2]) for part in parts}) > 1:
        return f"{distinct[0]} … {distinct[-1]}"
    return "".join(_merged_number(column) for column in zip(*parts, strict=True))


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
    """``bases`` are the calls that the reader can see, or takes for granted."""
    name, caller = calls[index].name, calls[index].caller
    while caller is not None:
        if caller in bases and name.startswith(f"{calls[caller].name}."):
            return name[len(calls[caller].name) + 1 :]
        caller = calls[caller].caller
    return name

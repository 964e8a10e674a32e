"""The author's names, as short as their place in a picture allows."""

import math
import re
from collections.abc import Iterable, Sequence, Set
from functools import lru_cache
from itertools import groupby, pairwise, takewhile
from typing import TypeVar

from ...graph.model import Call

_T = TypeVar("_T")
DASH = "\N{EN DASH}"
_NUMBER = re.compile(r"([0-9]{1,18})")
_MOST_RUNS = 6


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
    """Give one name for many: "layer.0-11", "0,2,...,8", "12 of layer.0-40", or the first and last."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) < 2:
        return "".join(distinct)
    if not differ_only_in_numbers(distinct):
        return f"{distinct[0]} … {distinct[-1]}"
    return _exact_name(distinct, _MOST_RUNS) or f"{len(distinct)} of {_widest_name(distinct)}"


def listed_names(names: Iterable[str]) -> list[str]:
    """Give names with ranges that together stand for exactly these."""
    families: dict[tuple[str, ...], list[str]] = {}
    for name in dict.fromkeys(names):
        families.setdefault(tuple(_NUMBER.split(name)[::2]), []).append(name)
    return [name for family in families.values() for name in _exact_names(family)]


def _exact_names(family: list[str]) -> list[str]:
    if name := _exact_name(family, len(family)):
        return [name]
    parts: dict[str, list[str]] = {}
    column = next((column for column in _columns(family) if len(set(column)) > 1), family)
    for number, name in zip(column, family, strict=True):
        parts.setdefault(number, []).append(name)
    return [name for part in parts.values() for name in _exact_names(part)] if len(parts) > 1 else family


def _columns(family: Sequence[str]) -> list[tuple[str, ...]]:
    return list(zip(*map(_NUMBER.split, family), strict=True))


def _exact_name(family: Sequence[str], most_runs: int) -> str:
    """Give a name whose ranges, in every combination, are just these names. Give nothing if there is none."""
    columns = _columns(family)
    if math.prod(len(set(column)) for column in columns) != len(family):
        return ""
    pieces = [_runs(column) for column in columns]
    return "".join(map(",".join, pieces)) if max(map(len, pieces)) <= most_runs else ""


def _widest_name(family: Sequence[str]) -> str:
    return "".join(
        column[0] if len(set(column)) == 1 else f"{min(column, key=int)}{DASH}{max(column, key=int)}"
        for column in _columns(family)
    )


def _runs(column: Sequence[str]) -> list[str]:
    """Give the items of a list of these numbers, such as "0-1" and "5-6"."""
    texts = list(dict.fromkeys(column))
    if len(texts) == 1:
        return texts
    if len(texts) < len(column) or len({int(b) - int(a) for a, b in pairwise(texts)}) > 1:
        texts.sort(key=int)  # They did not run in the order of their numbers.
    strides = {int(b) - int(a) for a, b in pairwise(texts)}
    if strides in ({1}, {-1}):
        return [f"{texts[0]}{DASH}{texts[-1]}"]
    if len(strides) == 1 and len(texts) > 3:
        return [*texts[:2], "…", texts[-1]]
    runs = (list(run) for _, run in groupby(enumerate(texts), lambda item: int(item[1]) - item[0]))
    return [DASH.join(dict.fromkeys([run[0][1], run[-1][1]])) for run in runs]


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
    """Give a stub's name: that of the largest module that holds an operation, and not the focus."""
    name = operation
    while call is not None and focus and not f"{focus.name}.".startswith(f"{calls[call].name}."):
        name = calls[call].name.split(".", 1)[-1] or calls[call].kind or name
        call = calls[call].caller
    return f"from {name}" if enters else f"to {name}"

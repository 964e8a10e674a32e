"""FLOPs in words: on a box or an outline, and under the picture."""

from collections.abc import Iterator

from ...graph.model import Flops
from ...picture.text import listing
from ..flops.counting import FlopsTotal
from ..flops.sums import Cost
from ..folding.naming import DASH
from .parts import Sentence
from .wording import shortened

_COUNTING = "FLOPs count the forward pass's matrix products and convolutions, at 2 for a multiply-add."
_NO_RECORD = "That pass was not recorded for this graph."
_PREFIXES = ("", "k", "M", "G", "T", "P", "E")


def _scaled(count: int) -> tuple[str, str]:
    """Give a count in three digits, and its prefix."""
    size = float(min(count, 10**30))
    for prefix in _PREFIXES:
        if size < 999.5 or prefix == _PREFIXES[-1]:
            break
        size /= 1000
    return f"{size:.3g}", prefix


def short_flops(count: int) -> str:
    """Give a count for a column that is headed "FLOPs", as in "8.18G"."""
    return "".join(_scaled(count))


def flops_text(*instances: Flops) -> str:
    """Give "8.18 GFLOPs", or for instances that differ "437-462 MFLOPs". A lower bound begins "at least"."""
    counts = [flops.total for flops in instances]
    (low, low_prefix), (high, prefix) = _scaled(min(counts)), _scaled(max(counts))
    if any(flops.uncounted for flops in instances):
        return f"at least {low} {low_prefix}FLOPs"
    start = "" if (low, low_prefix) == (high, prefix) else f"{low}{low_prefix * (low_prefix != prefix)}{DASH}"
    is_part = any(flops.nodes > 1 for flops in instances)
    return f"{'part of ' * is_part}{start}{high} {prefix}FLOPs"


def cost_rows(cost: Cost, *, are_apart: bool = False) -> list[str]:
    """Give what a box or an outline says: its FLOPs and, for a repeat, those of one of its steps.

    Rows that ``are_apart``, as on the two sides of an outline, must each say which they are.
    """
    instances, steps = cost
    if not any(flops.total for flops in instances):
        return ["FLOPs unknown"] if any(flops.uncounted for flops in instances) else []
    if not any(flops.total for flops in steps):
        return [flops_text(*instances)]
    in_all = " in all" if are_apart and len(instances) == 1 else ""
    return [flops_text(*instances) + in_all, f"{flops_text(*steps)} each"]


def uncounted_text(flops: Flops) -> str:
    return listing(list(map(shortened, flops.uncounted)))


def flops_sentences(total: FlopsTotal, *, is_in_title: bool) -> Iterator[Sentence]:
    if not is_in_title:
        yield Sentence(f"Forward pass: {flops_text(total.flops)}.", is_total=True)
    if total.idle.total:
        yield Sentence(f"The total has {flops_text(total.idle)} that lead to no output.", is_total=True)
    if total.flops.uncounted:
        yield Sentence(f"Not counted: {uncounted_text(total.flops)}.", is_total=True)
    yield Sentence(counting_text(total))


def counting_text(total: FlopsTotal) -> str:
    """Say how FLOPs are counted, and why not if the graph lacks all that is needed."""
    return f"{_COUNTING} {_NO_RECORD}" if total.flops.uncounted and not total.is_recorded else _COUNTING

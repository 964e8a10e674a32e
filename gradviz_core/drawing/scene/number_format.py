"""Numbers as pictures write them. Where a box stands for many steps, each has a form for a range."""

from collections.abc import Callable, Sequence

from ...graph.model import Shape, Summary
from ..folding.naming import DASH
from .parts import shape_text


def count_text(count: int) -> str:
    size = float(min(count, 10**18))
    for unit in ("", "k", "M", "B"):
        if size < 999.5:
            return f"{size:.3g}{unit}"
        size /= 1000
    return f"{size:.3g}T"


def part_text(part: int, whole: int) -> str:
    """Rounding must not make a part read as the whole."""
    texts = count_text(part), count_text(whole)
    return " of ".join(texts) if texts[0] != texts[1] else f"{part:,} of {whole:,}"


def bytes_text(count: int) -> str:
    size = float(min(count, 2**70))
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024 or unit == "GiB":
            break
        size /= 1024
    return f"{size:.3g} {unit}" if size < 999.5 else f"{size:.0f} {unit}"


def norm_text(summary: Summary) -> str:
    return {"nan": "NaN", "inf": "inf"}.get(summary.fault) or (
        "" if summary.norm is None else f"{summary.norm:.3g}"
    )


def first_to_last(texts: Sequence[str]) -> str:
    return texts[0] if len(set(texts)) == 1 else f"{texts[0]} … {texts[-1]}"


def least_to_most(counts: Sequence[int], text: Callable[[int], str]) -> str:
    return DASH.join(dict.fromkeys([text(min(counts)), text(max(counts))]))


def shapes_text(shapes: Sequence[Shape]) -> str:
    """A size that differs is given from least to most, as in "(1, 16-104, 8)"."""
    distinct = list(dict.fromkeys(shapes))
    if len(distinct) == 1:
        return shape_text(distinct[0])
    if len({len(shape) for shape in distinct}) > 1 or any(
        type(s) is str for shape in distinct for s in shape
    ):
        return "shapes differ"
    columns = zip(*distinct, strict=True)
    return shape_text(tuple(c[0] if len(set(c)) == 1 else f"{min(c)}{DASH}{max(c)}" for c in columns))


def gradient_text(gradients: Sequence[Summary], value: str, norm: str) -> str:
    """After the word for a value if each is small, else after that for a norm."""
    if all(item.whole and (len(gradients) == 1 or "[" not in item.text) for item in gradients):
        return f"{value} {first_to_last([item.text for item in gradients])}"
    norms = [norm_text(item) for item in gradients]
    return f"{norm} {first_to_last(norms)}" if all(norms) else ""

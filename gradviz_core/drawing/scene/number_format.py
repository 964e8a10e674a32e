"""Numbers as pictures write them. Where a box stands for many steps, each has a form for a range."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType

from ...graph.model import Shape, Summary
from ..folding.naming import DASH


def count_text(count: int) -> str:
    size = float(min(count, 10**18))
    for unit in ("", "k", "M", "B"):
        if size < 999.5:
            return f"{size:.3g}{unit}"
        size /= 1000
    return f"{size:.3g}T"


def part_texts(part: int, whole: int) -> tuple[str, str]:
    """Give a part and its whole, in full where rounding would make them read the same."""
    texts = count_text(part), count_text(whole)
    return texts if texts[0] != texts[1] else (f"{part:,}", f"{whole:,}")


def part_text(part: int, whole: int) -> str:
    return " of ".join(part_texts(part, whole))


def shape_text(shape: Shape, *, classic: bool = False) -> str:
    """Give a shape as Python writes it, or as torchviz does."""
    sizes = ", ".join(map(str, shape))
    if classic or len(shape) > 1:
        return f"({sizes})"
    return f"({sizes},)" if shape else "scalar"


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


def least_to_most(counts: Sequence[int], text: Callable[[int], str]) -> str:
    return DASH.join(dict.fromkeys([text(min(counts)), text(max(counts))]))


def shapes_text(shapes: Sequence[Shape], names: Mapping[int | str, str] = MappingProxyType({})) -> str:
    """Give one shape for several. A size that differs runs from least to most, as in "(1, 16-104, 8)".

    A size that has one of the ``names`` goes by that.
    """

    def named(size: int | str) -> str:
        return names.get(size, str(size))

    distinct = list(dict.fromkeys(shapes))
    if len(distinct) == 1:
        return shape_text(tuple(map(named, distinct[0])))
    is_symbolic = any(isinstance(size, str) for shape in distinct for size in shape)
    if is_symbolic or len({len(shape) for shape in distinct}) > 1:
        return "shapes differ"
    columns = zip(*distinct, strict=True)
    return shape_text(
        tuple(
            named(sizes[0]) if len(set(sizes)) == 1 else f"{min(sizes)}{DASH}{max(sizes)}"
            for sizes in columns
        )
    )

"""Which write a read of part of a tensor depends on, as where each layer keeps its state in one slice."""

from ...graph.model import Shape
from .events import Region, SeenTensor

_MOST_WRITES = 1000  # that one read looks past


def region_of(index: object, shape: Shape | None) -> Region | None:
    """Give the part of a tensor that an index of numbers and slices picks. Give None for any other index."""
    items = [item for item in (index if type(index) is tuple else (index,)) if item is not None]
    if shape is None or not all(map(_is_plain, items)):
        return None
    if ... in items:
        at = items.index(...)
        items[at : at + 1] = [slice(None)] * (len(shape) - len(items) + 1)
    region = []
    for item, size in zip(items, shape, strict=False):
        if not isinstance(size, int):
            return None
        region.append(range(size)[item] if type(item) is slice else range(item % size, item % size + 1))
    return tuple(region)


def as_read(seen: SeenTensor, index: object) -> SeenTensor:
    """Give a tensor as it was before the writes that left this part of it alone."""
    if not seen.written or not (read := region_of(index, seen.shape)):
        return seen
    for _ in range(_MOST_WRITES):
        if not seen.written or not seen.maker or not any(map(_are_apart, read, seen.written)):
            break
        seen = seen.maker.inputs[0]
    return seen


def _is_plain(item: object) -> bool:
    if type(item) is slice:
        return all(end is None or type(end) is int for end in (item.start, item.stop, item.step))
    return type(item) is int or item is ...


def _are_apart(first: range, second: range) -> bool:
    return first.stop <= second.start or second.stop <= first.start

"""The longest path to each box, which predicts the rank that Graphviz gives it."""

from collections import Counter, defaultdict
from collections.abc import Iterable


def longest_paths(count: int, pairs: Iterable[tuple[int, int]]) -> list[int]:
    """Give for each of so many boxes the most edges that lead to it, one after the other."""
    following = defaultdict(list)
    waiting: Counter[int] = Counter()
    for start, end in pairs:
        following[start].append(end)
        waiting[end] += 1
    lengths = [0] * count
    ready = [index for index in range(count) if not waiting[index]]
    for start in ready:
        for end in following[start]:
            lengths[end] = max(lengths[end], lengths[start] + 1)
            waiting[end] -= 1
            if not waiting[end]:
                ready.append(end)
    return lengths

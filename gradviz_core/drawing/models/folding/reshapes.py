"""Which moves of data are mere reshapes. A split, a pad, a slice and a shuffle are not."""

import math
from collections import defaultdict
from collections.abc import Sequence

from ....graph.arguments import arguments_of
from ....graph.model import ForwardCall, Graph, Shape
from ...folding.layer_kinds import is_reshape, is_transpose

_SMALL_LAYER = 40  # calls


def keeps_size(given: Shape | None, result: Shape | None) -> bool:
    """Say whether a result is known to have as many values as what was given."""
    return given is not None and result is not None and _size(given) == _size(result)


def is_shuffle(names: Sequence[str], shapes: Sequence[Shape | None]) -> bool:
    """Say whether these reshapes in a row give back the shape that they got, with the values in new places.

    ``shapes`` has the shape before each of them, and then the last result's.
    """
    turns = [at for at, name in enumerate(names) if is_transpose(name)]
    if len(turns) != 1 or shapes[0] is None or shapes[0] != shapes[-1]:
        return False
    before, after = shapes[turns[0]], shapes[turns[0] + 1]
    if before is None or after is None or shapes[0] in (before, after):
        return False
    return before == after or _long_sizes(before) != _long_sizes(after)


def rearranging_calls(graph: Graph) -> set[int]:
    """Give the calls of each function that does nothing but divide dimensions, move them and merge them.

    In the figure of a small layer, such a function is what the layer is for, as in a pixel shuffle.
    """
    forward, by_function = graph.forward, defaultdict[int | None, list[int]](list)
    if not graph.is_documented or not forward or len(forward.calls) > _SMALL_LAYER:
        return set()
    for number, call in enumerate(forward.calls):
        if call.statement is not None and call.library_function is None and not call.call:
            by_function[forward.statements[call.statement].function].append(number)
    found = set[int]()
    for numbers in by_function.values():
        names = {number: forward.calls[number].name for number in numbers}
        moves = {at: name for at, name in names.items() if is_transpose(name) or name in ("reshape", "view")}
        if all(map(is_reshape, names.values())) and list(map(is_transpose, moves.values())) == [0, 1, 0]:
            found.update(moves)
    return found


def is_copy(name: str, call: ForwardCall) -> bool:
    """Say whether a call divides by 1, or pads with nothing."""
    if not (arguments := arguments_of(call)):
        return False
    if name == "div":
        return arguments.positional[1:] == (1,) and not arguments.keywords
    sizes = arguments.get(1, "pad")
    return name == "pad" and isinstance(sizes, list | tuple) and all(size == 0 for size in sizes)


def regroups(given: Shape | None, result: Shape | None) -> bool:
    """Say whether dimensions were merged or divided, and not only moved, added or dropped."""
    if given is None or result is None or not keeps_size(given, result):
        return False
    return sorted(map(str, _long_sizes(given))) != sorted(map(str, _long_sizes(result)))


def swaps_last_two(name: str, call: ForwardCall, shape: Shape | None) -> bool:
    """Say whether a call transposes a matrix, or each in a batch of them."""
    if shape is None or (rank := len(shape)) < 2 or not is_transpose(name):
        return False
    if name in ("mT", "t", "T"):
        return name == "mT" or rank == 2
    if not (arguments := arguments_of(call)):
        return False
    given = [*arguments.positional[1:], *arguments.keywords.values()]
    listed = given[0] if given and isinstance(given[0], list | tuple) else given
    dims = [dim % rank for dim in listed if isinstance(dim, int)]
    if name == "permute":
        return dims == [*range(rank - 2), rank - 1, rank - 2]
    return sorted(dims) == [rank - 2, rank - 1]


def _long_sizes(shape: Shape) -> list[int | str]:
    return [size for size in shape if size != 1]


def _size(shape: Shape) -> tuple[int, list[str]]:
    """Give the product of the sizes that are numbers, and the symbolic ones."""
    numbers = (size for size in shape if isinstance(size, int))
    return math.prod(numbers), [size for size in shape if isinstance(size, str)]

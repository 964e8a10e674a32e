"""Shapes as the author wants them: with names for their sizes, or not at all."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from ...config.options import Options
from ...graph.model import ForwardPass, Graph, Shape
from ..latex import typeset
from .number_format import shapes_text

SizeNames = Mapping[int | str, str]


@lru_cache(maxsize=16)
def size_names(dims: tuple[str, ...]) -> SizeNames:
    """Give the name of each size, by its number and by its digits, since settings are recorded as text."""
    names: dict[int | str, str] = {}
    for name, _, size in (dim.rpartition("=") for dim in dims):
        names[int(size)] = names[size] = typeset(name, "dims")
    return names


def shown_shapes(shapes: Sequence[Shape], options: Options) -> str:
    return shapes_text(shapes, size_names(options.dims)) if shapes and options.show_shapes else ""


def dims_key(graph: Graph, options: Options) -> Iterator[str]:
    """Give the footer's sentence, which has the names of those sizes that occur in the graph."""
    if not (names := size_names(options.dims)):
        return
    forward = graph.forward or ForwardPass()
    shapes = {part.shape for parts in (graph.nodes, graph.edges, forward.tensors) for part in parts}
    sizes = {str(size) for shape in shapes for size in shape or ()}
    sizes.update(value for module in forward.modules for _, value in module.settings)
    if key := [f"{name}={size}" for size, name in names.items() if size in sizes]:
        yield f"{', '.join(key)}."

"""The shapes and the settings that a formula asks a call for."""

from collections.abc import Sequence

from ...graph.arguments import Arguments, NotRecorded, TensorArgument
from ...graph.model import Shape

Sizes = tuple[int, ...]


class UncountableError(Exception):
    """The recording lacks something that a formula needs, or its shapes don't fit the formula."""


def require(condition: object) -> None:
    if not condition:
        raise UncountableError


class Operands:
    def __init__(
        self, arguments: Arguments | None, inputs: Sequence[Shape | None], result: Shape | None
    ) -> None:
        """Hold a call's shapes. An older graph has no ``arguments``, and only its tensors in their order."""
        self._arguments, self._inputs, self._result = arguments, inputs, result

    @property
    def result(self) -> Sizes:
        """Give the shape of one of the results. Of several, it is the first that led to an output."""
        return sizes_of(self._result)

    def leading(self, *keywords: str) -> list[Sizes]:
        """Give the shapes of the first arguments, which must all be tensors."""
        if self._arguments is None:
            require(len(self._inputs) >= len(keywords))
            return list(map(sizes_of, self._inputs[: len(keywords)]))
        return [self.shape(position, keyword) for position, keyword in enumerate(keywords)]

    def shape(self, position: int, keyword: str) -> Sizes:
        return self.shape_of(self.value(position, keyword))

    def value(self, position: int, keyword: str) -> object:
        """Give an argument, or None if it was not passed. A keyword may list several, as in "other mat2"."""
        if self._arguments is None:
            raise UncountableError
        given = (self._arguments.get(position, word) for word in keyword.split())
        value = next((value for value in given if value is not None), None)
        require(not isinstance(value, NotRecorded))
        return value

    def shapes_from(self, position: int, keyword: str) -> list[Sizes]:
        """Give the shapes of the tensors in a list, or else of all the arguments from this one on."""
        listed = self.value(position, keyword)
        if not isinstance(listed, list | tuple):
            listed = self._arguments.positional[position:] if self._arguments else ()
        return list(map(self.shape_of, listed))

    def shape_of(self, argument: object) -> Sizes:
        if not isinstance(argument, TensorArgument):
            raise UncountableError
        return sizes_of(self._inputs[argument.place])


def sizes_of(shape: Shape | None) -> Sizes:
    sizes = tuple(size for size in shape or () if isinstance(size, int))
    require(sizes == shape)  # A nested tensor has no shape, or a symbolic one.
    return sizes

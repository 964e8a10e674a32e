"""The footer's key to the names in formulas."""

from collections.abc import Iterator, Mapping, Sequence

from ....config.options import Options
from ....graph.model import Shape
from ...scene.dims import shown_shapes
from ..facts.symbols import Symbols
from .formulas import number_text


def symbols_sentences(parts: Sequence[Symbols], options: Options) -> Iterator[str]:
    """Give the sentences for a picture and its insets."""
    if numbers := {name: value for part in parts for name, value in part.numbers.items()}:
        texts = (_unbroken(f"{name} = {number_text(value)}") for name, value in sorted(numbers.items()))
        yield f"Here {', '.join(texts)}."
    yield from _tensors("Learned", [part.weights for part in parts], options)
    yield from _tensors("Fixed", [part.fixed for part in parts], options)


def _tensors(word: str, parts: Sequence[Mapping[str, Shape | None]], options: Options) -> Iterator[str]:
    shapes = {name: [shape] if shape else [] for part in parts for name, shape in part.items()}
    if texts := [_unbroken(f"{name} {shown_shapes(own, options)}".strip()) for name, own in shapes.items()]:
        yield f"{word}: {', '.join(texts)}."


def _unbroken(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}")

"""The last row of a closed box: what it consists of, or which of its parts a letter stands for."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from ...scene.labels import Label
from ...scene.parts import Box
from ..facts.ingredients import Ingredient, Ingredients
from .numbers import settings_text
from .titles import Titles, operation_text

_SIGNS = {"add": "+", "sub": "\N{MINUS SIGN}"}


def short_layer(name: str) -> str:
    return re.sub("_?[123]d$", "", name)


def with_ingredients(box: Box, ingredients: Ingredients, titles: Titles) -> Box:
    if ingredients.is_all:
        text = ", ".join(_text(part, titles) for part in ingredients.parts)
    else:
        counts = ((part.times, titles.class_name(part.name)) for part in ingredients.parts)
        text = "with " + ", ".join(f"{count} {name}" if count > 1 else name for count, name in counts)
    return _with_row(box, text)


def with_held(box: Box, classes: Mapping[str, str], titles: Titles) -> Box:
    """Give a box that says which of its parts each inset shows, if not itself. ``classes`` are by letter."""
    held: dict[str, list[str]] = {}
    for letter, name in classes.items():
        held.setdefault(titles.class_name(name), []).append(letter)
    texts = [f"{name} ({', '.join(letters)})" for name, letters in held.items()]
    return _with_row(box, f"holds {', '.join(texts)}") if texts else box


def _with_row(box: Box, text: str) -> Box:
    rows = sum(label.style == "layers" for label in box.labels)
    return replace(box, labels=(*box.labels[:rows], Label(text, "layers"), *box.labels[rows:]))


def _text(part: Ingredient, titles: Titles) -> str:
    if part.takes_input:
        return f"{_SIGNS[part.name]} input"
    name = short_layer(operation_text(titles.class_name(part.name)))
    settings = settings_text(part.settings, titles.sizes).replace(",", "")
    times = "" if part.times == 1 else "twice" if part.times == 2 else f"{part.times} times"
    return " ".join(filter(None, [name, settings, times]))

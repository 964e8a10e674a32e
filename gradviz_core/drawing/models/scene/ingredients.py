"""The last row of a closed box: what it consists of, what it is like, or which part a letter stands for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from msgspec.structs import replace

from ....config.options import Options
from ....picture.text import listing
from ...scene.labels import Label
from ...scene.number_format import shapes_text
from ...scene.parts import Box
from ...scene.wording import ARROW
from ..facts.ingredients import Ingredient, Ingredients
from ..facts.relatives import Likeness, Mixture
from ..folding.variants import Difference
from .boxes import path_text
from .numbers import settings_text
from .titles import Titles, operation_text

_SIGNS = {"add": "+", "sub": "\N{MINUS SIGN}"}


def with_ingredients(box: Box, ingredients: Ingredients, titles: Titles) -> Box:
    if ingredients.is_all:
        text = ", ".join(_text(part, titles) for part in ingredients.parts)
    else:
        counts = ((part.times, titles.class_name(part.name)) for part in ingredients.parts)
        text = "with " + ", ".join(f"{count} {name}" if count > 1 else name for count, name in counts)
    return _with_row(box, text)


def with_lengths(box: Box, lengths: Mapping[str, int], titles: Titles) -> Box:
    """Give a box that says how many its block has of each of these classes."""
    texts = (f"{count} {titles.class_name(name)}" for name, count in lengths.items())
    return _with_row(box, f"{', '.join(texts)} inside")


def with_held(box: Box, classes: Mapping[str, str], titles: Titles) -> Box:
    """Give a box that says which of its parts each inset shows, if not itself. ``classes`` are by letter."""
    held: dict[str, list[str]] = {}
    for letter, name in classes.items():
        held.setdefault(titles.class_name(name), []).append(letter)
    texts = [f"{name} ({', '.join(letters)})" for name, letters in held.items()]
    return _with_row(box, f"holds {', '.join(texts)}") if texts else box


def with_relatives(box: Box, relatives: Likeness | Mixture, titles: Titles, options: Options) -> Box:
    """Give a box that says "like A, without se", or of its several blocks "first A, then B"."""
    if any(label.style == "layers" for label in box.labels):  # Two lists would run into one another.
        return box
    if isinstance(relatives, Mixture):
        # What holds for all of its blocks comes first, or it would read as said of only some.
        rows = sum(label.style == "detail" for label in box.labels)
        row = Label(_mixture_text(relatives, titles, options), "layers")
        return replace(box, labels=(*box.labels[:rows], row, *box.labels[rows:]))
    other = relatives.other
    if isinstance(other, str) and not options.show_names:
        return box
    like = f"like {path_text(other) if isinstance(other, str) else ascii_uppercase[other]}"
    return _with_row(box, ", ".join([like, *_differences_texts(relatives.differences, titles, options)]))


def _differences_texts(differences: Sequence[Difference], titles: Titles, options: Options) -> list[str]:
    texts = {"without": list[str](), "with": list[str]()}
    for part, number, usual, replaces, shapes, value in differences:
        name = f"{part} {value}" if value else operation_text(titles.class_name(part))
        if replaces:
            name = f"{name} in place of {titles.class_name(replaces)}"
        if shapes and options.show_shapes:
            name = f"{name} {f' {ARROW} '.join(shapes_text([shape], titles.sizes) for shape in shapes)}"
        texts["with" if number else "without"].append(f"{number} {name}" if number and usual else name)
    return [f"{word} {listing(names)}" for word, names in texts.items() if names]


def _mixture_text(mixture: Mixture, titles: Titles, options: Options) -> str:
    letters = [None if number is None else ascii_uppercase[number] for number in mixture.insets]
    counts = Counter(filter(None, letters))
    odd = [place for place, letter in enumerate(letters) if not letter]
    if ways := sorted(mixture.differences.items(), key=lambda way: -len(way[0])):
        return "; ".join(
            f"{_which(places, len(letters))} {', '.join(_differences_texts(own, titles, options))}"
            for places, own in ways
        )
    if odd and len(counts) == 1:
        which = _which(odd, len(letters))
        return f"{which} {'differ' if which.isdigit() and len(odd) > 1 else 'differs'}"
    if not odd and len(counts) == 2 and letters.count(letters[0]) == 1:
        return f"first {letters[0]}, then {letters[1]}"
    texts = [f"{count} {'is' if count == 1 else 'are'} {letter}" for letter, count in counts.items()]
    return ", ".join([*texts, f"{len(odd)} other{'s' * (len(odd) > 1)}"] if odd else texts)


def _which(places: Sequence[int], count: int) -> str:
    """Give some of a row of blocks as a person would point at them."""
    if list(places) in ([0], [count - 1]):
        return "the last" if places[0] else "the first"
    is_alternate = len(places) > 1 and list(places) == list(range(places[0] % 2, count, 2))
    return "every other one" if is_alternate else str(len(places))


def _with_row(box: Box, text: str) -> Box:
    rows = sum(label.style == "layers" for label in box.labels)
    return replace(box, labels=(*box.labels[:rows], Label(text, "layers"), *box.labels[rows:]))


def _text(part: Ingredient, titles: Titles) -> str:
    if part.takes_input:
        return f"{_SIGNS[part.name]} input"
    name = titles.layer(part.name)
    settings = settings_text(part.settings, titles.sizes).replace(",", "")
    times = "" if part.times == 1 else "twice" if part.times == 2 else f"{part.times} times"
    return " ".join(filter(None, [name, settings, times]))

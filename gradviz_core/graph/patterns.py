"""The rules by which a pattern picks among names.

They know nothing of a graph, so they also serve the list of names that is stored with a picture. The script
has to match what a reader types, so ``matches.js`` repeats them, and a browser test holds the two together.
"""

import re
from collections.abc import Callable, Iterator, Sequence, Set
from fnmatch import fnmatchcase
from typing import NamedTuple

_SUBSCRIPT = re.compile(r"""\[(?:([0-9]+)|'([^']*)'|"([^"]*)")\]""")


class ThingNames(NamedTuple):
    """What one module, tensor or kind of operation is called."""

    paths: tuple[str, ...] = ()  # the author's own, the usual one first
    class_name: str | None = None  # None, unless it is a module
    words: tuple[str, ...] = ()  # torch's, for an operation


def tails(path: str) -> list[str]:
    """Give the endings that a path goes by: "net.layer.0", "layer.0" and "0"."""
    parts = path.split(".")
    return [".".join(parts[start:]) for start in range(len(parts))] if path else []


def dotted(path: str) -> str:
    """Give a path in torch's spelling, "layer3.2", if it is in Python's, "layer3[2]"."""
    if "[" not in path:
        return path
    return _SUBSCRIPT.sub(lambda match: f".{match[1] or match[2] or match[3] or ''}", path)


def without_latex(text: str) -> str:
    """Give the author's text as one would type it to find it: "h_t" for "$h_{t}$"."""
    return re.sub(r"[$\\{}]", "", text) if "$" in text else text


def means_text(pattern: str, text: str) -> bool:
    """Say whether a pattern is a text that the author gave to something."""
    return pattern.lower() in (text.lower(), without_latex(text).lower())


class Matcher:
    def __init__(self, things: Sequence[ThingNames]) -> None:
        modules = {path for names in things if names.class_name is not None for path in names.paths}
        self._things = things
        self._own = [list(_own_names(names, modules)) for names in things]

    def matches(self, pattern: str) -> list[int]:
        """Give the indices of the things that the first rule to match anything picks."""
        spellings = {pattern, dotted(pattern)}
        lowered = {spelling.lower() for spelling in spellings}
        class_ending = pattern[:1].upper() + pattern[1:]

        def fits(name: str) -> bool:
            # Brackets are part of some names, and a range in a glob.
            name = name.lower()
            return name in lowered or any(fnmatchcase(name, glob) for glob in lowered)

        def is_own_name(names: ThingNames, own: list[str]) -> bool:
            return not spellings.isdisjoint(own)

        def is_operation(names: ThingNames, own: list[str]) -> bool:
            # "lstm" is both the function and the class that calls it.
            return pattern in names.words or (pattern in operations and _is_class(names, pattern))

        def fits_own_name(names: ThingNames, own: list[str]) -> bool:
            return any(map(fits, own))

        def fits_operation(names: ThingNames, own: list[str]) -> bool:
            return any(map(fits, names.words))

        def ends_class(names: ThingNames, own: list[str]) -> bool:
            return bool(pattern) and (names.class_name or "").endswith(class_ending)

        operations = {word for names in self._things for word in names.words}
        for rule in (is_own_name, is_operation, fits_own_name, fits_operation, ends_class):
            if picked := self._picked_by(rule):
                return picked
        return []

    def _picked_by(self, rule: Callable[[ThingNames, list[str]], bool]) -> list[int]:
        return [index for index, names in enumerate(self._things) if rule(names, self._own[index])]


def _is_class(names: ThingNames, word: str) -> bool:
    return (names.class_name or "").lower() == word.lower()


def _own_names(names: ThingNames, modules: Set[str]) -> Iterator[str]:
    """Give a thing's class, and the endings of its paths and of the paths that stand for it."""
    if names.class_name:
        yield names.class_name
    for path in names.paths:
        for own in (path, *_holders(path, modules)):
            for tail in tails(own):
                yield tail
                if "[" in tail:
                    yield dotted(tail)


def _holders(path: str, modules: Set[str]) -> Iterator[str]:
    """Give the paths around this one, as far as they are of modules that were never called.

    Such a module is a list, or one whose weights another uses. It stands for what it holds.
    """
    while (path := path.rpartition(".")[0]) and path not in modules:
        yield path

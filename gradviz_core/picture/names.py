"""The names in a figure, each with the boxes that show it. Find and links read them, and not the graph.

Equal blocks share an inner picture, so a picture can't say which block it shows. A *sheet* does: it is a
picture's list of names, with the folds that lead on to other sheets. In an inner sheet, "~" stands for the
path of the fold that led there, so equal blocks share their sheets too.

The stored form is a JSON list of sheets. Each refers only to earlier ones, and the last is that of the main
picture. A sheet is its rows, its folds, the path of each box, and the further paths of modules and tensors.
"""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ..graph.patterns import Matcher, ThingNames
from .model import Picture


class NameRow(NamedTuple):
    """A module, a tensor, a variable or a kind of operation."""

    at: Sequence[int]  # its boxes, and none if it is not in the picture. An outline n is ~n
    path: str = ""
    kind: str | None = None  # the class, if it is a module
    words: Sequence[str] = ()  # of an operation, which has no path
    is_left_out: bool = False  # so the box is only the one before it

    def stored(self) -> list[object]:
        at = self.at[0] if len(self.at) == 1 else self.at
        return without_defaults([at, self.words or self.path, self.kind, self.is_left_out], [None, False])

    @classmethod
    def read(cls, at: Any, name: Any, kind: str | None = None, is_left_out: bool = False) -> "NameRow":
        path, words = (name, ()) if isinstance(name, str) else ("", tuple(name))
        return cls([at] if isinstance(at, int) else at, path, kind, words, is_left_out)


class Fold(NamedTuple):
    """One of the things that a box opens. A box in a repeat has one for each step that has other names."""

    box: int
    picture: int
    sheet: int
    path: str  # of the innermost module around all of it
    kind: str | None = None  # the class, if it is that module
    step: str = ""  # as in "2 of 5"
    drawn_step: str = ""  # the step that the picture shows, unless that is this one and its box shows it too

    def stored(self) -> list[object]:
        return without_defaults(list(self), [None, "", ""])


def without_defaults(values: list[object], defaults: list[object]) -> list[object]:
    """Give a list without its last values, as far as they are the defaults of their places."""
    for default in reversed(defaults):
        if values[-1] != default:
            break
        values = values[:-1]
    return values


def matches_in(pattern: str, picture: Picture) -> list[NameRow]:
    return [row for panel in picture.panels for row in matching_rows(pattern, panel.names)]


def matching_rows(pattern: str, names: str) -> list[NameRow]:
    """Give the rows that a pattern picks from the stored form. A damaged one has none."""
    try:
        rows, matcher = _matcher_of(names)
        return [rows[index] for index in matcher.matches(pattern)]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


@lru_cache(maxsize=4)  # a figure may have many links
def _matcher_of(names: str) -> tuple[list[NameRow], Matcher]:
    rows = [row for _, row in all_rows(names)]
    other_paths: dict[str, list[str]] = next(iter(json.loads(names or "[[]]")[-1][3:]), {})
    things = [
        ThingNames((row.path, *other_paths.get(row.path, ())), row.kind, tuple(row.words)) for row in rows
    ]
    return rows, Matcher(things)


def all_rows(names: str) -> Iterator[tuple[int, NameRow]]:
    """Give each row with its full path, after the number of its inner picture, or -1."""
    sheets = json.loads(names or "[[]]")
    return _rows(sheets, Fold(-1, -1, len(sheets) - 1, ""))


def _rows(sheets: list[Any], opened: Fold) -> Iterator[tuple[int, NameRow]]:
    def full(path: str) -> str:
        return opened.path + path[1:] if opened.picture >= 0 and path.startswith("~") else path

    parts: list[Any] = [*sheets[opened.sheet], (), ()]
    rows, folds = parts[:2]
    for row in (NameRow.read(*stored) for stored in rows):
        yield opened.picture, row._replace(path=full(row.path))
    for fold in (Fold(*stored) for stored in folds):
        if 0 <= fold.sheet < opened.sheet:
            yield from _rows(sheets, fold._replace(path=full(fold.path)))

"""The names in a figure, each with the boxes that show it. Find and links read them, and not the graph.

Equal blocks share an inner picture, so a picture can't say which block it shows. A *level* does: it is a
picture's list of names, with the folds that lead on to other levels. In an inner level, "~" stands for the
path of the fold that led there, so equal blocks share their levels too. The stored form is a JSON list of
levels. Each refers only to earlier ones, and the last is that of the main picture.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..graph import patterns
from ..graph.model import Call
from .model import Picture


class NameRow(NamedTuple):
    """A module, a tensor, or the names of an operation."""

    at: Sequence[int]  # its boxes. An outline n is ~n
    path: str = ""
    kind: str | None = None  # the class, if it is a module
    words: Sequence[str] = ()  # its names that are no paths
    is_left_out: bool = False  # so the box is only the one before it


class Fold(NamedTuple):
    """One of the things that a box opens. A box in a repeat has one for each step that has other names."""

    box: int
    picture: int
    level: int
    path: str  # of the innermost module around all of it
    kind: str | None = None  # the class, if it is that module
    step: str = ""  # as in "2 of 5"
    drawn_step: str = ""  # the step that the picture shows, if that is another


def without_defaults(record: NameRow | Fold) -> list[object]:
    values: list[object] = list(record)
    while values[-1] == record._field_defaults.get(record._fields[len(values) - 1], ...):
        values.pop()
    return values


def matches_in(pattern: str, picture: Picture) -> list[NameRow]:
    return [row for panel in picture.panels for row in matching_rows(pattern, panel.names)]


def matching_rows(pattern: str, names: str) -> list[NameRow]:
    """``names`` is the stored form. A damaged one has none."""
    try:
        rows = [row for _, row in all_rows(names)]
        modules = [row for row in rows if row.kind is not None]
        found = patterns.matching_calls(pattern, [Call(row.path, row.kind or "") for row in modules])
        return [modules[at] for at in sorted(found)] + [
            row
            for row in rows
            if row.kind is None and patterns.matches_any(pattern, [*patterns.tails(row.path), *row.words])
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


def all_rows(names: str) -> Iterator[tuple[int, NameRow]]:
    """With full paths. Each comes with the number of its inner picture, or -1."""
    levels = json.loads(names or "[[]]")
    return _rows(levels, Fold(-1, -1, len(levels) - 1, ""))


def _rows(levels: list[Any], opened: Fold) -> Iterator[tuple[int, NameRow]]:
    def full(path: str) -> str:
        return re.sub("^~", lambda _: opened.path, path) if opened.picture >= 0 else path

    parts: list[Any] = [*levels[opened.level], (), ()]
    rows, folds = parts[:2]
    for row in (NameRow(*one) for one in rows):
        yield opened.picture, row._replace(path=full(row.path))
    for fold in (Fold(*one) for one in folds):
        if 0 <= fold.level < opened.level:
            yield from _rows(levels, fold._replace(path=full(fold.path)))

"""The differences in words: in a marked box's tooltip, and in a few sentences under all the panels."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ...graph.traits import Aspect, Change
from ...picture.text import listing
from ..scene.parts import Detail
from ..scene.wording import truncated

_MOST_SPELLED_OUT = 2  # changes that get a sentence with their values
_VALUE_CHARS, _TITLE_CHARS = 24, 30
_VALUED: dict[Aspect, str] = {
    "class": "The class",
    "number": "A number",
    "type": "The type",
    "arguments": "An argument",
}
# Each of these follows a panel's title.
_ONE_SIDED: dict[Aspect, str] = {
    "frozen": "Frozen or cut off",
    "unreached": "Frozen or cut off",
    "checkpoint": "Checkpointed",
    "tied": "Sharing weights",
}
_COMMON: dict[Aspect, str] = {
    "description": "Settings differ",
    "order": "The order of arguments differs",
    "inputs": "Inputs differ",
    "operations": "The operations inside differ",
    "left out": "Operations that are left out differ",
    "left out shape": "Operations that are left out differ",
    "unused": "Unused parameters differ",
    "shape": "Shapes differ",
    "name": "Names differ",
    "values": "Values differ",
    "gradients": "Gradients differ",
    "flags": "Flags differ",
    "saved": "Saved tensors differ",
    "memory": "Memory differs",
    "flops": "FLOPs differ",
}


class NamedMarks(NamedTuple):
    """What is marked in one panel, by the names that a sentence has for it."""

    only: dict[Hashable, str]  # boxes and edges, by a key that is equal for the same one in another panel
    changed: dict[Change, list[str]]


def details_of(changes: Iterable[Change], titles: Sequence[str]) -> Iterator[Detail]:
    """Give a tooltip's row for each change."""
    for change in changes:
        if change.values:
            yield Detail(_subject(change), _values(change, titles))
        elif change.aspect in _ONE_SIDED:
            yield Detail("", f"{_ONE_SIDED[change.aspect]} here, and not in every panel")
        elif change.aspect in _COMMON:
            yield Detail("", _COMMON[change.aspect])


def summary(titles: Sequence[str], panels: Sequence[NamedMarks]) -> str:
    sentences = [
        *_listed(_only(titles, panels)),
        *_listed(_one_sided(titles, panels)),
        *_valued(titles, panels),
        *_listed(_common(panels)),
    ]
    return " ".join(sentences) or "No difference in what is drawn."


def _only(titles: Sequence[str], panels: Sequence[NamedMarks]) -> Iterator[tuple[str, list[str]]]:
    for own_title, panel in zip(titles, panels, strict=True):
        for key, name in panel.only.items():
            having = [title for title, other in zip(titles, panels, strict=True) if key in other.only]
            yield f"Only in {listing(having if len(having) < len(panels) else [own_title])}:", [name]


def _one_sided(titles: Sequence[str], panels: Sequence[NamedMarks]) -> Iterator[tuple[str, list[str]]]:
    for title, panel in zip(titles, panels, strict=True):
        for aspect, words in _ONE_SIDED.items():
            yield f"{words} in {title}:", panel.changed.get(Change(aspect), [])


def _common(panels: Sequence[NamedMarks]) -> Iterator[tuple[str, list[str]]]:
    for aspect, words in _COMMON.items():
        for panel in panels:
            yield f"{words} at", panel.changed.get(Change(aspect), [])


def _valued(titles: Sequence[str], panels: Sequence[NamedMarks]) -> Iterator[str]:
    places: dict[Change, list[str]] = defaultdict(list)
    for panel in panels:
        for change, names in panel.changed.items():
            if change.values:
                places[change] += names
    changes = list(places)
    for change in changes[:_MOST_SPELLED_OUT]:
        yield f"{_subject(change)} differs at {_names(places[change])}: {_values(change, titles)}."
    yield from _listed(("More settings differ at", places[change]) for change in changes[_MOST_SPELLED_OUT:])


def _listed(parts: Iterable[tuple[str, list[str]]]) -> Iterator[str]:
    """Give a sentence for each beginning, with all the names that follow it."""
    names_after: dict[str, list[str]] = defaultdict(list)
    for start, names in parts:
        names_after[start] += names
    return (f"{start} {_names(names)}." for start, names in names_after.items() if names)


def _names(names: Iterable[str]) -> str:
    return listing(list(dict.fromkeys(names)), 2)


def _subject(change: Change) -> str:
    return change.setting or _VALUED[change.aspect]


def _values(change: Change, titles: Sequence[str]) -> str:
    pairs = zip(change.values, titles, strict=True)
    return "; ".join(
        f"{truncated(value, _VALUE_CHARS)} in {truncated(title, _TITLE_CHARS)}" for value, title in pairs
    )

"""All that a comparison knows of one element, and how the same element differs from panel to panel.

A trait that is empty is not known, and is then not compared. So an operation with no node, which has no
attributes, does not differ in them from one that has.
"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct

from .model import Flags, Summary

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_ROUNDING = 1e-4  # of a norm. The same sum in another order is off by less

Aspect = Literal[
    # These come with a value for each panel.
    "setting", "class", "number", "type", "arguments",
    # Only the panels that have more of it differ in these.
    "frozen", "unreached", "checkpoint", "tied",
    "description", "shape", "order", "inputs", "operations", "own number", "unused", "name",
    "saved", "memory", "flops", "values", "gradients", "flags",
    "left out", "left out shape",  # something that has no box, and that this element takes
]  # fmt: skip


class Change(NamedTuple):
    aspect: Aspect
    setting: str = ""
    values: tuple[str, ...] = ()


class PlainArguments(NamedTuple):
    """The arguments of a call that are no tensors, each as it would be written."""

    positional: tuple[str, ...]
    keywords: tuple[tuple[str, str], ...]

    def text_beside(self, panels: Sequence["PlainArguments"]) -> str:
        """Give those that are not the same in all panels."""
        is_common = all(self.positional == other.positional for other in panels)
        keywords = (pair for pair in self.keywords if not all(pair in other.keywords for other in panels))
        return ", ".join([*(() if is_common else self.positional), *map("=".join, keywords)]) or "none"

    def agrees_with(self, other: "PlainArguments") -> bool:
        """Say whether they are the same, though one may pass by keyword what the other passes by place."""
        if len(self.positional) == len(other.positional):
            return self.positional == other.positional and set(self.keywords) == set(other.keywords)
        first, second = ([*own.positional, *dict(own.keywords).values()] for own in (self, other))
        return sorted(first) == sorted(second)


class ModuleTraits(Struct, frozen=True, eq=False):
    call: int
    role: Hashable  # equal for its like in another panel, among the modules around one element
    class_name: str
    settings: Mapping[str, str]
    description: str
    unused: Hashable  # the shapes of the parameters that nothing used
    is_layer: bool


class Traits(Struct, frozen=True, kw_only=True):
    shape: Hashable = None  # with those of its weights and constants
    dtype: str = ""
    names: Hashable = None
    modules: Sequence[ModuleTraits] = ()  # around it, the innermost first
    # What it takes.
    arguments: Sequence[int | None] = ()  # each is an element, or None for a weight or a constant
    results: tuple[int, ...] = ()  # which it takes of the operations that give several
    numbers: tuple[str, ...] = ()
    plain_arguments: PlainArguments | None = None
    weights: Sequence[int] = ()
    own_number: str = ""  # if it is one
    # What it does.
    operations: Set[str] = frozenset()  # that it is made of
    attributes: Mapping[tuple[str, str], str] = {}  # by the operation, and their own name
    is_checkpointed: bool = False
    # Its part in the backward pass.
    frozen: Set[int] = frozenset()  # the places of its weights that get no gradient. A tensor is its own
    is_reached: bool = True
    saved: Hashable = ()
    # These are known only where an option shows them.
    kept_bytes: int = 0
    flops: int = 0
    values: Mapping[Hashable, Summary] = {}
    gradients: Mapping[Hashable, Summary] = {}
    flags: Flags | None = None


def common_changes(panels: Sequence[Traits]) -> Iterator[Change]:
    """Give the ways in which an element is not the same in all panels."""
    for (_, name), texts in _in_all([traits.attributes for traits in panels]):
        if len(set(texts)) > 1:
            yield Change("setting", name, texts)
    if _differ_where_known([traits.numbers for traits in panels]):
        yield Change("number", values=tuple(", ".join(traits.numbers) for traits in panels))
    if _differ_where_known([traits.dtype for traits in panels]):
        yield Change("type", values=tuple(traits.dtype for traits in panels))
    results = [traits.results for traits in panels]
    differs: dict[Aspect, bool] = {
        "shape": _differ([traits.shape for traits in panels]),
        "name": _differ([traits.names for traits in panels]),
        "inputs": _differ(results) and not _differ(list(map(len, results))),
        "own number": _differ_where_known([traits.own_number for traits in panels]),
        "operations": _differ_where_known([traits.operations for traits in panels]),
        "saved": _differ([traits.saved for traits in panels]),
        "memory": _differ([traits.kept_bytes for traits in panels]),
        "flops": _differ([traits.flops for traits in panels]),
        "values": _summaries_differ([traits.values for traits in panels]),
        "gradients": _summaries_differ([traits.gradients for traits in panels]),
        "flags": _differ_where_known([traits.flags for traits in panels]),
    }
    yield from (Change(aspect) for aspect, is_so in differs.items() if is_so)


def argument_changes(panels: Sequence[Traits]) -> Iterator[Change]:
    """Give a change if an element was called with other numbers, flags or words in some panel."""
    known = [traits.plain_arguments for traits in panels if traits.plain_arguments is not None]
    if len(known) == len(panels) and not all(map(known[0].agrees_with, known)):
        yield Change("arguments", values=tuple(own.text_beside(known) for own in known))


def own_changes(own: Traits, panels: Sequence[Traits]) -> Iterator[Change]:
    """Give what holds of an element in one panel, and not in all."""
    if any(own.frozen - other.frozen for other in panels):
        yield Change("frozen")
    elif not own.is_reached and any(other.is_reached for other in panels):
        yield Change("unreached")
    if own.is_checkpointed and not all(other.is_checkpointed for other in panels):
        yield Change("checkpoint")


def module_changes(panels: Sequence[ModuleTraits]) -> list[Change]:
    """Give the ways in which a module is not set up the same in all panels."""
    classes = tuple(module.class_name for module in panels)
    if _differ(classes):
        return [Change("class", values=classes)]
    settings = _in_all([module.settings for module in panels])
    changes = [Change("setting", name, texts) for name, texts in settings if _differ(texts)]
    if not changes and _differ([module.description for module in panels]):
        changes.append(Change("description"))
    if _differ([module.unused for module in panels]):
        changes.append(Change("unused"))
    return changes


def _differ(values: Sequence[object]) -> bool:
    return any(value != values[0] for value in values)


def _differ_where_known(values: Sequence[object]) -> bool:
    return all(values) and _differ(values)


def _in_all(tables: Sequence[Mapping[_Key, _Value]]) -> Iterator[tuple[_Key, tuple[_Value, ...]]]:
    """Give each key that all the tables have, with its value in each."""
    for key in tables[0]:
        if all(key in table for table in tables):
            yield key, tuple(table[key] for table in tables)


def _summaries_differ(tables: Sequence[Mapping[Hashable, Summary]]) -> bool:
    return any(not _are_alike(first, other) for _, (first, *rest) in _in_all(tables) for other in rest)


def _are_alike(first: Summary, second: Summary) -> bool:
    if (first.text, first.fault) != (second.text, second.fault):
        return False
    return math.isclose(first.norm or 0, second.norm or 0, rel_tol=_ROUNDING)

"""A description as a title and a setting, each as full as its room allows."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from ....config.options import Options
from ...scene.dims import size_names
from ...scene.wording import TIMES, truncated
from ..facts.contents import Order
from ..facts.descriptions import (
    Assignment,
    Description,
    Function,
    Group,
    ListEntry,
    NamedModule,
    Neighbours,
    Operation,
    Series,
    Tally,
    Word,
)
from ..facts.title import Prefix
from .numbers import settings_text

LIST_CHARS, TITLE_CHARS = 30, 36
_METHOD_CHARS, _OTHERS_CHARS, _MOST_WORDS = 32, 64, 3
_LISTING_CHARS, _MOST_ENTRIES = 150, 9
_ARITHMETIC = ("add", "sub", "mul", "div", "neg", "pow", "broadcast_tensors")
_OPERATIONS = {"getitem": "index", "setitem": "assign"}
_SHORT = {"BatchNorm": "BN", "GroupNorm": "GN", "InstanceNorm": "IN"}
_FORMS = {"Sequential": "Sequential", "module": "module", "residual": "residual block", "step": "step"}


def operation_text(function: str) -> str:
    return _OPERATIONS.get(function, function)


class Phrase(NamedTuple):
    """Some text, with what whoever goes on with it needs to know."""

    text: str = ""
    is_list: bool = False  # so it needs brackets before a count
    has_count: bool = False
    is_complete: bool = True
    rows: tuple[str, str] | None = None  # the same in two rows, if it is long
    listing: str = ""  # or all of it in the order in which it runs, for a row of its own

    def times(self, count: int, order: Order) -> "Phrase":
        """Give "Block x3" for parts that run one after the other, and "3 Block" if only some of them do."""
        if count == 1:
            return self
        text = f"({self.text})" if self.is_list or self.has_count else self.text
        if order == "mixed":
            return Phrase(f"{count} {text}", False, True, self.is_complete)
        text = f"{text} {TIMES}{count}{'' if order == 'in series' else ' side by side'}"
        return Phrase(text, False, True, self.is_complete)


class Titled(NamedTuple):
    title: Phrase
    setting: Phrase = Phrase()
    name: str = ""  # of the class, function or operation that the title is
    is_generic: bool = False  # the title says so little that a path is better


class Titles:
    def __init__(self, options: Options, prefix: Prefix, classes: Mapping[str, str]) -> None:
        """Prepare the titles of one picture.

        Its classes go by the author's text in ``classes``, or else without their ``prefix``.
        """
        self.uses_node_names, self.sizes = options.labels == "backward", size_names(options.dims)
        self._prefix, self._classes = prefix, classes
        self.has_dropped_prefix = False

    def class_name(self, name: str) -> str:
        if name in self._classes or name not in self._prefix.classes:
            return self._classes.get(name, name)
        self.has_dropped_prefix = True
        return name.removeprefix(self._prefix.text)

    def layer(self, name: str) -> str:
        """Give a layer's name as papers write it in a list, unless the author has renamed it."""
        if self.renames(name):
            return self.class_name(name)
        name = re.sub("_?[123]d$|(?<=LU)Activation$", "", operation_text(self.class_name(name)))
        return _SHORT.get(name, name)

    def joined(self, layers: Sequence[str]) -> str:
        """Give layers that feed one another as one word, such as "Conv-BN-ReLU"."""
        return "-".join(map(self.layer, layers)) if len(layers) > 1 else layers[0]

    def renames(self, class_name: str) -> bool:
        return class_name in self._classes

    def word(self, word: Word) -> str:
        return word.given or self.plain_word(word)

    def plain_word(self, word: Word) -> str:
        if self.uses_node_names and word.node:
            return word.node
        return operation_text(word.function)

    def of(self, description: Description) -> Titled:
        if not (given := description.given):
            return self._by_code(description)
        if isinstance(description, NamedModule):  # or its prefix would count as dropped
            description = replace(description, class_name="")
        setting = self._by_code(description).setting
        if isinstance(description, Group):  # whose title would have said what it repeats
            widths = Phrase(settings_text(description.settings, self.sizes))
            setting = self._repeated(description.repeats) or widths
        return Titled(Phrase(given.text), setting)

    def _by_code(self, description: Description) -> Titled:
        settings = Phrase(settings_text(description.settings, self.sizes))
        variables = Phrase(
            truncated(", ".join(description.variables), TITLE_CHARS), len(description.variables) > 1
        )
        match description:
            case Operation(word=word) if description.variables:
                return Titled(variables, Phrase(self.word(word)))
            case Operation(word=word):
                return Titled(Phrase(self.word(word)), settings, self.word(word))
            case Assignment(words=words, order=order):
                operations = self._operations(words, order, LIST_CHARS - min(len(variables.text), 8) - 4)
                return Titled(variables, operations) if description.variables else Titled(operations)
            case Function():
                return self._function(description, settings)
            case NamedModule(class_name=name, repeats=repeats):
                if description.has_skip:
                    settings = Phrase(_with_skip(settings.text, description))
                title = self._class_phrase(name)
                return Titled(title, self._repeated(repeats) or settings, name)
            case Series(step=step, count=count, order=order):
                return Titled(self.of(step).title.times(count, order), settings)
        assert isinstance(description, Group)
        return self._group(description, settings)

    def _class_phrase(self, name: str) -> Phrase:
        """Give a class, or the layers that stand for it, as "Conv-BN" does."""
        return Phrase(truncated(self.class_name(name), TITLE_CHARS), is_list="-" in name)

    def _function(self, function: Function, settings: Phrase) -> Titled:
        """Give a function's name. A long method has its class beside it, and one word what it runs."""
        title, words = function.name, list(dict.fromkeys(map(self.word, function.words)))
        if 0 < len(function.losses) <= _MOST_WORDS and not 0 < len(words) <= _MOST_WORDS:
            settings = Phrase(", ".join(function.losses))
        if len(title) > _METHOD_CHARS and "." in title:
            owner, _, title = title.rpartition(".")
            if self._prefix.text and owner.startswith(self._prefix.text) and owner != self._prefix.text:
                owner, self.has_dropped_prefix = owner.removeprefix(self._prefix.text), True
            settings = settings if settings.text else Phrase(truncated(owner, TITLE_CHARS))
        elif 0 < len(words) <= _MOST_WORDS and not settings.text:
            settings = Phrase(", ".join(words))
        return Titled(Phrase(truncated(title, TITLE_CHARS)), settings, function.name)

    def _group(self, group: Group, widths: Phrase) -> Titled:
        """Give what a group repeats, or else list its parts, or if those are too many sum them up."""
        if repeated := self._repeated(group.repeats):
            if repeated.listing and group.form in ("Sequential", "module"):
                return Titled(Phrase(_FORMS[group.form]), repeated, is_generic=True)
            return Titled(repeated)
        listed = self._listed(group.parts)
        if listed.is_complete:
            are_nameless = all(
                isinstance(run.part, Group) and not run.part.title_layers and self.of(run.part).is_generic
                for run in group.parts
            )
            return Titled(listed, widths, is_generic=are_nameless)
        if not group.form:
            return Titled(listed, Phrase(f"{group.size:,} operations"))
        summary = self._counted_layers(group.main_layer, widths) if group.main_layer else widths
        if not group.main_layer and (names := self._few_classes(group)):
            summary = widths._replace(rows=(widths.text, ", ".join(names)))
        return Titled(Phrase(_FORMS[group.form]), summary, is_generic=group.form not in ("residual", "step"))

    def _few_classes(self, group: Group) -> list[str]:
        """Give the classes of a Sequential's parts, if they are few and each runs once."""
        runs = list(islice(group.parts, _MOST_WORDS + 1)) if group.form == "Sequential" else []
        modules = [run.part for run in runs if isinstance(run.part, NamedModule) and run.parts == 1]
        is_all = len(modules) == len(runs) <= _MOST_WORDS and not any(part.given for part in modules)
        return [self.class_name(part.class_name) for part in modules] if is_all else []

    def _counted_layers(self, main: Tally, widths: Phrase) -> Phrase:
        """Give the widths of a whole container, and then how many it has of each layer."""
        summary = self._summed_up(main)
        text = ", ".join(filter(None, [widths.text, summary.text]))
        if 0 < len(summary.listing) <= TITLE_CHARS:  # It can share the title's row, where height is short.
            text = ", ".join(filter(None, [widths.text, summary.listing]))
            return summary._replace(text=text, rows=None, listing="")
        layers = summary.rows and f"with {summary.rows[0]}, {summary.rows[1].removeprefix('with ')}"
        row = summary.listing or layers
        return summary._replace(text=text, rows=(widths.text, row) if row else None, listing="")

    def _repeated(self, repeats: Sequence[Tally]) -> Phrase | None:
        """Give the first of the repeats that there is room to name, as in "Bottleneck x4"."""
        return next((phrase for phrase in map(self._summed_up, repeats) if phrase.is_complete), None)

    def _summed_up(self, summary: Tally) -> Phrase:
        """Give like parts with their count, and name or count all else that has weights."""
        if isinstance(summary.part, str):
            part = self._class_phrase(summary.part)
        elif isinstance(summary.part, Description):
            part = self.of(summary.part).title
        else:
            part = self._listed(summary.part)
        counted = part.times(summary.parts, summary.order)
        if not summary.others and not summary.listing:
            return counted
        listing = ", ".join(map(self._entry, summary.listing))
        if listing and len(listing) <= LIST_CHARS:
            return Phrase(listing, True, any(own.times > 1 for own in summary.listing), counted.is_complete)
        if len(listing) > _LISTING_CHARS or len(summary.listing) > _MOST_ENTRIES:
            listing = ""
        others = _others(*(list(map(self.class_name, names)) for names in (summary.others, summary.by_size)))
        if not others:
            return counted._replace(listing=listing)
        rows = counted.text, f"with {others}"
        return counted._replace(text=f"{counted.text}, …", is_list=True, rows=rows, listing=listing)

    def _entry(self, entry: ListEntry) -> str:
        text = ", ".join("-".join(map(self.layer, layers)) for layers in entry.parts)
        order: Order = "in series" if entry.order == "in series" else "mixed"  # which takes the least room
        return Phrase(text, is_list=sum(map(len, entry.parts)) > 1).times(entry.times, order).text

    def _operations(self, words: Sequence[Word], order: Order, room: int) -> Phrase:
        """Give each operation once. Arithmetic is the first to go if they are too many."""
        is_arithmetic = {
            self.word(word): word.function in _ARITHMETIC and not (self.uses_node_names and word.node)
            for word in words
        }
        shown = list(is_arithmetic)
        if shown == ["add"]:  # Python's sum() adds a zero too, so a count would puzzle.
            return Phrase("sum" if len(words) > 1 else "add")
        if len(shown) == 1:
            return Phrase(shown[0]).times(len(words), order)
        for text in sorted(shown, key=is_arithmetic.__getitem__)[:0:-1]:
            if len(", ".join(shown)) > room:
                shown.remove(text)
        is_complete = len(shown) == len(is_arithmetic)
        return Phrase(
            ", ".join(shown if is_complete else [*shown, "…"]), is_list=True, is_complete=is_complete
        )

    def _listed(self, runs: Iterable[Neighbours]) -> Phrase:
        listed = None
        for place, (part, count, order) in enumerate(runs):
            is_layers = isinstance(part, Group) and len(part.title_layers) > 1 and not part.given
            title = (
                Phrase("-".join(map(self.layer, part.title_layers)), True)
                if is_layers
                else self.of(part).title
            )
            item = title.times(count, order)
            if listed is None:
                listed = item._replace(text=truncated(item.text, TITLE_CHARS))
            elif len(listed.text) + len(item.text) + 2 > (TITLE_CHARS if place == 1 else LIST_CHARS):
                return listed._replace(text=f"{listed.text}, …", is_list=True, is_complete=False)
            else:
                listed = Phrase(
                    f"{listed.text}, {item.text}", True, listed.has_count or item.has_count, item.is_complete
                )
        return listed or Phrase()


def _with_skip(heads: str, attention: NamedModule) -> str:
    """Give an attention's heads with what it holds around them, in the order in which that runs."""
    summed = f"{heads or 'attention'} + residual"
    return f"{'norm, ' if attention.norms_first else ''}{summed}{', norm' if attention.norms_last else ''}"


def _others(names: Sequence[str], by_size: Sequence[str]) -> str:
    """Give the largest parts by their names, in the order in which they run, and mark any more."""
    counts, shown = Counter(names), list[str]()
    for name in by_size:
        if len(", ".join([*shown, name])) <= _OTHERS_CHARS:
            shown.append(name)
    texts = [f"{count} {name}" if count > 1 else name for name, count in counts.items() if name in shown]
    return ", ".join(texts if counts.keys() <= set(shown) else [*texts, "…"])

"""A description as a title and a setting, each as full as its room allows."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from ...scene.wording import TIMES, truncated
from ..facts.descriptions import (
    Assignment,
    Description,
    Function,
    Group,
    NamedModule,
    Operation,
    RepeatedBlock,
    Series,
    Word,
)
from .numbers import settings_text

LIST_CHARS, TITLE_CHARS = 30, 36
_ARITHMETIC = ("add", "sub", "mul", "div", "neg", "pow", "broadcast_tensors")
_OPERATIONS = {"getitem": "index", "setitem": "assign"}
_FORMS = {"Sequential": "Sequential", "module": "module", "residual": "residual block"}


class Phrase(NamedTuple):
    """Some text, with what whoever goes on with it needs to know."""

    text: str = ""
    is_list: bool = False  # so it needs brackets before a count
    has_count: bool = False
    is_complete: bool = True

    def times(self, count: int) -> "Phrase":
        return self._replace(text=f"{self.text} {TIMES}{count}", has_count=True)


class Titled(NamedTuple):
    title: Phrase
    setting: Phrase = Phrase()
    name: str = ""  # of the class, function or operation that the title is
    is_generic: bool = False  # the title says so little that a path is better


class Titles:
    def __init__(self, *, uses_node_names: bool) -> None:
        self._uses_node_names = uses_node_names

    def word(self, word: Word) -> str:
        if self._uses_node_names and word.node:
            return word.node
        return _OPERATIONS.get(word.function, word.function)

    def of(self, description: Description) -> Titled:
        settings = Phrase(settings_text(description.settings))
        variables = Phrase(
            truncated(", ".join(description.variables), TITLE_CHARS), len(description.variables) > 1
        )
        match description:
            case Operation(word=word) if description.variables:
                return Titled(variables, Phrase(self.word(word)))
            case Operation(word=word):
                return Titled(Phrase(self.word(word)), settings, self.word(word))
            case Assignment(words=words):
                operations = self._operations(words, LIST_CHARS - min(len(variables.text), 8) - 4)
                return Titled(variables, operations) if description.variables else Titled(operations)
            case Function(name=name):
                return Titled(Phrase(truncated(name, TITLE_CHARS)), name=name)
            case NamedModule(class_name=name, repeats=repeats):
                return Titled(Phrase(truncated(name, TITLE_CHARS)), self._repeated(repeats) or settings, name)
            case Series(step=step, count=count):
                titled = self.of(step)
                return Titled(titled.title.times(count), titled.setting)
        assert isinstance(description, Group)
        return self._group(description, settings)

    def _group(self, group: Group, widths: Phrase) -> Titled:
        """Give what a group repeats, or else list its parts, or if those are too many sum them up."""
        if repeated := self._repeated(group.repeats):
            return Titled(repeated)
        listed = self._listed(group.parts)
        if listed.is_complete:
            return Titled(listed, widths)
        if not group.form:
            return Titled(listed, Phrase(f"{group.size:,} operations"))
        summary = [widths.text] if widths.text else []
        if group.main_layer:
            layer, count = group.main_layer
            is_function = isinstance(layer, Operation) and not (self._uses_node_names and layer.word.node)
            summary.insert(0, f"{count} {self.of(layer).title.text}{'s' if is_function else ''}")
        return Titled(
            Phrase(_FORMS[group.form]), Phrase(", ".join(summary)), is_generic=group.form != "residual"
        )

    def _repeated(self, repeats: Sequence[RepeatedBlock]) -> Phrase | None:
        """Give the first of the repeats that there is room to name, as in "Bottleneck x4"."""
        for block, count in repeats:
            if isinstance(block, str):
                return Phrase(truncated(block, TITLE_CHARS)).times(count)
            if (listed := self._listed(block)).is_complete:
                return listed._replace(text=truncated(f"({listed.text})", TITLE_CHARS)).times(count)
        return None

    def _operations(self, words: Sequence[Word], room: int) -> Phrase:
        """Give each operation once. Arithmetic is the first to go if they are too many."""
        is_arithmetic = {
            self.word(word): word.function in _ARITHMETIC and not (self._uses_node_names and word.node)
            for word in words
        }
        shown = list(is_arithmetic)
        if len(shown) == 1:
            return Phrase(shown[0]).times(len(words))
        for text in sorted(shown, key=is_arithmetic.__getitem__)[:0:-1]:
            if len(", ".join(shown)) > room:
                shown.remove(text)
        is_complete = len(shown) == len(is_arithmetic)
        return Phrase(
            ", ".join(shown if is_complete else [*shown, "…"]), is_list=True, is_complete=is_complete
        )

    def _listed(self, parts: Iterable[Description]) -> Phrase:
        listed = None
        for title, run in groupby(self.of(part).title for part in parts):
            item = title if (count := len(list(run))) == 1 else title.times(count)
            if listed is None:
                listed = item._replace(text=truncated(item.text, TITLE_CHARS))
            elif len(listed.text) + len(item.text) + 2 > LIST_CHARS:
                return listed._replace(text=f"{listed.text}, …", is_list=True, is_complete=False)
            else:
                listed = Phrase(
                    f"{listed.text}, {item.text}", True, listed.has_count or item.has_count, item.is_complete
                )
        return listed or Phrase()

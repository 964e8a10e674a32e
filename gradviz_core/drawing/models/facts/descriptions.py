"""What a span is: its class or operation, its main settings, and what it repeats."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple

from msgspec import Struct

from ...folding.layer_kinds import LayerKind, kind_of_class, kind_of_operation
from ...folding.spans import Span, has_modules
from ..folding.units import ModelUnits, Unit
from .settings import LayerSettings, Widths, settings_of, widths_of

_NAMELESS = ("", "Sequential")


class Word(NamedTuple):
    """The two names of an operation."""

    function: str
    node: str  # empty if it made none


class Description(Struct, frozen=True, kw_only=True):
    kind: LayerKind = ""
    is_layer: bool = True  # it holds no modules
    settings: LayerSettings = LayerSettings()
    variables: tuple[str, ...] = ()  # that it is to go by


class Parts:
    """The descriptions of the spans in a row, each made when it is reached.

    A title has room for only a few.
    """

    def __init__(self, row: Sequence[Span], describe: Callable[[Span], Description]) -> None:
        self._row, self._describe = row, describe

    def __iter__(self) -> Iterator[Description]:
        return map(self._describe, self._row)


class RepeatedBlock(NamedTuple):
    """Like blocks that make up much of a span, however deep they lie."""

    block: str | Parts  # their class, or what is in one that has none of its own
    blocks: int


class Operation(Description, frozen=True):
    word: Word


class Assignment(Description, frozen=True):
    words: Sequence[Word]


class Function(Description, frozen=True):
    name: str


class NamedModule(Description, frozen=True):
    class_name: str
    repeats: Sequence[RepeatedBlock] = ()  # the most telling first


class Series(Description, frozen=True):
    step: Description
    count: int


class Group(Description, frozen=True):
    """Several things with no name of their own: a Sequential, a step, or a part of a long row."""

    form: Literal["", "Sequential", "module", "residual"]
    parts: Parts
    size: int  # in operations
    repeats: Sequence[RepeatedBlock]
    main_layer: tuple[Description, int] | None  # the one that it has most often, if more than once


class Describer:
    def __init__(self, units: ModelUnits) -> None:
        self._units = units
        self.of = cache(self._of)  # or each level of nested containers would double the time

    def word(self, unit: Unit) -> Word:
        return Word(unit.name, "" if unit.face is None else self._units.graph.nodes[unit.face].name)

    def _of(self, span: Span) -> Description:
        units, row = self._units, span.children
        if span.kind == "unit":
            return self._operation(span)
        if span.is_series:
            step = self.of(row[-1])
            is_layer = step.is_layer and row[-1].size == 1
            return Series(step, len(row), kind=step.kind, is_layer=is_layer, settings=step.settings)
        if span.kind == "function" and span.call is not None:
            name = units.forward.functions[span.call].name.rpartition(".")[2]
            return Function(name, is_layer=not has_modules(span))
        if units.class_of(span) not in _NAMELESS:
            return self._block(span) if has_modules(span) else self._layer(span)
        if len(row) == 1:
            return self.of(row[0])
        if span.kind == "statement":
            words = [self.word(units.sequence[child.start]) for child in row]
            return Assignment(words, variables=units.sequence[row[-1].start].variables)
        return self._group(span)

    def _part(self, span: Span) -> Description:
        """Give a description for a list of contents, where an operation never goes by its variable."""
        if span.kind == "unit":
            return Operation(self.word(self._units.sequence[span.start]))
        return self.of(span)

    def _operation(self, span: Span) -> Operation:
        unit = self._units.sequence[span.start]
        if kind := kind_of_operation(unit.name):
            return Operation(self.word(unit), kind=kind, settings=self._settings(span, kind))
        return Operation(self.word(unit), variables=unit.variables)

    def _layer(self, span: Span) -> NamedModule:
        kind = self._kind(span)
        settings = self._heads(span) if kind == "attention" else self._settings(span, kind)
        return NamedModule(self._units.class_of(span), kind=kind, settings=settings)

    def _block(self, span: Span) -> NamedModule:
        class_name, recorded = self._units.class_of(span), self._recorded(span)
        kind = kind_of_class(class_name)

        def block(
            kind: LayerKind, settings: LayerSettings, repeats: Sequence[RepeatedBlock] = ()
        ) -> NamedModule:
            return NamedModule(class_name, repeats, kind=kind, is_layer=False, settings=settings)

        if kind == "attention":
            if not self._repeats(span):
                return block(kind, self._heads(span))
            kind = ""  # a stage with attention among its blocks
        if kind and (settings := settings_of(kind, "", recorded)):
            return block(kind, settings)
        if experts := recorded.get("num_experts"):
            return block(kind, LayerSettings(experts=experts))
        layers = list(map(self.of, span.children)) if len(span.children) <= 3 else []
        main = [layer for layer in layers if layer.kind in ("conv", "linear")]
        if len(main) == 1 and all(layer.kind and layer.is_layer for layer in layers):
            return block(main[0].kind, main[0].settings)  # with its norm and activation
        return block(kind, LayerSettings(widths=self._widths(span)), self._repeats(span))

    def _group(self, span: Span) -> Group:
        row = span.children
        form: Literal["", "Sequential", "module", "residual"] = ""
        if span.kind == "module":
            form = "Sequential" if self._units.class_of(span) else "module"
        elif span.kind != "piece" and any(child.is_sum and len(child.inputs) > 1 for child in row[-2:]):
            form = "residual"
        main_layer = self._main_layer(row) if form else None
        settings = LayerSettings(widths=self._widths(span))
        parts = Parts(row, self._part)
        return Group(
            form, parts, span.size, self._repeats(span), main_layer, is_layer=False, settings=settings
        )

    def _main_layer(self, row: Sequence[Span]) -> tuple[Description, int] | None:
        layers = [layer for layer in map(self.of, row) if layer.kind in ("conv", "linear") and layer.is_layer]
        keys = list(map(_likeness, layers))
        for key, count in Counter(keys).most_common(1):
            if count > 1:
                return layers[keys.index(key)], count
        return None

    def _recorded(self, span: Span) -> dict[str, str]:
        return dict(self._units.setup_of(self._units.module_of(span)).settings)

    def _settings(self, span: Span, kind: LayerKind) -> LayerSettings:
        units, recorded = self._units, self._recorded(span)
        weights = []
        if not widths_of(recorded):
            for unit in units.within(span):
                if kind_of_operation(unit.name) == kind:
                    weights = [units.weights[number].shape for number in unit.weights]
                    if unit.name == "addmm":  # which takes its weight the other way round
                        weights = [shape and shape[::-1] for shape in weights]
                    break
        return settings_of(kind, units.class_of(span), recorded, weights)

    def _kind(self, span: Span) -> LayerKind:
        """Give a layer's kind by what it runs, since a class called Conv1D may well be a linear one."""
        shown = self._units.shown_within(span)
        kinds = [kind for unit in shown if (kind := kind_of_operation(unit.name))]
        by_class = kind_of_class(self._units.class_of(span))
        if by_class == "attention" or len(kinds) != 1:
            return by_class
        if kinds[0] == "activation" and len(shown) > 1 and self._units.weights_used(span):
            return by_class
        return kinds[0]

    def _heads(self, span: Span) -> LayerSettings:
        """Give an attention's heads: from its settings, from one inside it, or from the shape of its
        result.
        """
        if settings := settings_of("attention", "", self._recorded(span)):
            return settings
        for child in span.children:
            if kind_of_class(self._units.class_of(child)) == "attention" and (settings := self._heads(child)):
                return settings
        for unit in self._units.within(span):
            if unit.name == "scaled_dot_product_attention" and unit.shape and len(unit.shape) == 4:
                return LayerSettings(heads=str(unit.shape[1]))
        return LayerSettings()

    def _repeats(self, span: Span) -> list[RepeatedBlock]:
        """Give the blocks of a list that make up over a third of a span, and then those of its main part."""
        units = self._units
        if units.class_of(span) not in _NAMELESS and not has_modules(span):
            return []
        alike: dict[Hashable, list[Span]] = {}
        for block in filter(self._is_block_in_list, _blocks(span)):
            class_name = units.class_of(block)
            key = (
                tuple(map(_likeness, map(self._part, block.children)))
                if class_name in _NAMELESS
                else class_name
            )
            alike.setdefault(key, []).append(block)
        repeats: list[RepeatedBlock] = []
        for blocks in sorted(alike.values(), key=_total_size, reverse=True):
            if len(blocks) > 1 and 3 * _total_size(blocks) > span.size:
                if (class_name := units.class_of(blocks[0])) not in _NAMELESS:
                    return [*repeats, RepeatedBlock(class_name, len(blocks))]
                repeats.append(RepeatedBlock(Parts(blocks[0].children, self._part), len(blocks)))
        largest = max(span.children, key=lambda child: child.size)
        return (
            repeats + self._repeats(largest) if largest.children and 2 * largest.size > span.size else repeats
        )

    def _is_block_in_list(self, span: Span) -> bool:
        call = self._units.module_of(span)
        is_in_list = call is not None and bool(call.kind) and call.name.rpartition(".")[2].isdigit()
        return is_in_list and span.size > 1 and has_modules(span)

    def _widths(self, span: Span) -> Widths | None:
        """Give the widths into its first layer and out of its last, if it is a plain chain that changes
        them.
        """
        row = span.children
        if any(child.kind not in ("module", "unit") or has_modules(child) for child in row):
            return None
        if not all(any(a.start <= taken.source < a.end for taken in b.inputs) for a, b in pairwise(row)):
            return None
        known = (
            widths_of(self._recorded(child)) or self._settings(child, self._kind(child)).widths
            for child in row
        )
        widths = list(filter(None, known))
        if not widths or any(a[1] != b[0] for a, b in pairwise(widths)) or widths[0][0] == widths[-1][1]:
            return None
        return widths[0][0], widths[-1][1]


def _blocks(span: Span) -> Iterator[Span]:
    """Give what is directly in a span, with the steps of a series in place of the series."""
    for child in span.children:
        if child.is_series:
            yield from (step.children[0] for step in child.children)
        else:
            yield child


def _total_size(spans: Sequence[Span]) -> int:
    return sum(span.size for span in spans)


def _likeness(description: Description) -> Hashable:
    """Give a key that is equal for things that go by one name, whatever their settings."""
    match description:
        case Operation(word=word):
            return description.variables or word.function
        case Assignment(words=words):
            return description.variables or tuple(word.function for word in words)
        case Function(name=name) | NamedModule(class_name=name):
            return name
        case Series(step=step, count=count):
            return _likeness(step), count
    assert isinstance(description, Group)
    return description.form, *map(_likeness, description.parts)

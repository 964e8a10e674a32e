"""What a span is: its class or operation, its main settings, and what it repeats."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ...folding.layer_kinds import LayerKind, kind_of_class, kind_of_operation
from ...folding.naming import without_numbers
from ...folding.spans import Span, has_modules
from ..folding.units import ModelUnits, Unit
from .contents import Order, order_of, parts_of, skip_in
from .settings import LayerSettings, Widths, settings_of, widths_of

_NAMELESS = ("", "Sequential")
_LEAST_SHARE, _LEAST_NAMED_SHARE = 1 / 3, 0.85


class Word(NamedTuple):
    """The two names of an operation."""

    function: str
    node: str  # empty if it made none


class Description(Struct, frozen=True, kw_only=True):
    kind: LayerKind = ""
    is_layer: bool = True  # it holds no modules
    settings: LayerSettings = LayerSettings()
    variables: tuple[str, ...] = ()  # that it is to go by


class Run(NamedTuple):
    """Neighbours that go by one name."""

    part: Description
    parts: int
    order: Order


class Parts:
    """The descriptions of the spans in a row, each made when it is reached.

    A title has room for only a few.
    """

    def __init__(
        self, units: ModelUnits, row: Sequence[Span], describe: Callable[[Span], Description]
    ) -> None:
        self._units, self._row, self._describe = units, row, describe

    def __iter__(self) -> Iterator[Run]:
        for _, group in groupby(self._row, lambda span: _likeness(self._describe(span))):
            spans = list(group)
            yield Run(self._describe(spans[0]), len(spans), order_of(self._units, spans))


class Summary(NamedTuple):
    """Like parts that make up much of a span, however deep they lie, and all else in it that has weights."""

    part: str | Description | Parts  # their class or description, or what is in one that has neither
    parts: int
    order: Order
    # The class or operation of each other part with weights, which is empty where it has none.
    before: Sequence[str] = ()
    among: Sequence[str] = ()
    after: Sequence[str] = ()


class Operation(Description, frozen=True):
    word: Word


class Assignment(Description, frozen=True):
    words: Sequence[Word]
    order: Order


class Function(Description, frozen=True):
    name: str


class NamedModule(Description, frozen=True):
    class_name: str
    repeats: Sequence[Summary] = ()  # the most telling first
    # Of an attention: what it holds of the things that a reader expects around it.
    has_skip: bool = False
    has_norm: bool = False


class Series(Description, frozen=True):
    step: Description
    count: int
    order: Order


class Group(Description, frozen=True):
    """Several things with no name of their own: a Sequential, a step, or a part of a long row."""

    form: Literal["", "Sequential", "module", "residual"]
    parts: Parts
    size: int  # in operations
    repeats: Sequence[Summary]
    main_layer: Summary | None  # the one that it has most often, if more than once


class Describer:
    def __init__(self, units: ModelUnits) -> None:
        self.units = units
        self.of = cache(self._of)  # or each level of nested containers would double the time

    def word(self, unit: Unit) -> Word:
        return Word(unit.name, "" if unit.face is None else self.units.graph.nodes[unit.face].name)

    def _of(self, span: Span) -> Description:
        units, row = self.units, span.children
        if span.kind == "unit":
            return self._operation(span)
        if span.is_series:
            step = self.of(row[-1])
            is_layer = step.is_layer and row[-1].size == 1
            are_same = span.exact and all(self.of(other).settings == step.settings for other in row)
            settings = step.settings if are_same else LayerSettings()
            order: Order = "side by side" if span.kind == "parallel" else "in series"
            return Series(step, len(row), order, kind=step.kind, is_layer=is_layer, settings=settings)
        if span.kind == "function" and span.call is not None:
            name = units.forward.functions[span.call].name.rpartition(".")[2]
            return Function(name, is_layer=not has_modules(span))
        if units.class_of(span) not in _NAMELESS:
            return self._block(span) if has_modules(span) else self._layer(span)
        if len(row) == 1:
            return self.of(row[0])
        if span.kind == "statement":
            words = [self.word(units.sequence[child.start]) for child in row]
            return Assignment(words, order_of(units, row), variables=units.sequence[row[-1].start].variables)
        return self._group(span)

    def _part(self, span: Span) -> Description:
        """Give a description for a list of contents, where an operation never goes by its variable."""
        if span.kind == "unit":
            return Operation(self.word(self.units.sequence[span.start]))
        return self.of(span)

    def _operation(self, span: Span) -> Operation:
        unit = self.units.sequence[span.start]
        if kind := kind_of_operation(unit.name):
            return Operation(self.word(unit), kind=kind, settings=self._settings(span, kind))
        return Operation(self.word(unit), variables=unit.variables)

    def _layer(self, span: Span) -> NamedModule:
        kind = self._kind(span)
        settings = self._heads(span) if kind == "attention" else self._settings(span, kind)
        layer = NamedModule(self.units.class_of(span), kind=kind, settings=settings)
        return self._with_skip(layer, span) if kind == "attention" else layer

    def _with_skip(self, attention: NamedModule, span: Span) -> NamedModule:
        """Give an attention with whether it holds the skip around itself, and a norm at one end of that."""
        if (skip := skip_in(self.units, span)) is None:
            return attention
        ends, inside = (skip.source, skip.user), self.units.shown_within(span)
        norms = (unit for unit in inside if self._is_norm(unit))
        has_norm = any(taken.source in ends for unit in norms for taken in unit.inputs)
        return replace(attention, has_skip=True, has_norm=has_norm)

    def _is_norm(self, unit: Unit) -> bool:
        class_name = "" if unit.call is None else self.units.calls[unit.call].kind
        return "norm" in (kind_of_operation(unit.name), kind_of_class(class_name))

    def _block(self, span: Span) -> NamedModule:
        class_name, recorded = self.units.class_of(span), self._recorded(span)
        kind = kind_of_class(class_name)

        def block(kind: LayerKind, settings: LayerSettings, repeats: Sequence[Summary] = ()) -> NamedModule:
            return NamedModule(class_name, repeats, kind=kind, is_layer=False, settings=settings)

        if kind == "attention":
            if not self._repeats(span):
                return self._with_skip(block(kind, self._heads(span)), span)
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
            form = "Sequential" if self.units.class_of(span) else "module"
        elif span.kind != "piece" and any(child.is_sum and len(child.inputs) > 1 for child in row[-2:]):
            form = "residual"
        main_layer = self._main_layer(span) if form else None
        settings = LayerSettings(widths=self._widths(span))
        parts = Parts(self.units, row, self._part)
        return Group(
            form, parts, span.size, self._repeats(span), main_layer, is_layer=False, settings=settings
        )

    def _main_layer(self, span: Span) -> Summary | None:
        alike: dict[Hashable, list[Span]] = {}
        for part in parts_of(span):
            if (layer := self._part(part) if part.kind != "unit" else self.of(part)).kind in (
                "conv",
                "linear",
            ):
                alike.setdefault(_likeness(layer), []).append(part)
        layers = max(alike.values(), key=len, default=[])
        if len(layers) < 2:
            return None
        return self._summary(self._part(layers[0]), layers, parts_of(span), span)._replace(order="mixed")

    def _recorded(self, span: Span) -> dict[str, str]:
        return dict(self.units.setup_of(self.units.module_of(span)).settings)

    def _settings(self, span: Span, kind: LayerKind) -> LayerSettings:
        units, recorded = self.units, self._recorded(span)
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
        shown = self.units.shown_within(span)
        kinds = [kind for unit in shown if (kind := kind_of_operation(unit.name))]
        by_class = kind_of_class(self.units.class_of(span))
        if by_class == "attention" or len(kinds) != 1:
            return by_class
        if kinds[0] == "activation" and len(shown) > 1 and self.units.weights_used(span):
            return by_class
        return kinds[0]

    def _heads(self, span: Span) -> LayerSettings:
        """Give an attention's heads: from its settings, from one inside it, or from the shape of its
        result.
        """
        if settings := settings_of("attention", "", self._recorded(span)):
            return settings
        for child in span.children:
            if kind_of_class(self.units.class_of(child)) == "attention" and (settings := self._heads(child)):
                return settings
        for unit in self.units.within(span):
            if unit.name == "scaled_dot_product_attention" and unit.shape and len(unit.shape) == 4:
                return LayerSettings(heads=str(unit.shape[1]))
        return LayerSettings()

    def _repeats(self, span: Span, outside: Sequence[Span] = ()) -> list[Summary]:
        """Give the blocks of a list that make up over a third of a span, and then those of its main part.

        ``outside`` are the parts that the box has around the span.
        """
        units, parts = self.units, parts_of(span)
        if units.class_of(span) not in _NAMELESS and not has_modules(span):
            return []
        alike: dict[Hashable, list[Span]] = {}
        for block in (
            part for part in parts if part.size > 1 and has_modules(part) and self._number_of(part)
        ):
            class_name = units.class_of(block)
            key = _likeness(self.of(block)) if class_name in _NAMELESS else class_name
            alike.setdefault((key, without_numbers(self._number_of(block))), []).append(block)
        repeats: list[Summary] = []
        for blocks in sorted(alike.values(), key=_total_size, reverse=True):
            # Names such as "conv1" and "conv2" are those of a list only if there is little else.
            least = _LEAST_SHARE if self._number_of(blocks[0]).isdigit() else _LEAST_NAMED_SHARE
            if len(blocks) > 1 and _total_size(blocks) > least * span.size:
                if (class_name := units.class_of(blocks[0])) not in _NAMELESS:
                    return [*repeats, self._summary(class_name, blocks, [*outside, *parts], span)]
                contents = Parts(units, blocks[0].children, self._part)
                repeats.append(self._summary(contents, blocks, [*outside, *parts], span))
        largest = max(parts, key=lambda part: part.size)
        is_one_of_a_kind = not any(largest in blocks for blocks in alike.values() if len(blocks) > 1)
        if largest.children and 2 * largest.size > span.size and is_one_of_a_kind:
            repeats += self._repeats(largest, [*outside, *(part for part in parts if part is not largest)])
        return repeats

    def _number_of(self, span: Span) -> str:
        """Give a module's own name if that ends in a number, as those in a list do."""
        call = self.units.module_of(span)
        return call.name.rpartition(".")[2] if call and call.kind and call.name[-1:].isdigit() else ""

    def _summary(
        self, part: str | Description | Parts, alike: Sequence[Span], row: Sequence[Span], whole: Span
    ) -> Summary:
        units, counted = self.units, set(alike)
        others = [span for span in row if span not in counted and units.parameters_of(span)]
        held = set[int]().union(*map(units.parameters_of, row))
        before, among, after = list[str](), list[str](), list[str]()
        for span in sorted(others, key=lambda span: span.start):
            core = self._core(span)
            name = units.sequence[core.start].name if core.kind == "unit" else units.class_of(core)
            place = (
                before if span.start < alike[0].start else among if span.start < alike[-1].start else after
            )
            place.append("" if name in _NAMELESS else name)
        if not (units.parameters_of(whole) & units.weights_used(whole)) <= held:  # weights of its own
            among.append("")
        return Summary(part, len(alike), order_of(units, alike), before, among, after)

    def _core(self, span: Span) -> Span:
        """Give what a span is, past any container that holds only that."""
        while len(span.children) == 1 and self.units.class_of(span) in _NAMELESS:
            span = span.children[0]
        return span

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


def _total_size(spans: Sequence[Span]) -> int:
    return sum(span.size for span in spans)


def _likeness(description: Description) -> Hashable:
    """Give a key that is equal for things that go by one name, whatever their settings."""
    match description:
        case Operation(word=word):
            return description.variables or word.function
        case Assignment(words=words, order=order):
            return description.variables or (order, *(word.function for word in words))
        case Function(name=name) | NamedModule(class_name=name):
            return name
        case Series(step=step, count=count, order=order):
            return _likeness(step), count, order
    assert isinstance(description, Group)
    return description.form, *((_likeness(run.part), run.parts, run.order) for run in description.parts)

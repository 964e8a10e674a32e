"""What a span is called: its class or operation, its main settings, and what it repeats."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import groupby, pairwise
from typing import NamedTuple

from ....config.options import Options
from ....graph.model import ForwardPass
from ...folding.layer_kinds import LayerKind, kind_of_class, kind_of_operation
from ...folding.spans import Span, has_modules
from ...scene.parts import truncated
from ...scene.wording import TIMES
from ..folding.units import ModelUnits, Unit
from .settings import ARROW, from_weights, settings_text, widths_of

_LIST_CHARS, _TITLE_CHARS = 30, 36
_NAMELESS = ("", "Sequential")
_ARITHMETIC = ("add", "sub", "mul", "div", "neg", "pow", "broadcast_tensors")
_OPERATIONS = {"getitem": "index", "setitem": "assign"}


class Described(NamedTuple):
    title: str
    setting: str = ""
    kind: LayerKind = ""
    is_layer: bool = True  # it holds no modules


class Headings:
    def __init__(self, units: ModelUnits, options: Options) -> None:
        self._units, self._backward = units, options.labels == "backward"
        self._forward = units.graph.forward or ForwardPass()
        self.of = cache(self._of)  # or each level of nested containers would double the time

    def variable(self, position: int) -> str:
        return ", ".join(self._units.sequence[position].variables)

    def class_of(self, span: Span) -> str:
        return self._units.calls[span.call].kind if span.kind == "module" and span.call is not None else ""

    def settings(self, span: Span) -> dict[str, str]:
        module = (
            self._units.calls[span.call].module if span.kind == "module" and span.call is not None else None
        )
        return {} if module is None else dict(self._forward.modules[module].settings)

    def _of(self, span: Span) -> Described:
        row = span.children
        if span.kind == "unit":
            return self._operation(span)
        if span.is_series:
            step = self.of(row[-1])
            return step._replace(
                title=f"{step.title} {TIMES}{len(row)}", is_layer=step.is_layer and row[-1].size == 1
            )
        if span.kind == "function" and span.call is not None:
            name = self._forward.functions[span.call].name.rpartition(".")[2]
            return Described(truncated(name, _TITLE_CHARS), is_layer=not has_modules(span))
        if self.class_of(span) not in _NAMELESS:
            return self._block(span) if has_modules(span) else self._layer(span)
        if len(row) == 1:
            return self.of(row[0])
        if span.kind == "statement":
            variable = truncated(self.variable(row[-1].start), _TITLE_CHARS)
            listed = self._operations(row, _LIST_CHARS - min(len(variable), 8) - 4)
            return Described(variable, listed) if variable else Described(listed)
        if repeated := self._repeated(span):
            return Described(repeated, is_layer=False)
        if not (listed := self._listed(row)).endswith("…"):
            return Described(listed, self._widths(span), is_layer=False)
        is_module = span.kind == "module"
        is_residual = any(child.is_sum and len(child.inputs) > 1 for child in row[-2:])
        title = self.class_of(span) or (
            "module" if is_module else "residual block" if is_residual and span.kind != "piece" else ""
        )
        if not title:
            return Described(listed, f"{span.size:,} operations", is_layer=False)
        layers = Counter(
            one.title for one in map(self.of, row) if one.kind in ("conv", "linear") and one.is_layer
        )
        main = [f"{count} {name}{'s' * name.islower()}" for name, count in layers.most_common(1) if count > 1]
        return Described(title, ", ".join(filter(None, [*main, self._widths(span)])), is_layer=False)

    def word(self, unit: Unit) -> str:
        if self._backward and unit.face is not None:
            return self._units.graph.nodes[unit.face].name
        return _OPERATIONS.get(unit.name, unit.name)

    def _operation(self, span: Span) -> Described:
        unit = self._units.sequence[span.start]
        kind, variable = kind_of_operation(unit.name), self.variable(span.start)
        if variable and not kind:
            return Described(truncated(variable, _TITLE_CHARS), self.word(unit))
        return Described(self.word(unit), settings_text(kind, "", self._known(span, kind)), kind)

    def _known(self, span: Span, kind: LayerKind) -> dict[str, str]:
        if widths_of(settings := self.settings(span)):
            return settings
        unit = next((u for u in self._units.within(span) if kind_of_operation(u.name) == kind), None)
        shapes = [self._units.weights[weight].shape for weight in unit.weights] if unit else []
        # addmm() takes its weight the other way round.
        turned = [shape and shape[::-1] for shape in shapes] if unit and unit.name == "addmm" else shapes
        return from_weights(kind, turned) | settings

    def _kind(self, span: Span) -> LayerKind:
        """By what a layer runs, since a class called Conv1D may well be a linear one."""
        shown = [unit for unit in self._units.within(span) if not unit.left_out]
        kinds = Counter(filter(None, (kind_of_operation(unit.name) for unit in shown)))
        by_class = kind_of_class(self.class_of(span))
        if by_class == "attention" or kinds.total() != 1:
            return by_class
        (kind,) = kinds
        return (
            kind
            if kind != "activation" or not self._units.weights_used(span) or len(shown) == 1
            else by_class
        )

    def _layer(self, span: Span) -> Described:
        kind, name = self._kind(span), self.class_of(span)
        setting = settings_text(kind, name, self._known(span, kind))
        return Described(
            truncated(name, _TITLE_CHARS), setting or (self._heads(span) if kind == "attention" else ""), kind
        )

    def _block(self, span: Span) -> Described:
        name, row = truncated(self.class_of(span), _TITLE_CHARS), span.children
        kind = kind_of_class(self.class_of(span))
        if kind == "attention" and self._repeated(span):  # a stage with attention among its blocks
            kind = ""
        if kind == "attention":
            return Described(name, self._heads(span), kind, False)
        if kind and (setting := settings_text(kind, "", self.settings(span))):
            return Described(name, setting, kind, False)
        if experts := self.settings(span).get("num_experts"):
            return Described(name, f"{experts} experts", kind, False)
        layers = [self.of(child) for child in row] if len(row) <= 3 else []
        main = [one for one in layers if one.kind in ("conv", "linear")]
        if len(main) == 1 and all(
            one.kind and one.is_layer for one in layers
        ):  # with its norm and activation
            return Described(name, main[0].setting, main[0].kind, False)
        return Described(name, self._repeated(span) or self._widths(span), kind, False)

    def _heads(self, span: Span) -> str:
        if said := settings_text("attention", "", self.settings(span)):
            return said
        inner = (
            self._heads(child)
            for child in span.children
            if kind_of_class(self.class_of(child)) == "attention"
        )
        shapes = (u.shape for u in self._units.within(span) if u.name == "scaled_dot_product_attention")
        counted = (
            settings_text("attention", "", {"heads": str(one[1])}) for one in shapes if one and len(one) == 4
        )
        return next(filter(None, inner), "") or next(counted, "")

    def _is_in_list(self, span: Span) -> bool:
        return span.call is not None and self._units.calls[span.call].name.rpartition(".")[2].isdigit()

    def _operations(self, row: list[Span], most: int) -> str:
        """Each once. Arithmetic is the first to go if they are too many."""
        words = list(dict.fromkeys(self.word(self._units.sequence[span.start]) for span in row))
        if len(words) == 1:
            return f"{words[0]} {TIMES}{len(row)}"
        shown = list(words)
        for word in sorted(words, key=lambda word: word in _ARITHMETIC)[:0:-1]:
            if len(", ".join(shown)) > most:
                shown.remove(word)
        return ", ".join(shown) + (", …" if shown != words else "")

    def _repeated(self, span: Span) -> str:
        """As in "Bottleneck x4": the blocks that make up most of it, however deep they lie."""
        if self.class_of(span) not in _NAMELESS and not has_modules(span):
            return ""
        counts, sizes = Counter[str](), Counter[str]()
        for child in span.children:
            for block in [step.children[0] for step in child.children] if child.is_series else [child]:
                if (
                    block.size > 1
                    and (name := self.class_of(block))
                    and has_modules(block)
                    and self._is_in_list(block)
                ):
                    name = name if name not in _NAMELESS else f"({self._listed(block.children)})"
                    counts[name] += 1
                    sizes[name] += block.size
        if repeated := [name for name in counts if counts[name] > 1 and not name.endswith("…)")]:
            name = max(repeated, key=sizes.__getitem__)
            if 3 * sizes[name] > span.size:
                return f"{truncated(name, _TITLE_CHARS)} {TIMES}{counts[name]}"
        largest = max(span.children, key=lambda child: child.size)
        return self._repeated(largest) if largest.children and 2 * largest.size > span.size else ""

    def _widths(self, span: Span) -> str:
        """Those of its first and last layers, if it is a plain line of layers that widens or narrows."""
        layers = [child for child in span.children if child.kind in ("module", "unit")]
        found = [widths_of(self._known(one, self._kind(one))) for one in layers if not has_modules(one)]
        widths = list(filter(None, found))
        is_line = len(found) == len(span.children) and all(
            any(a.start <= one.source < a.end for one in b.inputs) for a, b in pairwise(span.children)
        )
        is_line &= all(a[1] == b[0] for a, b in pairwise(widths))
        ends = (widths[0][0], widths[-1][1]) if widths and is_line else ()
        return ARROW.join(ends) if len(set(ends)) == 2 else ""

    def _listed(self, row: Iterable[Span]) -> str:
        names = (
            self.word(self._units.sequence[one.start]) if one.kind == "unit" else self.of(one).title
            for one in row
        )
        text = ""
        for name, run in groupby(names):
            word = name if (count := len(list(run))) == 1 else f"{name} {TIMES}{count}"
            if text and len(text) + len(word) + 2 > _LIST_CHARS:
                return f"{text}, …"
            text += f", {word}" if text else truncated(word, _TITLE_CHARS)
        return text

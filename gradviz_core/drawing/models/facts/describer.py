"""From a span to its description."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Literal

from msgspec.structs import replace

from ...folding.layer_kinds import LayerKind, kind_of_operation
from ...folding.naming import without_numbers
from ...folding.spans import Span, has_modules, only_part
from ..folding.origins import Origins
from ..folding.traits import core_of, kind_by_class
from ..folding.units import ModelUnits, Unit
from ..folding.worded import of_span, of_unit
from .attention import Attentions
from .contents import Order, losses_in, order_of
from .descriptions import (
    NAMELESS,
    Assignment,
    Description,
    Function,
    Group,
    NamedModule,
    Operation,
    Parts,
    Series,
    Tally,
    Word,
)
from .formulas import Formulas
from .layers import (
    attention_settings,
    chain_widths,
    fills_by_parts,
    gives_width,
    kinds_in_name,
    layer_kind,
    layer_settings,
    parts_of_split,
    recorded_of,
    router_scoring,
    router_top,
    scale_of,
    sizes_of_parts,
    title_layers,
    unsaid_layers,
    with_skip,
)
from .settings import LayerSettings, common_settings, settings_of
from .siblings import Siblings
from .tallies import Tallies
from .terms import OPERATORS

_LARGEST_LAYER = 16  # operations
_WITH_NORM = {"norm", "activation"}
_AROUND_LAYER = ("pad", "getitem", "interpolate")
_OTHER_LAYERS = ("attention", "recurrent", "embedding")


class Describer:
    def __init__(self, units: ModelUnits) -> None:
        self.units, self._names = units, units.words.names
        self.of = cache(self._with_title)  # or each level of nested containers would double the time
        self.of_all = cache(self._of_all)  # since the candidates for a picture share most of their boxes
        self._tallies = Tallies(units, self._part)
        self.siblings = Siblings(units)
        self._call_counts = Counter(call.name for call in units.calls)
        self._origins = origins = Origins(units)
        self._formulas, self._attentions = Formulas(units, origins), Attentions(units, origins)

    def word(self, unit: Unit) -> Word:
        node = "" if unit.face is None else self.units.graph.nodes[unit.face].name
        given = of_unit(self.units, self._names, unit)
        return Word(unit.name, node, given.text if given else "")

    def _of_all(self, shown: Span, instances: tuple[Span, ...]) -> Description:
        """Give a span's description, without the settings in which instances of its size differ from it."""
        description, core = self.of(shown), only_part(shown)
        settings = description.settings
        for other in map(only_part, instances) if settings else ():
            if (other.build or other.token) == (core.build or core.token):
                settings = common_settings(settings, self.of(other).settings)
        # Statements that are merely alike don't go by the variable of one of them.
        others = (self.of(other).variables for other in instances) if description.variables else ()
        if len({without_numbers(" ".join(own)) for own in others if own}) > 1:
            description = replace(description, variables=())
        roles = self._attentions.roles(core) if description.kind == "attention" else {}
        return replace(
            description, settings=settings, formula=self._formulas.of(shown, instances), roles=roles
        )

    def _with_title(self, span: Span) -> Description:
        description = self._of(span)
        if span.group is not None:
            return replace(description, given=self.units.words.groups[span.group].title)
        given = of_span(self.units, self._names, span)
        return replace(description, given=given) if given else description

    def _of(self, span: Span) -> Description:
        units, row = self.units, span.children
        if span.kind == "unit":
            return self._operation(span)
        if span.is_series:
            whole = row[-2] if row[-1].is_trimmed else row[-1]
            step = self.of(whole)
            is_layer = step.is_layer and whole.size == 1
            are_same = span.exact and all(self.of(other).settings == step.settings for other in row)
            settings = step.settings if are_same else LayerSettings()
            order: Order = "side by side" if span.kind == "parallel" else "in series"
            return Series(step, len(row), order, kind=step.kind, is_layer=is_layer, settings=settings)
        if span.kind == "function":
            function = Function(units.function_of(span), is_layer=not has_modules(span))
            if function.is_layer and len(self._attentions.within(span)) == 1:
                return replace(function, kind="attention", settings=self._heads(span))
            function = replace(function, losses=losses_in(units, span))
            if function.is_layer and function.name.isalpha() and not units.weights_used(span):
                words = [self.word(unit) for unit in units.shown_within(span) if unit.name not in OPERATORS]
                return replace(function, words=words)
            return function
        if units.class_of(span) not in NAMELESS:
            return self._block(span) if has_modules(span) else self._layer(span)
        if len(row) == 1:
            return self.of(row[0])
        if span.kind == "statement":
            words = [self.word(units.sequence[child.start]) for child in row]
            if any(word.function == "copy" for word in words):  # Its slices only say where to.
                words = [word for word in words if word.function != "getitem"]
                if fills_by_parts(units, span):
                    return Operation(Word("cat", ""))
            return Assignment(words, order_of(units, row), variables=units.sequence[row[-1].start].variables)
        return self._group(span)

    def _part(self, span: Span) -> Description:
        """Give a description for a list of contents, where an operation never goes by its variable."""
        if span.kind == "unit":
            unit = self.units.sequence[span.start]
            return Operation(self.word(unit), kind=kind_of_operation(unit.name))
        return self.of(span)

    def _operation(self, span: Span) -> Operation:
        unit = self.units.sequence[span.start]
        if kind := kind_of_operation(unit.name):
            settings = self._heads(span) if kind == "attention" else layer_settings(self.units, span, kind)
            return Operation(self.word(unit), kind=kind, settings=settings)
        parts = parts_of_split(self.units, unit, self._origins.results(unit))
        # After a reshape into heads, they would not add up to the width of the layer before.
        is_as_given = parts and not unit.inputs[0].before
        sizes = sizes_of_parts(self.units, self._origins.results(unit)) if is_as_given else ()
        settings = LayerSettings(parts=parts, part_sizes=sizes, scale=scale_of(unit))
        return Operation(self.word(unit), variables=unit.variables, settings=settings)

    def _heads(self, span: Span) -> LayerSettings:
        return attention_settings(self.units, span, self._attentions.within(span))

    def _layer(self, span: Span) -> NamedModule:
        kind = layer_kind(self.units, span)
        settings = self._heads(span) if kind == "attention" else layer_settings(self.units, span, kind)
        if top := router_top(self.units, span):
            kind, settings = "", LayerSettings(top=top, scoring=router_scoring(self.units, span))
        layer = NamedModule(self.units.class_of(span), kind=kind, settings=settings)
        if kind == "norm" and kinds_in_name(layer.class_name) - {kind}:
            return self._with_layers(layer, span)
        return with_skip(self.units, layer, span) if kind == "attention" else layer

    def _block(self, span: Span) -> NamedModule:
        class_name, recorded = self.units.class_of(span), recorded_of(self.units, span)
        kind = kind_by_class(self.units, span)

        def block(kind: LayerKind, settings: LayerSettings, repeats: Sequence[Tally] = ()) -> NamedModule:
            return NamedModule(class_name, repeats, kind=kind, is_layer=False, settings=settings)

        if kind == "attention":
            if not self._tallies.blocks(span):
                return with_skip(self.units, block(kind, self._heads(span)), span)
            kind = ""  # a stage with attention among its blocks
        if kind and (settings := settings_of(kind, class_name, recorded)):
            # With several heads, the width that a layer was set up with may be that of one.
            settings = replace(settings, heads=settings_of("attention", "", recorded).heads)
            if settings.heads and settings.widths and not gives_width(self.units, span, settings.widths[1]):
                settings = replace(settings, widths=None)
            return block(kind, settings)
        if top := router_top(self.units, span):
            return block("", LayerSettings(top=top, scoring=router_scoring(self.units, span)))
        if experts := recorded.get("num_experts"):
            return block(kind, LayerSettings(experts=experts))
        if main := self._main_layer(span):
            inner = core_of(span)
            if inner is not span and self.siblings.is_beside_longer(span):
                layers, name = self.of(inner).title_layers, self.units.class_of(inner)
                only = Tally(name, 1, "in series", title_layers=layers, is_all=True)
                return block("", LayerSettings(), [only])
            return self._with_layers(block(main.kind, main.settings), span)
        kinds = {kind_of_operation(unit.name) for unit in self.units.shown_within(span)}
        if kind == "norm" and "activation" in kinds_in_name(class_name):  # Its arithmetic is the norm.
            kinds = {own or kind for own in kinds}
        if {"norm"} <= kinds <= _WITH_NORM:
            return self._with_layers(NamedModule(class_name, kind="norm"), span)
        if span.size == 1 and kinds == {"activation"}:  # whose class may promise a norm too
            return self._with_layers(NamedModule(class_name, kind="activation"), span)
        return block(kind, LayerSettings(widths=chain_widths(self.units, span)), self._tallies.blocks(span))

    def _with_layers(self, module: NamedModule, span: Span) -> NamedModule:
        units = self.units
        return replace(module, layers=unsaid_layers(units, span), title_layers=title_layers(units, span))

    def _main_layer(self, span: Span) -> Description | None:
        """Give the one convolution or linear layer among pads, norms, pools and activations."""
        if span.size > _LARGEST_LAYER:
            return None
        main, parts = [], list(span.children)
        for part in parts:
            description = self.of(part)
            if description.kind in ("conv", "linear"):
                main.append(description)
            elif part.kind == "unit":
                if not description.kind and self.units.sequence[part.start].name not in _AROUND_LAYER:
                    return None
            elif description.kind not in ("norm", "activation", "pool") or has_modules(part):
                parts += part.children
        if len(main) != 1 or any(self.of(part).kind in _OTHER_LAYERS for part in parts):
            return None
        if any(self.of(part).settings.output for part in parts):  # Its layer's settings would hide that size.
            return None
        widths = main[0].settings.widths
        return main[0] if not widths or gives_width(self.units, span, widths[1]) else None

    def _runs_again(self, span: Span) -> bool:
        """Say whether a span is a module with weights that has other calls, as in a recurrence."""
        call = self.units.module_of(span)
        return bool(call and call.name and call.parameters and self._call_counts[call.name] > 1)

    def _group(self, span: Span) -> Group:
        row = span.children
        form: Literal["", "Sequential", "module", "residual", "step"] = ""
        if span.kind == "module":
            form = "Sequential" if self.units.class_of(span) else "module"
        elif span.kind == "step" and any(map(self._runs_again, row)):
            form = "step"
        elif span.kind != "piece" and any(child.is_sum and len(child.inputs) > 1 for child in row[-2:]):
            form = "residual"
        main_layer = self._tallies.main_layer(span) if form else None
        main = self._main_layer(span) if span.kind == "module" else None
        settings = main.settings if main else LayerSettings(widths=chain_widths(self.units, span))
        parts = Parts(self.units, row, self._part)
        group = Group(
            form, parts, span.size, self._tallies.blocks(span), main_layer, is_layer=False, settings=settings
        )
        if main and main.kind == "conv" and (layers := title_layers(self.units, span)):
            return replace(group, kind="conv", title_layers=layers)
        return group

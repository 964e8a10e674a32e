"""What kind of layer a span is, and its settings, from its module or from what it ran."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from msgspec.structs import replace

from ...facts.graph_index import numel
from ...folding.layer_kinds import LayerKind, is_resize, kind_of_class, kind_of_operation
from ...folding.spans import Span, has_modules
from ..folding.traits import kind_by_class, skip_in
from ..folding.units import ModelUnits, Unit
from .attention import Attention
from .descriptions import NAMELESS, NamedModule
from .settings import LayerSettings, Widths, settings_of, widths_of

_MOST_IN_TITLE, _MOST_UNSAID = 4, 5
_MOST_PARTS = 4
_MAIN = {"conv", "linear"}
# How a class's name says that it has such a layer.
_SAID: dict[LayerKind, str] = {
    "norm": r"Norm|B[Nn]|GN|LN",
    "activation": r"Act|LU",
    "pool": r"Pool",
}
# The words of a class that says only which kinds of layer it may have.
_OF_LAYERS = re.compile(
    r"(Basic|Conv(olution)?|Batch|Norm|B[Nn]|GN|Act(ivation)?|Re(LU|lu)|Module|[123][dD]|([0-9])x\5)+"
)


def kinds_in_name(class_name: str) -> set[LayerKind]:
    """Give the kinds of layer that a class says it has around its main one."""
    return {kind for kind, pattern in _SAID.items() if re.search(pattern, class_name)}


def layer_name(units: ModelUnits, unit: Unit) -> str:
    """Give the class that ran an operation, if that says just what it is, and else the operation."""
    kind, class_name = kind_of_operation(unit.name), "" if unit.call is None else units.calls[unit.call].kind
    if kind and kind_of_class(class_name) == kind and not (kind == "norm" and "Act" in class_name):
        return class_name.removeprefix("Parametrized")
    return _as_class(unit.name) if kind in ("norm", "activation") else unit.name


def _as_class(function: str) -> str:
    """Spell a function as its class is spelled, as in "LeakyReLU", so that a list has one style."""
    name = re.sub("^([a-z]{1,2})lu$", lambda found: found[0].upper(), function)
    name = "".join(word[:1].upper() + word[1:] for word in name.split("_"))
    return re.sub("(?i)relu", "ReLU", name).replace("SILU", "SiLU")


def _layer_units(units: ModelUnits, span: Span) -> list[Unit]:
    shown = (unit for unit in units.shown_within(span) if not unit.name.endswith("weight_norm"))
    return [unit for unit in shown if kind_of_operation(unit.name) or unit.name == "interpolate"]


def title_layers(units: ModelUnits, span: Span) -> list[str]:
    """Give the layers of a small module that has no class, or one such as Conv2dNormActivation."""
    own, layers = units.class_of(span), _layer_units(units, span)
    is_all = len(layers) == sum(unit.name != "pad" for unit in units.shown_within(span))
    # The convolution's kernel would pass for that of a pool.
    if any(kind_of_operation(unit.name) == "pool" for unit in layers):
        return []
    if not is_all or len(layers) > _MOST_IN_TITLE or not (own in NAMELESS or _OF_LAYERS.fullmatch(own)):
        return []
    return ["Upsample" if scale_of(unit) else layer_name(units, unit) for unit in layers]


def unsaid_layers(units: ModelUnits, span: Span) -> list[str]:
    """Give the layers that a small module runs, unless its class says just those, as ConvBnReLU does.

    A ConvNormAct may have no activation at all, and only a ReLU goes without saying.
    """
    own, names, kinds, is_said = units.class_of(span), [], set[LayerKind](), True
    for unit in _layer_units(units, span):
        if unit.name == "interpolate":
            names.append(f"{unit.name} by {scale}" if (scale := scale_of(unit)) else unit.name)
            is_said &= "Up" in own
        else:
            names.append(layer_name(units, unit))
            kinds.add(kind := kind_of_operation(unit.name))
            is_said &= "transpose" not in unit.name or "Transpose" in own
            is_said &= kind != "activation" or unit.name == "relu" or unit.name in own.lower()
    if kind_of_class(own) == "norm" and "norm" not in kinds:  # It is written out as arithmetic.
        names.insert(0, own.partition("Act")[0])
    is_said &= kinds_in_name(own) == kinds & _SAID.keys()
    return [] if is_said or len(names) > _MOST_UNSAID or own in names else names


def layer_kind(units: ModelUnits, span: Span) -> LayerKind:
    """Give a layer's kind by what it runs, since a class called Conv1D may well be a linear one."""
    shown = units.shown_within(span)
    kinds = [kind for unit in shown if (kind := kind_of_operation(unit.name))]
    by_class = kind_by_class(units, span)
    if by_class == "attention" or len(kinds) != 1:
        return by_class
    if kinds[0] == "activation" and len(shown) > 1 and units.weights_used(span):
        return by_class
    return kinds[0]


def recorded_of(units: ModelUnits, span: Span) -> dict[str, str]:
    return dict(units.setup_of(units.module_of(span)).settings)


def layer_settings(units: ModelUnits, span: Span, kind: LayerKind) -> LayerSettings:
    recorded = recorded_of(units, span)
    weights = []
    if not widths_of(recorded):
        for unit in units.within(span):
            if kind_of_operation(unit.name) == kind:
                weights = [units.weights[number].shape for number in unit.weights]
                given = unit.inputs[0].shape if unit.inputs else None
                if unit.name == "grouped_mm" and given and unit.shape:
                    weights = [(unit.shape[-1], given[-1])]  # of each group
                elif unit.name == "addmm":  # which takes its weight the other way round
                    weights = [shape and shape[::-1] for shape in weights]
                break
    return settings_of(kind, units.class_of(span), recorded, weights)


def heads_of(units: ModelUnits, span: Span) -> LayerSettings:
    """Give an attention's heads: from its settings, from one inside it, or from its result's shape."""
    if settings := settings_of("attention", "", recorded_of(units, span)):
        return settings
    for child in span.children:
        if kind_of_class(units.class_of(child)) == "attention" and (settings := heads_of(units, child)):
            return settings
    for unit in units.within(span):
        if unit.name == "scaled_dot_product_attention" and unit.shape and len(unit.shape) == 4:
            return LayerSettings(heads=str(unit.shape[1]))
    return LayerSettings()


def attention_settings(units: ModelUnits, span: Span, ran: Sequence[Attention]) -> LayerSettings:
    """Give an attention's heads and whether it is causal, as far as all that ``ran`` in it agree."""
    settings = heads_of(units, span)
    counts = {(attention.heads, attention.kv_heads) for attention in ran}
    heads, kv_heads = counts.pop() if len(counts) == 1 else (None, None)
    if heads and settings.heads in ("", str(heads)):
        settings = LayerSettings(heads=str(heads), kv_heads=str(kv_heads or ""))
    return replace(
        settings,
        is_causal=bool(ran) and all(attention.is_causal for attention in ran),
        has_bias=bool(ran) and all(attention.has_bias for attention in ran),
    )


def parts_of_split(units: ModelUnits, unit: Unit, results: Sequence[int]) -> int:
    """Give the number of parts into which a unit splits a tensor, if all of them are used."""
    if not is_resize(unit.name) or len(results) < 2 or not unit.inputs:
        return 0
    sizes = [numel(units.forward.tensors[result].shape) for result in results]
    return len(results) if sum(sizes) == numel(unit.inputs[0].shape) else 0


def sizes_of_parts(units: ModelUnits, results: Sequence[int]) -> tuple[int | str, ...]:
    """Give the sizes of a split's few parts in the one dimension in which they differ, if they do."""
    parts = sorted((units.forward.tensors[result] for result in results), key=lambda part: part.place or 0)
    differing = [
        sizes for sizes in zip(*(part.shape or () for part in parts), strict=False) if len(set(sizes)) > 1
    ]
    return differing[0] if len(differing) == 1 and len(parts) <= _MOST_PARTS else ()


def scale_of(unit: Unit) -> str:
    """Give the whole number by which an interpolation enlarges each side, if there is one."""
    given, made = unit.inputs[0].shape if unit.inputs else None, unit.shape
    if unit.name != "interpolate" or not given or not made:
        return ""
    sides = zip(given[2:], made[2:], strict=False)
    scales = {b / a if isinstance(a, int) and isinstance(b, int) and a else 0.0 for a, b in sides}
    scale = scales.pop() if len(scales) == 1 else 0.0
    return str(int(scale)) if scale > 1 and scale.is_integer() else ""


def chain_widths(units: ModelUnits, span: Span) -> Widths | None:
    """Give the widths into a span's first layer and out of its last, if it is a chain that changes them."""
    row = span.children
    if any(child.kind not in ("module", "unit") or has_modules(child) for child in row):
        return None
    if not all(any(a.start <= taken.source < a.end for taken in b.inputs) for a, b in pairwise(row)):
        return None
    known = [
        widths_of(recorded_of(units, child)) or layer_settings(units, child, layer_kind(units, child)).widths
        for child in row
    ]
    hidden = (child for child, own in zip(row, known, strict=True) if not own)
    if any(
        kind_of_operation(unit.name) in ("conv", "linear") for child in hidden for unit in units.within(child)
    ):
        return None
    # Channels at one end and features at the other would read as one size that changes.
    if len({layer_kind(units, child) for child, own in zip(row, known, strict=True) if own} & _MAIN) > 1:
        return None
    widths = list(filter(None, known))
    if not widths or any(a[1] != b[0] for a, b in pairwise(widths)) or widths[0][0] == widths[-1][1]:
        return None
    return (widths[0][0], widths[-1][1]) if gives_width(units, span, widths[-1][1]) else None


def gives_width(units: ModelUnits, span: Span, width: str) -> bool:
    """Say whether a span's result may have the width of its last layer, which a gate after that halves."""
    shape = units.shown_within(span)[-1].shape
    return not shape or width in map(str, (*shape[:2], shape[-1]))


def router_top(units: ModelUnits, span: Span) -> tuple[int, int] | None:
    """Give how many a module picks, and of how many, if it scores with one layer and takes the best."""
    inside = units.shown_within(span)
    if not (picks := [unit for unit in inside if unit.name == "topk" and unit.inputs]):
        return None
    layers = [kind for unit in inside if (kind := kind_of_operation(unit.name)) not in ("", "activation")]
    given, taken = picks[-1].inputs[0].shape, picks[-1].shape
    if layers != ["linear"] or not given or not taken or taken[:-1] != given[:-1]:
        return None
    return (taken[-1], given[-1]) if isinstance(taken[-1], int) and isinstance(given[-1], int) else None


def router_scoring(units: ModelUnits, span: Span) -> str:
    """Give the one activation that a router runs before it picks, as a softmax or a sigmoid."""
    before = takewhile(lambda unit: unit.name != "topk", units.shown_within(span))
    names = [unit.name for unit in before if kind_of_operation(unit.name) == "activation"]
    return names[0] if len(names) == 1 else ""


def fills_by_parts(units: ModelUnits, span: Span) -> bool:
    """Say whether a span only copies tensors into the parts of one, and so joins them as cat does."""
    forward, inside = units.forward, [unit for unit in units.shown_within(span) if unit.name != "getitem"]
    taken = [forward.calls[unit.forward_call].inputs for unit in inside if unit.forward_call is not None]
    if len(taken) < 2 or not all(taken) or any(unit.name != "copy" for unit in inside):
        return False
    whole = max(numel(forward.tensors[tensor].shape) for tensor in taken[-1])
    return sum(numel(forward.tensors[inputs[0]].shape) for inputs in taken) == whole


def with_skip(units: ModelUnits, attention: NamedModule, span: Span) -> NamedModule:
    """Give an attention with whether it holds the skip around itself, and a norm at either end of it."""
    if (skip := skip_in(units, span)) is None:
        return attention
    norms = (unit for unit in units.shown_within(span) if _is_norm(units, unit))
    sources = {taken.source for unit in norms for taken in unit.inputs}
    return replace(
        attention, has_skip=True, norms_first=skip.source in sources, norms_last=skip.user in sources
    )


def _is_norm(units: ModelUnits, unit: Unit) -> bool:
    class_name = "" if unit.call is None else units.calls[unit.call].kind
    return "norm" in (kind_of_operation(unit.name), kind_of_class(class_name))

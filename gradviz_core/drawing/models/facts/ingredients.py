"""What a closed module that has no inset consists of, where its name does not tell."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from ...folding.layer_kinds import kind_of_operation
from ...folding.spans import Span, has_modules, only_part
from ..folding.units import ModelUnits, Unit
from .contents import losses_in, parts_of, resamples
from .describer import Describer
from .descriptions import NAMELESS, Description, Group, NamedModule
from .layers import layer_name, scale_of
from .settings import LayerSettings

_MOST_LISTED, _MOST_KINDS = 7, 4
_SHAPING = ("pad", "getitem")  # They only fit a layer's input or result.


class Ingredient(NamedTuple):
    name: str  # a class, or an operation
    settings: LayerSettings = LayerSettings()
    times: int = 1
    takes_input: bool = False  # it adds the module's own input, or takes that away


class Ingredients(NamedTuple):
    parts: Sequence[Ingredient]
    is_all: bool  # each feeding the next. If not, they are those that have weights, resample or are losses


def ingredients_of(describer: Describer, step: Span, description: Description) -> Ingredients | None:
    """Give the few things that a module runs, or else the few kinds of part that have its weights."""
    units, span = describer.units, only_part(step)
    if span.kind != "module" or not _is_unexplained(units, span, description):
        return None
    parts = _parts(describer, span)
    found = [own for part in parts if (own := _ingredient(describer, part, span))]
    runs = [own._replace(times=len(list(run))) for own, run in groupby(found)]
    if isinstance(description, Group | NamedModule) and description.repeats:
        # Its title has their class and their number, and lacks only their kernels.
        is_one_class = len({own.name for own in found}) == 1 and all(own.settings.kernel for own in found)
        runs = [own._replace(name="") for own in runs]
        return Ingredients(runs, True) if is_one_class and 1 < len(runs) <= _MOST_KINDS else None
    if isinstance(description, Group):  # whose title lists its parts
        return None
    most = _MOST_LISTED if has_modules(span) else 0 if units.weights_used(span) else _MOST_KINDS
    shown = [part for part in parts if any(not unit.left_out for unit in units.within(part))]
    if 0 < len(runs) <= most and all(map(units.feeds, shown, shown[1:])):
        return Ingredients(runs, True)
    weighted = [part for part in parts if units.parameters_of(part)]
    counts = Counter(units.class_of(part) for part in weighted)
    losses = losses_in(units, span)
    # A count of layers says little.
    has_blocks = losses or any(not describer.of(part).kind for part in weighted)
    if "" in counts or not has_blocks or len(counts) > _MOST_KINDS:
        return None
    others = (part for part in parts if resamples(units, part) and not units.parameters_of(part))
    counts.update(units.class_of(part) or units.sequence[part.start].name for part in others)
    counts.update(name for name in losses[:_MOST_KINDS] if name not in counts)
    return Ingredients([Ingredient(name, times=count) for name, count in counts.items()], False)


def _is_unexplained(units: ModelUnits, span: Span, description: Description) -> bool:
    if not isinstance(description, Group | NamedModule) or description.given:
        return False
    if isinstance(description, NamedModule):
        if description.layers or units.setup_of(units.module_of(span)).defined_in.startswith("torch.nn"):
            return False
        if description.kind == "embedding":  # Some look nothing up.
            return not any(kind_of_operation(unit.name) == "embedding" for unit in units.shown_within(span))
        if description.kind == "attention":  # Its colour and its heads would pass for those of a usual one.
            return any(kind_of_operation(unit.name) == "conv" for unit in units.shown_within(span))
        if description.kind == "conv" and not description.settings:
            return True
    return not description.kind and not description.settings.top and not description.settings.experts


def _parts(describer: Describer, span: Span) -> list[Span]:
    """Give a module's classes and operations, past its statements, functions and nameless containers."""
    parts = []
    for part in parts_of(span):
        is_whole = part.kind == "unit" or describer.units.class_of(part) not in NAMELESS
        parts += [part] if is_whole else _parts(describer, part)
    return parts


def _ingredient(describer: Describer, part: Span, module: Span) -> Ingredient | None:
    units, description = describer.units, describer.of(part)
    own = description.settings
    settings = LayerSettings(own.kernel, own.stride, own.is_transposed, output=own.output)
    if own.is_depthwise:
        settings = replace(settings, groups=own.groups, is_depthwise=True)
    if part.kind != "unit":
        shown = [unit for unit in units.shown_within(part) if not unit.name.endswith("weight_norm")]
        is_one = len(shown) == 1 and kind_of_operation(shown[0].name)
        return Ingredient(layer_name(units, shown[0]) if is_one else units.class_of(part), settings)
    unit = units.sequence[part.start]
    if unit.left_out or (unit.name in _SHAPING and has_modules(module)):
        return None
    return Ingredient(unit.name, replace(settings, scale=scale_of(unit)), 1, _joins_input(unit, module))


def _joins_input(unit: Unit, module: Span) -> bool:
    """Say whether a unit adds a module's one input to something that was made in it, or subtracts it."""
    sources = [taken.source for taken in unit.inputs]
    if len(sources) != 2 or len({taken.source for taken in module.inputs}) != 1:
        return False
    first, second = (source < module.start for source in sources)
    return first != second and (unit.name == "add" or (unit.name == "sub" and second))

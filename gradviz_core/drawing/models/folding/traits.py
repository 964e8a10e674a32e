"""What the choice of regions to open asks about a span."""

import re

from ....graph.model import Shape
from ...folding.layer_kinds import LayerKind, is_resampling, is_transpose, kind_of_class, kind_of_operation
from ...folding.regions import Region
from ...folding.spans import Input, Span
from .units import ModelUnits, Unit

_NEARLY_ALL = 0.85
_LEAST_SCALES = 3


def is_nearly_all(part: Span, whole: Span) -> bool:
    return part.size > _NEARLY_ALL * whole.size


def is_most(part: Span, whole: Span) -> bool:
    return 2 * part.size > whole.size


def wrappers_of(span: Span) -> list[Span]:
    """Give a span, and each that it or a wrapper in it holds alone."""
    spans = [span]
    while len(span.children) == 1 and (span.kind == "step" or span.children[0].kind == "module"):
        spans.append(span := span.children[0])
    return spans


def core_of(span: Span) -> Span:
    """Give what is left of a span once steps and wrappers that hold one thing are seen through."""
    return wrappers_of(span)[-1]


def ungrouped(span: Span) -> list[Span]:
    """Give what is directly in a span, with the members of the author's groups in their place."""
    return [
        part for child in span.children for part in (ungrouped(child) if child.kind == "group" else [child])
    ]


def has_scopes(span: Span) -> bool:
    """Say whether a module, a checkpoint, a group or the author's function lies directly in a span."""
    scopes = ("module", "checkpoint", "function", "group")
    return any(child.kind in scopes and not child.is_library for child in span.children)


def is_partly_frozen(units: ModelUnits, span: Span) -> bool:
    return len({units.weights[number].frozen for number in units.parameters_of(span)}) > 1


def is_trained(units: ModelUnits, span: Span) -> bool:
    parameters = units.parameters_of(span)
    is_frozen = parameters and all(units.weights[number].frozen for number in parameters)
    return not is_frozen and any(unit.is_reached for unit in units.within(span))


def joins_scales(units: ModelUnits, span: Span) -> bool:
    """Say whether a span takes a pyramid of images, and brings some of them to another's scale."""
    scales = {taken.shape[2:] for taken in span.inputs if taken.shape and len(taken.shape) > 3}
    return len(scales) >= _LEAST_SCALES and any(is_resampling(unit.name) for unit in units.shown_within(span))


def strides_in(units: ModelUnits, span: Span) -> set[str]:
    """Give the strides above 1 that a span's layers have on any side."""
    values = (value for name, value in units.setups.geometry_of([span]) if name == "stride")
    return {size for value in values for size in re.findall("[0-9]{1,18}", value)} - {"0", "1"}


def stride_of(units: ModelUnits, block: Span) -> str:
    """Give that stride of a block's layers by which each side of its one result is smaller, if any."""
    if not block.inputs or not (call := units.module_of(block)) or len(call.outputs) != 1:
        return ""
    given, made = block.inputs[0].shape or (), units.forward.tensors[call.outputs[0]].shape or ()
    # Of a cell that takes two scales, one stride could not be said.
    scales = {taken.shape[2:] for taken in block.inputs if taken.shape and len(taken.shape) == len(given)}
    if not given[2:] or len(scales) > 1 or made[2:] in scales:
        return ""

    def smaller(stride: str) -> Shape:
        return tuple(-(-side // int(stride)) if isinstance(side, int) else side for side in given[2:])

    fitting = [stride for stride in strides_in(units, block) if smaller(stride) == made[2:]]
    return fitting[0] if len(fitting) == 1 else ""


def rearranger_of(units: ModelUnits, unit: Unit) -> str:
    """Give the class of a module that only rearranges a tensor, as one that cuts windows does.

    It has no box, though its name may be all that tells a reader what happens.
    """
    if unit.left_out != "reshape" or unit.call is None or not is_transpose(unit.name):
        return ""
    call = units.calls[unit.call]
    return "" if call.parameters or unit.call in units.computing_calls else call.kind


def kind_by_class(units: ModelUnits, span: Span) -> LayerKind:
    """Give the kind of layer that a module's class says.

    An MBConv, with several convolutions, is a block. So is an attention that goes on after its skip.
    """
    kind = kind_of_class(units.class_of(span))
    if kind == "conv" and sum(kind_of_operation(unit.name) == "conv" for unit in units.within(span)) > 1:
        return ""
    if kind == "attention" and (skip := skip_in(units, span)):
        after = (kind_of_operation(unit.name) for unit in units.sequence[skip.user : span.end])
        return "" if {"conv", "linear"}.intersection(after) else kind
    return kind


def unwrapped(region: Region, *, series: bool) -> set[Region]:
    """Give a region and those that it only wraps, since opening a wrapper alone would show one box again."""
    if len(region.children) != 1:
        return {region}
    (only,) = region.children
    is_wrapped = (
        (series and only.is_series)
        or (only.kind in ("module", "function", "checkpoint") and only.has_modules)
        or (series and region.is_series and has_scopes(only.shown))
    )
    return {region, *unwrapped(only, series=series)} if is_wrapped else {region}


def skip_in(units: ModelUnits, span: Span) -> Input | None:
    """Give the way by which a tensor that enters a span is added to what was computed from it there."""
    behind: dict[int, set[int]] = {}  # by unit: the sources before the span that it depends on
    for position in range(span.start, span.end):
        if (unit := units.sequence[position]).left_out:
            continue
        inner = set[int]().union(*(behind.get(taken.source, ()) for taken in unit.inputs))
        outer = [taken for taken in unit.inputs if taken.source < span.start]
        for taken in outer:
            if unit.name == "add" and taken.source in inner and taken.source == span.inputs[0].source:
                return taken
        behind[position] = inner | {taken.source for taken in outer}
    return None

"""What the choice of regions to open asks about a span."""

from collections.abc import Hashable

from ...folding.regions import Region
from ...folding.spans import Span, all_spans
from .units import ModelUnits

_NEARLY_ALL = 0.85


def is_nearly_all(part: Span, whole: Span) -> bool:
    return part.size > _NEARLY_ALL * whole.size


def is_most(part: Span, whole: Span) -> bool:
    return 2 * part.size > whole.size


def core_of(span: Span) -> Span:
    """Give what is left of a span once steps and wrappers that hold one thing are seen through."""
    while len(span.children) == 1 and (span.kind == "step" or span.children[0].kind == "module"):
        span = span.children[0]
    return span


def has_scopes(span: Span) -> bool:
    """Say whether a module, a checkpoint or a function lies directly in a span."""
    return any(child.kind in ("module", "checkpoint", "function") for child in span.children)


def has_series(span: Span) -> bool:
    tokens = [child.token for child in span.children if child.size > 1]
    return len(set(tokens)) < len(tokens) or any(map(has_series, span.children))


def is_partly_frozen(units: ModelUnits, span: Span) -> bool:
    return len({units.weights[number].frozen for number in units.parameters_of(span)}) > 1


def is_trained(units: ModelUnits, span: Span) -> bool:
    parameters = units.parameters_of(span)
    is_frozen = parameters and all(units.weights[number].frozen for number in parameters)
    return not is_frozen and any(unit.is_reached for unit in units.within(span))


def structure_of(units: ModelUnits, region: Region) -> Hashable:
    """Give a key that is equal for blocks of one class, for lists of them, and for like stretches."""
    step = core_of(region.shown_step)
    if (class_name := units.class_of(step)) not in ("", "Sequential"):
        return class_name
    if any(map(has_scopes, step.children)):
        return "list", frozenset(map(units.class_of, step.children))
    return frozenset(unit.name for unit in units.shown_within(step))


def are_side_by_side(units: ModelUnits, first: Span, second: Span) -> bool:
    """Say whether neither span feeds the other."""
    return not units.feeds(*sorted([first, second], key=lambda span: span.start))


def classes_in(units: ModelUnits, span: Span) -> frozenset[str]:
    """Give the classes of the modules with weights in a span, at any depth."""
    return frozenset(units.class_of(part) for part in all_spans(span) if units.weights_used(part))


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

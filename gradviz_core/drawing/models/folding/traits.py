"""What the choice of regions to open asks about a span."""

from collections import Counter
from collections.abc import Hashable

from ...folding.layer_kinds import LayerKind, kind_of_class, kind_of_operation
from ...folding.naming import without_numbers
from ...folding.regions import Region
from ...folding.spans import Input, Span, all_spans
from .units import ModelUnits

_NEARLY_ALL = 0.85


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
    for span in reversed(
        wrappers_of(region.shown_step)
    ):  # A block that is all one container goes by its own class.
        if (class_name := units.class_of(span)) not in ("", "Sequential"):
            return class_name
    if any(map(has_scopes, step.children)):
        return "list", frozenset(map(units.class_of, step.children))
    return frozenset(unit.name for unit in units.shown_within(step))


def are_side_by_side(units: ModelUnits, first: Span, second: Span) -> bool:
    """Say whether neither span feeds the other."""
    return not units.feeds(*sorted([first, second], key=lambda span: span.start))


def build_of(units: ModelUnits, span: Span) -> frozenset[Hashable]:
    """Give what a reader learns from an open block: its parts with weights, their classes, and its skip."""
    weighted = [part for part in all_spans(span) if part.kind == "module" and units.weights_used(part)]
    build: set[Hashable] = {units.class_of(part) for part in weighted}
    build.discard("Sequential")
    for part in wrappers_of(span)[-1].children:
        if part in weighted and (call := units.module_of(part)):
            build.add(("part", without_numbers(call.name.rpartition(".")[2])))
    if skip_in(units, span):
        build.add(("skip",))
    return frozenset(build)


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


def usual_build(units: ModelUnits, root: Span, class_name: str) -> frozenset[Hashable]:
    """Give what most blocks of a class have. A container's class says nothing of that."""
    blocks = [span for span in all_spans(root) if units.class_of(span) == class_name != "Sequential"]
    counts = Counter(trait for block in blocks for trait in build_of(units, block))
    return frozenset(trait for trait, count in counts.items() if 2 * count > len(blocks))

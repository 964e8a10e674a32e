"""The facts of the outline of an open module, function or repeat."""

from msgspec import Struct

from ....config.options import Options
from ...facts.graph_index import GraphIndex
from ...facts.sharing import Sharing
from ...folding.naming import merged_name
from ...folding.spans import Span
from ...folding.words import Given
from ..folding.folded import FoldedModel, ModelOutline
from ..folding.loops import is_recurrence
from ..folding.units import ModelUnits
from ..folding.worded import of_span
from .boxes import path_of
from .parameters import ParameterCount, Parameters
from .series import SeriesFacts, series_facts


class OutlineFacts(Struct, frozen=True, kw_only=True):
    parent: int | None
    path: str
    is_named_inside: bool  # by the one box in it
    class_name: str  # empty for a Sequential that has a path
    function: str
    given: Given | None  # the author's title, in place of the class
    fill: str
    full_path: str  # this and the next are for the tooltip of such an outline
    full_class: str
    series: SeriesFacts | None
    parameters: ParameterCount  # of one step, if it is a series
    is_frozen: bool
    has_own_weights: bool  # each of its steps
    sharing: Sharing | None
    is_checkpointed: bool
    is_derived: bool
    kept_bytes: int
    instances: int


def outline_facts(
    outline: ModelOutline,
    folded: FoldedModel,
    parameters: Parameters,
    index: GraphIndex,
    options: Options,
    *,
    is_shared_above: bool,
) -> OutlineFacts:
    region, module, units = outline.region, outline.module, folded.units
    path, class_name, function = path_of(folded, region), "", ""
    if module and module.kind == "function":
        function = units.function_of(module.shown)
    elif module:
        class_name = units.class_of(module.shown)
    if path and class_name == "Sequential":
        class_name = ""
    owned = parameters.of(region, step=region.is_series)
    nodes = (node for span in region.spans for node in units.nodes_of(span))
    is_borrowed = not is_shared_above and parameters.borrows_all(region)
    sharing = parameters.sharing(region) if is_borrowed else None
    series = series_facts(units, region) if region.is_series else None
    return OutlineFacts(
        parent=outline.parent,
        path=path,
        is_named_inside=not module and len(region.children) == 1,
        class_name=class_name,
        function=function,
        given=_given(units, module.shown) if module else None,
        fill=(module and of_span(units, units.words.fills, module.shown)) or "",
        full_path=merged_name(units.calls[call].name for call in module.calls) if module else "",
        full_class=units.class_of(module.shown) if module else "",
        series=series.beside(sharing) if series else None,
        parameters=parameters.count(owned if region.is_series else owned - parameters.borrowed(region)),
        is_frozen=parameters.are_frozen(owned),
        has_own_weights=bool(owned and series and series.weights != "same")
        and not is_recurrence(units, region.shown),
        sharing=sharing,
        is_checkpointed=(module or region).shown.is_checkpointed,
        is_derived=all(unit.is_derived for unit in units.within(region.shown)),
        kept_bytes=index.kept_bytes(nodes) if options.show_memory else 0,
        instances=len(region.steps),
    )


def _given(units: ModelUnits, span: Span) -> Given | None:
    if span.group is not None:
        return units.words.groups[span.group].title
    return units.words.names.calls.get(span.call) if span.kind == "module" and span.call is not None else None

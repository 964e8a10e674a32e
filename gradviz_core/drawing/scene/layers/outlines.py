"""What the outline of an open module, function or repeat says."""

from ....config.options import Options
from ...folding.model.folded import FoldedModel, ModelOutline
from ..graph_index import GraphIndex
from ..model import Header, Line, Outline, Variant
from ..number_format import bytes_text
from .boxes import name_of
from .headings import Headings
from .parameters import Parameters
from .series import count_of, remarks_on

_HALF = 22  # characters that fit to one side of the line that comes in


def outline_of(
    outline: ModelOutline,
    folded: FoldedModel,
    headings: Headings,
    parameters: Parameters,
    graph_index: GraphIndex,
    options: Options,
    sharing: str,
) -> Outline:
    region, module, units = outline.region, outline.module, folded.units
    name, kind = name_of(folded, region), ""
    if module and module.kind in ("module", "function"):
        kind = headings.class_of(module.shown) if module.kind == "module" else headings.of(module.shown).title
    # "encoder · Encoder" says it twice.
    last = name.rpartition(".")[2].replace("_", "").lower()
    if name and (kind == "Sequential" or (last and not region.is_series and kind.lower().endswith(last))):
        kind = ""
    label = " · ".join(filter(None, [name, kind]))
    left = [label] if len(label) <= _HALF else [name, kind]

    owned = parameters.of(region, step=region.is_series)
    remarks = remarks_on(units, region) if region.is_series else []
    remarks += ["checkpoint"] if (module or region).shown.is_checkpointed else []
    count = "" if sharing else parameters.text(owned if region.is_series else owned - parameters.borrowed(region))
    if count and parameters.are_frozen(owned):
        count = f"{count.removesuffix(' params')} frozen"
    elif count and region.is_series and "same weights" not in remarks and "trained" not in count:
        count = f"{count} each" if region.shown.exact else ""
    if options.show_memory:
        kept = graph_index.kept_bytes(node for span in region.spans for node in units.nodes_of(span))
        remarks += [f"keeps {bytes_text(kept)}{' in all' if len(region.steps) > 1 else ''}"] if kept else []
    badge = count_of(units, region) if region.is_series else ""
    first = count if len(count) + len(badge) + 3 <= _HALF or not badge else ""
    right = [first, *([count] if count != first else []), *remarks, sharing]
    right = right[:1] * bool(first or badge) + list(filter(None, right[1:]))
    left = list(filter(None, left))
    while len(right) > len(left) + 1:  # fill the two sides evenly
        left.append(right.pop())

    def lines(texts: list[str]) -> tuple[Line, ...]:
        return tuple(Line(text, "weight" if text == sharing else "detail") for text in texts)

    is_derived = all(unit.is_derived for unit in units.within(region.shown))
    found: dict[Variant, bool] = {"stacked": region.is_series, "derived": is_derived}
    words = [" ".join(filter(None, [label or "step", badge])), *remarks, sharing]
    return Outline(
        Line(", ".join(filter(None, words)), "detail"),
        outline.parent,
        tuple(variant for variant, holds in found.items() if holds),
        Header(lines(left), lines(right), Line(badge, "heading") if badge else None),
    )

"""What the outline of an open module, function or repeat says."""

import re

from msgspec.structs import replace

from ....config.options import Options
from ...scene.graph_index import GraphIndex
from ...scene.number_format import bytes_text
from ...scene.parts import Header, Label, Outline, Variant
from ..folding.folded import FoldedModel, ModelOutline
from ..folding.loops import is_recurrence
from .boxes import name_of
from .headings import Headings
from .parameters import Parameters
from .series import count_of, remarks_on

_HALF, _NARROW_HALF = 22, 17  # characters that fit to one side of the line that comes in
_VAGUE = ("block", "layer", "model", "module", "net")  # names that say nothing of a class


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
    is_said = not module and len(region.children) == 1  # by the one box inside
    name, kind = "" if is_said else name_of(folded, region), ""
    if module and module.kind in ("module", "function"):
        kind = headings.class_of(module.shown) if module.kind == "module" else headings.of(module.shown).title
    # "encoder · Encoder" says it twice.
    last = name.rpartition(".")[2].replace("_", "").lower()
    is_same = kind.lower() == last if last in _VAGUE else kind.lower().endswith(last)
    if name and (kind == "Sequential" or (last and not region.is_series and is_same)):
        kind = ""
    label = " · ".join(filter(None, [name, kind]))

    owned = parameters.of(region, step=region.is_series)
    remarks = remarks_on(units, region, is_open=True) if region.is_series else []
    remarks += ["checkpoint"] if (module or region).shown.is_checkpointed else []
    count = (
        "" if sharing else parameters.text(owned if region.is_series else owned - parameters.borrowed(region))
    )
    if count and parameters.are_frozen(owned):
        count = f"{count.removesuffix(' params')} frozen"
    elif count and region.is_series and not is_recurrence(units, region.shown) and "trained" not in count:
        count = f"{count} each" if region.shown.exact else ""
    if options.show_memory:
        kept = graph_index.kept_bytes(node for span in region.spans for node in units.nodes_of(span))
        remarks += [f"keeps {bytes_text(kept)}{' in all' if len(region.steps) > 1 else ''}"] if kept else []
    badge = count_of(units, region) if region.is_series else ""
    notes = [Label(text, "detail") for text in remarks] + ([Label(sharing, "weight")] if sharing else [])
    short_count = re.sub(" of [^ ]+", "", count)
    short_name = name if len(name) <= _NARROW_HALF - 2 else re.sub(r"^.*\.(?=[^.]+\.[^.]+$)", "…", name)
    short_kind = kind if len(kind) <= _NARROW_HALF or not name else ""
    narrow = _header(short_name, short_kind, short_count, notes, badge, _NARROW_HALF)

    is_derived = all(unit.is_derived for unit in units.within(region.shown))
    found: dict[Variant, bool] = {"stacked": region.is_series, "derived": is_derived}
    words = [" ".join(filter(None, [label or "step", badge])), *remarks, sharing]
    return Outline(
        Label(", ".join(filter(None, words)), "detail"),
        outline.parent,
        tuple(variant for variant, holds in found.items() if holds),
        replace(_header(name, kind, count, notes, badge, _HALF), narrow=narrow),
    )


def _header(name: str, kind: str, count: str, notes: list[Label], badge: str, half: int) -> Header:
    label = " · ".join(filter(None, [name, kind]))
    left = [Label(text, "detail") for text in ([label] if len(label) <= half else [name, kind]) if text]
    right = [*([Label(count, "detail")] if count else []), *notes]
    if badge and (not count or len(count) + len(badge) + 3 > half):  # the badge has the first row to itself
        right.insert(0, Label("", "detail"))
    while len(right) > len(left) + 1:  # fill the two sides evenly
        left.append(right.pop())
    return Header(tuple(left), tuple(right), Label(badge, "heading") if badge else None)

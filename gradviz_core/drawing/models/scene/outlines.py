"""The text of the outline of an open module, function or repeat."""

from msgspec.structs import replace

from ....config.options import Options
from ....picture.maths import cells_of
from ...flops.sums import Cost
from ...scene.flops import cost_rows
from ...scene.labels import Label
from ...scene.number_format import bytes_text, count_text, part_texts
from ...scene.parts import Detail, Header, Outline, filled, variants_where
from ...scene.wording import sharing_text, truncated
from ..facts.outlines import OutlineFacts
from ..facts.parameters import ParameterCount
from .boxes import is_telling, path_text, says_class
from .numbers import parameters_text, series_remarks, steps_text
from .titles import TITLE_CHARS, Titles

_HALF, _NARROW_HALF = 22, 17  # characters that fit to one side of the edge that comes in


def outline_of(facts: OutlineFacts, cost: Cost, titles: Titles, options: Options) -> Outline:
    if not options.show_params:
        facts = replace(facts, parameters=ParameterCount())
    path = "" if facts.is_named_inside or not is_telling(facts.path) else facts.path
    class_name = titles.class_name(facts.class_name)
    if options.show_names and not facts.series and says_class(path.rpartition(".")[2], class_name):
        class_name = ""
    given = facts.given
    kind = given.text if given else class_name or truncated(facts.function, TITLE_CHARS)
    if not options.show_names or (given and path.lower() == kind.lower()):
        path = ""
    name = path_text(path)
    badge = steps_text(facts.series.steps) if facts.series else ""
    remarks = [*_remarks(facts), *cost_rows(cost, are_apart=True)]
    sharing = sharing_text(facts.sharing) if facts.sharing else ""
    notes = [Label(text, "detail") for text in remarks]
    if sharing:
        notes.append(Label(sharing, "weight"))

    parts = path.split(".")
    short_name = f"…{'.'.join(parts[-2:])}" if len(name) > _NARROW_HALF - 2 and len(parts) > 2 else name
    short_kind = kind if len(kind) <= _NARROW_HALF or not name else ""
    if given and not short_kind:
        short_name, short_kind = "", kind
    title = " · ".join(filter(None, [name, kind])) or "step"
    details = Detail("class", facts.full_class), Detail("module", facts.full_path)
    return Outline(
        Label(", ".join(filter(None, [f"{title} {badge}".rstrip(), *remarks, sharing])), "detail"),
        facts.parent,
        variants_where({"stacked": facts.series is not None, "derived": facts.is_derived})
        + filled(facts.fill),
        _header(name, kind, _count(facts, is_short=False), notes, badge, _HALF),
        _header(path_text(short_name), short_kind, _count(facts, is_short=True), notes, badge, _NARROW_HALF),
        details=tuple(row for row in details if given and row.value),
        called=given.names if given else (),
    )


def _remarks(facts: OutlineFacts) -> list[str]:
    remarks = series_remarks(facts.series, is_open=True) if facts.series else []
    if facts.is_checkpointed:
        remarks.append("checkpoint")
    if facts.kept_bytes:
        remarks.append(f"keeps {bytes_text(facts.kept_bytes)}{' in all' if facts.instances > 1 else ''}")
    return remarks


def _count(facts: OutlineFacts, *, is_short: bool) -> str:
    count = facts.parameters
    if facts.sharing or not count.total:
        return ""
    if facts.is_frozen:
        return f"{count_text(count.total)} frozen"
    if count.is_mixed and is_short:
        return f"{part_texts(count.trainable, count.total)[0]} trainable"
    if facts.series and facts.has_own_weights and not count.is_mixed:
        return f"{parameters_text(count)} each" if facts.series.is_exact else ""
    return parameters_text(count)


def _header(name: str, kind: str, count: str, notes: list[Label], badge: str, half: int) -> Header:
    title = " · ".join(filter(None, [name, kind]))
    texts = [title] if cells_of(title) <= half else [name, kind]
    left = [Label(text, "detail") for text in texts if text]
    right = [Label(count, "detail"), *notes] if count else list(notes)
    if badge and (not count or len(count) + len(badge) + 3 > half):  # the badge has the first row to itself
        right.insert(0, Label("", "detail"))
    while len(right) > len(left) + 1:  # fill the two sides evenly
        left.append(right.pop())
    return Header(tuple(left), tuple(right), Label(badge, "heading") if badge else None)

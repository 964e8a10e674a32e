"""The text of the table of layers. Its titles, settings and shapes are worded as those of the boxes are."""

from collections.abc import Sequence

from ....picture.table import Column, LayerTable, TableRow
from ....picture.text import listing, printable
from ...scene.flops import short_flops, uncounted_text
from ...scene.number_format import bytes_text, shapes_text
from ..facts.table import Amounts, LayerRow, TableFacts, WeightRow
from .boxes import titled_box
from .formulas import formula_text, step_text
from .numbers import steps_text
from .titles import Phrase, Titles

_MOST_PATHS = 3


def layer_table(facts: TableFacts, titles: Titles, note: str, *, with_memory: bool) -> LayerTable:
    total = facts.total
    is_shown: dict[Column, bool] = {
        "layer": True,
        "class": True,
        "output": True,
        "parameters": True,
        "trainable": total.parameters.trainable < total.parameters.total,
        "flops": True,
        "share": total.flops.total > 0,
        "kept": with_memory,
    }
    rows = [
        _layer_row(row, titles, total) if isinstance(row, LayerRow) else _weight_row(row, titles, total)
        for row in facts.rows
    ]
    last = _row("Total", "", "", total, total)
    last.cells.update({"share": "", "parameters": f"{total.parameters.total:,}"})
    last.cells["flops"] = last.cells["flops"] or "0"
    if total.flops.uncounted:
        last.cells["flops"] = f"at least {short_flops(total.flops.total)}"
    columns = tuple(column for column, is_so in is_shown.items() if is_so)
    return LayerTable(columns, tuple(rows), last, note)


def _layer_row(row: LayerRow, titles: Titles, total: Amounts) -> TableRow:
    name, kind = _name_and_class(row, titles)
    made = _row(
        name, kind, shapes_text(row.shapes, titles.sizes) if row.shapes else "", row.amounts, total, row.boxes
    )
    if row.has_shared_weights and not row.amounts.parameters.total:
        made.cells["parameters"] = "shared"
    return made


def _name_and_class(row: LayerRow, titles: Titles) -> tuple[str, str]:
    facts, titled = row.facts, titled_box(row.facts, titles)
    title, setting, own = titled.title, titled.setting, ", ".join(facts.variables)
    if (formula := facts.description.formula) and not titles.uses_node_names:
        terms = [equation.term for equation in formula.equations]
        text = "; ".join(map(formula_text, terms)) if formula.earlier else step_text(formula.term)
        title = Phrase(text or formula_text(formula.term), is_list=True)
        setting, own = Phrase(), "; ".join(equation.name for equation in formula.equations)
        if facts.series:
            title = Phrase(f"({title.text}) {steps_text(facts.series.steps)}", has_count=True)
    elif facts.description.variables and not facts.series:  # the title is those, and the setting is what ran
        title, setting, own = setting, title._replace(text=""), title.text
    place = f"in {_paths_text(row.around)}" if row.around else ""
    name = _paths_text(row.modules) or " ".join(filter(None, [own, place]))
    counted = title.times(row.instances, "in series") if row.instances > 1 else title
    if not setting.text:
        return name or title.text, counted.text
    separator = ", " if counted.has_count or counted.is_list or not facts.description.kind else " "
    return name or title.text, f"{counted.text}{separator}{setting.text}"


def _weight_row(row: WeightRow, titles: Titles, total: Amounts) -> TableRow:
    name = _paths_text([*row.names, "…"] if row.names and row.has_more else row.names)
    if row.kind == "shared":
        users = list(dict.fromkeys(_name_and_class(user, titles)[0] for user in row.users))
        by = listing(users, 2) if len(users) > 1 else f"{sum(user.instances for user in row.users)} calls"
        kind = f"shared by {by}" if len(row.users) > 1 else "shared"
    else:
        kind = {"leaf": "Parameter", "unused": "unused", "other": "left out of the picture"}[row.kind]
    output = "" if row.shape is None or row.kind != "leaf" else shapes_text([row.shape], titles.sizes)
    return _row(name or row.kind.capitalize(), kind, output, row.amounts, total, row.boxes)


def _paths_text(paths: Sequence[str]) -> str:
    return ", ".join(paths) if len(paths) <= _MOST_PATHS else f"{paths[0]} … {paths[-1]}"


def _row(
    name: str, kind: str, output: str, amounts: Amounts, total: Amounts, boxes: tuple[int, ...] = ()
) -> TableRow:
    parameters, flops = amounts.parameters, amounts.flops
    flops_text = short_flops(flops.total) if flops.total else ""
    if flops.uncounted:
        # In this cell, so that a file with exact numbers says it too.
        remark = f"FLOPs leave out {uncounted_text(flops)}"
        kind = f"{kind} ({remark})" if kind else remark
        flops_text = f"at least {flops_text}" if flops.total else "unknown"
    cells: dict[Column, str] = {
        "layer": printable(name),
        "class": printable(kind),
        "output": printable(output),
        "parameters": f"{parameters.total:,}" if parameters.total else "",
        "trainable": f"{parameters.trainable:,}" if parameters.total else "",
        "flops": flops_text,
        "share": _percent(flops.total, total.flops.total),
        "kept": bytes_text(amounts.kept_bytes) if amounts.kept_bytes else "",
    }
    exact: dict[Column, int] = {
        "parameters": parameters.total,
        "trainable": parameters.trainable,
        "flops": flops.total,
        "kept": amounts.kept_bytes,
    }
    return TableRow(cells, exact, boxes)


def _percent(part: int, whole: int) -> str:
    """Give a share, which is never rounded to nothing or to all."""
    if not part:
        return ""
    if 100 * part < whole:
        return "<1%"
    return ">99%" if 99 * whole < 100 * part < 100 * whole else f"{part / whole:.0%}"

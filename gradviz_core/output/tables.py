"""A figure's tables of layers as HTML. A comparison has one for each panel."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from ..config.options import Options
from ..picture.assets import styles
from ..picture.maths import prose_html
from ..picture.model import Picture
from ..picture.table import HEADINGS, NUMERIC, Column, LayerTable, TableRow, unpack_table

TABLES_START, TABLES_END = '<div class="gradviz-tables">\n', "</div>\n"


class TitledTable(NamedTuple):
    title: str  # of its panel
    table: LayerTable


def tables_of(picture: Picture) -> list[TitledTable]:
    return [TitledTable(panel.title, unpack_table(panel.table)) for panel in picture.panels if panel.table]


def note_under(tables: list[TitledTable], options: Options) -> str:
    """Give the remark for under the tables, unless the picture above them makes it already."""
    is_said = options.show_flops and not options.nofigs
    return tables[0].table.note if options.footer and not is_said else ""


def row_classes(row: TableRow) -> list[str]:
    """Give the classes by which the script finds a row's boxes. A host's rows may have no other attribute."""
    return [f"gradviz-box-{number}" for number in row.boxes]


def cell_classes(column: Column) -> list[str]:
    return [f"gradviz-column-{column}", *(["gradviz-numeric"] if column in NUMERIC else [])]


def path_parts(path: str) -> list[str]:
    """Give a path in the parts between which a narrow column may wrap it."""
    *parts, last = path.split(".")
    return [*(f"{part}." for part in parts), last]


def bar_html(length: float) -> str:
    """Give a bar, which is seen without the stylesheet too, as in an e-book."""
    style = f"display:inline-block;width:{length}em;border-top:.7em solid"
    return f'<span class="gradviz-share" style="{style}"></span> ' if length else ""


def tables_html(picture: Picture, options: Options) -> str:
    """Give the tables for a host that has no markup of its own for them, or nothing if there are none."""
    tables = tables_of(picture)
    return _tables_html(tables, note_under(tables, options)) if tables else ""


def lone_tables_html(tables: Sequence[TitledTable]) -> str:
    """Give the tables with their stylesheet, for a notebook."""
    return f"<style>{styles('colours')}{styles('table')}</style>{_tables_html(tables, tables[0].table.note)}"


def _tables_html(tables: Sequence[TitledTable], note: str) -> str:
    note = note and f'<p class="gradviz-table-note">{escape(note)}</p>\n'
    return f"{TABLES_START}{''.join(map(_table_html, tables))}{note}{TABLES_END}"


def captioned_tables(tables: str, caption: str, options: Options) -> str:
    """Give the HTML of tables that stand alone, with the HTML of the block's caption and with its classes."""
    classes = " ".join(["gradviz-captioned", *options.class_])
    caption = caption and f'<p class="gradviz-table-caption">{caption}</p>'
    return f'<div class="{classes}">{caption}{tables}</div>\n' if caption or options.class_ else tables


def _table_html(titled: TitledTable) -> str:
    title, table = titled
    caption = title and f"<caption>{escape(title)}</caption>"
    headings = "".join(
        f'<th scope="col"{_classes(cell_classes(column))}>{HEADINGS[column]}</th>' for column in table.columns
    )
    rows = [
        _row_html(table, row, row_classes(row), bar)
        for row, bar in zip(table.rows, table.bars(), strict=True)
    ]
    rows.append(_row_html(table, table.total, ["gradviz-total"], 0))
    return (
        f'<table class="gradviz-table">{caption}<thead><tr>{headings}</tr></thead>\n'
        f"<tbody>\n{''.join(rows)}</tbody></table>\n"
    )


def _row_html(table: LayerTable, row: TableRow, classes: list[str], bar: float) -> str:
    cells = []
    for column in table.columns:
        parts = path_parts(row.cells[column]) if column == "layer" else [row.cells[column]]
        content = (bar_html(bar) if column == "share" else "") + "<wbr>".join(map(prose_html, parts))
        cells.append(f"<td{_classes(cell_classes(column))}>{content}</td>")
    return f"<tr{_classes(classes)}>{''.join(cells)}</tr>\n"


def _classes(names: list[str]) -> str:
    return f' class="{" ".join(names)}"' if names else ""

"""A figure's tables of layers as docutils tables, which each theme and builder writes in its own way."""

from docutils import nodes
from sphinx import addnodes

from gradviz_core.config.options import Options
from gradviz_core.output.table_files import latex_bar, latex_parts
from gradviz_core.output.tables import (
    TABLES_END,
    TABLES_START,
    bar_html,
    cell_classes,
    note_under,
    path_parts,
    row_classes,
    tables_of,
)
from gradviz_core.picture.maths import tagged, without_marks
from gradviz_core.picture.model import Picture
from gradviz_core.picture.table import HEADINGS, NUMERIC, Column, LayerTable, TableRow

_WRAPPED_FROM, _SHARE_CHARS = 22, 14  # the widths of columns on paper, in characters
_NODE_FOR_TAG = {"i": nodes.emphasis, "b": nodes.strong, "sub": nodes.subscript, "sup": nodes.superscript}
_SMALL_START, _SMALL_END = r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}", r"\par\endgroup"


def place_tables(placeholder: nodes.Element, picture: Picture | None, options: Options) -> None:
    """Put the tables in place. With no figure, the placeholder may be in a table that has the caption."""
    holder = placeholder.parent
    if not isinstance(holder, nodes.table):
        holder.replace(placeholder, table_nodes(picture, options) if picture else [])
        return
    holder.remove(placeholder)
    parent = holder.parent
    place, anchor = parent.index(holder), nodes.target(ids=holder["ids"])
    parent[place : place + 1] = (picture and table_nodes(picture, options, holder)) or [anchor]


def table_nodes(picture: Picture, options: Options, first: nodes.table | None = None) -> list[nodes.Node]:
    """Give the nodes of a figure's tables. ``first`` is an empty table that has the block's caption."""
    if not (tables := tables_of(picture)):
        return []
    parts: list[nodes.Node] = []
    for title, table in tables:
        node, first = nodes.table() if first is None else first, None
        node["classes"].append("gradviz-table")
        if title and (caption := node.next_node(nodes.title)):
            caption += nodes.Text(f" ({title})")
        elif title:
            parts.append(nodes.paragraph("", "", nodes.strong("", title)))
        node += _group(table)
        parts += [addnodes.tabular_col_spec(spec=_latex_columns(table)), node]
    if note := note_under(tables, options):
        parts.append(nodes.paragraph("", note, classes=["gradviz-table-note"]))
    return [*_raw(TABLES_START, _SMALL_START), *parts, *_raw(TABLES_END, _SMALL_END)]


def _raw(html: str, latex: str) -> list[nodes.Node]:
    return [nodes.raw("", html, format="html"), nodes.raw("", latex, format="latex")]


def _group(table: LayerTable) -> nodes.tgroup:
    headings = nodes.row("", *(_entry(column, [nodes.Text(HEADINGS[column])]) for column in table.columns))
    body = nodes.tbody()
    for row, bar in zip(table.rows, table.bars(), strict=True):
        entries = (_entry(column, _content(row, column, bar)) for column in table.columns)
        body += nodes.row("", *entries, classes=row_classes(row))
    totals = (_entry(column, _bold(table.total.cells[column])) for column in table.columns)
    body += nodes.row("", *totals, classes=["gradviz-total"])
    specs = (nodes.colspec(colwidth=1) for _ in table.columns)
    return nodes.tgroup("", *specs, nodes.thead("", headings), body, cols=len(table.columns))


def _entry(column: Column, content: list[nodes.Node]) -> nodes.entry:
    paragraphs = [nodes.paragraph("", "", *content)] if content else []
    return nodes.entry("", *paragraphs, classes=cell_classes(column))


def _bold(text: str) -> list[nodes.Node]:
    return [nodes.strong("", text)] if text else []


def _content(row: TableRow, column: Column, bar: float) -> list[nodes.Node]:
    if not (text := row.cells[column]):
        return []
    if column == "share":
        return [*_raw(bar_html(bar), latex_bar(bar)), nodes.Text(text)]
    if column != "layer":
        return _text(text)
    first, *rest = path_parts(text)
    content = _text(first)
    for part in rest:
        content += [*_raw("<wbr/>", r"\allowbreak{}"), *_text(part)]
    return content


def _text(text: str) -> list[nodes.Node]:
    content: list[nodes.Node] = []
    for run, tags in tagged(text):
        inside = _characters(run)
        for tag in tags:
            inside = [_NODE_FOR_TAG[tag]("", "", *inside)]
        content += inside
    return content


def _characters(text: str) -> list[nodes.Node]:
    content: list[nodes.Node] = []
    for part, command in latex_parts(text):
        content += (
            [*_raw(part, command), nodes.raw("", part, format="text")] if command else [nodes.Text(part)]
        )
    return content


def _latex_columns(table: LayerTable) -> str:
    """Give columns that share the line by the lengths of their texts. Sphinx would make them all equal."""
    widths = {}
    for column in table.columns:
        cells = (without_marks(row.cells[column]) for row in (*table.rows, table.total))
        longest = max(map(len, [*HEADINGS[column].split(), *cells]))
        widths[column] = 2 + (_SHARE_CHARS if column == "share" else min(longest, _WRAPPED_FROM))
    line = sum(widths.values())
    return "".join(
        rf">{{\ragged{'left' if column in NUMERIC else 'right'}\arraybackslash}}\X{{{width}}}{{{line}}}"
        for column, width in widths.items()
    )

"""A figure's tables of layers as CSV, Markdown and LaTeX. Whatever a name holds, it stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence

from ..picture.maths import tagged, without_marks
from ..picture.table import HEADINGS, NUMERIC, Column, LayerTable
from .tables import TitledTable

_FORMULA_STARTS = ("=", "+", "-", "@")
# An underscore inside a word is plain text in every dialect.
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]|{}]|(?<![^\W_])_|_(?![^\W_])")
# Not every dialect lets a backslash escape these.
_MARKDOWN_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "$": "&#36;", "~": "&#126;"})
_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "#$%&_{}"},
        # The first two would belong to the line break before them, and two hyphens would make a dash.
        **{sign: f"{{{sign}}}" for sign in "[*-"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
        "\N{RIGHTWARDS ARROW}": r"$\rightarrow$",
        "\N{EN DASH}": "--",
        "\N{HORIZONTAL ELLIPSIS}": r"\dots{}",
    }
)
_LATEX_FOR_TAG = {"i": "textit", "b": "textbf", "sub": "textsubscript", "sup": "textsuperscript"}
_ACCENTS = {
    "\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar",
    "\u0306": "breve", "\u0307": "dot", "\u0308": "ddot", "\u030c": "check", "\u20d7": "vec",
}  # fmt: skip
# A letter with an accent, Greek, the sign of a transpose, a symbol, or a letter of a mathematical alphabet.
_MATHS = re.compile(
    rf"(\w[{''.join(_ACCENTS)}]|[\u0391-\u03f5\u1d40\u2016\u2032\u2100-\u2191\u2193-\u22ff\U0001d400-\U0001d7ff])"
)


def as_csv(tables: Sequence[TitledTable]) -> str:
    """Give the rows with exact numbers. Those of a comparison begin with their panel's title."""
    is_comparison = len(tables) > 1
    texts: list[Column] = ["layer", "class", "output"]
    numbers: dict[Column, str] = {"parameters": "parameters", "flops": "flops"}
    if "kept" in tables[0].table.columns:
        numbers["kept"] = "kept_bytes"
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*(["panel"] if is_comparison else []), *texts, *numbers.values()])
    for title, table in tables:
        for row in (*table.rows, table.total):
            cells = [*([title] if is_comparison else []), *(row.cells[column] for column in texts)]
            writer.writerow([*map(_csv_text, cells), *(row.exact[column] for column in numbers)])
    return file.getvalue()


def _csv_text(text: str) -> str:
    """Give a text that no spreadsheet will take for a formula."""
    text = without_marks(text)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def as_markdown(tables: Sequence[TitledTable]) -> str:
    return _padded_tables(tables, _markdown_text)


def as_text(tables: Sequence[TitledTable]) -> str:
    """Give the tables for a terminal. They look like Markdown's, with nothing escaped."""
    return _padded_tables(tables, str)


def _markdown_text(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", text).translate(_MARKDOWN_ENTITIES)


def _padded_tables(tables: Sequence[TitledTable], escaped: Callable[[str], str]) -> str:
    paragraphs = []
    for title, table in tables:
        paragraphs += [title and f"Panel {escaped(title)}:", _padded(table, escaped)]
    return "\n\n".join([*filter(None, paragraphs), escaped(tables[0].table.note)]) + "\n"


def _padded(table: LayerTable, escaped: Callable[[str], str]) -> str:
    columns = []
    for column in table.columns:
        plain = (without_marks(row.cells[column]) for row in (*table.rows, table.total))
        texts = [HEADINGS[column], *map(escaped, plain)]
        width = max(map(len, texts))
        if column in NUMERIC or column == "share":
            heading, *cells = (text.rjust(width) for text in texts)
            columns.append([heading, ":".rjust(width, "-"), *cells])
        else:
            heading, *cells = (text.ljust(width) for text in texts)
            columns.append([heading, "-" * width, *cells])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True))


def as_latex(tables: Sequence[TitledTable]) -> str:
    r"""Give a ``tabular`` for each table. It needs no package, and is meant for ``\input``."""
    return f"% {tables[0].table.note.translate(_LATEX)}\n" + "\n".join(map(_tabular, tables))


def latex_bar(length: float) -> str:
    return rf"\rule{{{length}em}}{{1.2ex}}~" if length else ""


def _tabular(titled: TitledTable) -> str:
    title, table = titled
    alignments = "".join("r" if column in NUMERIC else "l" for column in table.columns)
    lines = [rf"\begin{{tabular}}{{{alignments}}}"]
    if title:
        lines.append(rf"\multicolumn{{{len(alignments)}}}{{l}}{{{title.translate(_LATEX)}}} \\")
    lines += [r"\hline", _latex_row([HEADINGS[column] for column in table.columns]), r"\hline"]
    for row, bar in zip(table.rows, table.bars(), strict=True):
        cells = {column: _latex_text(row.cells[column]) for column in table.columns}
        if "share" in cells:
            cells["share"] = latex_bar(bar) + cells["share"]
        lines.append(_latex_row(list(cells.values())))
    total = [table.total.cells[column].translate(_LATEX) for column in table.columns]
    return "\n".join([*lines, r"\hline", _latex_row(total), r"\hline", "\\end{tabular}\n"])


def latex_parts(text: str) -> Iterator[tuple[str, str]]:
    """Give a text in parts, each with a command if it is maths that pdfLaTeX has no character for."""
    for at, part in enumerate(_MATHS.split(text)):
        if part:
            yield part, _command_for(part) if at % 2 else ""


def _command_for(symbol: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    if symbol[1:]:
        return rf"\ensuremath{{\{_ACCENTS[symbol[1]]}{{{_latex_text(symbol[0])}}}}}"
    if symbol == "\N{MODIFIER LETTER CAPITAL T}":
        return r"\ensuremath{^\top}"
    command = str(unicode_to_latex(symbol, unknown_char_warning=False))
    # These two would need a package.
    return command.replace(r"\mathscr", r"\mathcal").replace(r"\mathbb", r"\mathbf")


def _latex_text(text: str) -> str:
    texts: list[str] = []
    for run, tags in tagged(text):
        texts += (rf"\{_LATEX_FOR_TAG[tag]}{{" for tag in reversed(tags))
        texts += (command or part.translate(_LATEX) for part, command in latex_parts(run))
        texts.append("}" * len(tags))
    return "".join(texts)


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


TABLE_FORMATS = {"csv": as_csv, "md": as_markdown, "tex": as_latex}

"""The lines of a notebook's cells, each with its line in the file. It needs no Jupyter."""

import io
import json
import re
import tokenize
from pathlib import Path
from typing import NamedTuple

import msgspec

from ..errors import GradvizError, Place
from ..textfile import read_text
from .magics import RUNNING_CELLS, check_cell, python_for, raising

_CELL_MAGIC = re.compile(r"\s*%%(\S+)")
# A magic or a shell command, perhaps assigned. Or a call for help, or an install, which needs no "%".
_IPYTHON = re.compile(r"(\s*)(?:([\w, ]+= *)?([%!].*)|\?.*|[\w.*]+\?\??\s*|(?:pip|conda) install .*)")
_CURE = 'Write it in Python, or give its cell the tag "skip-execution".'
_SOURCE_KEY = re.compile(r'\s*"source"\s*:\s*(\[\s*$)?')
_ADVICE = "Open it in Jupyter and save it again, or restore it from version control."


class _CellMetadata(msgspec.Struct):
    tags: list[str] = []


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""
    metadata: _CellMetadata = msgspec.field(default_factory=_CellMetadata)


class _Language(msgspec.Struct):
    name: str = "python"


class _Metadata(msgspec.Struct):
    language_info: _Language = msgspec.field(default_factory=_Language)


class _Notebook(msgspec.Struct):
    cells: list[_Cell]
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


class CellLine(NamedTuple):
    text: str
    number: int
    cell: int
    runs: bool  # it is in a code cell that is not to be skipped
    may_raise: bool


def read_notebook(path: Path) -> list[CellLine]:
    text = read_text(path)
    cells = _parse(text, path).cells
    # Jupyter writes each line of a cell on a line of its own. In any other layout, lines are counted through.
    keys = (_SOURCE_KEY.match(line) for line in text.split("\n"))
    # A list of lines starts below its key, and a single string beside it.
    starts = [number + 1 if key[1] else number for number, key in enumerate(keys, 1) if key]
    lines: list[CellLine] = []
    for index, cell in enumerate(cells):
        source = "".join(cell.source).replace("\r\n", "\n")
        first = starts[index] if len(starts) == len(cells) else len(lines) + 1
        tags = cell.metadata.tags
        runs = cell.cell_type == "code" and "skip-execution" not in tags
        may_raise = "raises-exception" in tags
        for number, line in enumerate(source.split("\n"), first):
            lines.append(CellLine(line, number, index, runs, may_raise))
    return lines


def as_python(cell: str, place: Place) -> tuple[str, dict[int, str]] | None:
    """Give the cell with Python for the lines that only IPython reads, and every other line where it was.

    A line that is refused may stand in a branch that is never taken, such as one for Colab. So what is to run
    in its place comes apart, by index. A cell in another language that can be passed over gives None.
    """
    lines: list[str] = []
    refusals: dict[int, str] = {}
    goes_on = False  # a shell command, after a backslash
    if (magic := _CELL_MAGIC.match(cell)) and magic[1] not in RUNNING_CELLS:
        check_cell(cell, _CURE, place)
        return None
    for index, line in enumerate(cell.split("\n")):
        if goes_on:
            goes_on = line.endswith("\\")
            line = ""
        elif (match := _IPYTHON.fullmatch(line)) and _ends_a_statement(lines):
            indent, target, command = match.groups()
            try:
                code = _statement(target or "", command or "")
            except GradvizError as error:
                if not indent:
                    raise GradvizError(str(error), place._replace(line=place.line + index)) from None
                code = ""
                refusals[index] = indent + raising(error)
            goes_on = not code and line.endswith("\\")
            if indent and not code:
                code = "pass"
            line = indent + code
        lines.append(line)
    return "\n".join(lines), refusals


def _statement(target: str, command: str) -> str:
    if target and not command.startswith("%time "):
        raise GradvizError(f'"{target}{command}" needs IPython, to give the variable its value. {_CURE}')
    return target + python_for(command, _CURE) if command else ""


def _ends_a_statement(lines: list[str]) -> bool:
    """Say whether the lines leave no bracket or string open. Inside one, a "%" or a "!" is Python's own."""
    try:
        list(tokenize.generate_tokens(io.StringIO("".join(f"{line}\n" for line in lines)).readline))
    except (tokenize.TokenError, SyntaxError):
        return False
    return True


def _parse(text: str, path: Path) -> _Notebook:
    try:
        data = json.loads(text)
        if isinstance(data, dict) and "worksheets" in data:
            raise GradvizError(f"{path.name} is a notebook in format 3 or older. Save it again in Jupyter.")
        notebook = msgspec.convert(data, _Notebook)
    except json.JSONDecodeError as error:
        message = f"{path.name} is not a notebook, since it is not valid JSON ({error.msg}). {_ADVICE}"
        raise GradvizError(message, Place(str(path), error.lineno)) from None
    except (msgspec.ValidationError, RecursionError) as error:
        reason = str(error).replace("`", "").replace("$.", "")
        raise GradvizError(f"{path.name} is not a notebook ({reason}). {_ADVICE}") from None
    language = notebook.metadata.language_info.name
    if language and "python" not in language.lower():
        raise GradvizError(f"{path.name} is a notebook in {language}. Give one in Python.")
    return notebook

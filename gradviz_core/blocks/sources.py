"""From a block's source and body to the parts of code that run, or to a saved graph."""

import glob
import os
import re
import textwrap
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..config.options import OPTIONS, Options
from ..errors import GradvizError, Place, suggestion
from ..textfile import read_text
from .block import Block
from .doctests import read_session
from .kinds import Arguments, PartKind, Raises
from .slips import check_body, option_advice

if TYPE_CHECKING:
    from ..graph.model import Graph

_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
# A block may stand in the very file that it names: in a docstring, a comment or a Markdown cell.
_MARKER_OPTION = re.compile(r"[\s#>]*:(?:start[-_]after|end[-_]before):", re.IGNORECASE)


class CodePart(NamedTuple):
    kind: PartKind
    folder: Path  # where it runs
    place: Place  # of its first line
    code: str = ""
    shown: str = ""  # the code as written
    module: str = ""
    function: str = ""  # to call once the file has run or the module is imported, or that an example shows
    raises: tuple[Raises, ...] = ()  # lines are counted within the part
    cell: int | None = None  # its number among the cells of a notebook that run
    may_raise: bool = False  # an error ends it, and the next part runs
    # By index, what runs in place of a line: an error for a magic, or nothing for a line that is skipped.
    replacements: tuple[tuple[int, str], ...] = ()
    # It is a whole file with a function to call. As of an imported module, only what runs of it counts.
    is_module: bool = False
    arguments: Arguments | None = None

    @property
    def runnable(self) -> str:
        replacements = dict(self.replacements)
        return "\n".join(replacements.get(index, line) for index, line in enumerate(self.code.split("\n")))


def anchored(path: str, folder: Path, root: Path) -> tuple[Path, str]:
    """Give the folder that a written path starts from, and the rest of the path."""
    path = path.replace("\\", "/")
    return (root, path.lstrip("/")) if path.startswith("/") else (folder, path)


def written_inputs(block: Block, root: Path) -> set[str]:
    """Give glob patterns for the files that the block names, whether they exist or not."""
    patterns = set()
    for written in block.options.depends:
        folder, pattern = anchored(written, block.folder, root)
        full_pattern = os.path.join(glob.escape(str(folder)), pattern)
        patterns |= {full_pattern, os.path.join(full_pattern, "**")}
    if match := re.match(r".+\.(py|ipynb|json|gv|dot)(?=\s*:|$)", block.source, re.IGNORECASE):
        patterns.add(glob.escape(str(Path(*anchored(match[0], block.folder, root)))))
    return patterns


def is_saved_graph(block: Block) -> bool:
    return block.graph is not None or block.source.lower().endswith((".json", ".gv", ".dot"))


def load_saved_graph(block: Block, root: Path) -> "Graph":
    # Here, so that a site without saved graphs does not pay for the import.
    from ..graph import serialize
    from ..torchviz.reader import read_torchviz

    if block.graph is not None:
        return serialize.loads(block.graph)
    for name in sorted(block.written - {"timeout", "allow-empty"}):
        if OPTIONS[name].group == "running" or name == "include-source":
            raise GradvizError(f'"{name}" needs code, and a saved graph has none. Remove the option.')
    if block.body.strip():
        raise GradvizError("A saved graph can't be followed by code. Remove the body or the source.")
    path = _find_file(block.source, block.folder, root)
    text = read_text(path)
    if not block.source.lower().endswith(".json"):
        return read_torchviz(text, str(path))
    try:
        return serialize.loads(text)
    except GradvizError as error:
        raise GradvizError(f"{path}: {error}") from None


def read_parts(block: Block, root: Path) -> tuple[CodePart, ...]:
    if block.example and block.module:
        path, code, arguments = block.example
        part = CodePart("example", block.folder, block.place, code.text, "", block.module.name, path)
        commented_out = tuple((index, "#") for index in code.skipped)
        return (part._replace(raises=code.raises, replacements=commented_out, arguments=arguments),)
    if block.source.lower().endswith(".ipynb"):
        parts = _notebook_parts(block, root)
    else:
        parts = [_source_part(block, root)] if block.source else []
    if block.written & {"start-after", "end-before"} and not (parts and parts[0].kind == "file"):
        raise GradvizError('"start-after" and "end-before" pick part of a file. Give a file, or remove them.')
    if block.body.strip():
        body = textwrap.dedent(block.body.replace("\r\n", "\n"))
        place = Place(block.place.path, block.body_line)
        text, raises = read_session(body)
        check_body(text, block)
        parts.append(CodePart("body", block.folder, place, text, body, raises=raises))
    has_expression = block.options.output or block.options.compare
    if not parts and not (has_expression and block.options.context is not None):
        raise GradvizError(
            "The block is empty. Give it a few lines of PyTorch, or a source such as model.py."
        )
    return tuple(parts)


def check_depends(block: Block, root: Path) -> None:
    for written in block.options.depends:
        path = Path(*anchored(written, block.folder, root))
        if glob.escape(written) == written and not os.path.exists(path):
            raise GradvizError(f'"depends" names {path}, which is not there. Correct it, or use a glob.')


def _source_part(block: Block, root: Path) -> CodePart:
    source = block.source
    if match := re.fullmatch(rf"(.+\.py)(?:\s*:\s*({_DOTTED})(?:\(\))?)?", source, re.IGNORECASE):
        path = _find_file(match[1], block.folder, root)
        lines = read_text(path).split("\n")
        start, end = _between_markers(lines, range(1, len(lines) + 1), block.options, match[1])
        text = textwrap.dedent("\n".join(lines[start:end]))
        code, raises = read_session(text)
        place = Place(str(path), start + 1)
        part = CodePart("file", path.parent, place, code, text, function=match[2] or "", raises=raises)
        return part._replace(is_module=bool(part.function) and end - start == len(lines) and code == text)
    if match := re.fullmatch(rf"({_DOTTED})\s*:\s*({_DOTTED})(?:\(\))?", source):
        return CodePart("module", block.folder, block.place, module=match[1], function=match[2])

    if advice := next(filter(None, map(option_advice, source.splitlines())), ""):
        raise GradvizError(advice)
    if match := re.fullmatch(r"(.+\.py)\s+(\w+)", source):
        advice = f"Write {match[1]}:{match[2]}."
    elif re.search(r"[=(\n]|\bimport ", source):
        advice = "If it is code, leave a blank line between it and the block's first line and options."
    else:
        advice = (
            "Give file.py, file.py:function, package.module:function, notebook.ipynb, graph.json or a "
            "torchviz graph.gv."
        )
    raise GradvizError(f'"{source.splitlines()[0]}" is not a source. {advice}')


def _notebook_parts(block: Block, root: Path) -> list[CodePart]:
    """Give a part for each code cell, so that an edit to prose or outputs moves no line of what runs."""
    from .notebook import as_python, read_notebook

    path = _find_file(block.source, block.folder, root)
    lines = read_notebook(path)
    start, end = _between_markers(
        [line.text for line in lines], [line.number for line in lines], block.options, block.source
    )
    parts = []
    for _, group in groupby((line for line in lines[start:end] if line.runs), lambda line: line.cell):
        cell = list(group)
        text = textwrap.dedent("\n".join(line.text for line in cell))
        place = Place(str(path), cell[0].number)
        if text.strip() and (python := as_python(text, place)):
            code, refusals = python
            part = CodePart("file", path.parent, place, code, text, may_raise=cell[0].may_raise)
            parts.append(part._replace(replacements=tuple(refusals.items())))
    if not parts:
        where = " between the markers" if len(lines) > end - start else ""
        raise GradvizError(
            f"{block.source} has no Python code{where}. Add a code cell, or correct the block."
        )
    if any("display(" in part.code for part in parts):  # IPython has it as a built-in
        stand_in = "def display(*values, **options): pass"
        parts.insert(0, parts[0]._replace(code=stand_in, shown="", may_raise=False, replacements=()))
    return [part._replace(cell=number) for number, part in enumerate(parts)]


def _find_file(written: str, folder: Path, root: Path) -> Path:
    path = Path(os.path.abspath(Path(*anchored(written, folder, root))))
    if os.path.isfile(path):
        return path
    near = suggestion(path.name, os.listdir(path.parent)) if os.path.isdir(path.parent) else ""
    advice = near or ' Paths start from the page\'s folder, or with a leading "/" from the docs root.'
    raise GradvizError(f"There is no file {path}.{advice}")


def _between_markers(
    lines: Sequence[str], numbers: Sequence[int], options: Options, name: str
) -> tuple[int, int]:
    """Give the slice between the marker lines. ``numbers`` are those of the lines in the file."""

    def find(marker: str, option: str, start: int) -> int:
        for index in range(start, len(lines)):
            if marker in lines[index] and not _MARKER_OPTION.match(lines[index]):
                return index
        after = f" after line {numbers[start - 1]}" if start else ""
        raise GradvizError(f'No line of {name}{after} has "{marker}". Correct "{option}" or add the marker.')

    start = find(options.start_after, "start-after", 0) + 1 if options.start_after else 0
    end = find(options.end_before, "end-before", start) if options.end_before else len(lines)
    return start, end

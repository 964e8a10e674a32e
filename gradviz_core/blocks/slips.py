"""Mistakes in writing a block that Python would report in its own terms, or not at all."""

import ast
import builtins
import re
import typing

from ..config.options import OPTIONS
from ..errors import GradvizError
from .block import Block

# With one colon or both, or a word alone on its line.
_OPTION = re.compile(r"^(:?)([\w-]+)(:.*| +[^\s=].*|[ \t]*)$", re.MULTILINE)
_FENCE = re.compile(r"^(```|~~~|:::)", re.MULTILINE)
_WORDS = (ast.Expr, ast.Name, ast.BinOp, ast.Sub, ast.Load)


def _is_option(match: re.Match[str]) -> bool:
    return (name := match[2].lower().replace("_", "-")) in OPTIONS or name == "source"


def option_advice(line: str) -> str:
    """Give the cure for a line that is meant as an option, and was not read as one."""
    if not (match := _OPTION.match(line)) or not _is_option(match) or ("=" in line and not match[1]):
        return ""
    cure = f":{match[2]}: {match[3].removeprefix(':').strip()}".strip()
    if cure == line.strip():
        return f'"{cure}" is not read as an option. Put it right under the block\'s first line.'
    return f'"{line.strip()}" is not read as an option. Write "{cure}", right under the block\'s first line.'


def check_body(code: str, block: Block) -> None:
    """Refuse an option or a fence among the code. Code with no such line is not parsed, which is quicker."""
    if not (any(map(_is_option, _OPTION.finditer(code))) or _FENCE.search(code)):
        return
    lines = code.split("\n")
    try:
        suspects = _idle_lines(ast.parse(code))
    except SyntaxError as error:
        suspects = [(error.lineno or 1) - 1]
        if not _advice_at(lines, suspects[0]) and (fence := _FENCE.search(code)):
            raise GradvizError(f"This fence is never closed. End it with {fence[1]}.") from None
    except (ValueError, RecursionError, MemoryError):  # the worker reports these
        return
    for index in suspects:
        if advice := _advice_at(lines, index):
            raise GradvizError(advice, block.place_in_body(index))


def _advice_at(lines: list[str], index: int) -> str:
    """Give the cure for the line at this index. A syntax error may point past the last line."""
    return option_advice("".join(lines[index : index + 1]))


def _idle_lines(tree: ast.Module) -> list[int]:
    """Give the lines that are valid Python and do nothing, as "depth: 2" and a first "show-saved" are."""
    idle = []
    for number, statement in enumerate(tree.body):
        if isinstance(statement, ast.AnnAssign):
            is_idle = not statement.value and not _is_type(statement.annotation)
        else:  # the last statement is drawn, and so may well be a variable that is named "output"
            is_first = number == 0 and len(tree.body) > 1
            is_idle = is_first and all(isinstance(node, _WORDS) for node in ast.walk(statement))
        if is_idle:
            idle.append(statement.lineno - 1)
    return idle


def _is_type(annotation: ast.expr) -> bool:
    name = re.split(r"\W", ast.unparse(annotation))[0]
    is_built_in = isinstance(getattr(builtins, name, None), type) and not name.endswith("Error")
    return is_built_in or name in typing.__all__ or name in ("Tensor", "nn", "np", "torch", "typing")

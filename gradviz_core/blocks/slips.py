"""Mistakes in writing a block that Python would report in its own terms, or not at all."""

import ast
import re
from collections.abc import Iterator

from ..config.options import OPTIONS
from ..errors import GradvizError, Problem
from .block import Block

_OPTION = re.compile(r"^(:?)([\w-]+):(.*)", re.MULTILINE)
_FENCE = re.compile(r"^(```|~~~|:::)", re.MULTILINE)
# From matplotlib's plot directive, and the words that turn a flag off.
_NOT_COMMANDS = ("reset", "close-figs", "no", "off", "none", "0")


def _is_option(match: re.Match[str]) -> bool:
    return (name := match[2].lower().replace("_", "-")) in OPTIONS or name == "source"


def option_advice(line: str) -> str:
    """For a line that is meant as an option, and was not read as one."""
    if not (match := _OPTION.match(line)) or not _is_option(match) or ("=" in line and not match[1]):
        return ""
    cure = f":{match[2]}: {match[3].strip()}".strip()
    if cure == line.strip():
        return f'"{cure}" is not read as an option. Put it right under the block\'s first line.'
    return f'"{line.strip()}" is not read as an option. Write "{cure}", right under the block\'s first line.'


def check_body(code: str, block: Block) -> None:
    """Code with no such line is not parsed, which keeps a warm build quick."""
    if not (any(map(_is_option, _OPTION.finditer(code))) or _FENCE.search(code)):
        return
    try:
        ast.parse(code)
    except SyntaxError as error:
        index = (error.lineno or 1) - 1
        if advice := option_advice("".join(code.split("\n")[index : index + 1])):
            raise GradvizError(advice, block.place_in_body(index)) from None
        if fence := _FENCE.search(code):
            raise GradvizError(f"This fence is never closed. End it with {fence[1]}.") from None
    except (ValueError, RecursionError, MemoryError):  # the worker reports these
        pass


def remarks(block: Block) -> Iterator[Problem]:
    """On what builds, but may not do what was meant. Sites rely on it, so these are no warnings."""
    if "context" in block.written and block.options.context in _NOT_COMMANDS:
        yield Problem(
            block.place,
            f'"{block.options.context}" is taken as the name of a context. To start afresh, give the block '
            'a new name, or ":context: false" for none.',
        )
    first = block.body.strip().partition("\n")[0]
    if not block.example_of and not first.startswith(":") and (advice := option_advice(first)):
        index = block.body[: block.body.index(first)].count("\n")
        yield Problem(block.place_in_body(index), advice)

"""The examples that a docstring has without prompts: in a ``code-block``, a fence or a ``::`` block."""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterator
from itertools import takewhile

_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*\{?\.?([\w-]*)")
_DIRECTIVE = re.compile(r"\s*\.\. +([\w:-]+):: *(\w*)")
_OPTION = re.compile(r"\s*:[\w-]+:")
_HEADING = re.compile(r"\s*Examples?:\s*$")
_CODE_DIRECTIVES = ("code", "code-block", "sourcecode", "testcode")
_PYTHON = ("", "py", "python", "python3")


def python_blocks(docstring: str) -> list[str]:
    """Give the blocks that are Python. Formulas and tables are written in the same ways, and don't parse."""
    return [
        code for block in _blocks(docstring.split("\n")) if _parses(code := textwrap.dedent(block).strip())
    ]


def _blocks(lines: list[str]) -> Iterator[str]:
    index = 0
    while index < len(lines):
        line, rest = lines[index], lines[index + 1 :]
        directive = _DIRECTIVE.match(line)
        body: list[str] = []
        if fence := _FENCE.match(line):
            body = _up_to(fence[1], rest)
            index += 1
            if fence[2].lower() in _PYTHON:
                yield "\n".join(body)
        elif directive and directive[1] in _CODE_DIRECTIVES:
            body = _indented(rest, line)
            if directive[2].lower() in _PYTHON:
                yield "\n".join(body[len(list(takewhile(_OPTION.match, body))) :])
        elif not directive and (line.rstrip().endswith("::") or _HEADING.match(line)):
            # inspect.cleandoc() takes away the indentation of what follows a first line.
            block = "\n".join(_indented(rest, line) if index else _indented(rest, line) or rest)
            # If it is no code itself, it may hold other blocks.
            if _parses(textwrap.dedent(block).strip()):
                body = block.split("\n")
                yield block
        index += 1 + len(body)


def _up_to(ticks: str, lines: list[str]) -> list[str]:
    return list(takewhile(lambda line: not line.strip().startswith(ticks), lines))


def _indented(lines: list[str], above: str) -> list[str]:
    """Give the first lines, as far as they are indented further than the one above them."""
    indent = len(above) - len(above.lstrip())
    body = list(takewhile(lambda line: not line[: indent + 1].strip(), lines))
    return body if "".join(body).strip() else []


def _parses(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return bool(ast.parse(code).body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False

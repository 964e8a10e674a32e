"""The address of a context that its comments and its layout don't change.

A run is stored there unless it could see its own text. Then it is stored under ``Context.address``, which has
every character.
"""

import functools
from contextlib import suppress
from dataclasses import replace

from ..blocks.context import Context, address_of
from ..blocks.sources import CodePart
from ..blocks.syntax import parse, plain_python
from ..config.settings import Settings
from .outline import code_digest


def code_address(context: Context, settings: Settings) -> str:
    members = [
        replace(planned, parts=tuple(map(_without_layout, planned.parts))) for planned in context.blocks
    ]
    return address_of(members, settings._replace(setup=_digest(settings.setup)[0]))


def _without_layout(part: CodePart) -> CodePart:
    """Give the part with a hash for its code, and with the numbers of statements for those of lines."""
    if part.is_module or not (text := part.runnable).strip():
        return part
    code, starts = _digest(text)
    if starts is None:
        return part._replace(code=code)

    def statements_above(line: int) -> int:
        return sum(start < line for start in starts)

    if part.kind == "example":  # After a failure, it starts anew at an empty line.
        if not all(map(parse, text.split("\n\n"))):
            return part._replace(code=f"text {part.code}")
        gaps = [number for number, line in enumerate(text.split("\n"), 1) if not line]
        code += f" {sorted({0, len(starts), *map(statements_above, gaps)})} {bool(part.replacements)}"
    raises = tuple(
        (statements_above(first), statements_above(last + 1), kind) for first, last, kind in part.raises
    )
    return part._replace(code=code, raises=raises, replacements=())


@functools.lru_cache(maxsize=256)
def _digest(text: str) -> tuple[str, list[int] | None]:
    """Give what stands for the text, and the first line of each statement at its top if it can be parsed."""
    python = plain_python(text)
    with suppress(RecursionError):
        if tree := parse(python):
            return f"code {code_digest(python, tree)}", [statement.lineno for statement in tree.body]
    return f"text {text}", None

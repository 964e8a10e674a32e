"""Finding ``autograd-graph`` fences in Markdown.

Not through superfences: turning that on changes every other code block of a site, and it tells a formatter
no line number.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

LANGUAGE = "autograd-graph"
SPELLINGS = "(?i:autograd[-_]graph)"
# A fence may open right after a list's marker or a docstring's quotes, and close before the quotes.
_OPENING = re.compile(
    r"([ >]*(?:(?:[-*+:]|[0-9]+\.) +)?)(?:[rRuU]?(?:\"\"\"|'''))?(`{3,}(?=[^`]*$)|~{3,})\s*(.*)"
)
_OPTION = re.compile(r":([^:\s][^:]*):\s*(.*)")


class Fence(NamedTuple):
    start: int  # the index of its opening line
    prefix: str  # the indentation, and the marks of a quotation or a list
    header: str  # whatever follows the language
    content: tuple[str, ...] | None  # None if it is never closed

    @property
    def end(self) -> int:
        return self.start + (1 if self.content is None else len(self.content) + 2)

    def replacement(self, line: str) -> list[str]:
        """Give the lines that take the fence's place: ``line``, with a blank line on each side.

        Those make it a block of its own, and are left out where they would take it out of its list item.
        """
        inner = _continued(self.prefix)
        blank = [inner.rstrip()] if len(inner.rpartition("> ")[2]) % 4 == 0 else []
        above = blank if inner == self.prefix else []
        return [*above, self.prefix + line, *blank]

    def parts(self) -> tuple[list[tuple[str, str, int]], int]:
        """Give the options, each with its index in the content, and the index at which the body starts."""
        options: list[tuple[str, str, int]] = []
        content = self.content or ()
        for index, line in enumerate(content):
            if match := _OPTION.match(line.strip()):
                options.append((match[1], match[2] or "", index))
            elif options and line.strip() and _indent(line) > _indent(content[options[-1][2]]):
                name, value, first = options.pop()
                options.append((name, f"{value}\n{line.strip()}", first))
            elif options or line.strip():
                return options, index
        return options, len(content)


def ticks_around(code: str) -> str:
    """Give the backticks for a fence that nothing in the code can close."""
    return "`" * max(3, code.count("`") + 1)


def _continued(prefix: str) -> str:
    return re.sub(r"[^ >]", " ", prefix)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def find_fences(lines: Sequence[str]) -> Iterator[Fence]:
    """Give our fences, but not those that another fence shows as an example."""
    index = 0
    while index < len(lines):
        if not (opening := _OPENING.match(lines[index])):
            index += 1
            continue
        prefix, ticks, info = opening.groups()
        language, _, header = info.strip().partition(" ")
        fence = Fence(index, prefix, header.strip(), _content(lines, index + 1, _continued(prefix), ticks))
        if re.fullmatch(SPELLINGS, language.strip("{.}")):
            if fence.content is not None and _has_run_on(lines, fence, ticks):
                fence = fence._replace(content=None)
            # MyST's spelling gets an error and not silence.
            yield fence if language[0].isalpha() else fence._replace(header=info)
        index = fence.end


def _has_run_on(lines: Sequence[str], fence: Fence, ticks: str) -> bool:
    """Say whether its own end was forgotten, so that it ends at a line of the next fence."""
    if any(line.startswith(ticks) for line in fence.content or ()):
        return True
    # A fence with no language opens after a blank line and before its code, and leaves its own end over.
    before, _, after = (line.strip(" >") for line in [*lines[fence.end - 2 : fence.end + 1], ""][:3])
    start = _continued(fence.prefix) + ticks
    return bool(after and not before and sum(line.startswith(start) for line in lines[fence.end :]) % 2)


def _content(lines: Sequence[str], start: int, prefix: str, ticks: str) -> tuple[str, ...] | None:
    closing = re.compile(rf"{ticks}{ticks[0]}*\s*(\"\"\"|''')?$")
    content: list[str] = []
    for index in range(start, len(lines)):
        line = lines[index]
        if not line.startswith(prefix) and line.strip(" >"):
            return None  # the list item or quotation has ended
        if closing.match(line, len(prefix)):
            return tuple(content)
        content.append(line[len(prefix) :])
    return None

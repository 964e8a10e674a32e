"""Finding a DOT ``digraph`` in text that may have been copied from a web page or a terminal."""

import re

_OPENING = r'(?:strict\s++)?digraph\b\s*+(?:"[^"\n]{0,200}+"|[\w.]{1,200}+)?\s*+\{'
_GUTTER = r"[^\S\n]*+[.:|│)]?"
_AT_LINE_START = re.compile(
    rf"^[^\S\n]*+(?:(?P<number>[0-9]{{1,9}}+)(?P<gutter>{_GUTTER})[^\S\n]*+)?{_OPENING}",
    re.IGNORECASE | re.MULTILINE,
)
_ANYWHERE = re.compile(rf"\b{_OPENING}", re.IGNORECASE)
_NUMBER_ALONE = re.compile(r"^[^\S\n]*+[0-9]{1,9}+\.?[^\S\n]*+$", re.MULTILINE)
_NUMBER_IN_FRONT = re.compile(rf"\n[^\S\n]*+[0-9]{{1,9}}+{_GUTTER}")


def find_digraph(text: str) -> tuple[str, int] | None:
    """Give the text without line numbers, each line still in its place, and where the graph's body starts."""
    at_line_start = _AT_LINE_START.search(text)
    if not (opening := at_line_start or _ANYWHERE.search(text)):
        return None
    body = text[opening.end() :]
    # A node's name is a number too, so only the first line can tell whether the lines have numbers.
    if not at_line_start or not at_line_start["number"]:
        body = _NUMBER_ALONE.sub("", body)
    elif at_line_start["gutter"]:
        body = _NUMBER_IN_FRONT.sub("\n", body)
    else:  # nothing but counting tells where the number ends and a name begins
        lines = enumerate(body.split("\n"), int(at_line_start["number"]))
        body = "\n".join(line.lstrip().removeprefix(str(number)) for number, line in lines)
    return text[: opening.end()] + body, opening.end()


def next_digraph(text: str, start: int) -> int | None:
    opening = _AT_LINE_START.search(text, start)
    return opening.start() if opening else None

"""Where the lines of a fence were written, when ``--8<--`` has brought some of them from other files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from markdown import Markdown

from gradviz_core.errors import GradvizError, Place
from gradviz_core.textfile import read_text

MARK = "-8<-"
# A path may be followed by line numbers or a section's name.
_PATH = re.compile(r"""[\s>]*(?:-+8<-+\s+["'])?([^\s"':;][^"':]*)""")


def included_files(lines: Sequence[str], md: Markdown) -> Iterator[tuple[Path, list[str]]]:
    """Give each file that these lines include, with all its lines."""
    if "snippet" not in md.preprocessors:
        return
    find = getattr(md.preprocessors["snippet"], "get_snippet_path", None)
    in_list = False  # of paths, between two marks
    for line in lines:
        if re.fullmatch(r"[\s>]*-+8<-+", line):
            in_list = not in_list
        elif find and (in_list or MARK in line) and (match := _PATH.match(line)):
            with suppress(GradvizError, OSError, ValueError):
                if path := find(match[1].strip()):
                    yield Path(path), read_text(Path(path)).expandtabs(4).split("\n")


def may_become(written: Sequence[str], content: Sequence[str]) -> bool:
    """Say whether ``written`` has an include, and all its other lines are in ``content``, in their order."""
    rest = iter(content)
    return any(MARK in line for line in written) and all(MARK in line or line in rest for line in written)


def places_of(content: Sequence[str], written: Sequence[str], opening: Place, md: Markdown) -> list[Place]:
    """Give the place of each line of a fence's ``content``.

    Its file has ``written`` there, after the line ``opening``.
    """
    written_places = [Place(opening.path, opening.line + 1 + index) for index in range(len(written))]
    if len(content) == len(written) and not any(MARK in line for line in written):
        return written_places
    places = [opening] * len(content)
    for tag, first, end, at, stop in _compare(written, content):
        if tag == "equal":
            places[at:stop] = written_places[first:end]
        elif tag == "replace":
            places[at:stop] = _in_includes(content[at:stop], written[first:end], written_places[first], md)
    return places


def _in_includes(lines: Sequence[str], includes: Sequence[str], unknown: Place, md: Markdown) -> list[Place]:
    known = [
        (text, Place(str(path), number))
        for path, texts in included_files(includes, md)
        for number, text in enumerate(texts, 1)
    ]
    places = [unknown] * len(lines)
    for tag, first, end, at, stop in _compare([text for text, _ in known], lines):
        if tag == "equal":
            places[at:stop] = [place for _, place in known[first:end]]
    return places


def _compare(before: Sequence[str], after: Sequence[str]) -> Sequence[tuple[str, int, int, int, int]]:
    from difflib import SequenceMatcher  # here, since most sites do without it

    return SequenceMatcher(None, list(map(str.strip, before)), list(map(str.strip, after))).get_opcodes()

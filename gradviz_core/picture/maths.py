"""Text with maths in it.

Each character of the maths is followed by a mark that says how it is set. The marks are Unicode
noncharacters, which are meant for such private use. So the text is still a string, which can be joined to
others and broken into lines. No mark reaches a reader: see ``runs_of``, ``tagged`` and ``without_marks``.
"""

import re
import unicodedata
from collections.abc import Iterator
from html import escape
from itertools import groupby, product
from typing import NamedTuple

SCRIPT_SCALE = 0.75  # as in picture.css
OVER = "*"  # The script of an accent. Monospace fonts would put a combining one beside its letter.
# For each combining accent, the character that is drawn over the letter.
ACCENTS = {
    "\u0300": "`", "\u0301": "\u00b4", "\u0302": "\u02c6", "\u0303": "\u02dc", "\u0304": "\u00af",
    "\u0306": "\u02d8", "\u0307": "\u02d9", "\u0308": "\u00a8", "\u030c": "\u02c7", "\u20d7": "→",
}  # fmt: skip
MARKS = "".join(map(chr, range(0xFDD0, 0xFDF0)))
_MARKED = re.compile(f"([^{MARKS}])([{MARKS}]?)", re.DOTALL)
_ANY_MARK = re.compile(f"[{MARKS}]")


class Face(NamedTuple):
    script: str = ""  # "_" for a subscript, "^" for a superscript, both for a script of a script, or OVER
    is_italic: bool = False
    is_bold: bool = False


_SCRIPTS = ("", "_", "^", "__", "_^", "^_", "^^", OVER)
_FACES = [Face(*face) for face in product(_SCRIPTS, (False, True), (False, True))]


class TextRun(NamedTuple):
    """Characters that are set alike."""

    text: str
    face: Face | None  # None is no maths
    start: float = 0  # in cells, from the start of the whole text
    end: float = 0


def in_face(text: str, face: Face) -> str:
    mark = MARKS[_FACES.index(face)]
    return "".join(character + mark for character in text)


def has_maths(text: str) -> bool:
    return not text.isascii() and _ANY_MARK.search(text) is not None


def cells_of(text: str) -> float:
    """Give the width of a text, in the cells of a monospace font."""
    if text.isascii():
        return len(text)
    if has_maths(text):
        return max((run.end for run in runs_of(text)), default=0)
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)


def runs_of(text: str) -> Iterator[TextRun]:
    """Give the runs of a text with their places. A subscript and a superscript stand one over the other."""
    end, base, next_at = 0.0, 0.0, dict[str, float]()
    for mark, pairs in groupby(_MARKED.findall(text), lambda pair: pair[1]):
        characters = "".join(character for character, _ in pairs)
        face = _FACES[MARKS.index(mark)] if mark else None
        width = cells_of("".join(c for c in characters if not face or not unicodedata.combining(c)))
        if face and face.script == OVER:
            start = base - SCRIPT_SCALE
            stop = base
        elif face and face.script:
            start = next_at.get(face.script[0], base)
            next_at[face.script[0]] = stop = start + width * SCRIPT_SCALE
        else:
            start, next_at = end, {}
            base = stop = start + width
        end = max(end, stop)
        yield TextRun(characters, face, start, stop)


def tagged(text: str) -> list[tuple[str, list[str]]]:
    """Give a text in parts for running prose, each with the HTML tags around it, the innermost first."""
    parts: list[tuple[str, list[str]]] = []
    for run in runs_of(text) if has_maths(text) else [TextRun(text, None)]:
        script, is_italic, is_bold = run.face or Face()
        if script == OVER and parts:
            parts[-1] = parts[-1][0] + _combining(run.text), parts[-1][1]
        else:
            levels = ["sub" if sign == "_" else "sup" for sign in reversed(script)]
            parts.append((run.text, ["i"] * is_italic + ["b"] * is_bold + levels))
    return parts


def prose_html(text: str) -> str:
    """Give a text as HTML, with its maths slanted, raised and lowered."""
    parts = []
    for part, tags in tagged(text):
        opening, closing = (f"<{tag}>" for tag in reversed(tags)), (f"</{tag}>" for tag in tags)
        parts += [*opening, escape(part), *closing]
    return "".join(parts)


def _combining(accents: str) -> str:
    return "".join(combining for combining, drawn in ACCENTS.items() if drawn in accents)


def without_marks(text: str) -> str:
    """Give a text for where nothing can be raised or lowered, as in "h_t" and "e^(-x)"."""
    return _flat(list(runs_of(text)), 0) if has_maths(text) else text


def _flat(runs: list[TextRun], depth: int) -> str:
    parts: list[str] = []
    for sign, group in groupby(runs, lambda run: run.face.script[depth : depth + 1] if run.face else ""):
        if not sign:
            parts += (run.text for run in group)
            continue
        script = _flat(list(group), depth + 1)
        is_whole = len(script) == 1 or script.isalnum() or script[0] + script[-1] == "()"
        if sign == OVER:
            parts.append(_combining(script))
        else:
            parts.append(sign + (script if is_whole else f"({script})"))
    return "".join(parts)

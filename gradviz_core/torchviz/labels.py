"""What the label of a box in torchviz's DOT says."""

import html
import re
from typing import NamedTuple

from ..graph.model import SavedState, Shape

_BREAK = re.compile(r"\\[nlr]")
_ENTITY = re.compile(r"&#?\w{1,8};")
_SHAPE = re.compile(r"\(([^()]*+)\)|torch\.Size\(\[([^()\]]*+)\]\)")
_SIZE = re.compile(r"([0-9]{1,19})L?|[a-z][0-9]{1,9}")  # "L" from Python 2; "j1" is a symbolic size
_UNSIGNED = re.compile(r"(?<![\w.])[0-9]{19,20}(?![\w.])")
# What our make_dot() writes or has written. Files keep these words, however a picture comes to put it.
_STATES: dict[str, SavedState] = {
    "freed by backward": "freed",
    "reference freed by backward": "freed",
    "changed in place": "changed",
    "may have changed in place": "unsure",
    "held by a hook": "hooked",
}


class NodeLabel(NamedTuple):
    name: str
    shape: Shape | None = None
    attrs: tuple[tuple[str, str], ...] = ()
    state: SavedState = "kept"  # only our make_dot() writes one


def read_label(text: str) -> NodeLabel:
    if text.isidentifier():
        return NodeLabel(text)
    name, *rest = _lines(text)
    shape = _shape(rest[0]) if rest else None
    if shape is None and (shape := _shape(name)) is not None:
        name = ""
    if rest and not rest[0].strip("-"):
        return NodeLabel(name, attrs=_attrs(rest[1:]))
    state: SavedState = next((_STATES[line] for line in rest if line in _STATES), "kept")
    # Old versions wrote out the None that they got for a tensor with no name.
    return NodeLabel("" if name == "None" else name, shape, state=state)


def _lines(text: str) -> list[str]:
    """Give the lines of a label, unescaped. Only the first may be empty."""
    pieces = text.split("\\\\")
    if "\n" not in text:  # torchviz breaks its lines for real, and leaves a name such as \lambda unescaped
        pieces = [_BREAK.sub("\n", piece) for piece in pieces]
    plain = _ENTITY.sub(lambda match: html.unescape(match[0]), "\\".join(pieces))
    first, *rest = (line.strip() for line in plain.split("\n"))
    return [first, *filter(None, rest)]


def _shape(line: str) -> Shape | None:
    if not (match := _SHAPE.fullmatch(line)):
        return None
    inside = (match[1] or match[2] or "").strip().removesuffix(",")
    if not inside:
        return ()
    sizes: list[int | str] = []
    for word in inside.split(","):
        if not (size := _SIZE.fullmatch(word.strip())):
            return None
        sizes.append(int(size[1]) if size[1] else size[0])
    return tuple(sizes)


def _attrs(lines: list[str]) -> tuple[tuple[str, str], ...]:
    rows: list[tuple[str, list[str]]] = []
    for line in lines:
        key, colon, value = line.partition(":")
        if colon and key.strip().isidentifier():
            rows.append((key.strip(), [value.strip()]))
        elif rows:  # a value of several lines
            rows[-1][1].append(line)
    return tuple((key, _UNSIGNED.sub(_signed, " ".join(parts))) for key, parts in rows)


def _signed(match: re.Match[str]) -> str:
    """Give a 64-bit number its sign back. torch reports dim=-1 as 2**64 - 1."""
    number = int(match[0])
    return str(number - 2**64) if 2**63 <= number < 2**64 else match[0]

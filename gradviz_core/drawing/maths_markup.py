"""The inside of an SVG text element. Maths stays real text, in spans that are slanted, raised or lowered."""

from html import escape

from ..picture.maths import OVER, Face, has_maths, runs_of
from .scene.labels import FONT_SIZE, Label

_ADVANCE = 0.6  # of a character, in em
_TALL = "bdfhijkltβδζθλξϕψ0123456789"
_SHIFTS = {"_": 3, "^": -4}  # px. Firefox has no baseline-shift


def text_markup(label: Label) -> str:
    if not has_maths(label.text):
        return escape(label.text, False)
    parts, x, y, before = [], 0.0, 0, ""
    for text, face, start, end in runs_of(label.text):
        level = _level(text, face.script if face else "", before)
        moves = {"dx": round((start - x) * _ADVANCE * FONT_SIZE[label.style], 1), "dy": level - y}
        attributes = f' class="{_classes(face)}"' if face else ""
        attributes += "".join(f' {name}="{move:g}"' for name, move in moves.items() if move)
        parts.append(
            f"<tspan{attributes}>{escape(text, False)}</tspan>" if attributes else escape(text, False)
        )
        x, y, before = end, level, text[-1]
    return "".join(parts)


def _level(text: str, script: str, before: str) -> int:
    """Give how far below the baseline a run stands. An accent goes by the letter ``before`` it."""
    if script != OVER:
        return sum(_SHIFTS[sign] // (1 + depth) for depth, sign in enumerate(script))
    is_tall = before.isupper() or before in _TALL
    return (-7 if text == "→" else -2) - 2 * is_tall


def _classes(face: Face) -> str:
    holds = {"maths": True, "italic": face.is_italic, "strong": face.is_bold, "script": face.script}
    return " ".join(f"gradviz-{name}" for name, is_so in holds.items() if is_so)

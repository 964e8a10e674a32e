"""The words that both kinds of picture use."""

from ...graph.model import Cut, Mark, NodeKind, SavedState, SourceLine
from ...picture.maths import has_maths
from ..facts.sharing import Sharing
from .parts import Detail

CUTS: dict[Cut, str] = {
    "frozen": "frozen",
    "detach": "detach",
    "no_grad": "no_grad",
    "integer": "int or bool",
    "not-differentiable": "not differentiable",
    "constant": "needs no grad",
}
MARKS: dict[Mark, str] = {
    "no-graph": "no graph",
    "checkpoint": "contents hidden until backward",
    "compiled": "contents hidden by compile",
    "in-place": "in-place change of a view",
    "detached": "gradient stops here",
}
_STATES: dict[SavedState, str] = {
    "kept": "",
    "freed": "freed by backward",
    "changed": "changed in place",
    "unsure": "may have changed in place",
    "hooked": "held by a hook",
}

TIMES, ARROW = "\N{MULTIPLICATION SIGN}", "\N{RIGHTWARDS ARROW}"
_NAME_CHARS, _LINE_CHARS = 60, 120


def truncated(text: str, length: int) -> str:
    length = max(length, 3)
    return text if len(text) <= length or has_maths(text) else text[: length - 3] + "..."


def shortened(name: str) -> str:
    """Give a long name without its middle."""
    is_whole = len(name) <= _NAME_CHARS or has_maths(name)
    return name if is_whole else f"{name[:20]}...{name[23 - _NAME_CHARS :]}"


def line_detail(line: SourceLine) -> Detail:
    return Detail(line.file or "line", truncated(line.text.strip(), _LINE_CHARS))


def state_text(state: SavedState, kind: NodeKind) -> str:
    # A leaf or an output lives on: only the operation has let go of it.
    return ("reference " if state == "freed" and kind != "saved" else "") + _STATES[state]


def sharing_text(sharing: Sharing) -> str:
    if sharing.how == "same":
        return "same weights"
    if sharing.how == "lends":
        return "weights used again"
    if sharing.weights > 1:
        what = (
            f"{sharing.weights} weights of {sharing.name}" if sharing.name else f"{sharing.weights} weights"
        )
    else:
        what = sharing.name or ("a leaf" if sharing.weights else "an earlier box")
    if sharing.part:
        return shortened(f"shares its {what}" if sharing.part == what else f"{sharing.part} tied to {what}")
    return shortened(f"tied to {what}" if sharing.how == "tied" else f"shares with {what}")

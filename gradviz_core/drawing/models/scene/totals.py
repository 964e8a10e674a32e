"""The footer's sentence about a model's parameters."""

from collections.abc import Sequence

from ...scene.number_format import count_text
from ...scene.wording import shortened
from ..facts.totals import Share, State

_STATES: dict[State, str] = {
    "trainable": "trainable",
    "frozen": "frozen",
    "cut off": "cut off",
    "unused": "unused",
    "unreached": "cut off or unused",
}


def parameters_sentence(shares: Sequence[Share]) -> str:
    """Give a sentence such as "17.9k parameters: 850 trainable, 17k unused (aux)."."""
    total = sum(share.size for share in shares)
    if len(shares) == 1:
        state = _STATES[shares[0].state]
        return f"1 parameter, {state}." if total == 1 else f"{count_text(total)} parameters, all {state}."
    whole, parts = count_text(total), []
    # A share that would read the same as the total comes last.
    for share in sorted(shares, key=lambda share: count_text(share.size) == whole):
        size = "the rest" if count_text(share.size) == whole else count_text(share.size)
        parts.append(f"{size} {_STATES[share.state]}{_modules(share)}")
    return f"{whole} parameters: {', '.join(parts)}."


def _modules(share: Share) -> str:
    if not share.modules:
        return ""
    names = ", ".join([*map(shortened, share.modules), *(["…"] if share.has_more else [])])
    return f" ({names} ran, but no graph leads from there to the output)" if share.have_run else f" ({names})"

"""The footer's sentence about a model's parameters."""

from collections.abc import Sequence

from ...scene.number_format import count_text, part_texts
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
    texts = [part_texts(share.size, total) for share in shares]
    parts = [
        f"{text} {_STATES[share.state]}{_modules(share)}"
        for share, (text, _) in zip(shares, texts, strict=True)
    ]
    whole = max((text for _, text in texts), key=len)  # in full, if a share is
    return f"{whole} parameters: {', '.join(parts)}."


def _modules(share: Share) -> str:
    if not share.modules:
        return ""
    names = ", ".join([*map(shortened, share.modules), *(["…"] if share.has_more else [])])
    return f" ({names} ran, but no graph leads from there to the output)" if share.have_run else f" ({names})"

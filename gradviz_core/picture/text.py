"""Text for pictures and pages. It imports next to nothing, since a warm build needs it too."""

from .maths import MARKS

_SPELLING = "\u00a0\u200c\u200d\u3000"  # spaces and joiners, which some scripts and emoji need


def printable(text: str) -> str:
    """Give the text with escapes for control characters, which neither DOT nor XML can hold."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in _SPELLING or c in MARKS else ascii(c)[1:-1] for c in text)


def listing(names: list[str], most: int = 3) -> str:
    shown = names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, noun: str, plural: str = "") -> str:
    """Give a count with its noun, as in "1 box" and "1,200 boxes"."""
    return f"{count:,} {noun if count == 1 else plural or f'{noun}s'}"

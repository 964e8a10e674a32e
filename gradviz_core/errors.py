"""What went wrong, where, and what to do about it."""

from collections.abc import Iterable
from typing import NamedTuple


class Place(NamedTuple):
    path: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


class Problem(NamedTuple):
    place: Place
    message: str  # the cause, then the cure
    details: str = ""  # the traceback, and what the block printed
    kind: str = "Error in the block"  # all that a built site may say of it, such as the exception's class

    @property
    def text(self) -> str:
        return f"{self.message}\n{self.details}".rstrip()


class GradvizError(ValueError):
    """Bad input. The message gives the cause and the cure; the caller adds the place unless it is given."""

    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message)
        self.place = place

    def at(self, place: Place) -> Problem:
        return Problem(self.place or place, str(self))

    def _render_traceback_(self) -> list[str]:
        """Give what IPython shows in place of a traceback, whose frames would all be ours."""
        return [f"{type(self).__name__}: {self}"]


def suggestion(word: str, known: Iterable[str]) -> str:
    """Give a sentence that names the nearest known word, with a space before it, or else nothing."""
    import difflib  # here, so that a build with no mistake does not load it

    near = difflib.get_close_matches(word, list(known), n=1, cutoff=0.65)
    return f' Did you mean "{near[0]}"?' if near else ""

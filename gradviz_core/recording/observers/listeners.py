"""What a recorder tells the code that runs blocks. ``execution`` has the classes that listen."""

from collections.abc import Container, Iterable
from types import CodeType, FrameType
from typing import Any, Protocol


class Runner(Protocol):
    """The listener that runs the code, and has to find out what to draw from it."""

    def before_line(self, frame: FrameType, is_new: bool) -> None:
        """Hear of each of the author's lines. ``is_new`` says that the entry has not run this one before."""

    def note_backward(self, roots: tuple[Any, ...]) -> None:
        """Hear of each ``backward()``. It has no roots if it ran during a pause."""

    def note_digraph(self, digraph: object, outputs: object, names: dict[int, str]) -> None:
        """Hear what ``make_dot`` made of these outputs. ``names`` are by the ``id`` of each tensor."""


class PathFinder(Protocol):
    """The listener that looks for the paths that the code passes to libraries.

    Only a cached run needs one.
    """

    @property
    def expects_files(self) -> bool:
        """Say whether the code shows any sign of working out a path."""

    def add_code(self, frame: FrameType, is_authors: bool) -> None:
        """Hear of a code object as it first runs."""

    def on_call(self, frame: FrameType, running: CodeType) -> None:
        """Hear of a call of a function that is not the author's."""

    def on_line(self, frame: FrameType) -> None:
        """Hear of one of the author's lines before it runs."""

    def on_return(self, frame: FrameType, result: object) -> None:
        """Hear what one of the author's functions returns."""

    def look_around(self, frames: Iterable[FrameType]) -> None:
        """Note what the calls in these frames would be passed now, since a pause hides their lines."""

    def has_native_reads(self, frame: int, offsets: Container[int]) -> bool:
        """Say whether those instructions, of the frame with that id, led native code to a file."""

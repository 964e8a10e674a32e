"""What a block prints, for the ``show-output`` option."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ...picture.text import printable

MOST_CHARS = 10_000
COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Printed:
    """A stand-in for ``sys.stdout`` that keeps the text, and passes all on to it."""

    def __init__(self) -> None:
        self._stream = sys.stdout
        self._text = ""
        self._is_open = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        count = self._stream.write(text)
        if self._is_open and len(self._text) <= MOST_CHARS:
            self._text += text
            if "\r" in self._text:  # as on a terminal, where a progress bar writes over itself
                self._text = re.sub(r"(?m)^.*\r(?=.)", "", self._text)
        return count

    def writelines(self, lines: list[str]) -> None:
        self.write("".join(lines))

    @contextmanager
    def listening(self) -> Iterator[None]:
        self._stream = sys.stdout
        sys.stdout = self
        self._is_open = True
        try:
            yield
        finally:
            self._is_open = False  # a logging handler may have kept us
            if sys.stdout is self:
                sys.stdout = self._stream

    @property
    def text(self) -> str:
        text = self._text if len(self._text) <= MOST_CHARS else f"{self._text[:MOST_CHARS]}\n[...]"
        lines = COLOURS.sub("", text).replace("\r", "").strip("\n").rstrip().split("\n")
        return "\n".join(printable(line.expandtabs()) for line in lines)

"""What a block prints, for the ``show-output`` option."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from ...picture.text import printable

MOST_CHARS = 10_000
COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_STDOUT = 1
_CHUNK = 1 << 16


class Printed:
    """All that reaches standard output: from ``print()``, from bytes, from C and from child processes.

    The descriptor is led into a file, since a pipe would stop the code whenever it is full.
    """

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self.text = ""

    @contextmanager
    def listening(self) -> Iterator[None]:
        with ExitStack() as stack:
            file, path = tempfile.mkstemp(dir=self._scratch)
            stack.callback(os.close, file)
            stack.callback(self._read, path)
            log = os.dup(_STDOUT)
            stack.callback(os.close, log)
            stack.callback(os.dup2, log, _STDOUT)
            stack.enter_context(_Echo(path, log).as_stdout())
            os.dup2(file, _STDOUT)
            yield

    def _read(self, path: str) -> None:
        text = ""
        with open(path, encoding="utf-8", errors="backslashreplace", newline="") as file:
            while len(text) <= MOST_CHARS and (more := file.read(_CHUNK)):
                # As on a terminal, where a progress bar writes over itself.
                text = re.sub(r"(?m)^.*\r(?=.)", "", text + more)
        if len(text) > MOST_CHARS:
            text = f"{text[:MOST_CHARS]}\n[...]"
        lines = COLOURS.sub("", text).replace("\r", "").strip("\n").rstrip().split("\n")
        self.text = "\n".join(printable(line.expandtabs()) for line in lines)


class _Echo:
    """A stand-in for ``sys.stdout`` that copies the file to the log after each write.

    So the message of a crash or a timeout still has what was printed before it.
    """

    def __init__(self, path: str, log: int) -> None:
        self._stream, self._log = sys.stdout, log
        self._file = open(path, "rb", buffering=0)  # noqa: SIM115

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        count = self._stream.write(text)
        self._copy()
        return count

    def _copy(self) -> None:
        with suppress(OSError, ValueError):  # a logging handler may keep us after the file is closed
            while data := self._file.read(_CHUNK):
                os.write(self._log, data)

    @contextmanager
    def as_stdout(self) -> Iterator[None]:
        sys.stdout = self
        try:
            yield
        finally:
            with suppress(OSError, ValueError, AttributeError):  # the code may have its own, or closed it
                sys.stdout.flush()
            if sys.stdout is self:
                sys.stdout = self._stream
            self._copy()
            self._file.close()

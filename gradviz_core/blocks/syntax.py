"""Parsing the author's code outside its run, in any thread, and without Python's warnings about it."""

import ast
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import GradvizError
from .magics import without_magics

# Neither catch_warnings() nor, in Python 3.11, ast.parse() is safe in two threads at once.
_PARSING = threading.Lock()
REFUSALS = (SyntaxError, ValueError, RecursionError, MemoryError)  # what Python raises for a text


@contextmanager
def quietly() -> Iterator[None]:
    with _PARSING, warnings.catch_warnings(action="ignore"):
        yield


def parse(text: str) -> ast.Module | None:
    with quietly():
        try:
            return ast.parse(text)
        except REFUSALS:
            return None


def plain_python(text: str) -> str:
    """Give the text with Python in place of its magics, or as it is if it can't run."""
    with quietly():
        try:
            return without_magics(text)
        except (GradvizError, *REFUSALS):
            return text

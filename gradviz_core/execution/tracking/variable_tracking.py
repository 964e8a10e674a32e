"""Finding out which environment variables the author's code reads. Python has no audit event for that."""

import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from torch.compiler import is_dynamo_compiling

from ...machine import ALL_NAMES

# os.getenv(), "in", os.environ.copy() and the like come through these on the way to __getitem__.
_HELPERS = ("os", "collections.abc")


def watch_variables(note: Callable[[str, str], None]) -> None:
    """Report each read of an environment variable, for good.

    ``note`` gets the variable's name, and the file of the code that read it.
    """
    read, list_names = os._Environ.__getitem__, os._Environ.__iter__

    def __getitem__(environ: Any, key: Any) -> Any:
        # torch.compile would trace this too, and can't.
        if not is_dynamo_compiling() and isinstance(key, str | bytes):
            note(os.fsdecode(key), _reader(sys._getframe(1)))
        return read(environ, key)

    def __iter__(environ: Any) -> Any:
        if not is_dynamo_compiling():
            note(ALL_NAMES, _reader(sys._getframe(1)))
        return list_names(environ)

    os._Environ.__getitem__ = __getitem__  # type: ignore[method-assign]
    os._Environ.__iter__ = __iter__  # type: ignore[method-assign]


def _reader(frame: FrameType) -> str:
    while frame.f_back and (
        frame.f_globals.get("__name__") in _HELPERS or frame.f_code.co_qualname.startswith("expandvars")
    ):
        frame = frame.f_back
    return frame.f_code.co_filename

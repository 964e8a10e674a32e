"""The worker's entry points, for ``forkserver``. It loads even where torch does not, to say so."""

import importlib
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from ...distributions import is_standard_library
from ...processes.forkserver import OWN_PATH
from ..tracking.preloaded_modules import Preloaded

if TYPE_CHECKING:
    from .requests import RequestHandler

HEAP_BYTES = 80 << 20
# Loaded by Python's start-up and by us, so no block's doing.
_STARTUP_MODULES = frozenset(sys.modules)


@cache
def _handler() -> "RequestHandler":
    from .requests import RequestHandler

    if "numpy" in sys.modules:
        importlib.import_module("numpy.random")
    return RequestHandler(Preloaded(_STARTUP_MODULES))


def preload(import_path: Sequence[str]) -> None:
    """Import, and no more: a child hangs if its parent has run a tensor operation."""
    with suppress(Exception):  # ``serve`` says what is wrong
        tempfile.gettempdir()  # it tries a file, and remembers
        importlib.import_module("msgspec")
        # The author's path decides which torch this is, but must not shadow the standard library.
        sys.path[:] = [*filter(is_standard_library, sys.path), *import_path]
        _handler()
    sys.path[:] = import_path
    # For the processes that a block starts. Those may be another Python, which has a library of its own.
    added = [folder for folder in import_path if folder not in OWN_PATH]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*added, os.environ.get("PYTHONPATH")]))
    importlib.invalidate_caches()  # so that each worker lists folders anew: files may be younger than we are


def serve(request: object, reply: Callable[[object], None]) -> bool:
    from .. import protocol  # not with the start-up's modules, since a block may use msgspec too

    def send(message: protocol.Reply) -> None:
        reply(protocol.to_data(message))

    try:
        handler = _handler()
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            cause = f"PyTorch is not installed for {sys.executable}."
        else:
            cause = f"PyTorch could not be loaded ({type(error).__name__}: {error})."
        advice = (
            'Install version 2.10 or later with "python -m pip install torch". '
            "https://pytorch.org/get-started/locally/ has the much smaller CPU build."
        )
        send(protocol.Failure(f"{cause} {advice}", type(error).__name__))
        return True
    return handler.serve(protocol.read_request(request), send)

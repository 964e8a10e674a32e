"""Keeping code that nobody asked to run from reaching beyond its process.

This guards against accidents. It is no sandbox: native code can do all of these things unheard.
"""

import os
import socket
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from types import FrameType
from typing import Any

from . import audit

NETWORK = frozenset(["socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"])
PROGRAMS = frozenset(
    ["subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.startfile"]
)
FILES = frozenset(
    [
        "open",
        "os.mkdir",
        "os.remove",
        "os.rename",
        "os.rmdir",
        "os.truncate",
        "shutil.rmtree",
        "sqlite3.connect",
    ]
)
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# These start programs and write files only for their own needs: to compile, to import, or to look around.
_HOUSEKEEPERS = (
    *("torch._inductor", "torch._functorch._aot_autograd.autograd_cache"),
    *("importlib._bootstrap", "ctypes.util", "platform"),
)


class RefusedError(RuntimeError):
    """A refused attempt. It is no ``OSError``, which a library would answer by waiting and trying again."""


@contextmanager
def refusing(events: Set[str], may_change: Callable[[str], bool] = lambda path: False) -> Iterator[list[str]]:
    """Make these events raise ``RefusedError``. The list gets each attempt, as in "use the network".

    ``may_change`` is given the absolute path of each file that would be changed.
    """
    attempts: list[str] = []

    def refuse(event: str, arguments: tuple[Any, ...], caller: FrameType | None) -> None:
        if attempt := _attempt(event, arguments, caller, may_change):
            attempts.append(attempt)
            raise RefusedError(f"This code may not {attempt}.")

    with audit.listening(events, refuse):
        yield attempts


def _attempt(
    event: str, arguments: tuple[Any, ...], caller: FrameType | None, may_change: Callable[[str], bool]
) -> str:
    if event in NETWORK:
        # A DataLoader talks to its workers through a Unix socket.
        family = getattr(arguments[0], "family", socket.AF_INET)
        return "use the network" if family in (socket.AF_INET, socket.AF_INET6) else ""
    if event == "open" and (not arguments[2] & WRITING or arguments[0] == os.devnull):
        return ""
    if event in FILES:
        # A descriptor was opened earlier, and so was asked about then.
        targets = arguments[:2] if event == "os.rename" else arguments[:1]
        paths = [target for target in targets if not isinstance(target, int)]
        if all(may_change(os.path.abspath(os.fsdecode(path))) for path in paths):
            return ""
    if caller and caller.f_globals.get("__name__") == "tempfile" and may_change(os.getcwd()):
        return ""  # it opens the folder itself, for a file that has no name
    while caller:
        if str(caller.f_globals.get("__name__")).startswith(_HOUSEKEEPERS):
            return ""
        caller = caller.f_back
    return "start a program" if event in PROGRAMS else "write a file"

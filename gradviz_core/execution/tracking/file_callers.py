"""Finding out who wants a file, and hearing the questions about files for which Python has no audit event."""

import os
import sys
from collections.abc import Callable
from functools import wraps
from types import BuiltinFunctionType, FrameType
from typing import Any, NamedTuple

from torch.compiler import is_dynamo_compiling

from ...recording.pytorch.autograd import hide_from_dynamo

IMPORT_SYSTEM = ("importlib", "_frozen_importlib")
# These modules work on the paths that their caller gives them.
_HELPERS = {"os", "pathlib", "genericpath", "posixpath", "ntpath", "glob", "shutil", "tokenize", "codecs"}
_HELPERS |= {"bz2", "configparser", "gzip", "logging", "lzma", "tarfile", "zipfile"}
# These look at files to compile, quote or hash code.
_CODE_READERS = ("linecache", "gradviz_core.")
_SEARCHERS = (*_CODE_READERS, *IMPORT_SYSTEM, "inspect", "pkg_resources", "pkgutil", "sysconfig", "zipimport")
# From Python 3.13, Path.glob has returned by the time that the last two list a folder.
_GLOBS = {"glob", "iglob", "_iglob", "rglob", "select_wildcard", "select_recursive_step"}
# These ask about paths only on the way to something else.
_ON_THE_WAY = {*_GLOBS, "realpath", "resolve", "makedirs", "mkdir", "walk", "_walk", "rmtree", "which"}
_ON_THE_WAY |= {"shouldRollover"}  # of a log
_MEASURES = {"stat", "lstat", "getsize", "getmtime", "getctime"}


class Caller(NamedTuple):
    """The code that wants a file, behind the helpers of the standard library that it has called."""

    module: str
    filename: str
    helpers: list[str]  # the names of those functions. The one that it called itself comes last

    @classmethod
    def of(cls, frame: FrameType | None, *helpers: str) -> "Caller":
        names = list(helpers)
        while frame:
            module, code = str(frame.f_globals.get("__name__")), frame.f_code
            if module == __name__ or module == "gradviz_core.recording.pytorch.patches":
                pass
            elif module.partition(".")[0] in _HELPERS:
                names.append(code.co_name)
            else:
                return cls(module, code.co_filename, names)
            frame = frame.f_back
        return cls("", "", names)

    @property
    def reads_code(self) -> bool:
        return self.module.startswith(_CODE_READERS)

    @property
    def lists(self) -> bool:
        """Say whether its listing counts. A glob's pattern is noted instead."""
        return not self.module.startswith(_SEARCHERS) and _GLOBS.isdisjoint(self.helpers)

    @property
    def asks(self) -> bool:
        """Say whether it wants to know if the path exists."""
        return not self.module.startswith(_SEARCHERS) and _ON_THE_WAY.isdisjoint(self.helpers)

    @property
    def measures(self) -> bool:
        """Say whether it wants to know more of the file than that it exists."""
        return self.helpers[-1] in _MEASURES


def watch_questions(note: Callable[[str, Caller], None]) -> None:
    """Report each path that ``os.stat`` or its kin is asked about, for good."""

    def watched(function: Callable[..., Any], name: str) -> Callable[..., Any]:
        @wraps(function)
        def ask(path: Any, *args: Any, **kwargs: Any) -> Any:
            if not is_dynamo_compiling() and not isinstance(path, int) and kwargs.get("dir_fd") is None:
                note(path, Caller.of(sys._getframe(), name))
            return function(path, *args, **kwargs)

        hide_from_dynamo(ask)
        for able in (
            os.supports_dir_fd,
            os.supports_fd,
            os.supports_follow_symlinks,
            os.supports_effective_ids,
        ):
            if function in able:
                able.add(ask)
        return ask

    for name in ("stat", "lstat", "access"):
        setattr(os, name, watched(getattr(os, name), name))
    for name in ("exists", "lexists", "isfile", "isdir"):  # on Windows, these don't go through os.stat
        if isinstance(native := getattr(os.path, name), BuiltinFunctionType):
            setattr(os.path, name, watched(native, name))

"""Finding out which files and distributions a run uses.

An audit hook hears of each file that Python opens and each folder that it lists, and a last import finder of
each import that fails. The tracer tells of the paths that are passed to libraries, for the files that native
code opens. At the end, the loaded modules are sorted into the author's own and those of released
distributions.
"""

import glob
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, ClassVar

from ..cache.usage_log import note
from ..distributions import SITE, is_standard_library
from ..hashing import hash_file, hash_listing, relative, stamp_of
from ..recording.pytorch.patches import watch_saves
from . import bytecode_cache
from .preloaded_modules import Preloaded, file_of
from .untraced_imports import suspend_tracing_for
from .variable_tracking import watch_variables

_OWN = str(Path(__file__).parents[1])
_IMPORT_SYSTEM = ("importlib", "_frozen_importlib")
# These open a module's file to import it, to quote its lines in a traceback, or to hash it.
_CODE_READERS = ("importlib._bootstrap", "_frozen_importlib", "linecache", "gradviz_core.")
_EVENTS = {"open", "os.rename", "os.mkdir", "os.chdir", "os.listdir", "os.scandir", "sqlite3.connect"}
_EVENTS |= {"glob.glob/2", "pathlib.Path.glob", "pathlib.Path.rglob", "os.putenv", "os.unsetenv"}
_FILE_NAME = re.compile(r"[^\0\n]{1,1000}")
_METADATA = (".dist-info", ".egg-info")  # an editable install has one in the checkout
_SYSTEM = (
    *("/dev", "/etc", "/proc", "/run", "/sys", "/usr", "/var", sys.prefix, sys.base_prefix),
    *("/System", "/Library", "/private/etc", "/private/var", os.path.expanduser("~/Library")),  # macOS
    *filter(None, map(os.environ.get, ["SYSTEMROOT", "PROGRAMDATA", "APPDATA", "LOCALAPPDATA"])),  # Windows
)


def _inside(path: str, folder: str) -> bool:
    return os.path.normcase(path).startswith(os.path.normcase(folder).rstrip(os.sep) + os.sep)


def _opener(frame: FrameType | None) -> str:
    """The module that asked for a file, looking through ``tokenize.open``."""
    name = str(frame and frame.f_globals.get("__name__"))
    return _opener(frame.f_back) if frame and name == "tokenize" else name


def _lists_for_the_run(frame: FrameType | None) -> bool:
    """Not for a glob, whose pattern is noted instead, and not in search of modules or distributions."""
    while frame and frame.f_globals.get("__name__", "").startswith("pathlib"):
        if frame.f_code.co_name in ("glob", "rglob"):
            return False
        frame = frame.f_back
    return not _opener(frame).startswith((*_IMPORT_SYSTEM, "pkg_resources")) and _opener(frame) != "glob"


class FileTracker:
    # Those that libraries read as they were loaded ahead, in this process or one that it was forked from.
    settled_variables: ClassVar[set[str]] = set()
    _owners: ClassVar[dict[str, list[str] | None]] = {}  # by path. A fork inherits those of its libraries

    def __init__(self, request: Mapping[str, Any]) -> None:
        self._own_files = set(request["filenames"])  # the address already covers the part of them that ran
        self._root: str = request["root"]
        self._project = os.path.dirname(request["root"])
        self._released: dict[str, list[str]] = request["released"]
        self._bytecode: str = request["bytecode"]
        self._stand_in: str = request["stand_in"]  # the current folder while shared libraries loaded
        self._temporary = tempfile.gettempdir()
        self._import_path = list(sys.path)
        self._journal = os.open(request["journal"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._note = partial(note, self._journal)
        self.read_variables: set[str] = set()  # by any code
        self._variables: set[str] = set()
        self._seen: set[str] = set()
        self._written: set[str] = set()
        self._arguments: set[str] = set()  # since the last change of folder
        self._passed: set[str] = set()
        self._listed: set[str] = set()
        self._made_folders: set[str] = set()

    @contextmanager
    def tracking(self) -> Iterator[None]:
        install_hooks()
        _active.append(self)
        sys.meta_path.append(self)
        try:
            yield
        finally:
            _active.remove(self)
            with suppress(ValueError, OSError):  # the code may have done either
                sys.meta_path.remove(self)
                os.close(self._journal)

    def compile_if_local(self, loader: SourceFileLoader, path: str) -> CodeType | None:
        if not self.is_local(path):
            return None
        self._note("source", os.path.abspath(path))
        return bytecode_cache.compiled(loader, path, self._bytecode)

    def note_variable(self, name: str, filename: str) -> None:
        self.read_variables.add(name)
        if name not in self._variables and self.is_authors(filename):
            self._variables.add(name)
            self._note("variable", name)

    def is_authors(self, filename: str) -> bool:
        return filename in self._own_files or self.is_local(filename)

    def is_local(self, path: str) -> bool:
        """Whether the file is the author's, as against part of Python or of a released distribution."""
        return self._owners_of(path) is None

    def _owners_of(self, path: str) -> list[str] | None:
        if path not in self._owners:
            parent = os.path.dirname(path)
            owners: list[str] | None
            if path in self._released:
                owners = self._released[path]
            elif (
                path == _OWN
                or is_standard_library(path)
                or not os.path.isabs(path)
                or path.endswith(_METADATA)
            ):
                owners = []
            elif parent == path or os.path.basename(parent) in SITE:
                owners = None
            else:
                owners = self._owners_of(parent)
            self._owners[path] = owners
        return self._owners[path]

    def note_event(self, event: str, arguments: tuple[Any, ...], caller: FrameType | None) -> None:
        if event == "os.chdir":  # first, as the folder that it leaves may be gone
            self._arguments.clear()
            return
        written = os.fsdecode(arguments[0] or "")
        if event in ("os.putenv", "os.unsetenv"):
            if written in self.settled_variables:
                self._note("unshared")
            return
        path = os.path.abspath(written)
        if event == "os.rename":
            self.note_output(arguments[1])
        elif event == "sqlite3.connect":
            self.note_argument(re.sub(r"^file:(?://)?([^?]*).*", r"\1", written))
        elif event == "os.mkdir":
            self._made_folders.add(path)
            if _inside(path, self._stand_in):
                self._note("unshared")
        elif event in ("os.listdir", "os.scandir"):
            if _lists_for_the_run(caller):
                self._note_listing(path, "*")
        elif event == "glob.glob/2":
            self._note_listing(os.fsdecode(arguments[2] or ""), written)
        elif event == "pathlib.Path.glob":
            self._note_listing(path, str(arguments[1]))
        elif event == "pathlib.Path.rglob":
            self._note_listing(path, f"**/{arguments[1]}")
        elif arguments[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
            self.note_output(path)
        elif self.is_local(path):
            if self._is_input(path):
                self._note_file(path)
            if path.endswith(".py") and not _opener(caller).startswith(_CODE_READERS):
                self._note("data", path)

    def note_argument(self, text: str) -> str | None:
        """Whether the call reads the file or writes it shows after the run, by its time stamp."""
        if text in self._arguments or not _FILE_NAME.fullmatch(text):
            return None
        self._arguments.add(text)
        try:
            path = os.path.abspath(os.path.expanduser(text))
            stamp = stamp_of(path)
        except (OSError, ValueError):
            return None
        is_new = path not in self._passed and path not in self._seen and path not in self._own_files
        # A module is compared without its docstrings. Most text with no suffix is no path.
        if not is_new or path.endswith(".py") or not (stamp or os.path.splitext(path)[1]):
            return None
        self._passed.add(path)
        if not self.is_local(path) or not self._is_input(path):
            return None
        self._note("passed", path, stamp)
        return path if stamp else None

    def note_folder(self, text: str) -> None:
        # One that holds the docs holds the cache and the site too, which every build changes.
        if os.path.isdir(text) and not _inside(self._root + os.sep, os.path.abspath(text)):
            self._note_listing(text, "**")
            for name in glob.glob("**", root_dir=text, recursive=True):
                self.note_argument(os.path.join(text, name))

    def was_opened(self, path: str) -> bool:
        return path in self._seen

    def has_listed(self) -> bool:
        return bool(self._listed)

    def _note_file(self, path: str) -> None:
        if path not in self._seen:
            self._seen.add(path)  # first, because hashing opens it again
            self._note("file", path, hash_file(path))

    def _note_listing(self, folder: str, pattern: str) -> None:
        """A folder that the run made holds its output, and what is installed differs on every machine."""
        path = os.path.abspath(os.path.join(folder, pattern))
        if any(_inside(path, made) for made in self._made_folders) or set(SITE) & set(Path(path).parts):
            return
        if path not in self._listed and self.is_local(path) and self._is_input(path):
            self._listed.add(path)
            escaped = os.path.join(glob.escape(os.path.abspath(folder)), pattern)
            pattern = relative(escaped, Path(glob.escape(self._root)))
            self._listed.add(os.path.abspath(os.path.join(self._root, pattern)))  # hashing globs it again
            self._note("listing", pattern, hash_listing(pattern, self._root))

    def note_output(self, target: str) -> None:
        """What a run wrote before it read it is no input."""
        if (path := os.path.abspath(os.fsdecode(target))) not in self._written:
            self._seen.add(path)
            self._written.add(path)
            if self.is_local(path) and self._is_input(path):
                self._note("wrote", path)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """As the last finder, this hears of each import that fails, and that may succeed another day."""
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(_IMPORT_SYSTEM):
            frame = frame.f_back
        if path is None and self.is_authors(frame.f_code.co_filename):
            self._note("absent", name)
        for folder in filter(self.is_local, path or ()):
            stem = os.path.join(folder, name.rpartition(".")[2])
            self._note_file(f"{stem}.py")
            self._note_file(os.path.join(stem, "__init__.py"))

    def _is_input(self, path: str) -> bool:
        """Libraries read the system's files and their own caches, which differ on every machine."""
        if _inside(path, self._stand_in):
            self._note("unshared")
        if os.path.isdir(path) or "__pycache__" in path or _inside(path, self._bytecode):
            return False
        if _inside(path, self._project) and os.path.dirname(self._project) != self._project:
            return True
        hidden = f"{os.sep}." in path
        return not hidden and not any(_inside(path, folder) for folder in (*_SYSTEM, self._temporary))

    def _is_generated(self, path: str) -> bool:
        """torch.compile and torch.jit write modules to temporary folders and import them from there."""
        found_on_path = any(_inside(path, folder) for folder in self._import_path)
        return _inside(path, self._temporary) and not (found_on_path or self._is_input(path))

    def note_modules(self, preloaded: Preloaded) -> None:
        """At the end, since an extension module is loaded without an audit event for its file."""
        distributions = {"torch"}
        names = list(preloaded.since())
        for top, members in preloaded.by_top.items():
            if (owners := self._owners_of(top)) is None:
                names += members
            elif owners:
                distributions.update(owners)
                self._note("import", preloaded.packages[top], owners[0])
        for name in names:
            path = file_of(sys.modules.get(name))
            if not path or path in self._own_files:
                continue
            if (owners := self._owners_of(path)) is not None:
                distributions.update(owners)
                if "." not in name and (owners or name in sys.stdlib_module_names):
                    self._note("import", name, owners[0] if owners else None)
            elif os.path.isfile(path) and not self._is_generated(path):
                self._note("package", name.partition(".")[0])
                self._note_file(path)
        for name in distributions:
            self._note("distribution", name)


_active: list[FileTracker] = []  # one at most


@cache
def install_hooks() -> None:
    """Once for a process, since an audit hook can't be removed."""
    from_bytecode = SourceFileLoader.get_code

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS and _active and not isinstance(arguments[0], int):
            _active[0].note_event(event, arguments, sys._getframe().f_back)

    def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
        code = _active and _active[0].compile_if_local(loader, loader.get_filename(fullname))
        return code or from_bytecode(loader, fullname)

    def note_output(path: str) -> None:
        for tracker in _active:
            tracker.note_output(path)

    def note_variable(name: str, filename: str) -> None:
        for tracker in _active:
            tracker.note_variable(name, filename)

    sys.addaudithook(audit)
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    suspend_tracing_for(lambda path: bool(_active) and not _active[0].is_local(path))
    watch_saves(note_output)
    watch_variables(note_variable)

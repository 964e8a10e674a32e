"""Finding out which files and distributions a run uses.

An audit hook hears of each file that Python opens and each folder that it lists, a patch of each question
such as ``exists()``, and a last import finder of each import that fails. The tracer tells of the paths that
are passed to libraries, for the files that native code opens. At the end, the loaded modules are sorted into
the author's own and those of released distributions.
"""

import glob
import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, ClassVar

from ...cache.checkout import is_inside
from ...cache.usage_log import note, read_usage_log
from ...distributions import SITE
from ...hashing import hash_file, kind_of, names_matching, relative, stamp_of
from ...processes import audit, confinement
from ...recording.pytorch.patches import audit_saves
from ..protocol import Project
from . import function_tracking
from .code_counters import has_counters
from .file_callers import IMPORT_SYSTEM, Caller, watch_questions
from .file_owners import FileOwners
from .function_tracking import FunctionTracker, watch_source_reads
from .preloaded_modules import Preloaded, file_of
from .untraced_imports import suspend_tracing_for
from .variable_tracking import watch_variables

_LISTINGS = {"os.listdir", "os.scandir", "glob.glob/2", "pathlib.Path.glob", "pathlib.Path.rglob"}
_EVENTS = {
    *confinement.FILES - {"shutil.rmtree"},
    *confinement.PROGRAMS,
    *_LISTINGS,
    "os.chdir",
    "os.putenv",
    "os.unsetenv",
}
_EVENTS |= {"tempfile.mkstemp", "tempfile.mkdtemp"}
_SOURCE_TO_CODE = SourceFileLoader.source_to_code
_FILE_NAME = re.compile(r"[^\0\n]{1,1000}")


class FileTracker:
    # What libraries did as they were loaded ahead, in this process or one that it was forked from: the
    # variables that they read, and the names that they looked for in the current folder.
    settled_variables: ClassVar[set[str]] = set()
    settled_questions: ClassVar[set[str]] = set()

    def __init__(
        self, project: Project, usage_log: str, filenames: Sequence[str] = (), *, is_loading: bool = False
    ) -> None:
        """Track a context with code of these ``filenames``, or else the loading of shared libraries."""
        self.files = FileOwners(project, filenames)
        self._root, self._stand_in = project.root, project.stand_in
        self._usage_log, self._is_loading = usage_log, is_loading
        self.log_descriptor = os.open(usage_log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.note = partial(note, self.log_descriptor)
        self.functions = FunctionTracker(self.note, self.files.own_files, is_loading=is_loading)
        self.read_variables: set[str] = set()  # by any code
        self.questions_here: set[str] = set()  # about the stand-in for the current folder
        self._variables: set[str] = set()
        self._seen: set[str] = set()
        self._asked: set[str] = set()
        self._written: set[str] = set()
        self._arguments: set[str] = set()  # since the last change of folder
        self._passed: set[str] = set()
        self._listed: set[str] = set()
        # What libraries looked for on their own account, and did not find.
        self._missed_paths: set[str] = set()
        self._missed_modules: set[str] = set()

    @contextmanager
    def tracking(self) -> Iterator[None]:
        install_hooks()
        _active.append(self)
        sys.meta_path.append(self)
        try:
            with (
                audit.listening(_EVENTS, self._note_event),
                audit.listening(function_tracking.EVENTS, self.functions.note_event),
            ):
                yield
        finally:
            _active.remove(self)
            # The code may have done either of these.
            with suppress(ValueError):
                sys.meta_path.remove(self)
            with suppress(OSError):
                os.close(self.log_descriptor)

    def compile_if_local(self, loader: SourceFileLoader, path: str) -> CodeType | None:
        if not self.files.is_local(path):
            return None
        self.note("source", os.path.abspath(path))
        # A .pyc file passes for fresh after an edit that keeps the size and the time stamp.
        if type(loader) is not SourceFileLoader or type(loader).source_to_code is not _SOURCE_TO_CODE:
            return loader.source_to_code(loader.get_data(path), path)  # which may do anything with the text
        with io.open_code(os.path.abspath(path)) as file:
            return self.functions.compile(file.read(), path)

    def is_authors(self, filename: str) -> bool:
        return self.files.is_authors(filename)

    def note_variable(self, name: str, filename: str) -> None:
        self.read_variables.add(name)
        if name not in self._variables and self.files.is_authors(filename):
            self._variables.add(name)
            self.note("variable", name)

    def _note_event(self, event: str, arguments: tuple[Any, ...], frame: FrameType | None) -> None:
        if event == "os.chdir":  # first, as the folder that it leaves may be gone
            self._arguments.clear()
            return
        if event in confinement.PROGRAMS:
            if not self._is_loading:
                self.note("effect")
            return
        if isinstance(arguments[0], int):
            return
        written = os.fsdecode(arguments[0] or "")
        if event in ("os.putenv", "os.unsetenv"):
            if written in self.settled_variables:
                self._note_unshared("variable")
        elif event.startswith("tempfile."):
            self.files.note_temporary(os.path.abspath(written))
        elif event == "sqlite3.connect":
            self.note_argument(re.sub(r"^file:(?://)?([^?]*).*", r"\1", written))
        elif event in _LISTINGS:
            self._note_listing_event(event, written, arguments, Caller.of(frame))
        elif event == "open":
            self._note_open(os.path.abspath(written), arguments[2], Caller.of(frame))
        else:
            self._note_change(event, arguments, Caller.of(frame))

    def _note_listing_event(self, event: str, first: str, arguments: tuple[Any, ...], caller: Caller) -> None:
        if event == "glob.glob/2":
            self._note_listing(os.fsdecode(arguments[2] or ""), first, caller)
        elif event == "pathlib.Path.glob":
            self._note_listing(first, str(arguments[1]), caller)
        elif event == "pathlib.Path.rglob":
            self._note_listing(first, f"**/{arguments[1]}", caller)
        elif caller.lists:
            self._note_listing(first, "*", caller)

    def _note_open(self, path: str, flags: int, caller: Caller) -> None:
        if path.endswith(".py") and not caller.reads_code and self.files.is_local(path):
            self.note("whole", path)
        if caller.module == hash_file.__module__:
            return
        if not self._is_input(path, caller):
            if flags & os.O_TRUNC:  # a library's own file, which is no input even if the code names it later
                self._seen.add(path)
                self._written.add(path)
            return
        if flags & os.O_EXCL:
            self._note_asked(path)
        if flags & (os.O_WRONLY | os.O_TRUNC):
            self._note_output(path, is_appended=bool(flags & os.O_APPEND))
        elif path in self._written:
            self.note("kept", path)
        elif not os.path.isdir(path):
            self._note_file(path)
            # That is so with "r+" and "a+". Its time stamp will tell if it was written.
            if flags & confinement.WRITING:
                self.note("passed", path, stamp_of(path))

    def _note_change(self, event: str, arguments: tuple[Any, ...], caller: Caller) -> None:
        """Note a new folder, or a file that is moved, truncated or deleted."""
        path = os.path.abspath(os.fsdecode(arguments[1 if event == "os.rename" else 0]))
        is_from_descriptor = event in ("os.remove", "os.rmdir") and arguments[1] not in (None, -1)
        if is_from_descriptor or not self._is_input(path, caller):
            return
        if event == "os.mkdir" or (event == "os.rename" and os.path.isdir(arguments[0])):
            if not os.path.exists(path):
                self.note("made", path)
        elif event in ("os.rename", "os.truncate"):
            self._note_output(path, is_appended=False)
        else:
            self.note("effect", path)

    def note_question(self, given: Any, caller: Caller) -> None:
        """Note a path that ``exists()`` or its kin is asked about."""
        if not caller.asks:
            return
        try:
            written = os.fsdecode(given)
            path = os.path.abspath(written)
        except (TypeError, ValueError, OSError):  # the call itself will say so
            return
        # Libraries ask whether a URL is a file, and it may hold a token.
        if "://" in written or ":/" in written[2:] or not _FILE_NAME.fullmatch(written):
            return
        if self._is_loading and is_inside(path, self._stand_in):
            self.questions_here.add(relative(path, Path(self._stand_in)))
        elif self._is_input(path, caller):
            if caller.measures and self.files.is_authors(caller.filename) and os.path.isfile(path):
                self._note_file(path)
            self._note_asked(path)

    def note_settled_questions(self, folder: str) -> None:
        """Note what the shared libraries would have asked about, had they been loaded in this folder."""
        for name in sorted(self.settled_questions):
            self._note_asked(os.path.abspath(os.path.join(folder, name)))

    def _note_asked(self, path: str) -> None:
        if path in self._written:
            self.note("kept", path)
        # The folders that hold the docs are always there.
        elif path not in self._asked and not is_inside(self._root + os.sep, path):
            self._asked.add(path)
            self.note("asked", path, kind_of(path))

    def note_argument(self, text: str) -> str | None:
        """Note a text that may be a path. Whether the call reads or writes it shows by its time stamp."""
        if text in self._arguments or not _FILE_NAME.fullmatch(text):
            return None
        self._arguments.add(text)
        try:
            path = os.path.abspath(os.path.expanduser(text))
            stamp = stamp_of(path)
        except (OSError, ValueError):
            return None
        self.files.named.add(path)
        is_new = path not in self._passed and path not in self._seen and path not in self.files.own_files
        # A module is compared without its docstrings. Most text with no suffix is no path.
        if not is_new or path.endswith(".py") or not (stamp or os.path.splitext(path)[1]):
            return None
        self._passed.add(path)
        if not self._is_input(path) or os.path.isdir(path):
            return None
        self.note("passed", path, stamp)
        return path if stamp else None

    def note_folder(self, text: str) -> None:
        # One that holds the docs holds the cache and the site too, which every build changes.
        if os.path.isdir(text) and not is_inside(self._root + os.sep, os.path.abspath(text)):
            self._note_listing(text, "**")
            for name in glob.glob("**", root_dir=text, recursive=True):
                self.note_argument(os.path.join(text, name))

    def was_opened(self, path: str) -> bool:
        return path in self._seen

    def has_listed(self) -> bool:
        return bool(self._listed)

    def _note_file(self, path: str) -> None:
        if path not in self._seen:
            self._seen.add(path)
            self.note("file", path, hash_file(path))

    def _note_listing(self, folder: str, pattern: str, caller: Caller | None = None) -> None:
        path = os.path.abspath(os.path.join(folder, pattern))
        # What is installed differs on every machine.
        if path in self._listed or set(SITE) & set(Path(path).parts) or not self._is_input(path, caller):
            return
        self._listed.add(path)
        escaped = os.path.join(glob.escape(os.path.abspath(folder)), pattern)
        pattern = relative(escaped, Path(glob.escape(self._root)))
        self._listed.add(os.path.abspath(os.path.join(self._root, pattern)))  # it is globbed again here
        self.note("listing", pattern, names_matching(pattern, self._root))

    def _note_output(self, path: str, *, is_appended: bool) -> None:
        """Note a file that is written. What the run reads of it from now on is no input."""
        if path in self._asked:
            self.note("kept", path)
        if path not in self._written or not is_appended:
            self.note("appended" if is_appended else "wrote", path)
        self._seen.add(path)
        self._written.add(path)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """Note an import that fails, and that may succeed another day.

        As the last finder, this hears only of those.
        """
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(IMPORT_SYSTEM):
            frame = frame.f_back
        if path is None and self.files.is_authors(frame.f_code.co_filename):
            self.note("absent", name)
        elif path is None:
            self._missed_modules.add(name)
        for folder in filter(self.files.is_local, path or ()):
            stem = os.path.join(folder, name.rpartition(".")[2])
            self._note_file(f"{stem}.py")
            self._note_file(os.path.join(stem, "__init__.py"))

    def _is_input(self, path: str, caller: Caller | None = None) -> bool:
        if is_inside(path, self._stand_in):
            self._note_unshared("folder")
        if caller and self.files.is_authors(caller.filename):
            self.files.named.add(path)
        if self.files.is_input(path):
            return True
        if caller:
            self._missed_paths.add(path)
        return False

    def _note_unshared(self, how: str) -> None:
        """Note that the run could tell a library was loaded ahead, and end it if it can still run again."""
        self.note("unshared", how)
        if not self._is_loading and not read_usage_log(self._usage_log).has_effects:
            os._exit(0)

    def note_misses(self) -> None:
        """Note all that the run looked for in vain, since its failure may pass once they are there."""
        for name in self._missed_modules:
            self.note("absent", name)
        for path in self._missed_paths:
            if self.files.can_be_named(path) and not os.path.exists(path):
                self.note("asked", path, None)

    def note_modules(self, preloaded: Preloaded) -> None:
        """Note the modules that the run has loaded.

        That waits for the end, since an extension module is loaded without an audit event for its file.
        """
        distributions = {"torch"}
        names = list(preloaded.since())
        for top, members in preloaded.by_top.items():
            if (owners := self.files.owners_of(top)) is None:
                names += members
            elif owners:
                distributions.update(owners)
                self.note("import", preloaded.packages[top], owners[0])
        for name in names:
            module = sys.modules.get(name)
            path = file_of(module)
            if not path or path in self.files.own_files:
                continue
            if (owners := self.files.owners_of(path)) is not None:
                distributions.update(owners)
                if "." not in name and (owners or name in sys.stdlib_module_names):
                    self.note("import", name, owners[0] if owners else None)
            elif archive := getattr(vars(module).get("__loader__"), "archive", None):  # a zipped egg
                self._note_file(archive)
            elif os.path.isfile(path) and not self.files.is_generated(path):
                self.note("package", name.partition(".")[0])
                self._note_file(path)
        for name in distributions:
            self.note("distribution", name)


_active: list[FileTracker] = []  # one at most


@cache
def install_hooks() -> None:
    """Install the hooks and patches that report to the active tracker, once for a process."""
    from_bytecode = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
        code = _active[0].compile_if_local(loader, loader.get_filename(fullname)) if _active else None
        return code or from_bytecode(loader, fullname)

    def note_question(path: Any, caller: Caller) -> None:
        for tracker in _active:
            tracker.note_question(path, caller)

    def note_source_read(filename: str, frame: FrameType | None) -> None:
        for tracker in _active:
            tracker.functions.note_source_read(filename, frame)

    has_counters()
    audit.install_hook()
    audit_saves()
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    suspend_tracing_for(lambda path: bool(_active) and not _active[0].files.is_local(path))
    watch_questions(note_question)
    watch_source_reads(note_source_read)
    watch_variables(_active)

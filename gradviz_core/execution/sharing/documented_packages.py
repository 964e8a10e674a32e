"""Loading the author's own package once for the examples that the ``autodoc`` setting runs.

Unlike a released library, it can be edited at any time. So what its import used goes into the usage log of
each example that starts from it, and it is loaded anew when one of those files has changed.
"""

import itertools
import sys
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...blocks.context import Context
from ...cache.usage_log import UsageLog, empty_usage_log, read_usage_log
from ...distributions import find_package
from ...hashing import hash_file, kind_of
from ...processes.worker import WorkerDiedError
from ..protocol import Loaded, LoadLibraries, Project, Reply
from ..workers import Preloads, Workers
from .shared_libraries import has_sought_file
from .sure_imports import harmless_imports, with_packages

_MOST_LOADED = 16  # each is a process


class _Package(NamedTuple):
    preloads: Preloads
    notes: str  # for a usage log
    used: UsageLog
    modules: frozenset[str]  # all that its process has


class DocumentedPackages:
    def __init__(self, workers: Workers, import_path: Sequence[str]) -> None:
        self._workers, self._import_path = workers, import_path
        self._lock, self._numbers = threading.Lock(), itertools.count()
        self._counts: Counter[str] = Counter()  # of examples, by package. Zensical brings them one by one
        self._expected: set[str] = set()  # by address
        # By the parent's preloads, the module and the folders. None: it can't be shared.
        self._loaded: dict[tuple[Preloads, str, tuple[str, ...]], _Package | None] = {}

    def expect(self, contexts: Sequence[Context]) -> None:
        with self._lock:
            for context in contexts:
                if module := _module_of(context):
                    self._counts.update(with_packages(module))
                    self._expected.add(context.address)
            packages = list(filter(None, self._loaded.values()))
            if not all(self._still_holds(package.used) for package in packages):
                self._loaded.clear()
                for package in reversed(packages):
                    self._workers.unload(package.preloads)

    def preloads_for(self, context: Context, setup: str, preloads: Preloads, project: Project) -> Preloads:
        """Give the libraries' ``preloads`` with the example's own packages, on its first run in a build.

        A second run gets only the libraries, since a file has changed meanwhile.
        """
        with self._lock:
            if context.address not in self._expected:
                return preloads
            self._expected.remove(context.address)
            planned = context.blocks[0]
            module = _module_of(context)
            folders = str(planned.parts[0].folder), str(planned.block.folder)
            if not self._may_load(module, setup, folders, project):
                return preloads
            modules: frozenset[str] = frozenset()
            for package in with_packages(module):
                if package in modules:
                    continue
                key = preloads, package, folders
                if key not in self._loaded and self._counts[package] > 1 and len(self._loaded) < _MOST_LOADED:
                    self._loaded[key] = self._load(*key, project, planned.block.options.timeout)
                if not (loaded := self._loaded.get(key)):
                    break
                preloads, modules = loaded.preloads, loaded.modules
            return preloads

    def notes_for(self, preloads: Preloads) -> str:
        """Give the notes with which the usage log of a context with these preloads begins."""
        with self._lock:
            return "".join(
                package.notes
                for package in self._loaded.values()
                if package and package.preloads == preloads[: len(package.preloads)]
            )

    def _may_load(self, module: str, setup: str, folders: Sequence[str], project: Project) -> bool:
        """Say whether the module is the author's, and ``setup`` can't change what its import does."""

        def is_library(name: str) -> bool:
            location = find_package(name, [*folders, *self._import_path])
            return name in sys.stdlib_module_names or str(location) in project.released

        top = module.partition(".")[0]
        imports = harmless_imports(setup)
        return imports is not None and not is_library(top) and all(map(is_library, imports - {top}))

    def _load(
        self,
        parent: Preloads,
        package: str,
        folders: tuple[str, ...],
        project: Project,
        timeout: float,
    ) -> _Package | None:
        # The number tells it from a worker that has the package as it was before an edit.
        preloads = (*parent, (package, str(next(self._numbers))))
        reply: Reply | None = None
        with suppress(TimeoutError, WorkerDiedError):  # the example's own run will say what is wrong
            reply = self._workers.load(preloads, LoadLibraries(project, (package,), folders), timeout)
        if not isinstance(reply, Loaded):
            return None
        with empty_usage_log() as path:
            Path(path).write_text(reply.notes)
            used = read_usage_log(path)
        if used.written or used.unshared or has_sought_file(reply, folders):
            self._workers.unload(preloads)
            return None
        return _Package(preloads, reply.notes, used, reply.modules)

    def _still_holds(self, used: UsageLog) -> bool:
        return (
            not used.listings
            and all(hash_file(path) == digest for path, digest in used.files.items())
            and all(kind_of(path) == kind for path, kind in used.asked.items())
            and not any(find_package(name, self._import_path) for name in used.absent)
        )


def _module_of(context: Context) -> str:
    block = context.blocks[0].block
    return block.module.name if block.example_of and block.module else ""

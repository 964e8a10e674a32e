"""Loading the author's own package once for the examples that the ``autodoc`` setting runs.

Unlike a released library, it can be edited at any time. So what its import used goes into the usage log of
each example that starts from it, and it is loaded anew when one of those files has changed.
"""

import itertools
import os
import sys
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...blocks.context import Context
from ...cache.usage_log import UsageLog, empty_usage_log, read_usage_log
from ...distributions import find_package
from ...hashing import hash_file, kind_of
from ...processes.worker import WorkerDiedError
from ..workers import Preloads, Workers
from .sure_imports import harmless_imports, with_packages

_MOST_LOADED = 16  # each is a process


class _Loaded(NamedTuple):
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
        self._loaded: dict[tuple[Preloads, str, tuple[str, ...]], _Loaded | None] = {}

    def expect(self, contexts: Sequence[Context]) -> None:
        with self._lock:
            for context in contexts:
                if module := _module_of(context):
                    self._counts.update(with_packages(module))
                    self._expected.add(context.address)
            loaded = list(filter(None, self._loaded.values()))
            if not all(self._still_holds(one.used) for one in loaded):
                self._loaded.clear()
                for one in reversed(loaded):
                    self._workers.unload(one.preloads)

    def preloads_for(
        self, context: Context, setup: str, preloads: Preloads, request: Mapping[str, Any]
    ) -> Preloads:
        """``preloads`` are its libraries. A second run gets no more, as a file has changed meanwhile."""
        with self._lock:
            if context.address not in self._expected:
                return preloads
            self._expected.remove(context.address)
            (planned, *_), module = context.blocks, _module_of(context)
            folders = str(planned.parts[0].folder), str(planned.block.folder)
            if not self._may_load(module, setup, folders, request):
                return preloads
            modules: frozenset[str] = frozenset()
            for package in with_packages(module):
                if package in modules:
                    continue
                key = preloads, package, folders
                if key not in self._loaded and self._counts[package] > 1 and len(self._loaded) < _MOST_LOADED:
                    self._loaded[key] = self._load(*key, request, planned.block.options.timeout)
                if not (loaded := self._loaded.get(key)):
                    break
                preloads, modules = loaded.preloads, loaded.modules
            return preloads

    def notes_for(self, preloads: Preloads) -> str:
        """What a usage log starts with."""
        with self._lock:
            loaded = filter(None, self._loaded.values())
            return "".join(one.notes for one in loaded if one.preloads == preloads[: len(one.preloads)])

    def _may_load(self, module: str, setup: str, folders: Sequence[str], request: Mapping[str, Any]) -> bool:
        """Not if ``setup``, which is to run first, could change what the import does."""

        def is_library(name: str) -> bool:
            location = find_package(name, [*folders, *self._import_path])
            return name in sys.stdlib_module_names or str(location) in request["released"]

        top, imports = module.partition(".")[0], harmless_imports(setup)
        return imports is not None and not is_library(top) and all(map(is_library, imports - {top}))

    def _load(
        self,
        parent: Preloads,
        package: str,
        folders: Sequence[str],
        request: Mapping[str, Any],
        timeout: float,
    ) -> _Loaded | None:
        # The number tells it from a worker that has the package as it was before an edit.
        preloads, report = (*parent, (package, str(next(self._numbers)))), {}
        with suppress(TimeoutError, WorkerDiedError):  # the example's own run will say what is wrong
            report = self._workers.load(preloads, {**request, "own": folders}, timeout)
        if "notes" not in report:
            return None
        with empty_usage_log() as path:
            Path(path).write_text(report["notes"])
            used = read_usage_log(path)
        has_looked_around = any(
            os.path.exists(Path(one, file)) for one in folders for file in report["files"]
        )
        if used.written or used.unshared or has_looked_around:
            self._workers.unload(preloads)
            return None
        return _Loaded(preloads, report["notes"], used, frozenset(report["modules"]))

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

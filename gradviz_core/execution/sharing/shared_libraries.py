"""Choosing the libraries that a worker has already loaded when it gets a context.

They form a tree. Its root has torch, and each branch adds the modules that several contexts are sure to
import. A context goes down as far as it is sure to import everything on the way. So it ends with the same
modules as it would alone, whatever else is in the batch.
"""

import os
import threading
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from ...distributions import find_package
from ...processes.worker import WorkerDiedError
from ..protocol import FindMissing, Loaded, LoadLibraries, Missing, Project, Refused, Reply
from ..workers import START_SECONDS, Preloads, Workers

_MOST_BRANCHES = 8  # each is a process, or a reason to start one
_FEW_MODULES = 4  # such as a model's own, which are quick to import

_Imports = tuple[str, ...]


class _Branch:
    def __init__(self, preloads: Preloads) -> None:
        self.preloads = preloads
        self.children: list[_Branch] = []
        self.missing: dict[str, list[str]] = {}  # by import: the modules that it would still load here
        self.refused: set[str] = set()  # modules that can't be shared
        self.has_tried_loading = False
        self.loaded: Loaded | None = None
        self.choosing, self.loading = threading.Lock(), threading.Lock()

    def wanted(self, imports: _Imports) -> list[str]:
        modules = dict.fromkeys(module for name in imports for module in self.missing.get(name, ()))
        packages = tuple(f"{module}." for module in self.refused)
        return [module for module in modules if not f"{module}.".startswith(packages)]


class SharedLibraries:
    def __init__(self, workers: Workers, import_path: Sequence[str]) -> None:
        self._workers, self._import_path = workers, import_path
        self._root, self._branches = _Branch(()), 0
        self._known: dict[str, _Imports] = {}  # by the context's address
        self._on_path = _names_in(import_path)
        self.least_contexts = 2  # so many that share imports are worth a branch

    def expect(self, imports: Mapping[str, _Imports]) -> None:
        self._known = {**self._known, **imports}

    def preloads_for(
        self, imports: _Imports, folders: Iterable[str], project: Project, timeout: float
    ) -> Preloads:
        """Give what a context with these imports and folders can share, once that has loaded."""
        branch = self._root
        group = Counter(self._known.values())
        while imports and (child := self._choose(branch, imports, group)):
            self._load(branch, child, project, timeout)
            if not child.loaded:
                continue
            # A file of the author's would have changed what the library did as it loaded.
            if self._would_find_more(child.loaded, list(folders)):
                break
            modules = set(child.preloads[-1])
            group = Counter(
                {other: count for other, count in group.items() if modules.issubset(branch.wanted(other))}
            )
            branch = child
        return branch.preloads

    def _would_find_more(self, loaded: Loaded, folders: Sequence[str]) -> bool:
        """Say whether the libraries would find what they sought. A page such as "numpy.rst" is no module."""
        path, names = self._import_path, set(loaded.sought_modules)
        return (
            not names.isdisjoint(_names_in(path) - self._on_path)
            or has_sought_file(loaded, folders)
            or any(
                find_package(name, [*folders, *path]) != find_package(name, path)
                for name in names & _names_in(folders)
            )
        )

    def _choose(self, branch: _Branch, imports: _Imports, group: Counter[_Imports]) -> _Branch | None:
        with branch.choosing:
            if not branch.children and group.total() < self.least_contexts:
                return None
            self._look_ahead(branch, [imports, *group])
            if not (wanted := branch.wanted(imports)):
                return None
            for child in branch.children:
                if set(child.preloads[-1]).issubset(wanted):
                    return child
            others = {other: set(branch.wanted(other)) for other in group}
            counts = {
                module: sum(count for other, count in group.items() if module in others[other])
                for module in wanted
            }
            commonest = max(wanted, key=counts.__getitem__)
            if counts[commonest] < self.least_contexts or self._branches >= _MOST_BRANCHES:
                return None
            common = set.intersection(*(modules for modules in others.values() if commonest in modules))
            # Without fork, the contexts that a branch leaves out need a worker that loads everything again.
            splits = branch.preloads and counts[commonest] < group.total() and not self._workers.pool.forks
            if splits and (len(common) <= _FEW_MODULES or counts[commonest] <= group.total() / 2):
                return None
            self._branches += 1
            branch.children.append(_Branch((*branch.preloads, tuple(filter(common.__contains__, wanted)))))
            return branch.children[-1]

    def _look_ahead(self, branch: _Branch, group: Iterable[_Imports]) -> None:
        if names := sorted({name for imports in group for name in imports} - branch.missing.keys()):
            missing = {}
            with suppress(TimeoutError, WorkerDiedError):  # a context's own run will say what is wrong
                reply = self._workers.ask(branch.preloads, FindMissing(names), START_SECONDS)
                if isinstance(reply, Missing):
                    missing = reply.modules
            branch.missing |= {name: missing.get(name, []) for name in names}

    def _load(self, parent: _Branch, branch: _Branch, project: Project, timeout: float) -> None:
        with branch.loading:
            if branch.has_tried_loading:
                return
            branch.has_tried_loading = True
            modules = branch.preloads[-1]
            reply: Reply | None = None
            with suppress(TimeoutError, WorkerDiedError):
                reply = self._workers.load(branch.preloads, LoadLibraries(project, modules), timeout)
            if isinstance(reply, Loaded):
                branch.loaded = reply
                return
            with parent.choosing:
                parent.refused.update([reply.module] if isinstance(reply, Refused) else modules)
                parent.children.remove(branch)


def has_sought_file(loaded: Loaded, folders: Sequence[str]) -> bool:
    """Say whether one of the folders has a file that was looked for in the current folder while loading."""
    paths = (os.path.join(folder, name) for folder in folders for name in loaded.sought_files)
    return any(map(os.path.exists, paths))


def _names_in(folders: Iterable[str]) -> set[str]:
    """Give the names in the folders, each up to its first dot, as a module's name is."""
    names: set[str] = set()
    for folder in folders:
        with suppress(OSError):
            names.update(name.partition(".")[0] or name for name in os.listdir(folder))
    return names

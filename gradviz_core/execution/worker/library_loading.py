"""Importing libraries ahead of the contexts that will, and finding out whether any of those could notice."""

import importlib
import os
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from ...cache.usage_log import empty_usage_log
from ...recording.pytorch.patches import patched
from ..protocol import Loaded, LoadLibraries, Refused
from ..sharing.sure_imports import first_imports_of, with_packages
from ..tracking.file_tracking import FileTracker
from .resources import open_resources


class _WouldImport(BaseException):
    """What stops an import before it begins. It is no ``Exception``, which a library would catch."""


def missing_modules(name: str) -> list[str]:
    """Give some of the modules that an import would load, in order. It loads none."""
    missing = []
    for module in _unloaded(name):
        missing.append(module)
        # The models of one library are different modules, and have most of their own imports in common.
        folders = getattr(sys.modules.get(module.partition(".")[0]), "__path__", ())
        for folder in list(folders)[:1]:
            for inner in first_imports_of(module, Path(folder)):
                missing += _unloaded(inner)
    return [module for module in missing if module.partition(".")[0] not in sys.stdlib_module_names]


def _unloaded(name: str) -> list[str]:
    module, _, attributes = name.partition(":")
    if module in sys.modules and attributes:
        module = _imported_by_reading(sys.modules[module], attributes.split(".")) or module
    return [package for package in with_packages(module) if package not in sys.modules]


def _imported_by_reading(owner: object, attributes: Sequence[str]) -> str | None:
    machinery: Any = sys.modules["_frozen_importlib"]
    load = machinery._find_and_load

    def refuse(name: str, *rest: Any) -> Any:
        if name not in sys.modules:
            raise _WouldImport(name)
        return load(name, *rest)

    try:
        with patched(machinery, "_find_and_load", refuse), suppress(Exception):
            for attribute in attributes:
                if not isinstance(owner, ModuleType):
                    break
                if not hasattr(owner, attribute):  # then "from" imports a submodule
                    spec = find_spec(f"{owner.__name__}.{attribute}")
                    return spec.name if spec else None
                owner = getattr(owner, attribute)
    except _WouldImport as stopped:
        return str(stopped)
    return None


def load_libraries(request: LoadLibraries) -> Loaded | Refused:
    """Import the modules, and give what they looked for, or else the first one that can't be shared."""
    is_own = bool(request.own_folders)
    sys.path[:] = dict.fromkeys([*request.own_folders, *sys.path])
    with ExitStack() as stack:
        usage_log = stack.enter_context(empty_usage_log())
        stack.enter_context(chdir(request.project.stand_in))
        tracker = FileTracker(request.project, usage_log, is_loading=True)
        stack.enter_context(tracker.tracking())
        lookups = _Lookups()
        stack.enter_context(lookups.watching())
        before = _state()
        for module in request.modules:
            try:
                importlib.import_module(module)
            except BaseException:  # the context will meet it too, and report it at its own line
                return Refused(module)
            # The log hears only of the author's files, and of what a library loaded too early would miss.
            if (os.path.getsize(usage_log) and not is_own) or _state() != before:
                return Refused(module)
        notes = Path(usage_log).read_text()
    FileTracker.settled_variables |= tracker.read_variables
    FileTracker.settled_questions |= tracker.questions_here
    importlib.invalidate_caches()
    modules = frozenset(sys.modules if is_own else ())
    return Loaded(sorted(lookups.names), sorted(tracker.questions_here), notes, modules)


def _state() -> list[object]:
    """Give what a copy of the process would lack, share with its siblings, or have seeded anew."""
    numpy_state = None
    if numpy := sys.modules.get("numpy"):
        _, keys, position, *_ = numpy.random.get_state()
        numpy_state = keys.tobytes(), position
    return [open_resources(), random.getstate(), torch.get_rng_state().tolist(), numpy_state]


class _Lookups:
    """The modules that imports look for, which a context's folder could hold."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if path is None:
            self.names.add(name)

    @contextmanager
    def watching(self) -> Iterator[None]:
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)

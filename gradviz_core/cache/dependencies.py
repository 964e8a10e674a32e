"""What a run used, and whether it is still the same.

Released distributions are compared by version, and all other files by hash. A module's path is stored from
its package and a data file's from the docs root, so that an entry is valid in any checkout.
"""

import functools
import glob
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..blocks.context import Context
from ..blocks.sources import anchored
from ..config.settings import Settings
from ..distributions import find_distribution, find_package, hash_build, is_standard_library, version_of
from ..errors import GradvizError
from ..hashing import hash_file, hash_listing, relative
from ..textfile import read_text
from .code_hash import Code, code_of, definition_now, may_read_docstrings
from .usage_log import UsageLog
from .variables import hash_variable

_TOP_SIGNS = (".git", "pyproject.toml")


class Used(NamedTuple):
    files: dict[str, str | None]  # hashes, by path from the docs root; None: looked for, and not there
    # Hashes, by path from wherever the import system finds the package. A bare name: its import failed.
    modules: dict[str, str | None]
    depends: dict[str, str | None]  # hashes of what :depends: matched
    distributions: dict[str, str | None]  # versions
    # For packages in the checkout, the folder that held each, from the docs root.
    homes: dict[str, str | None]
    # For modules whose docstrings the run did not read: from the file's hash to that of its code alone.
    code: dict[str, str | None]
    builds: dict[str, str | None]  # hashes of the distributions that a version does not settle
    # For top-level modules that were not the author's, their distribution. None: the standard library.
    imports: dict[str, str | None]
    listings: dict[str, str | None]  # hashes of the names that a glob matched, by glob from the docs root
    variables: dict[str, str | None]  # keyed hashes of environment variables; None: not set
    written: dict[str, str | None]  # hashes of the files that the run left, by path from the docs root


class Dependencies:
    """One build's view of the files and distributions, each looked at once."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._hash = functools.cache(hash_file)
        self._code = functools.cache(self._read_code)
        self._locate = functools.cache(
            lambda name, folders: find_package(name, (*folders, *settings.import_path))
        )
        self._distribution = functools.cache(lambda name: find_distribution(name, settings.import_path))
        self._version = functools.cache(lambda name: version_of(self._distribution(name)))
        self._build = functools.cache(lambda name: hash_build(self._distribution(name)))
        self._listing = functools.cache(hash_listing)
        self._is_installed = functools.cache(self._finds_installed)

    def forget_files(self) -> None:
        """After a run that wrote some."""
        for known in (self._hash, self._listing, self._locate):
            known.cache_clear()

    def hash_of(self, path: str) -> str | None:
        return self._hash(self._settings.root / path)

    def matches(self, context: Context) -> dict[str, str | None]:
        root, cache = self._settings.root, self._settings.cache_dir
        paths: set[Path] = set()
        for planned in context.blocks:
            for written in planned.block.options.depends:
                folder, pattern = anchored(written, planned.block.folder, root)
                for match in [pattern, *glob.glob(pattern, root_dir=folder, recursive=True)]:
                    path = Path(os.path.abspath(folder / match))
                    paths.update(_files_under(path) if os.path.isdir(path) else [path])
        return {
            relative(path, root): self._hash(path)
            for path in sorted(paths)
            if os.path.isfile(path) and "__pycache__" not in path.parts and cache not in path.parents
        }

    def record(self, context: Context, depends: dict[str, str | None], usage_log: UsageLog) -> Used:
        """Turn a worker's usage log, with its absolute paths, into what an entry stores."""
        folders = _folders(context)
        found = {name: self._locate(name, folders) for name in sorted(usage_log.packages)}
        roots = {name: location.parent for name, location in found.items() if location}
        versions = {name: self._version(name) for name in sorted(usage_log.distributions)}
        imports = sorted(usage_log.imports.items())
        used = Used(
            files={},
            modules=dict.fromkeys(sorted(usage_log.absent)),
            depends=depends,
            distributions=versions,
            homes={},
            code={},
            builds={name: build for name in versions if (build := self._build(name))},
            imports=dict(pair for pair in imports if self._is_installed(*pair, folders)),
            listings=dict(sorted(usage_log.listings.items())),
            variables={name: hash_variable(name) for name in sorted(usage_log.variables)},
            written={
                relative(path, self._settings.root): digest
                for path, digest in sorted(usage_log.written.items())
                if digest
            },
        )
        for path, digest in sorted(usage_log.files.items()):
            for name, root in roots.items():
                if _package(inside := relative(path, root)) == name and self._module_file(context, inside):
                    used.modules[inside] = digest
                    break
            else:
                used.files[relative(path, self._settings.root)] = digest
        for name in dict.fromkeys(_package(path) for path in used.modules if not path.isidentifier()):
            if self._is_in_checkout(roots[name]):
                used.homes[name] = relative(roots[name], self._settings.root)
        return used

    def code_hashes(self, context: Context, usage_log: UsageLog) -> dict[str, str | None]:
        """For ``Used.code``. Nothing if any of the author's code may have read a docstring."""
        written = [part.code for planned in context.blocks for part in planned.parts]
        options = (planned.block.options for planned in context.blocks)
        written += [self._settings.setup, *(one.output or one.compare for one in options)]
        if any(map(may_read_docstrings, written)):
            return {}
        hashes: dict[str, str | None] = {}
        whole = {usage_log.files.get(path) for path in usage_log.data}
        for path in sorted(usage_log.sources):
            if not (digest := usage_log.files.get(path)):
                continue
            code = self._code(Path(path), digest)
            if not code or code.reads_docstrings:
                return {}
            if not code.reads_own_docstring and digest not in whole:
                hashes[digest] = code.digest
        return dict(sorted(hashes.items()))

    def change(self, context: Context, used: Used, expected: Mapping[str, str | None] = {}) -> str | None:
        """What has changed since the run, in words, or None. ``expected`` hashes stand in for the disk's."""
        # A machine that only builds the site need not have what the blocks import.
        strict = self._settings.execute != "never"
        if strict and (change := self._machine_change(context, used)):
            return change
        for path, digest in used.modules.items():
            name = _package(path)
            if path == name:
                if strict and self._locate(name, _folders(context)):
                    return f"{name} can now be imported"
            elif file := self._checked_file(context, used, path):
                if self._differs(file, digest, used):
                    return f"{path} changed"
            elif strict or self._locate(name, _folders(context)):
                return f"{path} changed"
        for path, digest in used.files.items():
            file = self._settings.root / path
            if expected[path] != digest if path in expected else self._differs(file, digest, used):
                return f"{path} changed"
        if differing := self.matches(context).items() ^ used.depends.items():
            return f"{min(path for path, _ in differing)} changed"
        for pattern, digest in used.listings.items():
            if self._listing(pattern, self._settings.root) != digest:
                return f"other files now match {pattern}"
        return None

    def _machine_change(self, context: Context, used: Used) -> str | None:
        for name, version in used.distributions.items():
            if (now := self._version(name)) != version:
                return f"{name} went from {version} to {now or 'not installed'}"
            if self._build(name) != used.builds.get(name):
                return f"another build of {name} {version} is installed"
        folders = _folders(context)
        for name, distribution in used.imports.items():
            if not self._is_installed(name, distribution, folders):
                return f"{name} is now imported from another place"
        for name, digest in used.variables.items():
            if hash_variable(name) != digest:
                return f"the environment variable {name} changed"
        return None

    def source_now(self, context: Context, used: Used, source: str) -> str | None:
        """A function's stored source, with its docstrings as they are now. None if that can't be told."""
        if not source:
            return source
        files = [(self._checked_file(context, used, path), digest) for path, digest in used.modules.items()]
        files += [(self._settings.root / path, digest) for path, digest in used.files.items()]
        modules = {file: digest for file, digest in files if file and digest and file.suffix == ".py"}
        if all(self._hash(file) == digest for file, digest in modules.items()):
            return source
        try:
            return definition_now(source, [read_text(file) for file in modules])
        except GradvizError:
            return None

    def patterns(self, context: Context, used: Used) -> set[str]:
        """The files that the run used, as glob patterns."""
        paths = [self._module_file(context, path) for path in used.modules]
        paths += [self._settings.root / path for path in used.files]
        for name in filter(str.isidentifier, used.modules):  # wherever a missing module may appear
            folders = map(Path, (*_folders(context), *self._settings.import_path))
            paths += [folder / file for folder in folders for file in (f"{name}.py", f"{name}/__init__.py")]
        root = glob.escape(str(self._settings.root))
        listed = {os.path.normpath(os.path.join(root, pattern)) for pattern in used.listings}
        return listed | {glob.escape(str(path)) for path in paths if path}

    def _differs(self, file: Path, digest: str | None, used: Used) -> bool:
        now = self._hash(file)
        if now == digest or not now or not (recorded := used.code.get(digest or "")):
            return now != digest
        code = self._code(file, now)
        return not code or code.digest != recorded

    def _read_code(self, file: Path, digest: str) -> Code | None:
        """None too if the file no longer has that hash, as after an edit during the run."""
        with suppress(GradvizError, OSError):
            text = read_text(file)
            # We read UTF-16, but Python does not.
            if b"\0" not in file.read_bytes() and hash_file(file) == digest:
                return code_of(text)
        return None

    def _checked_file(self, context: Context, used: Used, path: str) -> Path | None:
        """Under "never", a package need not be installed if it is in the checkout."""
        if self._locate(name := _package(path), _folders(context)):
            return self._module_file(context, path)
        home = used.homes.get(name)
        return self._settings.root / home / path if home and self._settings.execute == "never" else None

    def _module_file(self, context: Context, path: str) -> Path | None:
        """None too where the import would now find something else, such as a package of the module's name."""
        location = self._locate(_package(path), _folders(context))
        return location.parent / path if location and location.name == path.partition("/")[0] else None

    def _is_in_checkout(self, folder: Path) -> bool:
        root = self._settings.root
        tops = (
            top for top in (root, *root.parents) if any(os.path.exists(top / name) for name in _TOP_SIGNS)
        )
        return folder.is_relative_to(next(tops, root.parent)) and not folder.name.endswith("-packages")

    def _finds_installed(self, package: str, owner: str | None, folders: tuple[str, ...]) -> bool:
        """Whether an import would give that distribution's package, and not a checkout or a local module."""
        location = self._locate(package, folders)
        if not owner:
            return not location or is_standard_library(str(location.parent))
        distribution = self._distribution(owner)
        return bool(location and distribution and location.parent == distribution.locate_file(""))


def _files_under(top: Path) -> Iterator[Path]:
    """Through symlinks too, but never round a circle of them."""
    seen: set[str] = set()
    for folder, inner, names in os.walk(top, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            inner.clear()
            continue
        seen.add(real)
        inner.sort()
        yield from (Path(folder, name) for name in names)


def _folders(context: Context) -> tuple[str, ...]:
    """The folders that the context's code runs in, in the order that a worker ends up searching them."""
    folders = [str(part.folder) for planned in context.blocks for part in planned.parts]
    return tuple(reversed([str(context.blocks[0].block.folder), *folders]))


def _package(path: str) -> str:
    return path.partition("/")[0].partition(".")[0]

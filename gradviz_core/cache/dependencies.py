"""What a run used, and whether it is still the same.

Released distributions are compared by version, and all other files by hash. A module's path is stored from
its package and a data file's from the docs root, so that an entry is valid in any checkout. A file that
is no part of the checkout is a fact about the machine: its hash is private, and "never" does not compare it.
"""

import functools
import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..blocks.context import Context
from ..config.settings import Settings
from ..distributions import find_distribution, find_package, hash_build, is_standard_library, version_of
from ..errors import GradvizError
from ..hashing import hash_data, hash_file, kind_of, names_matching, relative
from ..textfile import read_text
from .checkout import Checkout
from .counted_code import Counted, CountedCode
from .definitions import find_definition, name_definition
from .depends import matching_files
from .entries import BlockOutput
from .key import ALL_NAMES, Key, is_private
from .listings import is_same_in_checkout, is_same_listing, stored_listing
from .usage_log import UsageLog
from .used import Table, Used

_Folders = tuple[str, ...]


class Dependencies:
    """One build's view of the files and distributions, each looked at once."""

    def __init__(self, settings: Settings, key: Key) -> None:
        self._key = key
        self._settings, self.checkout = settings, Checkout(settings.root)
        # A machine that only builds the site need not have what the blocks used.
        self._is_strict = settings.execute != "never"
        self._hash = functools.cache(hash_file)
        self._code = CountedCode(key)
        self._module_file = functools.cache(self._find_module_file)
        self._pattern = functools.cache(lambda path: glob.escape(str(path)))
        self._locate = functools.cache(
            lambda name, folders: find_package(name, (*folders, *settings.import_path))
        )
        self._distribution = functools.cache(lambda name: find_distribution(name, settings.import_path))
        self._version = functools.cache(lambda name: version_of(self._distribution(name)))
        self._build = functools.cache(lambda name: hash_build(self._distribution(name)))
        self._listing = functools.cache(lambda pattern: names_matching(pattern, settings.root))
        self._is_installed = functools.cache(self._finds_installed)

    def forget_files(self) -> None:
        """Forget what is known about files, after a run that wrote some."""
        for known in (self._hash, self._listing, self._locate, self._module_file):
            known.cache_clear()

    def hash_of(self, path: str) -> str | None:
        return self._hash(self._settings.root / path)

    def matches(self, context: Context) -> Table:
        paths = matching_files(context, self._settings)
        return {relative(path, self._settings.root): self._hash(path) for path in paths}

    def sources(self, context: Context) -> Table:
        root = self._settings.root
        return {relative(part.place.path, root): hash_data(part.code) for part in context.modules}

    def counted(self, context: Context, usage_log: UsageLog, outputs: Sequence[BlockOutput]) -> Counted:
        return self._code.of_run(context, self._settings.setup, usage_log, outputs)

    def record(self, context: Context, depends: Table, usage_log: UsageLog, rows: Mapping[str, str]) -> Used:
        """Turn a worker's usage log, with its absolute paths, into what an entry stores."""
        folders, root = _folders(context), self._settings.root
        locations = {name: self._locate(name, folders) for name in sorted(usage_log.packages)}
        roots = {name: location.parent for name, location in locations.items() if location}
        versions = {name: self._version(name) for name in sorted(usage_log.distributions)}
        imports = sorted(usage_log.imports.items())
        own = {relative(path, root) for path in [*usage_log.written, *usage_log.made]}
        asked = {path: kind for path, kind in usage_log.asked.items() if not usage_log.files.get(path)}
        written = {path: digest for path, digest in usage_log.written.items() if digest}
        private = self.checkout.private_among([*usage_log.files, *written, *depends])

        def stored(path: str, digest: str | None) -> str | None:
            return self._key.hashed(digest) if path in private else digest

        used = Used(
            files={},
            modules=dict.fromkeys(sorted(usage_log.absent)),
            depends={path: stored(path, digest) for path, digest in depends.items()},
            distributions=versions,
            homes={},
            code={},
            sources=self.sources(context),
            builds={name: build for name in versions if (build := self._build(name))},
            imports=dict(pair for pair in imports if self._is_installed(*pair, folders)),
            listings={},
            variables={name: self._key.of_variable(name) for name in sorted(usage_log.variables)},
            written={relative(path, root): stored(path, written[path]) for path in sorted(written)},
            asked={relative(path, root): asked[path] for path in sorted(asked)},
            kept=dict.fromkeys(relative(path, root) for path in sorted(usage_log.kept & written.keys())),
            made=dict.fromkeys(relative(path, root) for path in sorted(usage_log.made)),
            untracked=dict.fromkeys(sorted(usage_log.untracked)),
            theirs={},
            outside={},
        )
        for pattern, names in sorted(usage_log.listings.items()):
            used.listings[pattern] = stored_listing(pattern, names, own, self.checkout, self._key)
        for part in context.modules:
            if part.place.path in rows:
                used.code[f"./{relative(part.place.path, root)}"] = rows[part.place.path]
        for path, digest in sorted(usage_log.files.items()):
            if module := self._as_module(folders, path, roots):
                if path in private and self._is_copy(module, digest):
                    private.remove(path)
                used.modules[module] = stored(path, digest)
            else:
                used.files[relative(path, root)] = stored(path, digest)
            if path in rows and digest and (module or not self.checkout.lies_outside(path)):
                code, *names = rows[path].split(" ")
                used.code[module or f"./{relative(path, root)}"] = " ".join(
                    [stored(path, code) or "", *names]
                )
        for name in dict.fromkeys(_package(path) for path in used.modules if not path.isidentifier()):
            home = roots[name]
            if not self.checkout.lies_outside(str(home)) and not home.name.endswith("-packages"):
                used.homes[name] = relative(home, root)
        return used

    def _as_module(self, folders: _Folders, path: str, roots: Mapping[str, Path]) -> str | None:
        """Give the file's path from where the import system finds its package, if it is in one."""
        for name, root in roots.items():
            if _package(inside := relative(path, root)) == name and self._module_file(inside, folders):
                return inside
        return None

    def _is_copy(self, module: str, digest: str | None) -> bool:
        """Say whether an installed module is that of the checkout, as after ``pip install .``."""
        originals = [self.checkout.top / folder / module for folder in ("", "src")]
        same = {str(path) for path in originals if digest and self._hash(path) == digest}
        return bool(same - self.checkout.private_among(same))

    def change(self, context: Context, used: Used, expected: Mapping[str, str | None] = {}) -> str | None:
        """Say what has changed since the run, or give None. ``expected`` hashes stand in for the disk's."""
        if self._is_strict and (change := self._machine_change(context, used)):
            return change
        for part in context.modules:
            path = relative(part.place.path, self._settings.root)
            is_same = used.sources.get(path) == hash_data(part.code)
            if not is_same and not self._code.is_same(part.code, used.code.get(f"./{path}")):
                return f"{path} changed"
        folders = _folders(context)
        for path, digest in used.modules.items():
            if change := self._module_change(folders, used, path, digest):
                return change
        for path, digest, change in self._file_changes(context, used, expected):
            if self._is_compared(path, digest):
                return change
        return None

    def _is_compared(self, path: str, digest: str | None) -> bool:
        return self._is_strict or not (is_private(digest) or self.checkout.private_among([path]))

    def _module_change(self, folders: _Folders, used: Used, path: str, digest: str | None) -> str | None:
        name = _package(path)
        is_importable = self._locate(name, folders)
        if path == name:
            return f"{name} can now be imported" if self._is_strict and is_importable else None
        if not self._is_strict and is_private(digest):
            return None
        if file := self._checked_file(folders, used, path):
            has_changed = self._differs(file, digest, used, path)
        else:
            has_changed = bool(self._is_strict or is_importable)
        if has_changed and (home := used.homes.get(name)):
            has_changed = self._is_compared(f"{home}/{path}", digest)
        return f"{path} changed" if has_changed else None

    def _file_changes(
        self, context: Context, used: Used, expected: Mapping[str, str | None]
    ) -> Iterator[tuple[str, str | None, str]]:
        """Give each path that differs, with its stored hash and the words for it."""
        root = self._settings.root
        for path, digest in used.files.items():
            if not self._is_strict and is_private(digest):
                continue
            if path in expected:
                has_changed = not self._key.agree(expected[path], digest)
            else:  # a change that the run itself made is no reason to run again
                has_changed = self._differs(root / path, digest, used, f"./{path}")
                has_changed = has_changed and not self.is_as_left(path, used)
            if has_changed:
                yield path, digest, f"{path} changed"
        matches = self.matches(context)
        for path in sorted(matches.keys() | used.depends.keys()):
            if not self._key.agree(matches.get(path), used.depends.get(path)):
                yield path, used.depends.get(path), f"{path} changed"
        own = used.by_blocks
        for path, kind in used.asked.items():
            if path in expected:
                now = "file" if expected[path] else None
            elif path in own:
                now = kind
            else:
                now = kind_of(root / path)
            # git keeps no empty folder.
            if now != kind and (self._is_strict or kind != "folder"):
                yield path, None, f"{path} is now there" if now else f"{path} is gone"
        for pattern, digest in used.listings.items():
            if self._is_strict:
                is_same = is_same_listing(digest or "", self._listing(pattern), own, self._key)
            else:
                is_same = is_same_in_checkout(digest or "", self._listing(pattern), own, self.checkout)
            if not is_same:
                yield pattern, None, f"other files now match {pattern}"

    def with_theirs(self, used: Used, paths: set[str]) -> Used:
        """Give ``used`` so that it overlooks these paths, which other blocks have made.

        That matters only where the run listed them or asked about them.
        """
        seen = {*used.asked, *(name for pattern in used.listings for name in self._listing(pattern))}
        if not (new := (seen & paths) - used.by_blocks):
            return used
        used = used._replace(theirs=dict.fromkeys(sorted({*used.theirs, *new})))
        listings: Table = {
            pattern: stored_listing(pattern, self._listing(pattern), used.by_blocks, self.checkout, self._key)
            for pattern in used.listings
        }
        return used._replace(listings=listings)

    def is_as_left(self, path: str, used: Used) -> bool:
        """Say whether the run wrote the file, and it is still as the run left it."""
        return path in used.written and self._key.agree(self.hash_of(path), used.written[path])

    def _machine_change(self, context: Context, used: Used) -> str | None:
        if used.untracked:
            return min(used.untracked)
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
            if self._key.of_variable(name) != digest:
                if name == ALL_NAMES:
                    return "the set of environment variables changed"
                return f"the environment variable {name} changed"
        return None

    def source_now(self, context: Context, used: Used, source: str, definition: str) -> str | None:
        """Give a function's code with its comments and docstring as they are now, or None if unsure.

        The entry has its ``source`` if the page showed it, and otherwise only the name of its ``definition``.
        """
        folders = _folders(context)
        files = [(self._checked_file(folders, used, path), digest) for path, digest in used.modules.items()]
        files += [(self._settings.root / path, digest) for path, digest in used.files.items()]
        modules = {file: digest for file, digest in files if file and digest and file.suffix == ".py"}
        if source and not any(self._is_edited(file, digest) for file, digest in modules.items()):
            return source
        try:
            texts = [read_text(file) for file in modules if self._hash(file)]
        except GradvizError:
            return None
        return find_definition(definition or name_definition(source), texts)

    def _is_edited(self, file: Path, digest: str) -> bool:
        return (self._is_strict or not is_private(digest)) and not self._key.agree(self._hash(file), digest)

    def patterns(self, context: Context, used: Used) -> set[str]:
        """Give the files that the run used, as glob patterns."""
        folders = _folders(context)
        paths = [self._module_file(path, folders) for path in used.modules]
        paths += [self._settings.root / path for path in used.files]
        paths += [self._settings.root / path for path, kind in used.asked.items() if kind != "folder"]
        for name in filter(str.isidentifier, used.modules):  # wherever a missing module may appear
            places = map(Path, (*folders, *self._settings.import_path))
            paths += [folder / file for folder in places for file in (f"{name}.py", f"{name}/__init__.py")]
        root = glob.escape(str(self._settings.root))
        listed = {os.path.normpath(os.path.join(root, pattern)) for pattern in used.listings}
        return listed | {self._pattern(path) for path in paths if path}

    def _differs(self, file: Path, digest: str | None, used: Used, name: str) -> bool:
        """Say whether what counts of a file has changed. ``name`` is that of its row in ``used.code``."""
        now = self._hash(file)
        if self._key.agree(now, digest):
            return False
        if now and (former := used.code.get(digest or "")):  # formats 1 to 3 had it by the file's hash
            return not self._code.is_same_but_for_docstrings(file, now, former)
        return not now or not self._code.is_same_file(file, now, used.code.get(name))

    def _checked_file(self, folders: _Folders, used: Used, path: str) -> Path | None:
        """Give the file to compare with a module's stored hash.

        Under "never", a package need not be installed if it is in the checkout.
        """
        if self._locate(name := _package(path), folders):
            return self._module_file(path, folders)
        home = used.homes.get(name)
        return self._settings.root / home / path if home and not self._is_strict else None

    def _find_module_file(self, path: str, folders: _Folders) -> Path | None:
        """Give the file that an import would find for a module's stored path.

        It gives None too where the import would now find something else, such as a package of the module's
        name.
        """
        location = self._locate(_package(path), folders)
        return location.parent / path if location and location.name == path.partition("/")[0] else None

    def _finds_installed(self, package: str, owner: str | None, folders: _Folders) -> bool:
        """Say whether an import would give that distribution's package, not a checkout or a local module."""
        location = self._locate(package, folders)
        if not owner:
            return not location or is_standard_library(str(location.parent))
        distribution = self._distribution(owner)
        return bool(location and distribution and location.parent == distribution.locate_file(""))


def _folders(context: Context) -> _Folders:
    """Give the folders that the context's code runs in, in the order in which a worker searches them."""
    folders = [str(part.folder) for planned in context.blocks for part in planned.parts]
    return tuple(reversed([str(context.blocks[0].block.folder), *folders]))


def _package(path: str) -> str:
    return path.partition("/")[0].partition(".")[0]

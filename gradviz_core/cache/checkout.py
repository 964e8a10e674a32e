"""The checkout that holds the docs, and which files are no part of it. Those are facts about the machine."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

# Where git can't say what it ignores, hidden files are taken to be, and so is this one of setuptools-scm.
_GENERATED = "_version.py"


def is_inside(path: str, folder: str) -> bool:
    return os.path.normcase(path).startswith(os.path.normcase(folder).rstrip(os.sep) + os.sep)


def top_of(root: Path) -> Path:
    """Give the top folder of the checkout that holds the docs root."""
    import tempfile

    home = Path(os.path.expanduser("~"))
    folders = (root, *root.parents)
    # A repository of the home folder itself is one of dotfiles.
    tops = [folder for folder in folders if folder != home and os.path.exists(folder / ".git")]
    tops += [folder for folder in folders if os.path.exists(folder / "pyproject.toml")]
    if tops:
        return tops[0]
    is_shared = root.parent in (home, Path(root.anchor), Path(tempfile.gettempdir()))
    return root if is_shared else root.parent


def is_outside(path: str, top: str) -> bool:
    """Say whether an absolute path is outside the checkout. The home folder's hidden files always are."""
    hidden = os.path.join(os.path.expanduser("~"), ".")
    if path.startswith(hidden) and not top.startswith(hidden):
        return True
    return path != top and not is_inside(path, top)


class Checkout:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._private: dict[str, bool] = {}  # by absolute path

    @cached_property
    def top(self) -> Path:
        return top_of(self._root)

    def lies_outside(self, path: str) -> bool:
        """Say whether a path from the docs root leads out of the checkout."""
        return is_outside(self._absolute(path), str(self.top))

    def private_among(self, paths: Iterable[str]) -> set[str]:
        """Give those of the paths that lie outside the checkout, or that git ignores."""
        absolute = {path: self._absolute(path) for path in paths}
        top = os.path.realpath(self.top)
        # git refuses a path that goes through a symlink, or into a submodule.
        by_repository: dict[str, dict[str, str]] = {}
        for path in set(absolute.values()) - self._private.keys():
            real = os.path.realpath(path)
            if is_outside(path, str(self.top)) or is_outside(real, top) or ".git" in Path(real).parts:
                self._private[path] = True
            else:
                by_repository.setdefault(_repository_of(real, top), {})[path] = real
        for repository, reals in by_repository.items():
            names = {path: Path(real).relative_to(repository).as_posix() for path, real in reals.items()}
            ignored = _ignored(list(names.values()), repository)
            self._private |= {path: name in ignored for path, name in names.items()}
        return {path for path, full in absolute.items() if self._private[full]}

    def _absolute(self, path: str) -> str:
        return os.path.abspath(os.path.join(self._root, path))


def _repository_of(path: str, top: str) -> str:
    folder = os.path.dirname(path)
    while is_inside(folder, top) and not os.path.exists(os.path.join(folder, ".git")):
        folder = os.path.dirname(folder)
    return folder if is_inside(folder, top) else top


def _ignored(names: Sequence[str], repository: str) -> set[str]:
    import subprocess

    # In a container the checkout often belongs to another user. Its code runs here anyway.
    command = ["git", "-c", f"safe.directory={Path(repository).as_posix()}", "check-ignore", "-z", "--stdin"]
    # With "./" first, git does not take a leading ":" for a pattern.
    question = b"".join(os.fsencode(f"./{name}\0") for name in names)
    if os.path.exists(os.path.join(repository, ".git")):
        try:
            answer = subprocess.run(command, input=question, capture_output=True, cwd=repository, check=False)
        except OSError:
            pass
        else:
            if answer.returncode in (0, 1):  # 1: it ignores none of them
                return {os.fsdecode(name).removeprefix("./") for name in answer.stdout.split(b"\0")}
    return {name for name in names if "/." in f"/{name}" or os.path.basename(name) == _GENERATED}

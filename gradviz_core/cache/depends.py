"""The files that a context's "depends" options match."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from ..blocks.context import Context
from ..blocks.sources import anchored
from ..config.settings import Settings


def matching_files(context: Context, settings: Settings) -> list[Path]:
    paths: set[Path] = set()
    for planned in context.blocks:
        for written in planned.block.options.depends:
            folder, pattern = anchored(written, planned.block.folder, settings.root)
            for match in [pattern, *glob.glob(pattern, root_dir=folder, recursive=True)]:
                path = Path(os.path.abspath(folder / match))
                paths.update(_files_under(path) if os.path.isdir(path) else [path])
    return [
        path
        for path in sorted(paths)
        if os.path.isfile(path) and "__pycache__" not in path.parts and settings.cache_dir not in path.parents
    ]


def _files_under(top: Path) -> Iterator[Path]:
    """Give the files under a folder that are not hidden.

    It goes through symlinks, but never round a circle of them.
    """
    seen: set[str] = set()
    for folder, inner, names in os.walk(top, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        yield from (Path(folder, name) for name in names if not name.startswith("."))

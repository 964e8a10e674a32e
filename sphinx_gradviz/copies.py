"""Sphinx copies the site's own files before it writes pages, and so before a block may have written one."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from sphinx.builders.html import StandaloneHTMLBuilder


def watch(builder: StandaloneHTMLBuilder) -> Callable[[], None]:
    """Gives the function that copies again whatever changes from now on."""
    config, confdir = builder.config, Path(builder.confdir)
    static = filter(None, [*config.html_static_path, config.html_logo, config.html_favicon])
    sources = {
        builder.copy_download_files: [Path(builder.srcdir, name) for name in builder.env.dlfiles],
        builder.copy_static_files: [confdir / name for name in static],
        builder.copy_extra_files: [confdir / name for name in config.html_extra_path],
    }
    before = {copy: _stamps(paths) for copy, paths in sources.items()}

    def copy_again() -> None:
        for copy, paths in sources.items():
            if _stamps(paths) != before[copy]:
                copy()

    return copy_again


def _stamps(paths: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    stamps = {}
    for path in paths:
        for file in (path, *path.rglob("*")):
            with suppress(OSError):
                status = file.stat()
                stamps[file] = status.st_mtime_ns, status.st_size
    return stamps

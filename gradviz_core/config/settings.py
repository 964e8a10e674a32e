"""The table of a site's settings, and reading what the author wrote for them."""

import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import GradvizError, suggestion
from . import autodoc, parsers
from .autodoc import ByGlob
from .cores import usable_cores
from .options import Options

CACHE_FOLDER = ".gradviz_cache"


class Settings(NamedTuple):
    root: Path  # the docs root: what a leading "/" means, and what stored paths are relative to
    import_path: tuple[str, ...]  # the "path" setting, then the docs process's own sys.path
    command: str = ""  # the command that builds this site, for messages
    setup: str = ""
    defaults: Options = Options()
    autodoc: tuple[str, ...] = ()
    autodoc_arguments: ByGlob[str] = ()
    autodoc_options: ByGlob[object] = ()
    execute: str = "auto"
    cache_dir: Path | None = None
    jobs: int = 1
    memory_limit: int | None = None
    dot: str | None = None
    start_method: str = "auto"


def _code(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("a string of Python code")
    return textwrap.dedent(value.replace("\r\n", "\n"))


def _defaults(value: object) -> Options:
    if not isinstance(value, Mapping):
        raise ValueError('a mapping such as {"show-saved": True}')
    return Options().updated(value)


class Setting(NamedTuple):
    parse: Callable[[object], Any]
    help: str


_execute = parsers.choice("auto", "always", "never")
SETTINGS = {
    "setup": Setting(_code, "Code that runs before each context."),
    "defaults": Setting(_defaults, 'A mapping of options for every block, with keys such as "show-saved".'),
    "path": Setting(parsers.items, "A list of more folders to import from."),
    "execute": Setting(
        _execute,
        'When code runs. "auto", the default, runs what is not in the cache. "always" runs everything. With '
        '"never", a block that is not in the cache is an error. '
        'The environment variable "GRADVIZ_EXECUTE" overrides it.',
    ),
    "cache_dir": Setting(parsers.text, f'The folder of the cache. Default: "{CACHE_FOLDER}".'),
    "jobs": Setting(
        parsers.whole(1),
        "How many workers run at once, each with one thread. Default: the usable cores, within a container's "
        "CPU quota.",
    ),
    "memory_limit": Setting(
        parsers.whole(1),
        "Megabytes that each worker may allocate beyond what loading torch takes. Linux only. "
        "Default: no limit.",
    ),
    "dot": Setting(parsers.text, 'A system "dot" to use instead of the embedded Graphviz.'),
    "autodoc": Setting(
        parsers.items,
        'Globs of documented classes and functions, such as "mylib.losses.*". Each gets a figure from its '
        'example, or from "autodoc_arguments".',
    ),
    "autodoc_arguments": Setting(
        autodoc.parse_arguments,
        "A mapping from globs to arguments, for the objects that have no example. They are written as in a "
        'call, such as "channels=8, x=torch.randn(1, 8, 32, 32)".',
    ),
    "autodoc_options": Setting(
        autodoc.parse_options,
        "A mapping of options for those figures. A key may also be a glob, with options of its own.",
    ),
    "start_method": Setting(
        parsers.choice("auto", "spawn"),
        'How workers start. "auto", the default, forks them on Linux and spawns them elsewhere. "spawn" '
        "spawns them on Linux too.",
    ),
}


def read_settings(
    written: Mapping[str, object], root: Path, base: Path, prefix: str = "", command: str = ""
) -> Settings:
    """Check what the author wrote. Paths are relative to ``base``, the configuration file's folder."""
    for name in written.keys() - SETTINGS.keys():
        advice = suggestion(name, SETTINGS) or f" The settings are: {', '.join(SETTINGS)}."
        raise GradvizError(f'{prefix}there is no setting "{name}".{advice}')
    parsed = {
        name: _parse(prefix + name, SETTINGS[name].parse, value)
        for name, value in written.items()
        if value is not None
    }
    if override := os.environ.get("GRADVIZ_EXECUTE"):
        parsed["execute"] = _parse("GRADVIZ_EXECUTE", _execute, override)

    extra = parsed.pop("path", ())
    for folder in extra:
        if not (base / folder).exists():
            raise GradvizError(f"{prefix}path: there is no folder {base / folder}. Correct or remove it.")
    folders = [os.path.abspath(base / folder) for folder in (*extra, *sys.path)]

    if dot := parsed.get("dot"):
        parsed["dot"] = shutil.which(str(base / dot)) or shutil.which(dot)
        if not parsed["dot"]:
            raise GradvizError(
                f'{prefix}dot: there is no program "{dot}". Install Graphviz, or remove the setting to '
                "use the embedded one."
            )
    parsed["cache_dir"] = Path(os.path.abspath(base / parsed.get("cache_dir", CACHE_FOLDER)))
    parsed["jobs"] = parsed.get("jobs") or usable_cores()
    return Settings(root, tuple(dict.fromkeys(folders)), command, **parsed)


def _parse(name: str, parse: Callable[[object], Any], value: object) -> Any:
    try:
        return parse(value)
    except GradvizError as error:
        raise GradvizError(f"{name}: {error}") from None
    except ValueError as wanted:
        raise GradvizError(f"{name} must be {wanted}, not {value!r}.") from None

"""The settings under ``plugins``, for a site that has moved from MkDocs. Zensical drops them as it reads."""

import re
import sys
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any


def plugin_settings(base: Path) -> Mapping[str, object]:
    """Give the plugin's settings from the configuration file in the folder ``base``."""
    for name in (_named_file(), "zensical.toml", "mkdocs.yml", "mkdocs.yaml"):
        if (path := base / name).is_file():
            return _read(path, path.stat().st_mtime_ns)
    return {}


def _named_file() -> str:
    """Give the configuration file that the command line names.

    Zensical does not tell extensions which file it has read.
    """
    for flag, after in zip(sys.argv, [*sys.argv[1:], ""], strict=True):
        for spelling in ("--config-file", "-f"):
            if flag.startswith(spelling):
                return Path(flag.removeprefix(spelling).removeprefix("=") or after).name
    return ""


@lru_cache(maxsize=1)
def _read(path: Path, time: int) -> Mapping[str, object]:
    config: Any = {}
    text = path.read_text("utf-8")
    if path.suffix.lower() == ".toml":
        with suppress(tomllib.TOMLDecodeError):  # Zensical reads a later TOML than Python may
            config = tomllib.loads(text)
    elif "INHERIT" in text or re.search(r"\bgradviz\b", text):
        # Zensical's own reader, for its tags and INHERIT. Another version must still build the site.
        with suppress(AttributeError), path.open(encoding="utf-8") as file:
            config = import_module("zensical.config")._yaml_load(file)
    plugins = config.get("project", config).get("plugins") or []
    if not isinstance(plugins, list):
        plugins = [plugins]
    for entry in plugins:
        if isinstance(entry, dict) and isinstance(written := entry.get("gradviz"), dict):
            return {name: value for name, value in written.items() if name != "enabled" and value is not None}
    return {}

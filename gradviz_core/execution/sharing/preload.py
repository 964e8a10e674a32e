"""Guessing what a build will need, so that it can be loaded ahead. A wrong guess costs only time."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...blocks.context import Context
from ...config.settings import Settings

COMPILER = "torch._dynamo"
_MOST_FILES = 2000
# Each of these makes torch import its compiler, which takes as long again as torch itself.
_USES_COMPILER = re.compile(
    r"""\boptim\b|\bcheckpoint(_sequential)?\(|["']meta["']|\btorch\.(compile|export|func|_dynamo)\b"""
)


def implicit_imports(context: Context, settings: Settings) -> list[str]:
    """Give what torch would import for the context, which no statement shows.

    Its worker imports that in any case. It is told from the context's text alone, so that its run never
    depends on what else is in the batch.
    """
    parts = [part for planned in context.blocks for part in planned.parts]
    codes = [settings.setup, *(part.code for part in parts)]
    uses_meta = any(part.arguments is not None for part in parts)
    return [COMPILER] if uses_meta or any(map(_USES_COMPILER.search, codes)) else []


def will_run_code(settings: Settings) -> bool:
    """Guess whether this build will run any code, before any page is parsed."""
    has_cache = settings.cache_dir is not None and os.path.isdir(settings.cache_dir)
    if settings.execute == "never" or (settings.execute == "auto" and has_cache):
        return False
    return any(map(_has_block, islice(_files(settings.root), _MOST_FILES)))


def _files(root: Path) -> Iterator[str]:
    for folder, inner, names in os.walk(root):
        inner[:] = [name for name in inner if not name.startswith((".", "_"))]
        yield from (os.path.join(folder, name) for name in names)


def _has_block(path: str) -> bool:
    if path.endswith((".md", ".rst")) and os.path.isfile(path):
        with suppress(OSError):
            return b"autograd-graph" in Path(path).read_bytes()
    return False

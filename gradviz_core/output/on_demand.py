"""Moving what only a click shows out of a heavy page, into files that the script loads when they are needed.

They are scripts, since a page that is opened from ``file:`` can load nothing else. A light page stays whole.
"""

import json
import os
import re
from html import unescape
from pathlib import Path

from ..hashing import hash_data
from ..picture.assets import STATIC, Asset

FOLDER = "gradviz"  # beside the assets
LOADER = Asset("on-demand.js", lambda: (STATIC / "on-demand.js").read_text("utf-8"))
_HEAVY = 300_000  # characters in a page, of inner pictures and their names
# As ``viewer`` writes it. Nothing in a picture or in the JSON can end a tag or the script element.
_VIEWER = re.compile(
    r"(?P<start><gradviz-viewer [^<>]*?) data-names='(?P<names>[^']*)'"
    r"(?P<shown>(?:[^<]++|<(?!template>|/gradviz-viewer>))*+)"
    r'<template><script type="application/json">(?P<pictures>.*?)</script></template>',
    re.DOTALL,
)


def lightened(html: str, page: str, folder: Path) -> str | None:
    """Give a heavy page's HTML without its inner pictures, or None for a light page.

    They go to the folder, as does the ``LOADER``, which the page must run before the viewer's script.
    """
    prefix = hash_data(page)[:8]
    files: dict[str, str] = {}

    def move(viewer: re.Match[str]) -> str:
        # In ASCII, since a server may name any encoding for a script.
        stored = json.dumps([unescape(viewer["names"]), viewer["pictures"]])
        name = f"{prefix}-{hash_data(stored)[:16]}.js"
        files[name] = (
            f'document.currentScript.dispatchEvent(new CustomEvent("gradviz",{{detail:{stored}}}))\n'
        )
        return f'{viewer["start"]} data-on-demand="{name}"{viewer["shown"]}'

    weights = (len(viewer["names"]) + len(viewer["pictures"]) for viewer in _VIEWER.finditer(html))
    if len(html) > _HEAVY and sum(weights) > _HEAVY:
        html = _VIEWER.sub(move, html)
        LOADER.write_to(folder)
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
        if name.startswith(f"{prefix}-") and name.endswith(".js") and name not in files:
            (folder / name).unlink()
    for name, text in files.items():
        (folder / name).write_text(text, "ascii")
    return html if files else None

"""Taking our directives out of the notebooks that readers download, which would show them as raw text.

sphinx-gallery has no hook between making a notebook and zipping it, so the archives are mended too.
"""

import json
import re
import zipfile
from pathlib import Path

from .script import find_directives

# What becomes of a directive under the gallery's "pypandoc" setting.
_PANDOC_DIV = re.compile(r"^(:{3,}) (?:\{[^\n]*\.)?autograd-graph\b.*?^\1$", re.MULTILINE | re.DOTALL)


def remove_directives(gallery: Path) -> None:
    changed: dict[bytes, bytes] = {}
    for path in gallery.rglob("*.ipynb"):
        data = path.read_bytes()
        if b"autograd-graph" in data and (clean := _cleaned(data)):
            path.write_bytes(changed.setdefault(data, clean))
    if changed:
        for path in gallery.rglob("*.zip"):
            _mend_archive(path, changed)


def _cleaned(data: bytes) -> bytes | None:
    notebook = json.loads(data)
    cells = []
    for cell in notebook["cells"]:
        text = "".join(cell["source"])
        if cell["cell_type"] != "markdown" or (clean := _without_directives(text)) == text:
            cells.append(cell)
        elif clean.strip():
            cells.append({**cell, "source": [clean]})
    return json.dumps({**notebook, "cells": cells}, indent=2).encode() if cells != notebook["cells"] else None


def _without_directives(text: str) -> str:
    """Give a cell's text without our directives.

    Code that the page shows stays. So does a directive that a code fence shows as an example.
    """
    for directive in reversed(list(find_directives(text))):
        if len(re.findall(r"^```", text[: directive.start], re.MULTILINE)) % 2 == 0:
            is_shown = directive.body and "include-source" in dict(directive.options)
            code = f"```python\n{directive.body}\n```" if is_shown else ""
            text = text[: directive.start] + code + text[directive.end :]
    return _PANDOC_DIV.sub("", text)


def _mend_archive(path: Path, changed: dict[bytes, bytes]) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if not any(name.endswith(".ipynb") for name in archive.namelist()):
            return
        members = [(info, archive.read(info)) for info in archive.infolist()]
    if any(data in changed for _, data in members):
        with zipfile.ZipFile(path, "w") as archive:
            for info, data in members:
                archive.writestr(info, changed.get(data, data))

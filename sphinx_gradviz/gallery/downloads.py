"""Taking our directives out of the notebooks that readers download, which would show them as raw text.

So would the roles that refer to their figures.
sphinx-gallery has no hook between making a notebook and zipping it, so the archives are mended too.
"""

import json
import re
import zipfile
from pathlib import Path

from .script import find_directives

# What becomes of a directive under the gallery's "pypandoc" setting.
_PANDOC_DIV = re.compile(r"^(:{3,}) (?:\{[^\n]*\.)?autograd-graph\b.*?^\1$", re.MULTILINE | re.DOTALL)
_PANDOC_NAME = re.compile(r'^:{3,} \{[^\n]*\.autograd-graph\b[^\n]*\bname="([^"]*)"', re.MULTILINE)
# The gallery leaves of ":ref:" only the backticks, and pandoc puts a role after its text.
_ROLE = re.compile(
    r"(?<![`\w])(?::(?P<role>[\w:]+):)?`(?:(?P<text>[^`]*?)\s*\\?<)?(?P<target>[^`<>]+?)(?:\\?>)?`(?!`)"
    r'(?:\{\.interpreted-text\s+role="(?P<after>[\w:]+)"\})?'
)
_ELSEWHERE = "figure on the web page"


def remove_directives(gallery: Path) -> None:
    changed: dict[bytes, bytes] = {}
    for path in gallery.rglob("*.ipynb"):
        data = path.read_bytes()
        if (b"autograd-graph" in data or b"gradviz:node" in data) and (clean := _cleaned(data)):
            path.write_bytes(changed.setdefault(data, clean))
    if changed:
        for path in gallery.rglob("*.zip"):
            _mend_archive(path, changed)


def _cleaned(data: bytes) -> bytes | None:
    notebook = json.loads(data)
    prose = "\n\n".join(
        "".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "markdown"
    )
    names = [dict(directive.options).get("name", "") for directive in find_directives(prose)]
    figures = {name.lower() for name in (*names, *_PANDOC_NAME.findall(prose))}
    cells = []
    for cell in notebook["cells"]:
        text = "".join(cell["source"])
        is_prose = cell["cell_type"] == "markdown"
        if not is_prose or (clean := _without_references(_without_directives(text), figures)) == text:
            cells.append(cell)
        elif clean.strip():
            cells.append({**cell, "source": [clean]})
    return json.dumps({**notebook, "cells": cells}, indent=2).encode() if cells != notebook["cells"] else None


def _without_directives(text: str) -> str:
    """Give a cell's text without our directives.

    Code that the page shows stays. So does a directive that a code fence shows as an example.
    """
    for directive in reversed(list(find_directives(text))):
        if not _ends_in_fence(text[: directive.start]):
            is_shown = directive.body and "include-source" in dict(directive.options)
            code = f"```python\n{directive.body}\n```" if is_shown else ""
            text = text[: directive.start] + code + text[directive.end :]
    return _PANDOC_DIV.sub("", text)


def _without_references(text: str, figures: set[str]) -> str:
    """Give a cell's text with plain words for each reference to a node, or to one of these figures."""

    def words(match: re.Match[str]) -> str:
        role, title, target = match["role"] or match["after"], match["text"], match["target"]
        before = text[: match.start()]
        if _ends_in_fence(before):
            return match[0]
        if role == "gradviz:node":
            return title or f"`{target.partition(':')[2]}`"
        if target.lower() not in figures or not (title or role in ("numref", "ref")):
            return match[0]
        if title and not re.search(r"%s|\{number\}|\{name\}", title):
            return title
        starts_sentence = re.search(r"(?:\A|[.!?:]\s|\n\n)\s*\Z", before)
        return f"{'The' if starts_sentence else 'the'} {_ELSEWHERE}"

    return _ROLE.sub(words, text)


def _ends_in_fence(text: str) -> bool:
    return len(re.findall(r"^```", text, re.MULTILINE)) % 2 == 1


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

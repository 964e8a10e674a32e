"""The one stylesheet and the one script, joined from ``static/``, so that installing needs no Node."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from rcssmin import cssmin
from rjsmin import jsmin

from ..hashing import hash_data

STATIC = Path(__file__).parent / "static"
_SHAPE = re.compile(r" (path|polygon|rect|text)(?=[,{])")
_IDLE_SIGN = re.compile(r",(?=[)\]}])|;(?=})|\n")  # a test checks that the script parses the same
_QUOTED_WORD = re.compile(r'="([a-z][a-z-]*)"\]')  # in an attribute selector
_MODULE_SYNTAX = re.compile(r"^import [^;]+;|^export ", re.MULTILINE)


def styles(name: str) -> str:
    return str(cssmin((STATIC / f"{name}.css").read_text("utf-8")))


def _stylesheet() -> str:
    # A site's rule with the same selector then outweighs ours, also where ours has to come last, in the body.
    picture = _SHAPE.sub(r" :where(\1)", styles("picture"))
    parts = picture, *map(styles, ("figure", "explaining", "table", "viewer", "colours"))
    return _QUOTED_WORD.sub(r"=\1]", "".join(parts))


def _place(module: Path) -> tuple[bool, int, str]:
    """Give a key that puts the viewer last, since it starts the others. The longest first compress best."""
    return module.stem == "viewer", -len(module.read_text("utf-8")), module.stem


def _script() -> str:
    """Give the modules joined into one classic script, since modules don't load from ``file://``.

    They stand in a strict block, which refuses a name that two of them declare.
    """
    paths = sorted((STATIC / "script").glob("*.js"), key=_place)
    modules = (_MODULE_SYNTAX.sub("", path.read_text("utf-8")) for path in paths)
    code = _IDLE_SIGN.sub("", "".join(map(jsmin, modules)))
    return f'"use strict";{{{code}}}'


class Asset:
    def __init__(self, name: str, join: Callable[[], str]) -> None:
        self.name, self._join = name, join

    @cached_property
    def _text(self) -> str:
        return self._join()

    def read_text(self) -> str:
        return self._text

    @cached_property
    def version(self) -> str:
        return hash_data(self._text)[:8]

    def write_to(self, folder: Path) -> None:
        """Write the asset into a folder. A file that is up to date keeps its time."""
        path, data = folder / self.name, self._text.encode()
        if not path.is_file() or path.read_bytes() != data:
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)


STYLESHEET = Asset("gradviz.css", _stylesheet)
SCRIPT = Asset("gradviz.js", _script)
ASSETS = (STYLESHEET, SCRIPT)


def inline_assets() -> str:
    return (
        f"<style data-search-exclude>\n{STYLESHEET.read_text()}</style>\n"
        f"<script data-search-exclude>\n{SCRIPT.read_text()}</script>\n"
    )

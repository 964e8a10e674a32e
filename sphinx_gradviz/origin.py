"""Where a block really stands in its file.

docutils counts a docstring's lines from its start, after napoleon or numpydoc has rewritten it, and MyST has
rules of its own. Looking for the block's text holds for all of them.
"""

import inspect
import linecache
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

from gradviz_core.errors import Place

_DOCSTRING = "docstring of "


@dataclass(frozen=True)
class DirectiveOrigin:
    place: Place
    lines: Sequence[str]  # of the file, from the directive on
    docstring: str = ""  # the dotted name of the object, if the block is in its docstring
    module: str = ""

    def of_option(self, name: str) -> Place:
        for offset, text in enumerate(self.lines[:50]):
            if re.match(rf"[\s>]*:?{re.escape(name)}:", text, re.IGNORECASE):
                return Place(self.place.path, self.place.line + offset)
        return self.place

    def of_body(self, body: Sequence[str]) -> int:
        """Give the number of the body's first line, or 0."""
        first = next((index for index, text in enumerate(body) if text.strip()), 0)
        for offset, text in enumerate(self.lines[1:50], 1):
            if body and _gist(text) == _gist(body[first]):
                return self.place.line + offset - first
        return 0


def _gist(text: str) -> str:
    """Give a line without what a quotation, a table or a Python string adds to it."""
    return re.sub(r"""[\s>|\\"']""", "", text)


def _read(path: str) -> tuple[str, ...]:
    linecache.checkcache(path)
    return tuple(linecache.getlines(path))


@lru_cache(maxsize=8)
def _directives(lines: tuple[str, ...]) -> list[int]:
    opening = re.compile(r"\.\.\s+autograd-graph\s*::|[`:~]{3}\s*\{?autograd-graph")
    return [index for index, text in enumerate(lines) if opening.search(text)]


def find_origin(source: str, line: int, block: Sequence[str]) -> DirectiveOrigin:
    """Find where a directive stands in its file.

    ``source`` and ``line`` are what the parser reports, and ``block`` is the directive's text.
    """
    path, _, name = source.rpartition(_DOCSTRING) if _DOCSTRING in source else (source, "", "")
    if not name:
        path = os.path.abspath(path)
        lines = _read(path)
        index = min(_directives(lines), key=lambda index: abs(index + 1 - line), default=line - 1)
        return DirectiveOrigin(Place(path, index + 1), lines[index:])

    wanted = [gist for gist in map(_gist, block) if gist]
    candidates: list[tuple[tuple[int, bool, int], DirectiveOrigin]] = []
    for module, path, start in _homes(name):
        lines = _read(path)
        for index in _directives(lines):
            written = (gist for gist in map(_gist, lines[index : index + 2 * len(block)]) if gist)
            score = sum(ours == theirs for ours, theirs in zip(wanted, written, strict=False))
            origin = DirectiveOrigin(Place(path, index + 1), lines[index:], name, module)
            # The best match, and among equals the first that is not before the object.
            candidates.append(((-score, index < start, len(candidates)), origin))
    if candidates:
        return min(candidates, key=lambda candidate: candidate[0])[1]
    return DirectiveOrigin(Place(source, line), (), name, _module_of(name))


def _module_of(name: str) -> str:
    while name and name not in sys.modules:
        name = name.rpartition(".")[0]
    return name


def _homes(name: str) -> Iterator[tuple[str, str, int]]:
    """Give the modules in which the object's docstring may be written.

    Each comes as its name, its file, and the index of the object's line.
    """
    module = _module_of(name)
    owners: list[object] = [sys.modules.get(module)]
    for part in name[len(module) :].split(".")[1:]:
        owners.append(getattr(owners[-1], part, None))
    # The object, what holds it, and the classes that it may have inherited its docstring from.
    bases = [base for owner in owners if inspect.isclass(owner) for base in owner.__mro__[1:]]
    for owner in [*reversed(owners), *bases]:
        with suppress(TypeError, OSError, ValueError):
            plain = inspect.unwrap(owner.fget if isinstance(owner, property) else owner)  # type: ignore[arg-type]
            home, path = inspect.getmodule(plain), inspect.getsourcefile(plain)
            if home and path and _directives(_read(path)):
                yield home.__name__, os.path.abspath(path), inspect.findsource(plain)[1]

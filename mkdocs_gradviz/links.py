"""Finding and checking links to a node of a figure, as in ``[text](other.md#figure-name:pattern)``."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from xml.etree.ElementTree import Element

from markdown import Markdown
from markdown.treeprocessors import Treeprocessor, UnescapeTreeprocessor

from gradviz_core.errors import GradvizError, Place, Problem
from gradviz_core.pipeline import links
from gradviz_core.pipeline.batch import Result
from gradviz_core.pipeline.links import Link
from gradviz_core.textfile import read_text

from .blocks import FencedBlock
from .origin import PageOrigin, find_origin

# Footnotes, MathJax's equations, and the browser's own links to a piece of text.
_OTHERS = re.compile(r"fn(ref[0-9]*)?:|mjx-|.*:~:")

# The figures of one page, by name.
Figures = dict[str, tuple[FencedBlock, Result]]


class MarkdownLink(NamedTuple):
    link: Link
    page: str  # the one that it leads to


def may_be_ours(fragment: str) -> bool:
    return ":" in fragment and not _OTHERS.match(fragment)


def target_of(url: str, page: str) -> tuple[str, str] | None:
    """Give the page and the fragment, if the link may be one to a node."""
    with suppress(ValueError):
        scheme, host, path, _, fragment = urlsplit(url)
        if not scheme and not host and may_be_ours(fragment):
            joined = posixpath.normpath(posixpath.join(posixpath.dirname(page), unquote(path))).lstrip("/")
            return (joined if path else page), unquote(fragment)
    return None


class LinkFinder(Treeprocessor):
    def __init__(self, md: Markdown, note: Callable[[PageOrigin, list[MarkdownLink]], None]) -> None:
        super().__init__(md)
        self._markdown, self._note = md, note

    def run(self, root: Element) -> None:
        urls = [element.get("href", "") for element in root.iter("a")]
        if urls := [url for url in urls if may_be_ours(url.partition("#")[2])]:
            origin = find_origin(self._markdown)
            unescape = UnescapeTreeprocessor().unescape
            place = Place(str(origin.path), origin.span.start + 1 if origin.span else 0)
            targets = filter(None, (target_of(unescape(url), origin.page) for url in urls))
            if page_links := [MarkdownLink(Link(place, fragment), page) for page, fragment in targets]:
                self._note(origin, page_links)


def text_of(path: Path) -> str:
    with suppress(GradvizError):
        return read_text(path)
    return ""


def linked(blocks: Sequence[FencedBlock], targets: Mapping[str, Iterable[str]]) -> list[FencedBlock]:
    """Give the blocks, each with the patterns of the links to its figure.

    ``targets`` are fragments, by page.
    """
    names = defaultdict(set)
    for fenced in blocks:
        names[fenced.origin.page].add(fenced.block.options.name)

    def patterns(fenced: FencedBlock) -> Iterator[str]:
        page, name = fenced.origin.page, fenced.block.options.name
        if not name:
            return
        for target in targets.get(page, ()):
            if links.figure_of(target, names[page]) == name and target not in names[page]:
                yield target[len(name) + 1 :]

    return [fenced._replace(block=links.with_links(fenced.block, patterns(fenced))) for fenced in blocks]


def no_node(link: Link, figures: Figures) -> Problem | None:
    """Give the problem with a link that names no node of its figure.

    A figure that was drawn without the link can't tell.
    """
    if name := links.figure_of(link.target, figures):
        fenced, result = figures[name]
        pattern = link.target[len(name) + 1 :]
        if pattern in fenced.block.options.links:
            return links.no_node(link, pattern, fenced.block, result)
    return None


def no_figure(written: MarkdownLink, names: Sequence[str], text: str) -> Problem | None:
    """Give the problem with a link that names no figure of its page.

    ``text`` is that of the page. It may have the fragment as the id of something else.
    """
    target = re.escape(written.link.target)
    is_id = re.search(rf"""(\b(id|name)=["']?|\{{[^}}\n]*#){target}["'\s>}}]""", text)
    if is_id or written.link.target in names or links.figure_of(written.link.target, names):
        return None
    problem = links.no_figure(written.link, names, written.page)
    advice = "" if names else ' For a figure on another page, put its file before the "#".'
    return problem._replace(message=problem.message + advice)

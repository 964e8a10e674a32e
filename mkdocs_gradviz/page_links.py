"""Links to nodes where pages are built one by one, as in Zensical.

A figure must know of the links on later pages, so those are looked for in the files. That also finds some
that are only examples. So a link is checked only if Markdown parses it, once its figure is drawn too.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

from gradviz_core.errors import Problem
from gradviz_core.hashing import stamp_of
from gradviz_core.pipeline.batch import Result

from .blocks import FencedBlock
from .links import Figures, MarkdownLink, linked, no_figure, no_node, target_of, text_of
from .origin import PageOrigin

_WRITTEN = re.compile(r"\](?:\(|:)\s*<?([^\s()<>#]*#[^\s()<>:]+:[^\s()<>]+)")
_NAME = re.compile(r"^[ >]*:name:\s+[\"']?(.+?)[\"']?\s*$", re.MULTILINE | re.IGNORECASE)
# Snippets, mkdocstrings and macros, which bring figures and anchors from elsewhere.
_INCLUDES = re.compile(r"-8<-|^\s*::: |\{[{%]", re.MULTILINE)


class PageLinks:
    def __init__(self) -> None:
        self._figures: dict[str, Figures] = defaultdict(dict)  # these two by page
        self._waiting: dict[str, list[tuple[str, MarkdownLink]]] = defaultdict(list)
        self._written = written_targets if "serve" in sys.argv else cache(written_targets)

    def add_links(self, origin: PageOrigin, found: Sequence[MarkdownLink]) -> list[Problem]:
        problems = []
        for one in found:
            # Under a live server, those of this very text are from the build before.
            drawn = {
                name: it for name, it in self._figures[one.page].items() if it[0].origin.name != origin.name
            }
            problems.append(no_figure_in_file(one, origin.root) or no_node(one.link, drawn))
            self._waiting[one.page] += [] if problems[-1] else [(origin.page, one)]
        return list(filter(None, problems))

    def linked(self, blocks: Sequence[FencedBlock]) -> Sequence[FencedBlock]:
        """The blocks are those of one text."""
        origin = blocks[0].origin
        if not any(fenced.block.options.name for fenced in blocks):
            return blocks
        own = {one.link.target for page, one in self._waiting[origin.page] if page == origin.page}
        return linked(blocks, {origin.page: own.union(self._written(origin.root).get(origin.page, ()))})

    def add_figures(self, blocks: Sequence[FencedBlock], results: Sequence[Result]) -> list[Problem]:
        page, pairs = blocks[0].origin.page, zip(blocks, results, strict=True)
        figures = {fenced.block.options.name: (fenced, result) for fenced, result in pairs}
        self._figures[page] |= figures
        waiting, ours = self._waiting.pop(page, []), tuple(f"{name}:" for name in figures if name)
        self._waiting[page] = [entry for entry in waiting if not entry[1].link.target.startswith(ours)]
        return list(dict.fromkeys(filter(None, (no_node(one.link, figures) for _, one in waiting))))


def written_targets(root: Path) -> dict[str, set[str]]:
    """By the page that they lead to, the fragments of all that looks like a link in the docs folder."""
    found = defaultdict(set)
    for path in root.rglob("*.md"):
        urls = _written_urls(path, stamp_of(str(path)))
        for page, fragment in filter(
            None, (target_of(url, path.relative_to(root).as_posix()) for url in urls)
        ):
            found[page].add(fragment)
    return found


@lru_cache(maxsize=4096)
def _written_urls(path: Path, stamp: str | None) -> list[str]:
    return [re.sub(r"\\(.)", r"\1", url) for url in _WRITTEN.findall(text_of(path))]


def no_figure_in_file(one: MarkdownLink, root: Path) -> Problem | None:
    """For a page that this build may never convert."""
    text = text_of(root / one.page) if one.page.endswith(".md") else ""
    return no_figure(one, _NAME.findall(text), text) if text and not _INCLUDES.search(text) else None

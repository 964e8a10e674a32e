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

    def add_links(self, origin: PageOrigin, links: Sequence[MarkdownLink]) -> list[Problem]:
        problems = []
        for written in links:
            # Under a live server, the figures of this very text are from the build before.
            drawn = {
                name: (fenced, result)
                for name, (fenced, result) in self._figures[written.page].items()
                if fenced.origin.name != origin.name
            }
            if problem := no_figure_in_file(written, origin.root) or no_node(written.link, drawn):
                problems.append(problem)
            else:
                self._waiting[written.page].append((origin.page, written))
        return problems

    def linked(self, blocks: Sequence[FencedBlock]) -> Sequence[FencedBlock]:
        """Give the blocks of one text, each with the patterns of the links to its figure."""
        origin = blocks[0].origin
        if not any(fenced.block.options.name for fenced in blocks):
            return blocks
        own = {written.link.target for page, written in self._waiting[origin.page] if page == origin.page}
        return linked(blocks, {origin.page: own.union(self._written(origin.root).get(origin.page, ()))})

    def add_figures(self, blocks: Sequence[FencedBlock], results: Sequence[Result]) -> list[Problem]:
        page = blocks[0].origin.page
        pairs = zip(blocks, results, strict=True)
        figures = {fenced.block.options.name: (fenced, result) for fenced, result in pairs}
        self._figures[page] |= figures
        waiting = self._waiting.pop(page, [])
        ours = tuple(f"{name}:" for name in figures if name)
        self._waiting[page] = [entry for entry in waiting if not entry[1].link.target.startswith(ours)]
        problems = (no_node(written.link, figures) for _, written in waiting)
        return list(dict.fromkeys(filter(None, problems)))


def written_targets(root: Path) -> dict[str, set[str]]:
    """Give the fragments of all that looks like a link in the docs folder, by the page that they lead to."""
    fragments = defaultdict(set)
    for path in root.rglob("*.md"):
        for url in _written_urls(path, stamp_of(str(path))):
            if target := target_of(url, path.relative_to(root).as_posix()):
                page, fragment = target
                fragments[page].add(fragment)
    return fragments


@lru_cache(maxsize=4096)
def _written_urls(path: Path, stamp: str | None) -> list[str]:
    return [re.sub(r"\\(.)", r"\1", url) for url in _WRITTEN.findall(text_of(path))]


def no_figure_in_file(written: MarkdownLink, root: Path) -> Problem | None:
    """Check a link against its page's file, since this build may never convert that page."""
    text = text_of(root / written.page) if written.page.endswith(".md") else ""
    return no_figure(written, _NAME.findall(text), text) if text and not _INCLUDES.search(text) else None

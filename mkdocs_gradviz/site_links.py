"""Links to nodes under the MkDocs plugin, which has seen them all by the time that it draws."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from gradviz_core.errors import Problem
from gradviz_core.pipeline.batch import Result

from .blocks import FencedBlock
from .links import Figures, MarkdownLink, linked, no_figure, no_node
from .page_links import no_figure_in_file, written_targets


class SiteLinks:
    """``files`` is MkDocs' own. In a site with several languages, it knows which file a page's name means."""

    def __init__(self) -> None:
        self._found: dict[MarkdownLink, None] = {}

    def add(self, found: Iterable[MarkdownLink]) -> None:
        self._found |= dict.fromkeys(found)

    def _with_files(self, files: Any) -> Iterator[tuple[MarkdownLink, Any]]:
        """MkDocs itself reports a page that does not exist."""
        pairs = ((one, files.get_file_from_path(one.page)) for one in self._found)
        return ((one, file) for one, file in pairs if file and file.is_documentation_page())

    def linked(
        self, blocks: Mapping[str, FencedBlock], files: Any, dirty_root: Path | None
    ) -> dict[str, FencedBlock]:
        """A dirty build sees only some pages, so it reads the others' links from the docs folder."""
        targets = defaultdict(set, written_targets(dirty_root) if dirty_root else {})
        for one, file in self._with_files(files):
            targets[file.src_uri].add(one.link.target)
        return dict(zip(blocks, linked(list(blocks.values()), targets), strict=True))

    def problems(
        self, blocks: Mapping[str, FencedBlock], results: Mapping[str, Result], files: Any, root: Path
    ) -> Iterator[Problem]:
        figures: dict[str, Figures] = defaultdict(dict)
        for key, fenced in blocks.items():
            if fenced.block.options.name:
                figures[fenced.origin.page][fenced.block.options.name] = fenced, results[key]
        for one, file in self._with_files(files):
            html, named = file.page and file.page.content, figures[file.src_uri]
            problem = no_figure(one, list(named), html) if html else no_figure_in_file(one, root)
            if problem := problem or no_node(one.link, named):
                yield problem

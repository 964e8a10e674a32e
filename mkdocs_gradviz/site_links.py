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
    """All the links of one build.

    ``files`` is MkDocs' own. In a site with several languages, it knows which file a page's name means.
    """

    def __init__(self) -> None:
        self._links: dict[MarkdownLink, None] = {}

    def add(self, links: Iterable[MarkdownLink]) -> None:
        self._links |= dict.fromkeys(links)

    def _with_files(self, files: Any) -> Iterator[tuple[MarkdownLink, Any]]:
        """Give each link with the file of its page. MkDocs itself reports a page that does not exist."""
        pairs = ((written, files.get_file_from_path(written.page)) for written in self._links)
        return ((written, file) for written, file in pairs if file and file.is_documentation_page())

    def linked(
        self, blocks: Mapping[str, FencedBlock], files: Any, dirty_root: Path | None
    ) -> dict[str, FencedBlock]:
        """Give the blocks, each with the patterns of the links to its figure.

        A dirty build sees only some pages, so it reads the others' links from the docs folder.
        """
        targets = defaultdict(set, written_targets(dirty_root) if dirty_root else {})
        for written, file in self._with_files(files):
            targets[file.src_uri].add(written.link.target)
        return dict(zip(blocks, linked(list(blocks.values()), targets), strict=True))

    def problems(
        self, blocks: Mapping[str, FencedBlock], results: Mapping[str, Result], files: Any, root: Path
    ) -> Iterator[Problem]:
        figures: dict[str, Figures] = defaultdict(dict)
        for key, fenced in blocks.items():
            if fenced.block.options.name:
                figures[fenced.origin.page][fenced.block.options.name] = fenced, results[key]
        for written, file in self._with_files(files):
            html = file.page.content if file.page else None
            named = figures[file.src_uri]
            problem = no_figure(written, list(named), html) if html else no_figure_in_file(written, root)
            if problem := problem or no_node(written.link, named):
                yield problem

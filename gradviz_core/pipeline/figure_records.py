"""Recording a site's figures in the cache, and finding the last graph of one that is out of date."""

from collections.abc import Sequence
from pathlib import Path

from ..blocks.block import Block
from ..cache.entries import BlockOutput, Entry
from ..cache.figures import FigureRecord, pair_figures, sketch_of
from ..cache.store import Cache
from ..cache.used import Used
from ..graph.packed import PackedGraph
from ..hashing import relative
from ..output.examples import is_left_out, is_stand_in
from ..output.result import Result

_NOTHING_USED = Used(*({} for _ in Used._fields))


class SiteRecords:
    def __init__(self, cache: Cache, root: Path, part: str) -> None:
        self._cache, self._root = cache, root
        self._site = cache.site(root, part)

    def recall_outdated(self, blocks: Sequence[Block], results: Sequence[Result]) -> None:
        """Give each block that would have to run the graph and the address of its last picture."""
        if not any(result.is_outdated for result in results):
            return
        # Another builder's record will do for one that has none.
        sites = [self._site] if self._site in self._cache.sites() else self._cache.sites()
        records = (figure for site in sites for figure in self._cache.figures(site))
        shown = (figure for figure in records if isinstance(figure, FigureRecord) and figure.is_shown)
        old = list({repr(figure): figure for figure in shown}.values())
        own = [pair for pair in zip(blocks, results, strict=True) if not pair[0].options.nofigs]
        new = [self._figure(block, result) for block, result in own]
        pairs = pair_figures(old, new)
        for number, (_, result) in enumerate(own):
            if result.is_outdated:
                last = old[pairs[number]] if number in pairs else new[number]
                result.packed = self._graph(last) or self._graph(new[number])
                result.picture_address = last.picture

    def store(self, blocks: Sequence[Block], results: Sequence[Result]) -> None:
        # The records of the last build that was up to date have the last pictures.
        if any(result.is_outdated for result in results):
            return
        figures = []
        for block, result in zip(blocks, results, strict=True):
            figure = self._figure(block, result)
            if result.packed and not figure.run and figure.is_shown:
                figure = figure._replace(run=self._store_saved(result.packed))
            figures.append(figure)
        self._cache.store_figures(self._site, figures)

    def _store_saved(self, graph: PackedGraph) -> str:
        """Give a graph that no worker made an entry too, so that two caches can be compared by themselves."""
        if not isinstance(self._cache.entry(graph.digest), Entry):
            self._cache.store_entry(graph.digest, Entry("", (BlockOutput(graph),), _NOTHING_USED))
        return graph.digest

    def _graph(self, figure: FigureRecord) -> PackedGraph | None:
        entry = self._cache.entry(figure.run)
        graph = None if isinstance(entry, str) else entry.graph_of(figure.block)
        return None if is_stand_in(graph) else graph

    def _figure(self, block: Block, result: Result) -> FigureRecord:
        options = block.options
        name = options.name or block.example_of
        code = [block.source, block.body, options.output, options.compare, options.start_after]
        drawing = options.changed("drawing")
        return FigureRecord(
            page=self._page(block),
            name=name,
            title="" if name else options.caption or block.source,
            run=result.entry_address,
            block=result.number_in_entry,
            picture=result.picture_address,
            options={key: list(value) if type(value) is tuple else value for key, value in drawing.items()},
            words=sketch_of(" ".join(code)),
            is_shown=not options.nofigs and not is_left_out(block, result.packed),
            has_failed=bool(result.problem and not result.packed),
        )

    def _page(self, block: Block) -> str:
        """Give the page's file. For a docstring or an included file, give the host's name for the page."""
        page = block.page.strip()
        if block.example_of:
            page = page.removesuffix(f" {block.example_of}")
        path = relative(block.place.path, self._root) if block.place.path else ""
        return path if path.rpartition(".")[0] == page else page

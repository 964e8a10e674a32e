"""The whole job without a plugin, as Zensical needs: each text is a batch, and the assets go inline."""

import atexit
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import chain
from typing import NoReturn

from markdown import Markdown

from gradviz_core.blocks.block import Block
from gradviz_core.config.settings import Settings, read_settings
from gradviz_core.errors import GradvizError, Problem
from gradviz_core.picture.assets import STYLESHEET, inline_assets
from gradviz_core.pipeline.batch import Result, WorkerPools, build, summary
from gradviz_core.pipeline.links import without_repeated_anchors

from .annotations import with_annotations
from .assets import FOLDER, path_of
from .blocks import ExampleTally, FencedBlock, log, log_report
from .interrupt import Interrupt
from .links import MarkdownLink
from .origin import PageOrigin, find_origin
from .page_cache import keep_page_uncached
from .page_links import PageLinks
from .plugin_settings import plugin_settings
from .stale_pages import StalePages


class _Process:
    """What outlives a page. A new extension is made for each, and no hook tells us when the build ends."""

    def __init__(self) -> None:
        self.workers = WorkerPools()
        self.results: dict[str, list[Result]] = {}  # by page, or section of a docstring
        self.interrupt = Interrupt(self.workers.close)
        self.fatal = ""
        self.tally = ExampleTally()
        self.links = PageLinks()
        self.settings: Settings | None = None  # the latest
        atexit.register(self._close)

    def progress(self, labels: Iterator[str], title: str, count: int) -> Iterator[str]:
        self.interrupt.watch()  # only now, so that a warm build starts no process
        for label in labels:
            self.check()
            yield label

    def check(self) -> None:
        if self.interrupt.happened:
            self.fail("Interrupted.")

    def fail(self, message: str) -> NoReturn:
        self.fatal = self.fatal or message
        raise GradvizError(message) from None

    def _close(self) -> None:
        self.workers.close()
        say = partial(print, file=sys.stderr)
        if self.results:
            say(f"autograd graphs: {summary(chain(*self.results.values()))}")
        self.tally.log(say, say)  # Zensical has no verbose mode
        for message in self.tally.warnings(self.settings) if self.settings else ():
            say(f"warning: {message}")
        if self.fatal:  # again, because Zensical buries it between two tracebacks
            say(f"error: {self.fatal}")


_process = cache(_Process)
_stale_pages = cache(StalePages)
_assets = cache(inline_assets)


def _fail_if_strict(problems: Sequence[Problem], origin: PageOrigin) -> None:
    """End a strict build at its first problem.

    Zensical does not count warnings, and does not tell extensions of --strict.
    """
    if problems and origin.in_zensical and (origin.strict or {"-s", "--strict"} & set(sys.argv)):
        _process().fail(f"{problems[0].place}: {problems[0].message}")


def _published(blocks: Sequence[Block], results: Sequence[Result]) -> Iterator[Problem]:
    """Name the files that blocks wrote in the docs folder. Only the plugin can keep them out of the site."""
    for block, result in zip(blocks, results, strict=True):
        if paths := sorted(path for path in result.written if not path.startswith(".")):
            message = (
                f"{paths[0]}, which this block wrote, will be published. Write it outside the docs folder."
            )
            yield Problem(block.place, message)


class PageByPage:
    def __init__(self, written: Mapping[str, object]) -> None:
        self._written = written

    @property
    def tally(self) -> ExampleTally:
        return _process().tally

    def settings_for(self, origin: PageOrigin) -> Settings:
        command = "zensical build" if origin.in_zensical else "mkdocs build"
        written = {**self._written, **(plugin_settings(origin.base) if origin.in_zensical else {})}
        try:
            settings = read_settings(written, origin.root, origin.base, "mkdocs_gradviz: ", command)
        except GradvizError as error:
            _process().fail(str(error))
        _process().settings = settings
        return settings

    def add_links(self, origin: PageOrigin, links: Sequence[MarkdownLink]) -> None:
        if origin.in_zensical:  # or the next build would not check them
            keep_page_uncached()
        problems = _process().links.add_links(origin, links)
        for problem in problems:
            log.warning("%s: %s", problem.place, problem.text)
        _fail_if_strict(problems, origin)

    def fill(self, blocks: Sequence[FencedBlock]) -> list[tuple[str, str, str]]:
        if not blocks:
            return []
        origin = blocks[0].origin
        if origin.in_zensical:
            keep_page_uncached()
        # Each section of a docstring is converted apart, so each needs a record of use of its own.
        part = origin.name
        if origin.span:
            part += f" {blocks[0].block.place.line - origin.span.start}"
        if blocks[0].block.example_of:
            part += " example"
        process = _process()
        process.check()
        blocks = process.links.linked(blocks)
        batch = [fenced.block for fenced in blocks]
        settings = self.settings_for(origin)
        is_serving = sys.argv[1:2] == ["serve"]
        stale = _stale_pages() if origin.in_zensical and is_serving else None
        if stale:
            stale.forget(part)
        report = build(batch, settings, process.progress, workers=process.workers, part=part)
        if stale:
            patterns = {pattern for result in report.results for pattern in result.inputs}
            stale.follow(part, origin.root / origin.page, patterns)
        report = report._replace(remarks=[*report.remarks, *_published(batch, report.results)])
        process.results[part] = report.results
        report.warnings.extend(process.links.add_figures(blocks, report.results))
        # Zensical has no verbose mode, and no other sign of progress.
        problems = log_report(report, blocks, process.tally, say_why=origin.in_zensical)
        _fail_if_strict(problems, origin)
        filled = []
        for fenced, result in zip(blocks, report.results, strict=True):
            picture = fenced.picture_html(result, is_serving)
            table = fenced.table_html(result)
            filled.append(
                (fenced.source_html(result), _assets() + picture if picture or table else "", table)
            )
        return filled

    def finish(self, html: str, md: Markdown) -> str:
        """Keep only the first copy of the assets, among the page's own blocks and its docstrings'."""
        before, assets, after = without_repeated_anchors(html).partition(_assets())
        if not assets:
            return html
        origin = find_origin(md)
        link = _link_for_previews(origin) if assets in after else ""
        return with_annotations(before + assets + after.replace(assets, link), origin.features)


def _link_for_previews(origin: PageOrigin) -> str:
    """Give a link to the stylesheet for the figures after a page's first.

    An instant preview shows one section, without the page's first figure. It parses ``noscript`` too.
    """
    if not origin.site:
        return ""
    STYLESHEET.write_to(origin.site / FOLDER)
    url = "../" * origin.url.count("/") + path_of(STYLESHEET)
    return f'<noscript data-search-exclude><link rel="stylesheet" href="{url}"></noscript>'

"""The MkDocs plugin, which adds what needs a view of the whole site: one batch, assets, and live serving."""

import copy
import re
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mkdocs.config import config_options
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.plugins import BasePlugin, event_priority
from mkdocs.structure.files import Files
from mkdocs.structure.pages import Page
from mkdocs.utils import get_relative_url

from gradviz_core.config.settings import SETTINGS, Settings, read_settings
from gradviz_core.errors import GradvizError
from gradviz_core.picture.assets import ASSETS, STYLESHEET
from gradviz_core.pipeline.batch import Result, WorkerPools, build, summary
from gradviz_core.pipeline.links import without_repeated_anchors

from . import assets
from .annotations import with_annotations
from .blocks import ExampleTally, FencedBlock, log, log_report
from .dirty import DirtyPages
from .extension import GradvizExtension
from .links import MarkdownLink, may_be_ours
from .origin import PageOrigin, config_folder, features_of, origin_of_file
from .site_links import SiteLinks
from .unpublished import WrittenByBlocks
from .watcher import Watcher

if TYPE_CHECKING:  # a plain build would load a web server for it
    from mkdocs.livereload import LiveReloadServer

_EXTENSION = "mkdocs_gradviz"
_STAND_IN = re.compile(r'<div data-gradviz-(code|picture|table)="(\w+)"></div>')


class _Site:
    """One build's blocks and results. Pages hold stand-ins until written, so search sees no label."""

    def __init__(self, settings: Settings, workers: WorkerPools) -> None:
        self.settings = settings
        self.blocks: dict[str, FencedBlock] = {}
        self.results: dict[str, Result] = {}
        self.tally = ExampleTally()
        self.links = SiteLinks()
        self._workers = workers

    def settings_for(self, origin: PageOrigin) -> Settings:
        return self.settings

    def add_links(self, origin: PageOrigin, links: Sequence[MarkdownLink]) -> None:
        self.links.add(links)

    def fill(self, blocks: Sequence[FencedBlock]) -> list[tuple[str, str, str]]:
        stand_ins = []
        for fenced in blocks:
            self.blocks.setdefault(fenced.key, fenced)
            code = f'<div data-gradviz-code="{fenced.key}"></div>' if fenced.block.options.has_listing else ""
            table = f'<div data-gradviz-table="{fenced.key}"></div>' if fenced.block.options.table else ""
            stand_ins.append((code, f'<div data-gradviz-picture="{fenced.key}"></div>', table))
        return stand_ins

    def finish(self, html: str, md: object) -> str:
        return html

    def searchable_html(self, part: str, key: str) -> str:
        """Give a block's code or its table."""
        fenced, result = self.blocks[key], self.results[key]
        return fenced.source_html(result) if part == "code" else fenced.table_html(result)

    def inputs_by_page(self) -> dict[str, set[str]]:
        inputs: dict[str, set[str]] = {}
        for key, result in self.results.items():
            inputs.setdefault(self.blocks[key].origin.page, set()).update(result.inputs)
        return inputs

    def run(self, part: str) -> None:
        """Build the blocks that have no result yet."""
        blocks = [fenced for key, fenced in self.blocks.items() if key not in self.results]
        report = build([fenced.block for fenced in blocks], self.settings, workers=self._workers, part=part)
        self.results.update(zip((fenced.key for fenced in blocks), report.results, strict=True))
        log_report(report, blocks, self.tally)


class GradvizPlugin(BasePlugin):  # type: ignore[no-untyped-call, type-arg]
    # The core checks the values.
    config_scheme = tuple((name, config_options.Optional(config_options.Type(object))) for name in SETTINGS)

    def __init__(self) -> None:
        self._workers = WorkerPools()
        self._watcher: Watcher | None = None
        self._serving = self._dirty = False
        self._dirty_pages = DirtyPages()

    def on_startup(self, *, command: str, dirty: bool) -> None:
        """Note how MkDocs was started.

        Having this method keeps the plugin, and so its workers, alive from one rebuild to the next.
        """
        self._serving = command == "serve"
        self._dirty = dirty

    def on_config(self, config: MkDocsConfig) -> None:
        # A site that is built with Zensical too lists the extension, with its settings.
        written = dict(config.mdx_configs.get(_EXTENSION) or {})
        written |= {name: self.config[name] for name in SETTINGS if self.config[name] is not None}
        self._config_name = Path(config.config_file_path or "mkdocs.yml").name
        tool = type(config).__module__.partition(".")[0]  # or properdocs
        command = f"{tool} build"
        if self._config_name.startswith("mike-mkdocs"):  # a copy with a random name, which mike deletes
            self._config_name = "mike"
        elif self._config_name != f"{tool}.yml":
            command += f" -f {self._config_name}"
        try:
            settings = read_settings(
                written, Path(config.docs_dir), config_folder(config), "gradviz: ", command
            )
        except GradvizError as error:
            raise PluginError(str(error)) from None
        self._site = _Site(settings, self._workers)
        self._filled: set[str] = set()  # the files of the pages
        self._workers.preload_early(settings)
        listed: list[Any] = config.markdown_extensions
        listed[:] = [
            entry for entry in listed if entry != _EXTENSION and not isinstance(entry, GradvizExtension)
        ]
        listed.append(GradvizExtension(self._site))

    @event_priority(50)  # before plugins that copy or translate the pages
    def on_files(self, files: Files, /, *, config: MkDocsConfig) -> None:
        self._written = WrittenByBlocks(self._site.settings)
        self._written.drop_pages(files, config)

    def on_nav(self, nav: object, /, *, files: Files, **_: Any) -> None:
        if self._dirty:
            outputs = {file.src_uri: Path(file.abs_dest_path) for file in files.documentation_pages()}
            self._dirty_pages.remove_stale(outputs, self._site.settings)

    def on_page_content(self, html: str, /, *, page: Page, config: MkDocsConfig, files: Files) -> str:
        if 'class="jupyter-wrapper"' in html:
            html = self._notebook(html, page, config, files)
        # So that links to a figure pass validation.
        blocks = (self._site.blocks[key] for _, key in _STAND_IN.findall(html))
        if page.present_anchor_ids is not None:
            page.present_anchor_ids |= {fenced.block.options.name for fenced in blocks} - {""}
        for anchors in (page.links_to_anchors or {}).values():  # those to a node get our own check
            for anchor in list(filter(may_be_ours, anchors)):
                del anchors[anchor]
        return html

    def _notebook(self, html: str, page: Page, config: MkDocsConfig, files: Files) -> str:
        from . import notebooks

        def convert(text: str) -> str:
            twin = copy.copy(page)
            twin.markdown = text
            Page.render(twin, config, files)  # the page's own is mkdocs-jupyter's
            return twin.content or ""

        html = notebooks.with_outputs(html, origin_of_file(page.file, config), self._site)
        return notebooks.with_fences(html, convert)

    def on_env(self, env: object, /, *, config: MkDocsConfig, files: Files, **_: Any) -> None:
        # A dirty build sees only some pages, and must not replace the record of the others.
        pages = (
            sorted({fenced.origin.page for fenced in self._site.blocks.values()}) if self._dirty else "all"
        )
        # mkdocs-static-i18n builds each language in turn from the same configuration.
        language = getattr(config.plugins.get("i18n"), "current_language", "")
        site = self._site
        site.blocks = site.links.linked(site.blocks, files, site.settings.root if self._dirty else None)
        start = time.time()
        site.run(f"{self._config_name} {pages} {language}".rstrip())
        for problem in site.links.problems(site.blocks, site.results, files, site.settings.root):
            log.warning("%s: %s", problem.place, problem.text)
        self._written.add(list(site.results.values()), start)
        self._written.drop_other_files(files, config)
        # After the theme's styles and before the site's own. Pages that don't need it lose it again.
        if self._site.blocks and (stylesheet := assets.path_of(STYLESHEET)) not in config.extra_css:
            config.extra_css.insert(0, stylesheet)

    @event_priority(50)  # before search reads the page
    def on_page_context(self, context: object, /, *, page: Page, **_: Any) -> None:
        def searchable(match: re.Match[str]) -> str:
            is_ready = match[1] != "picture" and match[2] in self._site.results
            return self._site.searchable_html(match[1], match[2]) if is_ready else match[0]

        if page.content:
            page.content = _STAND_IN.sub(searchable, page.content)

    @event_priority(50)  # before plugins that minify or rewrite the page
    def on_post_page(self, output: str, /, *, page: Page, config: MkDocsConfig) -> str:
        self._filled.add(page.file.abs_dest_path)
        return self._fill(output, page.file.src_uri, page.url, config)

    def _fill(self, output: str, part: str, url: str, config: MkDocsConfig) -> str:
        site, features = self._site, features_of(config)
        if len(site.results) < len(site.blocks):  # another plugin converted Markdown after the batch
            site.run(part)
        tags = [assets.first_picture_tags(output, lambda path: get_relative_url(path, url))]

        def replace(match: re.Match[str]) -> str:
            fenced, result = site.blocks[match[2]], site.results[match[2]]
            if match[1] != "picture":
                return site.searchable_html(match[1], match[2])
            picture = fenced.picture_html(result, self._serving)
            return tags.pop() + picture if (picture or result.picture.table) and tags else picture

        output = without_repeated_anchors(_STAND_IN.sub(replace, output))
        if tags:
            return assets.without_figures(output, features)
        output = assets.with_less_weight(
            output, url, Path(config.site_dir), partial(get_relative_url, other=url)
        )
        return with_annotations(output, features)

    def _fill_other_files(self, config: MkDocsConfig) -> None:
        """Fill in the stand-ins of the HTML files that are no pages.

        One is mkdocs-print-site's, which it puts together from the pages and writes itself.
        """
        for path in Path(config.site_dir).rglob("*.html"):
            if (
                str(path) not in self._filled
                and path.is_file()
                and b"data-gradviz-" in (data := path.read_bytes())
            ):
                url = path.relative_to(config.site_dir).as_posix()
                path.write_bytes(
                    self._fill(data.decode(), url, url, config).encode(errors="xmlcharrefreplace")
                )

    @event_priority(-50)  # after plugins that write pages of their own
    def on_post_build(self, *, config: MkDocsConfig) -> None:
        if self._site.blocks:
            self._fill_other_files(config)
            for asset in ASSETS:
                asset.write_to(Path(config.site_dir, assets.FOLDER))
            log.info("autograd graphs: %s", summary(self._site.results.values()))
        self._site.tally.log(log.info, log.debug)
        if self._dirty:
            self._dirty_pages.note(self._site.inputs_by_page())
        else:  # a dirty build sees only some pages
            for message in self._site.tally.warnings(self._site.settings):
                log.warning("%s: %s", self._config_name, message)
        self._watch()
        if not self._serving:
            self._workers.close()

    def on_serve(self, server: "LiveReloadServer", /, *, config: MkDocsConfig, **_: Any) -> None:
        self._watcher = Watcher(server.watch, [config.docs_dir, self._site.settings.cache_dir])
        self._watch()
        if blocks := [fenced.block for fenced in self._site.blocks.values()]:
            self._workers.preload(blocks, self._site.settings)

    def _watch(self) -> None:
        if self._watcher:
            self._watcher.follow(
                {pattern for result in self._site.results.values() for pattern in result.inputs}
            )

    def on_build_error(self, *, error: Exception) -> None:
        if not self._serving:
            self._workers.close()

    def on_shutdown(self) -> None:
        self._workers.close()
        if self._watcher:
            self._watcher.close()

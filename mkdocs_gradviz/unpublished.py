"""Keeping the files that blocks wrote out of the site, which gets a copy of the whole docs folder.

A block that keeps a download reads it ever after, and a deleted block leaves its files. So a cache entry is
not enough to tell them, and a list is kept.
"""

import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from html import unescape
from urllib.parse import unquote, urlsplit

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from gradviz_core.config.settings import Settings
from gradviz_core.pipeline.batch import Result
from gradviz_core.pipeline.outputs import OutputList

_IN_HTML = re.compile(r"""(?:\b(?:href|src|srcset|data|poster)=|url\()(?:"([^"]*)"|'([^']*)'|([^\s)>]+))""")
_IN_MARKDOWN = re.compile(r"\]\(\s*<?([^)>\s]+)|^\s*\[[^\]]+\]:\s*<?([^>\s]+)", re.MULTILINE)


class WrittenByBlocks:
    def __init__(self, settings: Settings) -> None:
        self._root, self._list = settings.root, OutputList(settings)

    def add(self, results: Sequence[Result], start: float) -> None:
        self._list.add(results, start)

    def drop_pages(self, files: Files, config: MkDocsConfig) -> None:
        """Leave out the Markdown files, such as a dataset's README, that no other page links to."""
        pages = files.documentation_pages()
        if not (written := [page for page in pages if page.src_uri in self._list.paths]):
            return
        linked = set(_strings_in(config.nav))
        for page in pages:
            if page not in written:
                linked.update(_targets(_IN_MARKDOWN, page.content_string, page.src_uri))
        for page in written:
            if page.src_uri not in linked:
                files.remove(page)

    def drop_other_files(self, files: Files, config: MkDocsConfig) -> None:
        """Publish a file exactly if a page or the configuration refers to it, even if it is new."""
        if not self._list.paths:
            return
        settings = [config.nav, config.extra_css, list(map(str, config.extra_javascript)), dict(config.theme)]
        linked = set(_strings_in(settings))
        for file in files.documentation_pages():
            # A dirty build does not render every page.
            if file.page and file.page.content:
                linked.update(_targets(_IN_HTML, file.page.content, file.url))
            else:
                linked.update(_targets(_IN_MARKDOWN, file.content_string, file.src_uri))
                linked.update(_targets(_IN_HTML, file.content_string, file.url))
        # A link may start from the top of the server, lead to a folder's index, or stand in a page or a style
        # that is published as it is.
        top = urlsplit(config.site_url or "").path.lstrip("/")
        pending = [*linked, *(file.src_uri for file in files if file.src_uri not in self._list.paths)]
        linked = set()
        for path in pending:
            if path not in linked:
                linked.add(path)
                pending += [path.removeprefix(top), *self._links_in(path)]
                if f"{path}/index.html" in self._list.paths:
                    pending.append(f"{path}/index.html")
        for path in sorted(self._list.paths):
            listed = files.get_file_from_path(path)
            if listed and not listed.is_documentation_page() and path not in linked:
                files.remove(listed)
            elif not listed and path in linked and not path.endswith(".md"):
                files.append(File(path, str(self._root), config.site_dir, config.use_directory_urls))

    def _links_in(self, path: str) -> list[str]:
        if not path.endswith((".html", ".htm", ".css", ".svg")) or not os.path.isfile(self._root / path):
            return []
        return list(_targets(_IN_HTML, (self._root / path).read_text("utf-8", "replace"), path))


def _targets(pattern: re.Pattern[str], text: str, start: str) -> Iterator[str]:
    """Give the paths that a page's links lead to, from the top of the site. ``start`` is the page's own."""
    for match in pattern.finditer(text):
        written = unescape(match[match.lastindex or 0]).strip("\"'")
        for link in {written, *written.replace(",", " ").split()}:  # a srcset has several
            with suppress(ValueError):
                path = posixpath.join(posixpath.dirname(unquote(start)), unquote(urlsplit(link).path))
                yield posixpath.normpath(path).lstrip("/")


def _strings_in(setting: object) -> Iterator[str]:
    if isinstance(setting, str):
        yield setting
    elif isinstance(setting, dict | list):
        parts = setting.values() if isinstance(setting, dict) else setting
        for part in parts:
            yield from _strings_in(part)

"""Keeping pages that have blocks out of Zensical's page cache, which knows nothing of what a block uses.

Zensical has no switch for that, and when every page is cached it does not even load us. But it stores a
page's metadata with the page, and converts the page anew if it can't read that entry back. Its JSON reader
stops at a nesting depth of 128, and its writer does not. Deleting the entries at exit would leave stale ones
after a build or a server that was killed.
"""

from contextlib import suppress
from importlib import import_module

from markdown import Extension, Markdown

_DEPTH = 128


def keep_page_uncached() -> None:
    """Keep the page that Zensical is converting out of its cache, also from within one of its docstrings."""
    nested: list[object] = []
    for _ in range(_DEPTH):
        nested = [nested]
    with suppress(ImportError, AttributeError, LookupError):  # another Zensical must still build the site
        listed = import_module("zensical.config").get_config()["markdown_extensions"]
        kind: type[Extension] = import_module("zensical.extensions.context").ContextExtension
        md = Markdown(extensions=[extension for extension in listed if isinstance(extension, kind)])
        vars(md.preprocessors["rendering_context"])["page"].meta["gradviz_uncached"] = nested

"""Figures in a page that mkdocs-jupyter has converted, without the site's Markdown extensions."""

import re
from collections.abc import Callable
from html import escape, unescape

from markdown import Markdown

from gradviz_core.blocks import embedded
from gradviz_core.errors import Place
from gradviz_core.hashing import hash_data

from .blocks import FencedBlock, highlighter
from .extension import Host
from .fence import SPELLINGS, ticks_around
from .origin import PageOrigin

# nbconvert writes a language that it does not know as the first line of the code.
_FENCE = re.compile(
    rf'<pre><code class="language-(\{{?{SPELLINGS}\}}?)">(?:\1\n)?(.*?)</code></pre>', re.DOTALL
)
_BETWEEN = "<!-- gradviz -->"


def with_outputs(html: str, origin: PageOrigin, host: Host) -> str:
    """Make a figure of each output of ``draw()`` or the cell magic, which then shares the page's assets."""

    def replace(match: re.Match[str]) -> str:
        place = Place(str(origin.path))
        defaults = host.settings_for(origin).defaults
        block = embedded.block_of_output(match[1], place, origin.name, origin.folder, defaults)
        fenced = FencedBlock(hash_data([origin.name, match[1]]), block, origin, highlighter(Markdown()))
        return fenced.html(*host.fill([fenced])[0], escape(block.options.caption))

    return embedded.IN_HTML.sub(replace, html)


def with_fences(html: str, convert: Callable[[str], str]) -> str:
    """Make a figure of each fence in a Markdown cell.

    They are converted as one text, so that they can share a context.
    """
    fences = []
    for language, code in _FENCE.findall(html):
        ticks = ticks_around(code)
        fences.append(f"{ticks}{language}\n{unescape(code)}{ticks}")
    if not fences:
        return html
    figures = iter(convert(f"\n\n{_BETWEEN}\n\n".join(fences)).split(_BETWEEN))
    return _FENCE.sub(lambda match: next(figures), html)

"""Code annotations in Material and Zensical.

The author writes their list under the fence, so our figure comes between it and the code. The themes look
for it only right after the code.
"""

import re
from collections.abc import Container

from gradviz_core.output.sides import SIDES_END

_CODE = re.compile(r'(<div class="gradviz-pair">)?<div class="gradviz-listing">(?=<div )')
_MARKER = re.compile(r'<span class="c[1m]?">[^<]*\([0-9]+\)')
_LIST = re.compile(rf"\s*(?:</details>\s*)?(?:{re.escape(SIDES_END)}\s*)?(?=<ol>)")


def with_annotations(html: str, features: Container[str]) -> str:
    """Move each such list to its code, if the theme's ``features`` turn annotations on."""
    if "content.code.annotate" not in features:
        return html
    for block in reversed(list(_CODE.finditer(html))):
        code_end = _end_of("div", html, block.end())
        block_end = _end_of("div" if block[1] else "figure", html, block.start())
        if _MARKER.search(html, block.end(), code_end) and (gap := _LIST.match(html, block_end)):
            start, end = gap.end(), _end_of("ol", html, gap.end())
            html = html[:code_end] + html[start:end] + html[code_end:start] + html[end:]
    return html


def _end_of(name: str, html: str, start: int) -> int:
    """Give the end of the first element with that name from ``start`` on."""
    depth = 0
    for tag in re.compile(rf"<(/?){name}\b[^>]*>").finditer(html, start):
        depth += -1 if tag[1] else 1
        if not depth:
            return tag.end()
    return start

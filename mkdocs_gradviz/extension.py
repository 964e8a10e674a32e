"""The Markdown extension. It marks each fence before Markdown parses the text, and fills the marks in after.

Only then is it known which fences were examples in indented code or in comments.
"""

import re
from collections.abc import Sequence
from html import escape
from typing import NamedTuple, Protocol

from markdown import Extension, Markdown
from markdown.postprocessors import Postprocessor
from markdown.preprocessors import Preprocessor

from gradviz_core.config.options import Options
from gradviz_core.hashing import hash_data

from .blocks import FencedBlock, highlighter, read_fence
from .fence import LANGUAGE, find_fences
from .origin import PageOrigin, find_origin

# Private-use characters around the caption, which Markdown then treats like any other text.
_MARK = r"\ue000gradviz(?P<number>[0-9]+) (?P<caption>.*?)\s?\ue001"
_INERT = r"<!--.*?-->|<(?P<tag>pre|code|script|textarea)\b.*?</(?P=tag)>"
_MARKS = re.compile(rf"(?=[<\ue000])(?:{_INERT}|(?P<p><p>\s*)?{_MARK}(?P<end>\s*</p>)?)", re.DOTALL)
# Outside code spans and <https://links>. As in Sphinx, a caption takes markup but no HTML.
_TAG_START = re.compile(r"(`[^`]+`|<https?://[^\s<>]+>)|<")


class Host(Protocol):
    def defaults(self, origin: PageOrigin) -> Options: ...

    def fill(self, blocks: Sequence[FencedBlock]) -> list[tuple[str, str]]:
        """For each block of one text, the HTML for its code and for its picture, or stand-ins for them."""

    def finish(self, html: str) -> str: ...


class _Marked(NamedTuple):
    fenced: FencedBlock
    text: str  # as written, less the prefix


class GradvizExtension(Extension):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host

    def extendMarkdown(self, md: Markdown) -> None:
        marker = _Marker(md, self._host)
        # After includes and the clean-up of white space, and before any other fences are taken.
        md.preprocessors.register(marker, "gradviz", 29)
        md.postprocessors.register(_Filler(md, self._host, marker), "gradviz", 1)


class _Marker(Preprocessor):
    def __init__(self, md: Markdown, host: Host) -> None:
        super().__init__(md)
        self._host = host
        self.marked: list[_Marked] = []

    def run(self, lines: list[str]) -> list[str]:
        self.marked = []
        fences = list(find_fences(lines)) if any(LANGUAGE in line for line in lines) else []
        if not fences:
            return lines
        origin = find_origin(self.md)
        defaults = self._host.defaults(origin)
        result, done = [], 0
        for number, (fence, written) in enumerate(zip(fences, origin.in_file(fences), strict=True)):
            block = read_fence(fence, written, origin, defaults)
            text = "\n".join(row[len(fence.prefix) :] for row in lines[fence.start : fence.end])
            fenced = FencedBlock(hash_data([origin.name, number, text]), block, origin, highlighter(self.md))
            self.marked.append(_Marked(fenced, text))
            caption = _TAG_START.sub(lambda m: m[1] or "&lt;", " ".join(block.options.caption.split()))
            result += [
                *lines[done : fence.start],
                *fence.replacement(f"\ue000gradviz{number} {caption} \ue001"),
            ]
            done = fence.end
        return result + lines[done:]


class _Filler(Postprocessor):
    def __init__(self, md: Markdown, host: Host, marker: _Marker) -> None:
        super().__init__(md)
        self._host = host
        self._marker = marker

    def run(self, text: str) -> str:
        marked = self._marker.marked
        if "\ue000gradviz" not in text or not marked:  # the table of contents sends each heading through here
            return self._host.finish(text)
        live = sorted({int(match["number"]) for match in _MARKS.finditer(text) if match["number"]})
        filled = dict(zip(live, self._host.fill([marked[number].fenced for number in live]), strict=True))

        def restore(match: re.Match[str]) -> str:
            return escape(marked[int(match["number"])].text, quote=False)

        def replace(match: re.Match[str]) -> str:
            if not match["number"]:
                return re.sub(_MARK, restore, match[0], flags=re.DOTALL)
            number = int(match["number"])
            html = marked[number].fenced.html(*filled[number], match["caption"].strip())
            return html if match["p"] and match["end"] else f"{match['p'] or ''}{html}{match['end'] or ''}"

        return self._host.finish(_MARKS.sub(replace, text))

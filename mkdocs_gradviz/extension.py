"""The Markdown extension. It marks each fence before Markdown parses the text, and fills the marks in after.

Only then is it known which fences were examples in indented code or in comments.
"""

import re
from collections.abc import Sequence
from html import escape
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

from markdown import Extension, Markdown
from markdown.postprocessors import Postprocessor
from markdown.preprocessors import Preprocessor

from gradviz_core.config.settings import Settings
from gradviz_core.hashing import hash_data
from gradviz_core.output.sides import side_tags

from . import examples
from .blocks import ExampleTally, FencedBlock, highlighter, read_fence
from .fence import SPELLINGS, find_fences
from .links import LinkFinder, MarkdownLink
from .origin import PageOrigin, documented_object, find_origin
from .page_cache import keep_page_uncached

# Private-use characters around the caption and between it and the notes. Markdown treats those as any text.
_MARK = r"\ue000gradviz(?P<number>[0-9]+) (?P<caption>.*?)\s?\ue001"
_INERT = r"<!--.*?-->|<(?P<tag>pre|code|script|textarea)\b.*?</(?P=tag)>"
_MARKS = re.compile(rf"(?=[<\ue000])(?:{_INERT}|(?P<p><p>\s*)?{_MARK}(?P<end>\s*</p>)?)", re.DOTALL)
_NAMED = re.compile(r'(<(?:figure|span) class="gradviz[^"]*") id="([^"]*)"')
# Outside code spans and <https://links>. As in Sphinx, a caption takes markup but no HTML.
_TAG_START = re.compile(r"(`[^`]+`|<https?://[^\s<>]+>)|<")


class Host(Protocol):
    @property
    def tally(self) -> ExampleTally: ...

    def settings_for(self, origin: PageOrigin) -> Settings: ...

    def add_links(self, origin: PageOrigin, links: Sequence[MarkdownLink]) -> None: ...

    def fill(self, blocks: Sequence[FencedBlock]) -> list[tuple[str, str, str]]:
        """Give the HTML for the code, the picture and the table of each block of a text, or stand-ins."""

    def finish(self, html: str, md: Markdown) -> str: ...


class _Marked(NamedTuple):
    fenced: FencedBlock
    text: str  # as written, less the prefix


class GradvizExtension(Extension):
    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host

    def extendMarkdown(self, md: Markdown) -> None:
        marker = _Marker(md, self._host)
        # After includes, and before any other fences are taken. With preserve_tabs, superfences does that at
        # 31.05, ahead of Markdown's own clean-up of white space.
        md.preprocessors.register(marker, "gradviz", 31.5)
        # Before the host turns the paths of pages into URLs.
        md.treeprocessors.register(LinkFinder(md, self._host.add_links), "gradviz", 2)
        md.postprocessors.register(_Filler(md, self._host, marker), "gradviz", 1)


class _Marker(Preprocessor):
    def __init__(self, md: Markdown, host: Host) -> None:
        super().__init__(md)
        self._host = host
        self.marked: list[_Marked] = []
        self._noted: set[str] = set()

    def run(self, lines: list[str]) -> list[str]:
        self.marked = []
        documented = documented_object(self.md)
        if documented is not None and documented.docstring and examples.is_class_or_function(documented):
            self._note(documented)
            if "".join(lines).strip() == examples.SECTION:
                return self._example(documented)
        if any(":::" in line for line in lines):
            examples.add_sections_when_rendered(
                self.md, lambda: self._host.settings_for(find_origin(self.md))
            )
        if not re.search(SPELLINGS, text := "\n".join(lines)):
            return lines
        lines = re.split(r"\r\n?|\n", text)
        plain = [line.expandtabs(self.md.tab_length) if line.strip(" \t") else "" for line in lines]
        if not (fences := list(find_fences(plain))):
            return lines
        origin = find_origin(self.md)
        defaults = self._host.settings_for(origin).defaults
        result = []
        done = 0
        for number, (fence, places) in enumerate(zip(fences, origin.places(fences, self.md), strict=True)):
            block = read_fence(fence, places, origin, defaults)
            text = "\n".join(row[len(fence.prefix) :] for row in plain[fence.start : fence.end])
            # A highlighter keeps the page's whole converter alive.
            highlight = highlighter(self.md) if block.options.include_source else str
            fenced = FencedBlock(hash_data([origin.name, number, text]), block, origin, highlight)
            self.marked.append(_Marked(fenced, text))
            texts = (" ".join(text.split()) for text in (block.options.caption, *block.options.note_texts))
            caption = " \ue002 ".join(
                _TAG_START.sub(lambda match: match[1] or "&lt;", text) for text in texts
            )
            result += [
                *lines[done : fence.start],
                *fence.replacement(f"\ue000gradviz{number} {caption} \ue001"),
            ]
            done = fence.end
        return result + lines[done:]

    def _note(self, documented: Any) -> None:
        if documented.path not in self._noted:
            self._noted.add(documented.path)
            self._host.tally.documented.add(documented.path)
            examples.add_section(documented, self._host.settings_for(find_origin(self.md)))

    def _example(self, documented: Any) -> list[str]:
        origin = find_origin(self.md)
        fenced = examples.read_example(documented, origin, self._host.settings_for(origin))
        if fenced and fenced.block.example:
            self.marked = [_Marked(fenced, "")]
            return ["\ue000gradviz0  \ue001"]
        if fenced:
            self._host.tally.add(fenced.block, None)
        if origin.in_zensical:  # or the next build would not count it
            keep_page_uncached()
        return []


class _Filler(Postprocessor):
    def __init__(self, md: Markdown, host: Host, marker: _Marker) -> None:
        super().__init__(md)
        self._host = host
        self._marker = marker

    def run(self, text: str) -> str:
        marked = self._marker.marked
        if "\ue000gradviz" not in text or not marked:  # the table of contents sends each heading through here
            return self._finished(text)
        marks = [match for match in _MARKS.finditer(text) if match["number"]]
        live, sides = sorted({int(match["number"]) for match in marks}), self._sides(marks)
        filled = dict(zip(live, self._host.fill([marked[number].fenced for number in live]), strict=True))

        def restore(match: re.Match[str]) -> str:
            return escape(marked[int(match["number"])].text, quote=False)

        def replace(match: re.Match[str]) -> str:
            if not match["number"]:
                return re.sub(_MARK, restore, match[0], flags=re.DOTALL)
            number = int(match["number"])
            html = marked[number].fenced.html(
                *filled[number], *map(str.strip, match["caption"].split("\ue002"))
            )
            html = html.join(sides.get(match.start(), ("", "")))
            return html if match["p"] and match["end"] else f"{match['p'] or ''}{html}{match['end'] or ''}"

        return self._finished(_MARKS.sub(replace, text))

    def _sides(self, marks: Sequence[re.Match[str]]) -> dict[int, tuple[str, str]]:
        """Give the HTML around each block that stands beside another, by where its mark starts."""
        sides: dict[int, tuple[str, str]] = {}
        for pair in pairwise(marks):
            first, second = pair
            are_paragraphs = all(bool(mark["p"]) == bool(mark["end"]) for mark in pair)
            if (
                first.start() in sides
                or not are_paragraphs
                or first.string[first.end() : second.start()].strip()
            ):
                continue
            if tags := side_tags(
                *(self._marker.marked[int(mark["number"])].fenced.block.options for mark in pair)
            ):
                sides[first.start()], sides[second.start()] = tags[:2], ("", tags[2])
        return sides

    def _finished(self, html: str) -> str:
        """Give the host's finished HTML, with each figure's name only on its first copy.

        A docstring that is inherited brings its figure again.
        """
        seen = set()

        def once(match: re.Match[str]) -> str:
            is_first = match[2] not in seen
            seen.add(match[2])
            return match[0] if is_first else match[1]

        return self._host.finish(_NAMED.sub(once, html), self.md)

"""The directives in a gallery script's text blocks, and the comments that answer them in its page."""

import re
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gradviz_core.blocks.block import read_options
from gradviz_core.config.options import RECORDED, Options
from gradviz_core.errors import Place

OPENING = re.compile(r"[#\s]*\.\.\s+autograd-graph\s*::")
_DIRECTIVE = re.compile(
    r"^(?P<indent>[ \t]*)\.\.[ \t]+autograd-graph[ \t]*::(?P<source>.*)"
    r"(?P<rest>(?:\n(?:[ \t]*\n)*(?P=indent)[ \t]+\S.*)*)",
    re.MULTILINE,
)
_OPTION = re.compile(r"^:([^:\s][^:]*):(?!\S)(.*(?:\n[ \t]+\S.*)*)\n?", re.MULTILINE)


class WrittenDirective(NamedTuple):
    start: int  # in the text
    end: int
    source: str
    options: list[tuple[str, str]]
    body: str

    def parsed(self, defaults: Options) -> Options:
        """Give its options over the defaults.

        A bad option is left out here, and reported when the page is read.
        """
        return read_options(((name, value, Place("")) for name, value in self.options), defaults)[0]

    @property
    def draws_the_run(self) -> bool:
        return not self.source and not self.body and "context" not in dict(self.options)


def find_directives(text: str) -> Iterator[WrittenDirective]:
    for match in _DIRECTIVE.finditer(text):
        rest = textwrap.dedent(match["rest"].removeprefix("\n"))
        options = []
        while option := _OPTION.match(rest):
            options.append((option[1], textwrap.dedent(option[2]).strip()))
            rest = rest[option.end() :]
        yield WrittenDirective(*match.span(), match["source"].strip(), options, rest.strip("\n"))


def openings(lines: list[str], first: int) -> list[int]:
    """Give the numbers of the lines that open a directive, from line ``first`` on."""
    return [number for number, line in enumerate(lines[first - 1 :], first) if OPENING.match(line)]


def may_have_figures(script: str) -> bool:
    return any(word in script for word in ("autograd-graph", "gradviz_core", "make_dot"))


def run_comment(defaults: Options) -> str:
    """Give the comment that shows that we saw the run, and under which of the defaults that matter to one."""
    changed = defaults.changed("drawing") | defaults.changed("running")
    names = *(f"show-{name}" for name in RECORDED), "output", "compare", "allow-empty"
    chosen = {name: changed[name] for name in names if name in changed}
    return f"\n.. gradviz saw this script run {chosen}\n"


def figure_heading(line: int) -> str:
    return f"\n.. gradviz graph for line {line}\n"


def galleries(conf: Mapping[str, Any]) -> Iterator[tuple[Path, Path]]:
    """Give each folder of scripts, with the folder of its generated pages."""
    scripts, pages = (
        conf[key] if isinstance(conf[key], list) else [conf[key]] for key in ("examples_dirs", "gallery_dirs")
    )
    for pair in zip(scripts, pages, strict=False):
        yield Path(conf["src_dir"], pair[0]), Path(conf["src_dir"], pair[1])

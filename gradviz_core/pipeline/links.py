"""Links from the prose to a node of a figure, written as ``figure-name:pattern``.

A host finds the links and the figures. Each figure is drawn with the patterns of its links, and gets an
anchor for each, so that a link reaches it with no script. A link is checked against the names that are stored
with the picture. So only a wrong one costs the reading of a graph, or of the file that it stands in.
"""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import NamedTuple

from ..blocks.block import Block
from ..errors import GradvizError, Place, Problem, suggestion
from ..output.result import Result
from ..textfile import read_text

_ANCHOR = re.compile(r'<div id="[^":]*:[^"]*"></div>')


class Link(NamedTuple):
    place: Place  # its line, or one before it
    target: str

    def problem(self, message: str) -> Problem:
        place = self.place
        with suppress(GradvizError):
            lines = read_text(Path(place.path)).split("\n")
            numbers = [at for at, line in enumerate(lines, 1) if _has(line.replace("\\", ""), self.target)]
            place = place._replace(
                line=min(numbers, key=lambda at: (at < place.line, at), default=place.line)
            )
        return Problem(place, f'The link to "{self.target}" {message}')


def _has(line: str, target: str) -> bool:
    return any(f"{target}{end}" in f"{line} " for end in ">`) \"'")


def figure_of(target: str, names: Iterable[str]) -> str | None:
    """Give the name of the figure that a target begins with. A name may have colons too, as "fig:mlp" has."""
    return max((name for name in names if name and target.startswith(f"{name}:")), key=len, default=None)


def no_figure(link: Link, names: Collection[str], where: str) -> Problem:
    name = link.target.rpartition(":")[0]
    if not name or link.target in names:
        return link.problem('names no node. Write it as "figure-name:pattern".')
    known = f" Its figures are: {', '.join(sorted(names)[:8])}." if names else ""
    advice = suggestion(name, names) or known
    return link.problem(f'names the figure "{name}", but {where} has none with that "name" option.{advice}')


def with_links(block: Block, patterns: Iterable[str]) -> Block:
    links = tuple(sorted(set(patterns)))
    return block._replace(options=replace(block.options, links=links)) if links else block


def anchors_html(figure_id: str, patterns: Iterable[str]) -> str:
    return "".join(f'<div id="{escape(f"{figure_id}:{pattern}")}"></div>' for pattern in patterns)


def without_repeated_anchors(page: str) -> str:
    """Give the page with each anchor once, since an inherited docstring brings its figure in again."""
    seen = set[str]()

    def once(anchor: re.Match[str]) -> str:
        is_new = anchor[0] not in seen
        seen.add(anchor[0])
        return anchor[0] if is_new else ""

    return _ANCHOR.sub(once, page)


def no_node(link: Link, pattern: str, block: Block, result: Result) -> Problem | None:
    """Give the problem of a link that leads to no box, if it has one. A block that failed has its own."""
    from ..picture.names import matches_in

    pattern = pattern.removesuffix("/")  # which asks for the box to be opened
    rows = matches_in(pattern, result.picture)
    if result.problem or any(not row.is_left_out for row in rows):
        return None
    if block.options.nofigs or not result.graph:
        return link.problem('leads to a block that has no picture. Remove its "nofigs" option, or the link.')
    from ..graph.select import Selector

    selectors = list(map(Selector, result.graph.panels))
    if rows or any(selector.things(pattern) for selector in selectors):
        return link.problem(
            f'names "{pattern}", which is in the graph but not in its picture. Change the options that '
            'leave it out, such as "hide", "focus" or "show-inputs", or link to something else.'
        )
    advice = selectors[0].near_names(pattern)
    return link.problem(f'names "{pattern}", which matches no tensor, operation or module there.{advice}')

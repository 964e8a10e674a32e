"""The ``gradviz:node`` role, and MyST's ``[text](#figure-name:pattern)``: links to a node of a figure."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote

from docutils import nodes
from sphinx import addnodes
from sphinx.builders import Builder
from sphinx.util.nodes import make_refnode

from gradviz_core.blocks.block import Block
from gradviz_core.errors import Place, Problem
from gradviz_core.pipeline import links
from gradviz_core.pipeline.batch import Result
from gradviz_core.pipeline.links import Link

from .nodes import Key


class PageLink(NamedTuple):
    link: Link
    is_role: bool  # MyST's may be a link to anything else


class LinkTarget(NamedTuple):
    key: Key
    figure_id: str
    pattern: str


def links_in(document: nodes.document) -> Iterator[PageLink]:
    for node in document.findall(lambda one: isinstance(one, (addnodes.pending_xref, nodes.reference))):
        assert isinstance(node, nodes.Element)
        is_role = node.get("refdomain") == "gradviz"
        if is_role or (node.get("id_link") and ":" in node["refuri"]):
            source, is_docstring, _ = str(node.source or document["source"]).partition(":docstring of ")
            place = Place(os.path.abspath(source), 0 if is_docstring else node.line or 0)
            yield PageLink(
                Link(place, node["reftarget"] if is_role else unquote(node["refuri"][1:])), is_role
            )


class NodeLinks:
    """All the links of one build."""

    def __init__(
        self, written: Mapping[str, Iterable[PageLink]], figures: Mapping[str, tuple[Key, str]]
    ) -> None:
        """``figures`` has the block and the id of each figure, by its name."""
        self._written, self._figures = written, figures
        self.targets: dict[Key, set[LinkTarget]] = defaultdict(set)
        for page in written:
            for target in filter(None, self.of_page(page)):
                self.targets[target.key].add(target)

    def of_page(self, page: str) -> list[LinkTarget | None]:
        return [self._resolved(one.link.target) for one in self._written.get(page, ())]

    def _resolved(self, target: str) -> LinkTarget | None:
        """As with any label, the case of the name does not count."""
        name = links.figure_of(target.lower(), self._figures)
        return LinkTarget(*self._figures[name], target[len(name) + 1 :]) if name else None

    def linked(self, key: Key, block: Block) -> Block:
        return links.with_links(block, (one.pattern for one in self.targets.get(key, ())))

    def anchors_html(self, key: Key) -> str:
        targets = sorted(self.targets.get(key, ()))
        return links.anchors_html(targets[0].figure_id, (one.pattern for one in targets)) if targets else ""

    def problems(self, blocks: Mapping[Key, Block], results: Mapping[Key, Result]) -> Iterator[Problem]:
        for link, is_role in (one for page in sorted(self._written) for one in self._written[page]):
            if not (target := self._resolved(link.target)):
                yield from [links.no_figure(link, self._figures, "this site")] if is_role else []
            elif target.key in results:
                problem = links.no_node(link, target.pattern, blocks[target.key], results[target.key])
                yield from [problem] if problem else []

    def reference(
        self, builder: Builder, page: str, target: str, text: nodes.Element, has_anchors: bool
    ) -> nodes.reference | None:
        if not (found := self._resolved(target)):
            return None
        anchor = f"{found.figure_id}:{quote(found.pattern, '/:*')}" if has_anchors else found.figure_id
        if text.astext() in ("", target):  # the link has no text of its own
            text = nodes.literal("", found.pattern.removesuffix("/"))
        return make_refnode(builder, page, found.key[0], anchor, text)

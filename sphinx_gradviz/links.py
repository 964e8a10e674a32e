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
    for node in document.findall(
        lambda candidate: isinstance(candidate, (addnodes.pending_xref, nodes.reference))
    ):
        assert isinstance(node, nodes.Element)
        is_role = node.get("refdomain") == "gradviz"
        if is_role or (node.get("id_link") and ":" in node["refuri"]):
            source, is_docstring, _ = str(node.source or document["source"]).partition(":docstring of ")
            place = Place(os.path.abspath(source), 0 if is_docstring else node.line or 0)
            target = node["reftarget"] if is_role else unquote(node["refuri"][1:])
            yield PageLink(Link(place, target), is_role)


class NodeLinks:
    """All the links of one build."""

    def __init__(
        self, written: Mapping[str, Iterable[PageLink]], figures: Mapping[str, tuple[Key, str]]
    ) -> None:
        """Resolve the links of each page.

        ``figures`` has the block and the id of each figure, by its name.
        """
        self._written, self._figures = written, figures
        self.targets: dict[Key, set[LinkTarget]] = defaultdict(set)
        for page in written:
            for target in filter(None, self.of_page(page)):
                self.targets[target.key].add(target)

    def of_page(self, page: str) -> list[LinkTarget | None]:
        return [self._resolved(written.link.target) for written in self._written.get(page, ())]

    def _resolved(self, target: str) -> LinkTarget | None:
        """Give the figure and the pattern that a link names.

        As with any label, the case of the name does not count.
        """
        name = links.figure_of(target.lower(), self._figures)
        return LinkTarget(*self._figures[name], target[len(name) + 1 :]) if name else None

    def linked(self, key: Key, block: Block) -> Block:
        return links.with_links(block, (target.pattern for target in self.targets.get(key, ())))

    def anchors_html(self, key: Key) -> str:
        targets = sorted(self.targets.get(key, ()))
        if not targets:
            return ""
        return links.anchors_html(targets[0].figure_id, (target.pattern for target in targets))

    def problems(self, blocks: Mapping[Key, Block], results: Mapping[Key, Result]) -> Iterator[Problem]:
        for page in sorted(self._written):
            for link, is_role in self._written[page]:
                target = self._resolved(link.target)
                if not target and is_role:
                    yield links.no_figure(link, self._figures, "this site")
                elif target and target.key in results:
                    problem = links.no_node(link, target.pattern, blocks[target.key], results[target.key])
                    if problem:
                        yield problem

    def reference(
        self, builder: Builder, page: str, target: str, text: nodes.Element, has_anchors: bool
    ) -> nodes.reference | None:
        if not (resolved := self._resolved(target)):
            return None
        anchor = (
            f"{resolved.figure_id}:{quote(resolved.pattern, '/:*')}" if has_anchors else resolved.figure_id
        )
        if text.astext() in ("", target):  # the link has no text of its own
            text = nodes.literal("", resolved.pattern.removesuffix("/"))
        # Sphinx 9.0 would give a single page's links two fragments.
        figure_page = page if builder.name == "singlehtml" else resolved.key[0]
        return make_refnode(builder, page, figure_page, anchor, text)

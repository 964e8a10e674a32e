"""Putting a left and a right block in one row of an HTML page."""

from typing import Any

from docutils import nodes
from sphinx.transforms.post_transforms import SphinxPostTransform

from gradviz_core.config.options import Options
from gradviz_core.output.sides import side_tags

from .domain import GradvizDomain
from .nodes import gradviz_placeholder
from .placement import PlacePictures


class JoinSides(SphinxPostTransform):
    default_priority = PlacePictures.default_priority - 1  # while a block's nodes can still be counted

    def is_supported(self) -> bool:
        return GradvizDomain.of(self.env).medium == "inline"

    def run(self, **kwargs: Any) -> None:
        waiting: dict[int, tuple[Options, nodes.Node, nodes.Node]] = {}  # by parent: its last block so far
        for picture in list(self.document.findall(gradviz_placeholder)):
            figure = picture.parent
            if not isinstance(figure, nodes.figure):
                continue
            key, parent = picture["key"], figure.parent
            options = GradvizDomain.of(self.env).pages[key[0]][key].block.options
            first, last = _ends(figure, options)
            before = waiting.pop(id(parent), None)
            tags = before and _follows(before[2], first) and side_tags(before[0], options)
            if not (before and tags):
                waiting[id(parent)] = options, first, last
                continue
            for node, offset, html in zip((before[1], before[2], last), (0, 1, 1), tags, strict=True):
                parent.insert(_index(node) + offset, nodes.raw("", html, format="html"))


def _index(node: nodes.Node) -> int:
    return next(at for at, sibling in enumerate(node.parent.children) if sibling is node)


def _ends(figure: nodes.figure, options: Options) -> tuple[nodes.Node, nodes.Node]:
    """Give the first and the last of the nodes that ``block_nodes`` made with this figure."""
    siblings, at = figure.parent.children, _index(figure)
    return siblings[at - options.has_listing - options.collapse], siblings[
        at + options.table + options.collapse
    ]


def _follows(earlier: nodes.Node, later: nodes.Node) -> bool:
    between = later.parent.children[_index(earlier) + 1 : _index(later)]
    return all(isinstance(node, nodes.Invisible | nodes.system_message) for node in between)

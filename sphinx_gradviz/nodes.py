"""Sphinx finds visitors by class name, hence the prefixes."""

from docutils import nodes
from sphinx.writers.html5 import HTML5Translator

Key = tuple[str, int]  # of a block: the page, and its number there


class gradviz_placeholder(nodes.General, nodes.Element):
    """Stands for a block's picture or, with ``part="source"``, its code, until the batch has run."""


class gradviz_picture(nodes.General, nodes.Element):
    """Finished HTML. It is an attribute and not text, which keeps it out of the search index."""


def visit_picture(translator: HTML5Translator, node: gradviz_picture) -> None:
    translator.body.append(node["html"])
    raise nodes.SkipNode

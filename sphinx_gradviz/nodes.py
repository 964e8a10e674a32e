"""Our docutils nodes. Sphinx finds visitors by class name, hence the prefixes."""

from dataclasses import replace
from typing import TYPE_CHECKING

from docutils import nodes
from sphinx import addnodes
from sphinx.writers.html5 import HTML5Translator

if TYPE_CHECKING:  # an HTML build does without
    from sphinx.writers.latex import LaTeXTranslator

Key = tuple[str, int]  # of a block: the page, and its number there


class gradviz_placeholder(nodes.General, nodes.Element, addnodes.translatable):
    """A stand-in for a block's picture, its code or its table, as ``part`` says, until the batch has run."""

    def preserve_original_messages(self) -> None:
        if self["part"] == "picture" and (alt := self["block"].options.alt):
            self.setdefault("messages", [alt])

    def extract_original_messages(self) -> list[str]:
        return list(self.get("messages", ()))

    def apply_translated_message(self, original_message: str, translated_message: str) -> None:
        self["block"] = self["block"]._replace(options=replace(self["block"].options, alt=translated_message))


class gradviz_picture(nodes.General, nodes.Element):
    """Finished HTML. It is an attribute and not text, which keeps it out of the search index."""


def visit_picture(translator: HTML5Translator, node: gradviz_picture) -> None:
    translator.body.append(node["html"])
    raise nodes.SkipNode


class gradviz_unfloated(nodes.General, nodes.Element):
    """A figure that stays where it is, since LaTeX has no floats in a footnote or a box."""


def visit_unfloated(translator: "LaTeXTranslator", node: gradviz_unfloated) -> None:
    translator.no_latex_floats += 1


def depart_unfloated(translator: "LaTeXTranslator", node: gradviz_unfloated) -> None:
    translator.no_latex_floats -= 1

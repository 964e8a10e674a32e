"""Swapping the placeholders for what the builder can show."""

import re
from pathlib import Path
from typing import Any, Literal

from docutils import nodes
from sphinx.builders import Builder
from sphinx.transforms.post_transforms import SphinxPostTransform

from gradviz_core.config.options import Options
from gradviz_core.errors import Problem
from gradviz_core.hashing import hash_data
from gradviz_core.output.examples import example_html, outcome_of
from gradviz_core.output.html import (
    OUTDATED,
    error_parts,
    figure_width,
    language_of,
    result_html,
    standalone_svg,
)
from gradviz_core.output.listing import listing_tags, printed_html
from gradviz_core.output.viewer import shown_width
from gradviz_core.picture.model import natural_size
from gradviz_core.picture.text import printable
from gradviz_core.pipeline.batch import Result, code_as_written

from .domain import GradvizDomain
from .nodes import gradviz_picture, gradviz_placeholder, gradviz_unfloated
from .tables import place_tables, table_nodes

Medium = Literal["inline", "svg", "pdf", "text"]


def medium_of(builder: Builder) -> Medium:
    if builder.name.startswith("epub"):  # its format is "html" too
        return "svg"
    media: dict[str, Medium] = {"html": "inline", "latex": "pdf"}
    return media.get(builder.format, "text")


def image_folder(doctreedir: str | Path) -> Path:
    return Path(doctreedir) / "gradviz"


class PlacePictures(SphinxPostTransform):
    default_priority = 150

    def is_supported(self) -> bool:
        return GradvizDomain.of(self.env).builder != "gettext"  # which takes "alt" from the placeholders

    def run(self, **kwargs: Any) -> None:
        domain = GradvizDomain.of(self.env)
        root = Path(self.env.srcdir)
        for node in list(self.document.findall(gradviz_placeholder)):
            key = node["key"]
            block = domain.pages[key[0]][key].block
            result = domain.results.get(key)
            if node["ids"]:  # the name of a block with no figure, which docutils has moved here
                node.parent.insert(
                    node.parent.index(node), nodes.target(ids=node["ids"], names=node["names"])
                )
                node["ids"], node["names"] = [], []
            if domain.medium == "pdf" and isinstance(node.parent, nodes.figure):
                _keep_in_box(node.parent)
            if node["part"] == "source":
                code = result.source if result else code_as_written(block, root)
                listing = _source(code) if block.options.include_source else []
                if result:
                    listing += _printed(result.printed, domain.medium)
                if listing and domain.medium == "inline" and not block.options.nofigs:
                    _wrap_with_figure(node, block.options)
                node.replace_self(listing)
            elif node["part"] == "table":
                place_tables(node, result.picture if result else None, block.options)
            elif node["part"] == "example":
                node.replace_self(self._example(key[0], result, block.options, domain.medium))
            elif not result:
                node.replace_self(_words(block.options))
            elif domain.medium == "inline":
                html = domain.links.anchors_html(key) + result_html(result, block.options, root)
                node.replace_self([gradviz_picture(html=html)] if html else [])
            elif result.is_outdated and result.svg:
                node.replace_self([self._image(key[0], result, block.options), _outdated()])
            elif result.problem:
                node.replace_self(_error(result.problem, root))
            else:
                node.replace_self([self._image(key[0], result, block.options)] if result.svg else [])

    def _example(self, page: str, result: Result | None, options: Options, medium: str) -> list[nodes.Node]:
        """Give the nodes for the figure of a docstring's example.

        There is no ``figure`` node: it would take a number, and in LaTeX it would float away from its object.
        """
        if not result or (outcome := outcome_of(result)).no_figure:
            return []
        if medium == "inline":
            return [gradviz_picture(html=example_html(result, options))]
        image = self._image(page, result, options)
        image["align"] = "center"
        mark = [_outdated()] if result.is_outdated else []
        return [
            image,
            *mark,
            *(nodes.paragraph("", text) for text in (outcome.remark, options.caption) if text),
            *table_nodes(result.picture, options),
        ]

    def _image(self, page: str, result: Result, options: Options) -> nodes.image:
        path = result.pdf
        if not path:
            svg = standalone_svg(result.picture, result.alt)
            path = image_folder(self.env.doctreedir) / f"autograd-{hash_data(svg)}.svg"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(svg, "utf-8")
        self.env.images.add_file(page, str(path))
        image = nodes.image(uri=str(path), alt=printable(result.alt), candidates={"*": str(path)})
        if options.height:
            image["width"] = shown_width(natural_size(standalone_svg(result.picture, "")), options)
        elif options.width:
            image["width"] = "100%" if figure_width(options) else options.width.replace("rem", "em")
        elif result.pdf:
            image["scale"] = 75  # its points are CSS pixels
        return image


def _source(code: str) -> list[nodes.Node]:
    code = "".join(part if part in "\t\n" else printable(part) for part in re.split(r"([\t\n])", code))
    # force: code that can't be lexed already has our warning.
    return [nodes.literal_block(code, code, language=language_of(code), force=True)] if code else []


def _printed(text: str, medium: str) -> list[nodes.Node]:
    if medium == "inline":
        return [gradviz_picture(html=printed_html(text))] if text else []
    return [nodes.literal_block(text, text, language="text")] if text else []


def _wrap_with_figure(listing: nodes.Element, options: Options) -> None:
    """Put the tags that pair a listing with its figure around the two.

    They are raw HTML, since some themes give a container the margins of Bootstrap's.
    """
    start = listing.parent.index(listing)
    for offset, html in zip((0, 2, 4), listing_tags(options), strict=True):
        listing.parent.insert(start + offset, nodes.raw("", html, format="html"))


def _keep_in_box(figure: nodes.figure) -> None:
    """Keep a figure from floating if it is in one of LaTeX's boxes, which would lose it."""
    around = figure.parent
    while around and not isinstance(around, nodes.footnote | nodes.topic | nodes.sidebar | nodes.legend):
        around = around.parent
    if around:
        figure.attributes.pop("align", None)
        holder = gradviz_unfloated()
        figure.parent.replace(figure, holder)
        holder += figure


def _words(options: Options) -> list[nodes.Node]:
    """Give the text that stands for a picture where none can be shown.

    The figure shows the caption itself.
    """
    if options.nofigs or (options.caption and not options.alt):
        return []
    return [nodes.paragraph("", f"[{options.alt or 'autograd graph'}]")]


def _outdated() -> nodes.paragraph:
    return nodes.paragraph("", "", nodes.strong("", OUTDATED), classes=["gradviz-outdated"])


def _error(problem: Problem, root: Path) -> nodes.container:
    # Plain paragraphs: pdflatex stops at most other characters, and at a literal block in a figure.
    title, message, _ = (
        part.encode("ascii", "backslashreplace").decode() for part in error_parts(problem, root)
    )
    heading = nodes.paragraph("", "", nodes.strong("", title))
    return nodes.container("", heading, nodes.paragraph("", message), classes=["gradviz-error"])

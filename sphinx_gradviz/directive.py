"""``.. autograd-graph::`` reads a block and leaves a figure with a placeholder. Nothing runs here."""

from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from docutils import nodes
from docutils.parsers.rst import directives
from sphinx.util.docutils import SphinxDirective

from gradviz_core.blocks.block import Block, Module, read_options
from gradviz_core.config.options import OPTIONS, Options
from gradviz_core.config.parsers import unquoted
from gradviz_core.errors import Place, Problem

from .config import uses_gallery
from .domain import GradvizDomain
from .figure import block_nodes
from .origin import find_origin


class _AnyOption(dict[str, Any]):
    """A table that lets every name through, so that the core can suggest one for a misspelling."""

    def __missing__(self, name: str) -> Any:
        return directives.unchanged


class AutogradGraph(SphinxDirective):
    has_content = True
    optional_arguments = 1
    final_argument_whitespace = True
    option_spec = _AnyOption(dict.fromkeys(OPTIONS, directives.unchanged))

    def run(self) -> list[nodes.Node]:
        block = self._named_once(self._block())
        options = block.options
        texts = (
            options.caption if options.shows_graph else "",
            *(() if options.nofigs else options.note_texts),
        )
        parsed = [self.state.inline_text(text, self.lineno) if text else ([], []) for text in texts]
        caption, *notes = (inline for inline, _ in parsed)
        figure = block_nodes(block, caption, self.state.document, self.get_source_info(), notes)
        return [*figure, *(message for _, messages in parsed for message in messages)]

    def _named_once(self, block: Block) -> Block:
        """Give the block without its name if an earlier copy has that.

        A docstring can be inherited, or documented twice.
        """
        if not (block.options.name and block.module):
            return block
        nameless = block._replace(options=replace(block.options, name=""))
        on_page = cast(set[Place], self.env.temp_data.setdefault("gradviz_named", set()))
        if block.place in on_page:
            return nameless
        on_page.add(block.place)
        for page, listed in GradvizDomain.of(self.env).pages.items():
            others = (item.block for item in listed.values())
            if any(other.options.name and other.place == block.place for other in others):
                self.env.note_dependency(str(self.env.doc2path(page)))  # in case it gives the name up
                return nameless
        return block

    def _block(self) -> Block:
        page = Path(self.env.doc2path(self.env.docname))
        source, line = self.get_source_info()
        origin = find_origin(str(source or page), line or self.lineno, self.block_text.split("\n"))
        defaults = Options().updated(self.config.gradviz_defaults or {})
        lines = [(name, value, origin.of_option(name)) for name, value in self.options.items()]
        options, written, problem = read_options(lines, defaults)
        if "source" in self.options:  # the fence's way in MkDocs
            message = "Here the source is no option. Put it after the directive's name."
            problem = Problem(origin.of_option("source"), message)
        block = Block(
            place=origin.place,
            page=f"{self.env.docname} {origin.docstring}",
            folder=Path(self.env.srcdir) if origin.docstring else page.parent,
            source=unquoted(self.arguments[0].strip()) if self.arguments else "",
            body="\n".join(self.content),
            body_line=origin.of_body(list(self.content)),
            options=options,
            written=written,
            problem=problem,
            module=Module(origin.module) if origin.module else None,
        )
        if uses_gallery(self.config) and not origin.docstring:
            from .gallery.page import from_script

            return from_script(block, self.config.sphinx_gallery_conf)
        return block

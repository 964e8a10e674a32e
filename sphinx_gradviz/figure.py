"""The nodes that stand for a block until the batch has run: a figure, with placeholders."""

from collections.abc import Sequence

from docutils import nodes

from gradviz_core.blocks.block import Block
from gradviz_core.output.html import DETAILS, figure_width

from .nodes import gradviz_placeholder


def block_nodes(
    block: Block,
    caption: Sequence[nodes.Node],
    document: nodes.document,
    position: tuple[str | None, int | None],
    notes: Sequence[Sequence[nodes.Node]] | None = None,
) -> list[nodes.Node]:
    """Give the nodes that stand for the block in its page.

    ``position`` is the source and line for docutils' own messages. With no ``notes``, those of the block's
    options are plain text.
    """
    options, env = block.options, document.settings.env
    key = env.docname, env.new_serialno("gradviz")
    picture = gradviz_placeholder(key=key, part="picture", block=block)
    picture.source, picture.line = position
    code = [gradviz_placeholder(key=key, part="source")] if options.has_listing else []

    def labelled(node: nodes.Element) -> nodes.Element:
        node.source, node.line = position
        if options.name:
            node["names"].append(nodes.fully_normalize_name(options.name))
            document.note_explicit_target(node, node)
        return node

    table = [gradviz_placeholder(key=key, part="table")] if options.table else []
    if options.nofigs and options.table and (options.caption or options.class_):
        title = [nodes.title(options.caption, "", *caption)] if options.caption else []
        return [*code, picture, labelled(nodes.table("", *title, *table, classes=list(options.class_)))]
    if options.nofigs:
        target = [labelled(nodes.target())] if options.name else []
        return [*target, *code, picture, *table]
    figure = labelled(nodes.figure("", picture, classes=["gradviz", *options.class_]))
    if options.align:
        figure["align"] = options.align
    if width := figure_width(options):
        figure["width"] = width.replace("rem", "em")
    if options.caption:
        figure += nodes.caption(options.caption, "", *caption)
        figure[-1].source, figure[-1].line = position
    if options.notes:
        texts = [[nodes.Text(text)] for text in options.note_texts] if notes is None else notes
        items = (
            nodes.list_item("", nodes.paragraph("", "", *note), classes=["gradviz-note"]) for note in texts
        )
        listed = nodes.enumerated_list(
            "", *items, enumtype="arabic", suffix=".", classes=["gradviz-note-list"]
        )
        figure += nodes.legend("", listed)
    if not options.collapse:
        return [*code, figure, *table]
    opening, closing = (nodes.raw("", html, format="html") for html in (DETAILS, "</details>\n"))
    return [opening, *code, figure, *table, closing]

"""Making a figure of each drawing among the outputs of a notebook or a gallery script.

MyST-NB, nbsphinx and sphinx-gallery all put an output's HTML in a raw node, and ours carries its graph.
"""

from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.transforms import SphinxTransform

from gradviz_core.config.options import Options
from gradviz_core.errors import Place

from .figure import block_nodes


class FiguresFromOutputs(SphinxTransform):
    default_priority = 200  # before figures get their numbers

    def apply(self, **kwargs: Any) -> None:
        for raw in [raw for raw in self.document.findall(nodes.raw) if "<gradviz-output" in raw.astext()]:
            from gradviz_core.blocks import embedded

            if not (match := embedded.IN_HTML.fullmatch(raw.astext().strip())):
                continue
            page = Path(self.env.doc2path(self.env.docname))
            defaults = Options().updated(self.config.gradviz_defaults or {})
            block = embedded.block_of_output(
                match[1], Place(str(page)), self.env.docname, page.parent, defaults
            )
            caption = [nodes.Text(block.options.caption)]  # plain text, as in the notebook
            output = _whole_output(raw)
            figure = block_nodes(block, caption, self.document, (str(page), raw.line))
            output.parent.replace(output, figure)


def _whole_output(raw: nodes.raw) -> nodes.Element:
    """Give the one node to replace. The images that stood in for the HTML in other builders go too."""
    if raw.parent.get("mime_type"):  # MyST-NB has a container for each format, in one for all
        return raw.parent.parent
    output: nodes.Element = raw
    while output is not None and "nboutput" not in output["classes"]:
        output = output.parent
    if output is None or not isinstance(only := output.parent, addnodes.only):
        return raw
    # nbsphinx has "only:: html", then "only:: latex".
    later = only.parent.children[only.parent.index(only) + 1 :]
    twin = later[0] if later else None
    if isinstance(twin, addnodes.only) and twin["expr"] == "latex":
        only.parent.remove(twin)
    return only

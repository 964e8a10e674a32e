"""Makes a figure of each drawing among the outputs of a notebook or a gallery script.

MyST-NB, nbsphinx and sphinx-gallery all put an output's HTML in a raw node, and ours carries its graph.
"""

from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.transforms import SphinxTransform

from gradviz_core.config.options import Options
from gradviz_core.errors import Place

from .figure import block_nodes


class FiguresFromOutputs(SphinxTransform):
    default_priority = 200  # before figures get their numbers

    def apply(self, **kwargs: Any) -> None:
        for raw in [raw for raw in self.document.findall(nodes.raw) if "data-gradviz" in raw.astext()]:
            from gradviz_core.blocks import embedded

            if (text := embedded.find_in_html(raw.astext())) is None:
                continue
            page = Path(self.env.doc2path(self.env.docname))
            defaults = Options().updated(self.config.gradviz_defaults or {})
            block = embedded.block_of_output(text, Place(str(page)), self.env.docname, page.parent, defaults)
            caption = [nodes.Text(block.options.caption)]  # plain text, as in the notebook
            output = _whole_output(raw)
            figure = block_nodes(block, caption, self.document, (str(page), raw.line))
            output.parent.replace(output, figure)


def _whole_output(raw: nodes.raw) -> nodes.Element:
    """With the images that stand in for the HTML in other builders."""
    return raw

"""A graph that was recorded in a notebook or a gallery script, on its way into a page.

It travels as text in what the host keeps of that run: an attribute in a cell's HTML output, or a comment in a
generated page. So it lasts exactly as long as the output around it. The text is not trusted.
"""

import base64
import json
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .. import machine
from ..config.options import Options
from ..errors import GradvizError, Place
from ..textfile import MAX_BYTES
from .block import Block, read_options

# What ``EmbeddedGraph.html`` writes, after a host may have parsed it and written it again.
IN_HTML = re.compile(r'<gradviz-output [^<>]*\bdata-graph="([^"<>]*)".*?</gradviz-output>', re.DOTALL)
# A site's defaults can't ask for these, since the run is over.
_OF_THE_RUN = ("show_inputs", "show_values", "show_grads", "show_flags", "show_memory", "include_source")


@dataclass(frozen=True)
class EmbeddedGraph:
    """A graph with its code and options. Notebooks keep these, so a new field needs a default."""

    graph: str = ""  # in the format of a saved graph
    source: str = ""  # the code that made it
    options: Mapping[str, object] = field(default_factory=dict)
    error: str = ""  # why there is no graph
    # The name under which this machine keeps the error with its message, since a page's source is published.
    whole_error: str = ""

    def encode(self) -> str:
        """Give it as short lines of characters that mean nothing in HTML or reStructuredText."""
        return base64.encodebytes(zlib.compress(json.dumps(vars(self)).encode())).decode()

    def html(self, content: str = "") -> str:
        """Give an element that a site replaces with a figure of its own. Elsewhere ``content`` shows."""
        # The first attribute keeps JupyterLab off the viewer's keys.
        attributes = f'data-lm-suppress-shortcuts data-graph="{self.encode()}"'
        return f"<gradviz-output {attributes}>{content}</gradviz-output>"

    def fill(self, block: Block) -> Block:
        error = machine.recall(self.whole_error) or self.error
        problem = GradvizError(error).at(block.place) if error else None
        return block._replace(graph=self.graph, graph_source=self.source, problem=block.problem or problem)


def decode(text: str) -> EmbeddedGraph:
    import msgspec  # here, so that a site without such graphs does not load it

    try:
        data = zlib.decompressobj().decompress(base64.b64decode(text), MAX_BYTES)
        return msgspec.convert(json.loads(data), EmbeddedGraph)
    except (ValueError, RecursionError, zlib.error, msgspec.ValidationError):
        return EmbeddedGraph(error="The graph in this output is damaged. Run the code that drew it again.")


def block_of_output(text: str, place: Place, page: str, folder: Path, defaults: Options) -> Block:
    embedded = decode(text)
    defaults = defaults.updated(dict.fromkeys(_OF_THE_RUN, False))
    given = ((name, value, place) for name, value in embedded.options.items())
    options, written, problem = read_options(given, defaults)
    return embedded.fill(Block(place, page, folder, options=options, written=written, problem=problem))

"""What links change in a picture. That is little, since the viewer opens folds for them."""

from collections.abc import Callable
from dataclasses import replace

from ..config.options import Options
from ..graph.model import Graph
from ..graph.variables import with_variables
from ..picture.model import Picture
from ..picture.names import matches_in


def with_boxes_for_links(draw: Callable[[Options], Picture], graph: Graph, options: Options) -> Picture:
    """A linked variable gets a box to have its name on. So does what would be left out, such as a reshape."""
    links = tuple(link.removesuffix("/") for link in options.links)
    variables = sorted({name for panel in graph.panels for name in with_variables(panel, links)[1]})
    picture = draw(replace(options, boxed_links=tuple(variables)))
    found = ((link, matches_in(link, picture)) for link in links if link not in variables)
    left_out = [link for link, rows in found if rows and all(row.is_left_out for row in rows)]
    return draw(replace(options, boxed_links=(*variables, *left_out))) if left_out else picture

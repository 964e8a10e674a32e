"""What links change in a picture. That is little, since the viewer opens folds for them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..config.options import Options
from ..graph.select import Selector
from ..picture.model import Picture
from ..picture.names import matches_in


def link_patterns(options: Options) -> list[str]:
    """Give the patterns of a figure's links, without the slash that asks for a box to be opened."""
    return [link.removesuffix("/") for link in options.links]


def with_boxes_for_links(
    draw: Callable[[Options], Picture], selectors: Sequence[Selector], options: Options
) -> Picture:
    """Give the picture with a box for all that is linked to, such as a variable or a reshape."""
    links = link_patterns(options)
    variables = sorted({link for link in links if any(selector.is_variable(link) for selector in selectors)})
    picture = draw(replace(options, boxed_links=tuple(variables)))
    matches = ((link, matches_in(link, picture)) for link in links if link not in variables)
    left_out = [link for link, rows in matches if rows and all(row.is_left_out for row in rows)]
    return draw(replace(options, boxed_links=(*variables, *left_out))) if left_out else picture

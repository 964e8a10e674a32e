"""Moving edge labels to where they read best. Graphviz only keeps room for them."""

from msgspec.structs import replace

from ..diagram import DiagramEdge
from ..geometry import Route
from .writer import LABEL_GAP


def beside_edge(route: Route, edge: DiagramEdge) -> Route:
    """Give the route with its label moved up to it, since an edge can curve away from the label's room."""
    if not route.label:
        return route
    (x, y), (width, height) = route.label, (edge.label_width, edge.label_height)
    passing = list(route.passing(y - height / 2, y + height / 2))
    if not passing or max(passing) > x:
        return route
    # No farther than Graphviz's own spacing is likely to have left free.
    return replace(route, label=(min(x, max(max(passing) + LABEL_GAP + width / 2, x - width / 2)), y))

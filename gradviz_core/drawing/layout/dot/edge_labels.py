"""Moving edge labels to where they read best. Graphviz only keeps room for them."""

from msgspec.structs import replace

from ...scene.parts import SceneEdge, text_size
from ..geometry import Route
from .dot_style import LABEL_GAP


def beside_edge(route: Route, edge: SceneEdge) -> Route:
    """An edge can curve away from the room kept for its label, which then seems to belong to the next one."""
    if not route.label:
        return route
    (x, y), (width, height) = route.label, text_size(edge.labels)
    passing = list(route.passing(y - height / 2, y + height / 2))
    if not passing or max(passing) > x:
        return route
    # No farther than Graphviz's own spacing is likely to have left free.
    return replace(route, label=(min(x, max(max(passing) + LABEL_GAP + width / 2, x - width / 2)), y))

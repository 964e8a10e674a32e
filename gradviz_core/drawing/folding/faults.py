"""Where a NaN or an error arises."""

from ...config.options import Options
from ...graph.model import Graph
from ...graph.op_names import holds_nan


def faults_of(graph: Graph, options: Options) -> set[int]:
    """Give the nodes at which a NaN or an error arises, if the picture is to show that."""
    is_asked = {
        "first-nan": options.show_grads,
        "raised": options.show_grads or bool(graph.error),
        "first-nan-value": options.show_values,
    }
    if not any(is_asked.values()):
        return set()
    return {
        index
        for index, node in enumerate(graph.nodes)
        if any(map(is_asked.get, node.marks)) or (options.show_values and holds_nan(node))
    }

"""Where a NaN or an error arises."""

from ...config.options import Options
from ...graph.model import Graph
from ...graph.op_names import holds_nan


def faults_of(graph: Graph, options: Options) -> set[int]:
    """The nodes at which a NaN or an error arises, if the picture is to show that."""
    asked = {
        "first-nan": options.show_grads,
        "raised": options.show_grads or bool(graph.error),
        "first-nan-value": options.show_values,
    }
    return {
        index
        for index, node in enumerate(graph.nodes if any(asked.values()) else ())
        if any(map(asked.get, node.marks)) or (options.show_values and holds_nan(node))
    }

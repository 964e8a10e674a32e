"""What is said about a graph as a whole: a sentence that describes it, and what it lacks for the options."""

from typing import get_args

from ..config.options import Options
from ..errors import GradvizError
from ..graph.model import Graph, Recorded
from ..picture.text import listing
from .folding.inference import inference_of


def description(graph: Graph) -> str:
    """Give a sentence such as "Autograd graph of loss, from w and b through 4 operations"."""
    if graph.others:
        return f"Comparison of the autograd graphs of {listing([panel.title for panel in graph.panels])}"
    if graph.error:
        return f"Autograd graph of code that raises {graph.error.split()[0].rstrip(':')}"
    outputs = [
        node.name or "the output" for node in graph.nodes if node.kind == "output" or "output" in node.marks
    ]
    leaves = [node.name or "an unnamed leaf" for node in graph.nodes if node.kind == "leaf"]
    count = sum(node.kind == "op" and node.name != "AccumulateGrad" for node in graph.nodes)
    if inference_of(graph):
        return f"Forward pass to {listing(outputs)}, with no gradient recorded"
    text = f"Autograd graph of {listing(outputs)}" if outputs else "Autograd graph"
    if not count:
        return f"{text}, with no operations"
    sources = f" from {listing(leaves)}" if leaves else ""
    return f"{text},{sources} through {count} {'operation' if count == 1 else 'operations'}"


def gap_warning(graph: Graph, options: Options) -> str:
    """Say what the picture lacks of what the options ask for, and what to do about it."""
    wanted = {
        "shapes": "the shapes between operations" if options.theme != "classic" else "",
        "saved": "saved tensors" if options.show_saved or options.show_attrs else "",
    }
    warnings = []
    if missing := listing([wanted[gap] for gap in graph.gaps if wanted.get(gap)]):
        warnings.append(
            f"The picture lacks {missing}, which this PyTorch can't safely report. Upgrade torch."
        )
    if reason := why_no_gradients(graph, options):
        warnings.append(
            f"The gradients are left out. No backward pass was recorded, and one of ours {reason}. "
            "Call backward() in the code."
        )
    return " ".join(warnings)


def why_no_gradients(graph: Graph, options: Options) -> str:
    """Give the reason why gradients that are asked for can't be shown, if there is one."""
    reasons = (panel.no_gradients for panel in graph.panels if options.show_grads)
    return next(filter(None, reasons), "")


def check_recorded(graph: Graph, options: Options) -> None:
    """Raise an error if the options show something that was not recorded when the graph was made."""
    for name in get_args(Recorded):
        if getattr(options, f"show_{name}") and name not in graph.recorded:
            raise GradvizError(
                f'"show-{name}" needs a recording that this graph lacks, since it was made without one. Draw '
                f'the code itself, save the graph again with "--show-{name}", or remove the option.'
            )

"""Lines for values, gradients and flags. Each takes a node from every step that its box stands for."""

import math
from collections.abc import Sequence

from ...graph.model import Flags, Node, Summary
from .number_format import first_to_last, gradient_text
from .parts import Label, Style

_MOST_RESULTS = 4


def value_text(nodes: Sequence[Node], result: int = 0) -> str:
    values = [value for node in nodes for value in node.values[result : result + 1] if value]
    texts = [value.text for value in values]
    if len(set(texts)) > 1 and max(map(len, texts)) > 12:
        return f"last: {texts[-1]}"
    return first_to_last(texts) if texts else ""


def value_labels(nodes: Sequence[Node]) -> list[Label]:
    """As in "z = 7", "value 6" or "h: mean 0.1, std 1"."""
    node, lines = nodes[-1], []
    count = max(len(node.values), len(node.variables))
    for result in range(min(count, _MOST_RESULTS)):
        variable = "".join(node.variables[result : result + 1])
        value = next(iter(node.values[result:]), None)
        name = variable or (f"output {result}" if count > 1 else "")
        text = value_text(nodes, result)
        if value and value.whole:
            text = f"{name} = {text}" if name else f"value {text}"
        else:
            text = ": ".join(filter(None, [name, text])) if text else variable
        if text:
            lines.append(Label(text, "invalid" if value and value.fault else "detail"))
    return lines + ([Label(f"and {count - _MOST_RESULTS} more", "detail")] if count > _MOST_RESULTS else [])


def gradient_style(gradients: Sequence[Summary]) -> Style:
    if any(item.fault for item in gradients):
        return "alert"
    return "zero" if all(item.norm == 0 for item in gradients) else "grad"


def gradient_labels(
    gradients: Sequence[Summary], value: str = "grad", norm: str = "grad norm"
) -> list[Label]:
    text = gradient_text(gradients, value, norm) if gradients else ""
    return [Label(text, gradient_style(gradients))] if text else []


def total_labels(leaves: Sequence[Node], reached: bool) -> list[Label]:
    """A total may be unknown though backward reached the leaf, as on the meta device."""
    totals = [leaf.grad for leaf in leaves if leaf.grad]
    return gradient_labels(totals) if totals or reached else [Label("no gradient", "zero")]


def joint_gradient(leaves: Sequence[Node]) -> Summary | None:
    """Of the leaves taken as one vector."""
    totals = [leaf.grad for leaf in leaves if leaf.grad]
    if faulty := [total for total in totals if total.fault]:
        return Summary("", fault=faulty[0].fault)
    norms = [total.norm for total in totals if total.norm is not None]
    return Summary("", norm=math.hypot(*norms)) if norms else None


def flag_labels(flags: Flags | None) -> list[Label]:
    if not flags:
        return []
    texts = [
        f"requires_grad={flags.requires_grad}",
        f"is_leaf={flags.is_leaf}",
        *([f"retains_grad={flags.retains_grad}"] if not flags.is_leaf else []),
        ".grad is set" if flags.has_grad else ".grad is None",
        f"{flags.dtype}, {flags.device}",
    ]
    return [Label(text, "detail") for text in texts]

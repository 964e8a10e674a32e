"""Labels for values, gradients, attributes and flags. Each takes a node from every step of its box."""

from collections.abc import Sequence

from ...graph.model import Flags, Node
from ..facts.asked import held_gradients
from ..facts.gradients import Gradients, are_values, are_zero, have_norms
from .labels import Label, Style
from .number_format import norm_text
from .wording import truncated

_MOST_RESULTS = 4
_LONGEST_IN_RANGE = 12  # characters


def _ranged(start: str, texts: Sequence[str], style: Style) -> Label:
    """Give a label with one text, or with the first and the last if they are not all the same."""
    if len(set(texts)) == 1:
        return Label(start + texts[0], style)
    return Label(f"{start}{texts[0]} … {texts[-1]}", style, is_range=True)


def value_label(nodes: Sequence[Node], style: Style, start: str = "", result: int = 0) -> Label | None:
    """Give the value of one result, if it was recorded."""
    texts = [value.text for node in nodes for value in node.values[result : result + 1] if value]
    if len(set(texts)) > 1 and max(map(len, texts)) > _LONGEST_IN_RANGE:
        return Label(f"{start}last: {texts[-1]}", style)
    return _ranged(start, texts, style) if any(texts) else None


def value_labels(nodes: Sequence[Node]) -> list[Label]:
    """Give a label for each result, as in "z = 7", "value 6" or "h: mean 0.1, std 1"."""
    node, labels = nodes[-1], []
    count = max(len(node.values), len(node.variables))
    for result in range(min(count, _MOST_RESULTS)):
        variable = "".join(node.variables[result : result + 1])
        value = next(iter(node.values[result:]), None)
        name = variable or (f"output {result}" if count > 1 else "")
        start = f"{name}: " if name else ""
        if value and value.whole:
            start = f"{name} = " if name else "value "
        style: Style = "invalid" if value and value.fault else "detail"
        if label := value_label(nodes, style, start, result):
            labels.append(label)
        elif variable:
            labels.append(Label(variable, style))
    if count > _MOST_RESULTS:
        labels.append(Label(f"and {count - _MOST_RESULTS} more", "detail"))
    return labels


def variables_shown(node: Node) -> tuple[str, ...]:
    """Give the variables that ``value_labels`` writes."""
    return node.variables[:_MOST_RESULTS]


def gradient_labels(gradients: Gradients, value: str = "grad", norm: str = "grad norm") -> list[Label]:
    """Give one label, with the word for a value or else for a norm, or none if neither is known."""
    if not gradients:
        return []
    style: Style = "grad"
    if any(gradient.fault for gradient in gradients):
        style = "alert"
    elif are_zero(gradients):
        style = "zero"
    if are_values(gradients):
        return [_ranged(f"{value} ", [gradient.text for gradient in gradients], style)]
    return [_ranged(f"{norm} ", list(map(norm_text, gradients)), style)] if have_norms(gradients) else []


def edge_gradient_labels(tensors: Sequence[Gradients], most: int) -> list[Label]:
    """Give a label for each tensor that crosses, and at ``most`` so many labels."""
    labels = [label for gradients in tensors for label in gradient_labels(gradients, "∂", "‖∂‖")]
    if len(labels) <= most:
        return labels
    return [*labels[: most - 1], Label(f"and {len(labels) - most + 1} more", "grad")]


def total_labels(leaves: Sequence[Node], reached: bool) -> list[Label]:
    """Give a leaf's total gradient, and its ``.grad`` if that differs.

    It may be unknown though backward reached the leaf, as on the meta device.
    """
    totals = [leaf.grad for leaf in leaves if leaf.grad]
    held = held_gradients(leaves)
    if totals or reached:
        return pass_and_attribute_labels(totals, held)
    return [
        Label("none in this pass" if held else "no gradient", "zero"),
        *pass_and_attribute_labels((), held),
    ]


def pass_and_attribute_labels(of_pass: Gradients, held: Gradients) -> list[Label]:
    """Give the label for the drawn pass, and one for ``.grad`` if that is ``held`` to be something else."""
    if not held:
        return gradient_labels(of_pass)
    return [
        *gradient_labels(of_pass, "this pass", "this pass, norm"),
        *gradient_labels(held, ".grad", ".grad norm"),
    ]


def attribute_labels(nodes: Sequence[Node], most_chars: int) -> list[Label]:
    return [
        _ranged(f"{key}: ", [truncated(dict(node.attrs).get(key, ""), most_chars) for node in nodes], "attr")
        for key, _ in nodes[-1].attrs
    ]


def flag_labels(flags: Flags | None) -> list[Label]:
    if not flags:
        return []
    texts = [f"requires_grad={flags.requires_grad}", f"is_leaf={flags.is_leaf}"]
    if not flags.is_leaf:
        texts.append(f"retains_grad={flags.retains_grad}")
    texts += ".grad is set" if flags.has_grad else ".grad is None", f"{flags.dtype}, {flags.device}"
    return [Label(text, "detail") for text in texts]

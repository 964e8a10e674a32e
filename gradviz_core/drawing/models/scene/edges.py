"""The text of an edge."""

from msgspec.structs import replace

from ...facts.gradients import are_zero
from ...scene.labels import Label
from ...scene.number_format import shapes_text
from ...scene.parts import SceneEdge
from ...scene.steps import entering, leaving
from ...scene.value_labels import edge_gradient_labels
from ...scene.wording import ARROW, CUTS, truncated
from ..facts.attention import ROLES
from ..facts.edges import EdgeFacts
from .titles import operation_text

_MOST_GRADIENTS = 2
_VARIABLE_CHARS, _ROW_CHARS = 20, 26


def edge_of(facts: EdgeFacts) -> SceneEdge:
    texts = [*_carried(facts), leaving(facts.leaves), entering(facts.enters)]
    if facts.early_operation:
        texts.append(f"from {operation_text(facts.early_operation)}")
    if facts.is_to_next_step:
        texts.append("to next step")
    if facts.is_delay:
        texts.append("a step later")
    texts += sorted(CUTS[cut] for cut in facts.cuts)
    labels = [Label(text, "detail") for text in texts if text]
    return SceneEdge(
        facts.tail,
        facts.head,
        "loop" if facts.is_loop else "flow",
        (*labels, *edge_gradient_labels(facts.gradients, _MOST_GRADIENTS)),
        constant=facts.is_cut,
        cut=facts.is_cut,
        dim=bool(facts.gradients) and all(map(are_zero, facts.gradients)),
        tensor=facts.tensor,
        part=facts.variable if facts.is_part else "",
        may_touch=facts.may_touch,
        is_shape_only=not facts.has_remarks and facts.tensors == 1 and not _names(facts),
    )


def given_labels(facts: EdgeFacts) -> tuple[Label, ...]:
    """Give the labels that hold for all edges with this tensor, whatever happens to it on their ways."""
    return tuple(Label(text, "detail") for text in _carried(replace(facts, reshaped=(), arguments=())))


def _names(facts: EdgeFacts) -> str:
    """Give what its head calls its tensors. The author's q says as much as "query"."""
    names = ", ".join(facts.arguments)
    is_same = names == facts.variable or (names in ROLES and facts.variable == names[0])
    return "" if is_same else names


def _carried(facts: EdgeFacts) -> list[str]:
    """Give the rows that say what an edge carries. A reshape shows as an arrow between two shapes."""
    if facts.tensors > 1:
        return (
            [f"{facts.tensors} tensors", _names(facts)] if facts.arguments else [f"{facts.tensors} tensors"]
        )
    shape = shapes_text(facts.shapes) if facts.shapes and (facts.is_changed or facts.reshaped) else ""
    given = " ".join(filter(None, [_names(facts) or truncated(facts.variable, _VARIABLE_CHARS), shape]))
    if not facts.reshaped:
        return [given] if given else []
    taken = f"{ARROW} {shapes_text(facts.reshaped)}"
    return [f"{given} {taken}"] if len(given) + len(taken) < _ROW_CHARS else [given, taken]

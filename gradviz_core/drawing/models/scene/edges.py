"""The text of an edge."""

from msgspec.structs import replace

from ....config.options import Options
from ....picture.maths import cells_of
from ....picture.text import listing
from ...facts.gradients import are_zero
from ...scene.dims import shown_shapes, size_names
from ...scene.labels import Label
from ...scene.parts import SceneEdge
from ...scene.steps import entering, leaving
from ...scene.value_labels import edge_gradient_labels
from ...scene.wording import ARROW, CUTS, TIMES, truncated
from ..facts.attention import ROLES
from ..facts.edges import EdgeFacts
from .titles import operation_text

_MOST_GRADIENTS = 2
_VARIABLE_CHARS, _ROW_CHARS = 20, 26


def edge_of(facts: EdgeFacts, options: Options) -> SceneEdge:
    texts = _carried(facts, options)
    if facts.rearrangers and facts.reshaped and options.show_shapes:
        texts.append(truncated(", ".join(facts.rearrangers), _ROW_CHARS + _VARIABLE_CHARS))
    texts += [leaving(facts.leaves), entering(facts.enters)]
    if facts.early_operation:
        texts.append(f"from {operation_text(facts.early_operation)}")
    if facts.is_to_every_step:
        texts.append("to every step")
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
        begins=facts.begins,
        is_reshaped=bool(facts.reshaped),
        is_bundle=facts.tensors > 1,
        may_touch=facts.may_touch,
        is_shape_only=not facts.has_remarks
        and (facts.tensors == 1 or bool(facts.scales))
        and not _names(facts),
    )


def given_labels(facts: EdgeFacts, options: Options) -> tuple[Label, ...]:
    """Give the labels that hold for all edges with this tensor, whatever happens to it on their ways."""
    return tuple(
        Label(text, "detail") for text in _carried(replace(facts, reshaped=(), arguments=()), options)
    )


def _names(facts: EdgeFacts) -> str:
    """Give what its head calls its tensors. The author's q says as much as "query"."""
    names = ", ".join(facts.arguments)
    is_same = names == (facts.given or facts.variable) or (names in ROLES and facts.variable == names[0])
    return "" if is_same else names


def _carried(facts: EdgeFacts, options: Options) -> list[str]:
    """Give the rows that say what an edge carries. A reshape shows as an arrow between two shapes."""
    if facts.tensors > 1:
        return _several(facts, options)
    shape = shown_shapes(facts.shapes, options) if facts.is_changed or facts.reshaped else ""
    if facts.is_shape_above:
        shape = ""
    if shape and facts.is_from_each and len(set(facts.shapes)) == 1 and not facts.reshaped:
        shape += " each"
    variable = facts.given or truncated(facts.variable, _VARIABLE_CHARS)
    given = " ".join(filter(None, [_names(facts) or variable, shape]))
    if not facts.reshaped or not options.show_shapes:
        return [given] if given else []
    taken = f"{ARROW} {shown_shapes(facts.reshaped, options)}"
    return [f"{given} {taken}".strip()] if cells_of(given + taken) < _ROW_CHARS else [given, taken]


def _several(facts: EdgeFacts, options: Options) -> list[str]:
    """Give the names of an edge's tensors, or else their number, with the scales of a pyramid."""
    if len(facts.arguments) == facts.tensors:
        return [listing(list(facts.arguments))]
    texts = [f"{facts.tensors} tensors", _names(facts)]
    if facts.scales and options.show_shapes:
        sizes = size_names(options.dims)
        first, *_, last = (TIMES.join(sizes.get(size, str(size)) for size in own) for own in facts.scales)
        texts.append(f"{first} {'and' if facts.tensors == 2 else 'to'} {last}")
    return texts

"""The text of a box that stands for inputs, leaves or outputs."""

from ....config.options import Options
from ....graph.op_names import holds_nan
from ...folding.naming import merged_name
from ...scene import value_labels
from ...scene.dims import shown_shapes
from ...scene.labels import Label
from ...scene.parts import Box, Detail, Heading, variants_where
from ...scene.wording import MARKS, shortened
from ..facts.parameters import weight_name
from ..facts.tensors import TensorFacts

_MOST_LISTED = 4


def tensor_box(facts: TensorFacts, options: Options) -> Box:
    if not facts.are_alike:
        return _listed(facts, options)
    nodes, name = facts.nodes, merged_name(facts.names) or facts.kind
    marks = nodes[0].marks if nodes and not facts.is_inference else ()
    labels = [Label(MARKS[mark], "detail") for mark in marks if mark in MARKS]
    if facts.is_number:
        name = _numbers(facts)
    elif nodes and options.show_values:
        labels += value_labels.value_labels(nodes)
    if nodes and options.show_grads and facts.kind == "leaf":
        labels += value_labels.total_labels(nodes, facts.was_reached)
    if nodes and options.show_flags:
        labels += value_labels.flag_labels(nodes[-1].flags)
    variants = variants_where(
        {
            "stacked": facts.are_several,
            "fault": options.show_values and any(map(holds_nan, nodes)),
            "raised": any("raised" in node.marks for node in nodes),
            "absent": not facts.is_inference and any("no-graph" in node.marks for node in nodes),
            "frozen": facts.kind == "leaf" and not nodes and not facts.is_inference,
        }
    )
    title = shortened(weight_name(name) if facts.kind == "leaf" and name.count(".") > 1 else name)
    if texts := list(dict.fromkeys(facts.texts)):
        title = ", ".join(texts) if len(texts) < _MOST_LISTED else f"{texts[0]} … {texts[-1]}"
    return Box(
        facts.kind,
        tuple(labels),
        variants,
        details=() if title == name else (Detail("name" if texts else "", name, "name"),),
        called=facts.called,
        heading=Heading(title, shown_shapes(facts.shapes, options)),
        variables=tuple(facts.names),
        is_detached="detached" in marks,
    )


def _numbers(facts: TensorFacts) -> str:
    numbers = list(dict.fromkeys(node.values[0].text if node.values[0] else "" for node in facts.nodes))
    return ", ".join(numbers if len(numbers) <= _MOST_LISTED else [*numbers[:2], "…", numbers[-1]])


def _listed(facts: TensorFacts, options: Options) -> Box:
    """Give a box with a row for each name, and then the shape, if they all have one."""
    first, *rest = dict.fromkeys(facts.texts or map(shortened, facts.names))
    if len(rest) >= _MOST_LISTED:
        rest[2:] = [f"and {len(rest) - 2} more"]
    labels = [Label(name, "heading") for name in rest]
    if len(set(facts.shapes)) == 1 and (shape := shown_shapes(facts.shapes[:1], options)):
        labels.append(Label(shape, "detail"))
    details = (Detail("names", ", ".join(facts.names)),) if facts.texts else ()
    return Box(
        facts.kind,
        tuple(labels),
        (),
        details,
        Heading(first),
        variables=tuple(facts.names),
        called=facts.called,
    )

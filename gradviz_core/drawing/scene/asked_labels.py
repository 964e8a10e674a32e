"""The labels for what the options ask to be said of a box of operations, in either kind of picture."""

from collections.abc import Iterator

from ...picture.text import counted
from ..facts.asked import Asked, Fault
from .flops import cost_rows
from .labels import Label, Style
from .number_format import bytes_text, least_to_most
from .value_labels import pass_and_attribute_labels
from .wording import shortened

_MOST_FAULT_LABELS = 4


def asked_labels(asked: Asked, *, is_plain: bool) -> list[Label]:
    """Give a label for each fact that is there. A box that ``is_plain`` is one operation."""
    labels = [Label(text, "detail") for text in cost_rows(asked.cost)]
    labels += pass_and_attribute_labels(asked.weight_gradients, asked.held_gradients)
    if asked.saved_tensors:
        labels.append(Label(f"saves {counted(asked.saved_tensors, 'tensor')}", "note"))
    if asked.kept_bytes:
        labels.append(Label(f"keeps {least_to_most(asked.kept_bytes, bytes_text)}", "note"))
    faults = [
        label for fault in asked.faults for label in _fault_labels(fault, "here" if is_plain else "inside")
    ]
    return labels + faults[:_MOST_FAULT_LABELS]


def _fault_labels(fault: Fault, where: str) -> Iterator[Label]:
    if fault.kind == "holds nan":
        yield Label(shortened(f"NaN in {fault.about or 'an input'}"), "invalid")
    elif fault.kind == "backward fails":
        yield Label(f"backward fails {where}", "alert")
    elif fault.kind == "call fails":
        if fault.about:
            yield Label(f"given {fault.about}", "detail")
        yield Label(f"fails {where}", "invalid")
    else:
        style: Style = "invalid" if fault.kind == "first value" else "alert"
        what = "value" if fault.kind == "first value" else "gradient"
        yield Label(f"first {'NaN' if fault.is_nan else 'infinite'} {what}", style)
        yield Label(f"arises {where}", style)

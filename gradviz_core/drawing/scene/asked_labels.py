"""What the options add to a box of operations. ``steps`` are its nodes in each step of a repeat."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ...config.options import Options
from ...graph.model import Graph, Summary
from ...graph.op_names import holds_nan
from ...picture.text import counted
from . import value_labels
from .graph_index import GraphIndex
from .number_format import bytes_text, least_to_most
from .parts import Box, Label, Style
from .wording import shortened


def weight_gradient_labels(graph_index: GraphIndex, steps: Sequence[Sequence[int]]) -> list[Label]:
    totals = (value_labels.joint_gradient(graph_index.leaves(step)) for step in steps)
    return value_labels.gradient_labels([total for total in totals if total])


def saved_labels(graph_index: GraphIndex, steps: Sequence[Sequence[int]]) -> list[Label]:
    saved = {edge.tail for index in steps[-1] for edge in graph_index.saved_by[index]}
    return [Label(f"saves {counted(len(saved), 'tensor')}", "note")] if saved else []


def memory_labels(graph_index: GraphIndex, steps: Sequence[Sequence[int]]) -> list[Label]:
    kept = [graph_index.kept_bytes(step) for step in steps]
    return [Label(f"keeps {least_to_most(kept, bytes_text)}", "note")] if any(kept) else []


def fault_labels(
    graph_index: GraphIndex, options: Options, members: Iterable[int], is_plain: bool
) -> list[Label]:
    lines, where = [], "here" if is_plain else "inside"

    def first(what: str, found: Iterable[Summary | None], style: Style) -> list[Label]:
        fault = "NaN" if any(item and item.fault == "nan" for item in found) else "infinite"
        return [Label(f"first {fault} {what}", style), Label(f"arises {where}", style)]

    has_error = bool(graph_index.graph.error)
    for index in members if options.show_values or options.show_grads or has_error else ():
        node = graph_index.graph.nodes[index]
        if options.show_values and holds_nan(node):
            lines.append(Label(shortened(f"NaN in {node.name or 'an input'}"), "invalid"))
        if options.show_values and "first-nan-value" in node.marks:
            lines += first("value", node.values, "invalid")
        if options.show_grads and "first-nan" in node.marks:
            lines += first("gradient", (edge.grad for edge in graph_index.into[index]), "alert")
        if (options.show_grads or has_error) and "raised" in node.marks and node.kind == "op":
            given = dict(node.attrs).get("given")  # only a call that failed has that
            lines += [Label(f"given {given}", "detail")] if given and not options.show_attrs else []
            lines.append(
                Label(f"backward fails {where}", "alert")
                if given is None
                else Label(f"fails {where}", "invalid")
            )
    return lines[:4]


def with_rows_and_step(
    box: Box, graph: Graph, members: Iterable[int], options: Options, lines: Iterable[int] = ()
) -> Box:
    """Where it is in the code, and in the backward pass. ``lines`` are those of calls that made no node."""
    if not options.include_source and not options.show_grads:
        return box
    nodes = [graph.nodes[index] for index in members]
    made_at = (
        {*lines, *(node.line for node in nodes if node.line is not None)} if options.include_source else ()
    )
    rows = {row for line in made_at if (row := graph.lines[line].row) is not None}
    step = max((node.step for node in nodes if node.step is not None and options.show_grads), default=None)
    return replace(box, rows=tuple(sorted(rows)), step=step)

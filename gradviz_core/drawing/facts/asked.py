"""What the options ask to be said of a box of operations, in either kind of picture."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from ...config.options import Options
from ...graph.model import Graph, Node, Summary
from ...graph.op_names import holds_nan
from ..flops.sums import Cost
from .graph_index import GraphIndex


class Fault(NamedTuple):
    kind: Literal["holds nan", "first value", "first gradient", "call fails", "backward fails"]
    is_nan: bool = True  # or else infinite
    about: str = ""  # the tensor that holds a NaN, or what the call that failed was given


class Asked(Struct, frozen=True):
    """Each field is empty unless its option is on. A sequence has an item for each step of a repeat."""

    weight_gradients: Sequence[Summary] = ()
    held_gradients: Sequence[Summary] = ()  # the weights' .grad, where that is something else
    saved_tensors: int = 0
    kept_bytes: Sequence[int] = ()
    cost: Cost = Cost()
    faults: Sequence[Fault] = ()

    def __bool__(self) -> bool:
        return self != _NOTHING


_NOTHING = Asked()


class Places(NamedTuple):
    """Where a box is in the shown code, and in the backward pass."""

    rows: tuple[int, ...] = ()
    turn: int | None = None


def asked_of(
    index: GraphIndex, options: Options, steps: Iterable[Sequence[int]], members: Iterable[int], cost: Cost
) -> Asked:
    """Give the facts of a box from its nodes: those of each step, and all of them.

    Neither is gone through unless an option needs it.
    """
    nodes = list(steps) if options.show_grads or options.show_saved or options.show_memory else []
    leaves = list(map(index.leaves, nodes)) if options.show_grads else []
    gradients = [_joint_gradient([leaf.grad for leaf in step if leaf.grad]) for step in leaves]
    differs = any(leaf.held for step in leaves for leaf in step)
    held = [_joint_gradient(_attributes(step)) for step in leaves] if differs else []
    saved = (
        {edge.tail for node in nodes[-1] for edge in index.saved_by[node]} if options.show_saved else set()
    )
    kept = tuple(map(index.kept_bytes, nodes)) if options.show_memory else ()
    return Asked(
        weight_gradients=tuple(filter(None, gradients)),
        held_gradients=tuple(filter(None, held)),
        saved_tensors=len(saved),
        kept_bytes=kept if any(kept) else (),
        cost=cost or Cost(),
        faults=tuple(_faults(index, options, members)),
    )


def places_of(graph: Graph, members: Iterable[int], options: Options, lines: Iterable[int] = ()) -> Places:
    """Give the places of these nodes. ``lines`` are those of calls that made no node."""
    if not options.include_source and not options.show_grads:
        return Places()
    nodes = [graph.nodes[index] for index in members]
    rows, turn = set[int](), None
    if options.include_source:
        made_at = {*lines, *(node.line for node in nodes if node.line is not None)}
        for line in map(graph.lines.__getitem__, made_at):
            if line.row is not None:
                rows.update(range(line.row, line.row + line.height))
    if options.show_grads:
        turn = max((node.step for node in nodes if node.step is not None), default=None)
    return Places(tuple(sorted(rows)), turn)


def held_gradients(leaves: Sequence[Node]) -> list[Summary]:
    """Give the ``.grad`` of these leaves, or nothing if each is what the drawn pass gave."""
    return _attributes(leaves) if any(leaf.held for leaf in leaves) else []


def _attributes(leaves: Sequence[Node]) -> list[Summary]:
    totals = (leaf.held or leaf.grad for leaf in leaves if leaf.flags and leaf.flags.has_grad)
    return list(filter(None, totals))


def _joint_gradient(totals: Sequence[Summary]) -> Summary | None:
    """Give the gradients of some leaves, taken as one vector."""
    if faulty := [total for total in totals if total.fault]:
        return Summary("", fault=faulty[0].fault)
    norms = [total.norm for total in totals if total.norm is not None]
    return Summary("", norm=math.hypot(*norms)) if norms else None


def _faults(index: GraphIndex, options: Options, members: Iterable[int]) -> Iterator[Fault]:
    shows_errors = options.show_grads or bool(index.graph.error)
    if not options.show_values and not shows_errors:
        return
    for member in members:
        node = index.graph.nodes[member]
        if options.show_values and holds_nan(node):
            yield Fault("holds nan", about=node.name)
        if options.show_values and "first-nan-value" in node.marks:
            yield Fault("first value", _has_nan(node.values))
        if options.show_grads and "first-nan" in node.marks:
            yield Fault("first gradient", _has_nan(edge.grad for edge in index.into[member]))
        if shows_errors and "raised" in node.marks and node.kind == "op":
            given = dict(node.attrs).get("given")  # only a call that failed has that
            if given is None:
                yield Fault("backward fails")
            else:
                yield Fault("call fails", about="" if options.show_attrs else given)


def _has_nan(summaries: Iterable[Summary | None]) -> bool:
    return any(summary and summary.fault == "nan" for summary in summaries)

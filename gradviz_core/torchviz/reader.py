"""Reading the DOT that any version of torchviz wrote into a ``Graph``, node for node and edge for edge."""

import functools
import re
from collections import defaultdict
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from msgspec.structs import replace

from ..errors import GradvizError, Place
from ..graph.model import MAX_NODES, Edge, EdgeKind, Graph, Mark, Node, NodeKind
from ..graph.serialize import too_many_nodes
from .dot_parser import DotError, DotStatement, Parser, quoted
from .labels import NodeLabel, read_label
from .pasted_text import find_digraph, next_digraph

_MAX_EDGES = 4 * MAX_NODES
# A tensor with several roles is declared once for each. It is the first of these that it ever was.
COLOURS: dict[NodeKind, str] = {
    "leaf": "lightblue",
    "output": "darkolivegreen1",
    "base": "darkolivegreen3",
    "saved": "orange",
}
_BACKWARD = re.compile(r".Backward[0-9]*$|^AccumulateGrad$|^CopySlices$")
_DECLARED = re.compile(r"\n[^\S\n]*+([0-9]++) \[label=")
_FOREIGN = "this is not an autograd graph from torchviz"
_FILE_ADVICE = 'Give the whole text that make_dot(y).save("graph.gv") writes, from "digraph {" to "}".'
_BLOCK_ADVICE = "End the block with the tensor to draw."


@dataclass(slots=True)
class _Box:
    key: str
    offset: int
    colour: str
    looks: list[tuple[str, NodeLabel]] = field(default_factory=list)  # each declaration's colour and label


class _Arrow(NamedTuple):
    tail: int
    head: int
    kind: EdgeKind
    offset: int


def read_torchviz(source: str, path: str = "") -> Graph:
    """Give the graph that torchviz's DOT describes.

    ``path`` is that of the file, for errors. Without one, the source is a block's ``Digraph``.
    """
    text, start = find_digraph(source) or ("", 0)
    try:
        if not text:
            raise DotError(f'{_FOREIGN}: it has no line "digraph {{"', -1)
        boxes, arrows, end = _collect(text, start)
        if (second := next_digraph(text, end)) is not None:
            raise DotError("a second graph starts here, and a file can hold only one", second)
        return _graph(boxes, arrows, start)
    except DotError as error:
        cause = f"{str(error)[0].upper()}{str(error)[1:]}."
        if not path:
            raise GradvizError(f"{cause} {_BLOCK_ADVICE}") from None
        line = text.count("\n", 0, error.offset) + 1 if text else 0
        raise GradvizError(f"{cause} {_FILE_ADVICE}", Place(path, line)) from None


def _collect(text: str, start: int) -> tuple[list[_Box], list[_Arrow], int]:
    # Parsing up to the limit would take ten times as long as this count.
    if text.count("[label=") > MAX_NODES and len(set(_DECLARED.findall(text))) > MAX_NODES:
        raise too_many_nodes()
    boxes: list[_Box] = []
    arrows: list[_Arrow] = []
    numbers: dict[str, int] = {}
    label_of = functools.cache(read_label)

    def number(key: str, statement: DotStatement) -> int:
        if key not in numbers:
            if len(boxes) == MAX_NODES:
                raise too_many_nodes()
            numbers[key] = len(boxes)
            boxes.append(_Box(key, statement.offset, ""))
        return numbers[key]

    parser = Parser(text, start)
    for statement in parser.statements():
        first = number(statement.name, statement)
        written = statement.attributes
        if statement.head is None:
            box = boxes[first]
            box.colour = written.get("fillcolor") or box.colour or statement.defaults.get("fillcolor", "")
            if "label" in written:
                box.offset = statement.offset
                box.looks.append((box.colour, label_of(written["label"])))
            continue
        if len(arrows) == _MAX_EDGES:
            raise GradvizError(f"The graph is over the limit of {_MAX_EDGES:,} edges. Draw fewer steps.")
        look = statement.defaults | written
        kind: EdgeKind = "flow"
        if look.get("dir") == "none":
            kind = "saved"
        elif look.get("style") == "dotted":
            kind = "view"
        arrows.append(_Arrow(first, number(statement.head, statement), kind, statement.offset))
    return boxes, arrows, parser.offset


def _graph(boxes: list[_Box], arrows: list[_Arrow], start: int) -> Graph:
    looks = (look for box in boxes for look in box.looks)
    if not any(_is_tensor(colour, label) or _BACKWARD.search(label.name) for colour, label in looks):
        raise DotError(f"{_FOREIGN}: no box is a backward operation or a tensor with a shape", start)
    for box in boxes:
        if not box.looks:
            raise DotError(
                f"a part of the graph is missing: the node {quoted(box.key)} has no label", box.offset
            )

    flows = [arrow for arrow in arrows if arrow.kind == "flow"]
    fed = {arrow.head for arrow in flows}
    accumulated = {arrow.tail for arrow in flows if boxes[arrow.head].looks[-1][1].name == "AccumulateGrad"}
    bases = {arrow.tail for arrow in arrows if arrow.kind == "view"}
    nodes = [
        _node(box, index in fed, index in accumulated, index in bases) for index, box in enumerate(boxes)
    ]
    edges, custom = _edges(boxes, arrows, nodes)
    _refuse_cycles(boxes, edges)
    for index in custom:
        nodes[index] = replace(nodes[index], marks=(*nodes[index].marks, "custom"))
    return _with_missing_graphs(nodes, edges)


def _with_missing_graphs(nodes: list[Node], edges: list[Edge]) -> Graph:
    """Give the graph with a mark on each output that has no grad_fn.

    Some versions draw the None in its place as an operation, which feeds the output or stands for it.
    """
    fed = {edge.head for edge in edges}
    nones = {at for at, node in enumerate(nodes) if (node.kind, node.name) == ("op", "NoneType")} - fed
    dropped = nones & {edge.tail for edge in edges}
    edges = [edge for edge in edges if edge.tail not in dropped]
    fed = {edge.head for edge in edges}
    kept, numbers = list[Node](), {}
    for index, node in enumerate(nodes):
        if index not in dropped:
            numbers[index] = len(kept)
            node = Node("output") if index in nones else node
            kept.append(
                replace(node, marks=("no-graph",)) if node.kind == "output" and index not in fed else node
            )
    if dropped:
        edges = [replace(edge, tail=numbers[edge.tail], head=numbers[edge.head]) for edge in edges]
    return Graph(tuple(kept), tuple(edges))


def _is_tensor(colour: str, label: NodeLabel) -> bool:
    return label.shape is not None and colour in COLOURS.values()


def _node(box: _Box, fed: bool, accumulated: bool, is_base: bool) -> Node:
    labels = dict(box.looks)
    kind = next((kind for kind, colour in COLOURS.items() if colour in labels), None)
    label = labels[COLOURS[kind]] if kind else box.looks[-1][1]
    # Where only the last declaration is left, or a script changed the colour, the arrows still tell the role.
    role: NodeKind = "leaf"
    if fed and not accumulated:
        role = "base" if is_base else "output"
    if kind == "saved":
        return Node(role if fed or accumulated else "saved", shape=label.shape)  # its label is a slot
    if label.shape is not None and (kind or not _BACKWARD.search(label.name)):
        return Node(kind or role, label.name, label.shape)
    if kind in ("leaf", "base") or not (label.name.isidentifier() or _BACKWARD.search(label.name)):
        cause = f"{_FOREIGN}: {quoted(label.name)} is neither an operation nor a tensor with a shape"
        raise DotError(cause, box.offset)
    marks: tuple[Mark, ...] = ("output",) if kind == "output" else ()
    return Node("op", label.name, attrs=label.attrs, marks=marks)


def _edges(boxes: list[_Box], arrows: list[_Arrow], nodes: list[Node]) -> tuple[list[Edge], set[int]]:
    """Give the edges, and the operations that are custom Functions."""
    edges: list[Edge] = []
    custom = set()
    saves: dict[int, list[int]] = defaultdict(list)  # positions among the edges, by tensor
    for tail, head, kind, offset in arrows:
        # Old versions join a saved tensor by a plain arrow.
        if kind == "saved" or (kind == "flow" and nodes[tail].kind == "saved"):
            if nodes[tail].kind == "op":
                tail, head = head, tail
            else:
                custom.add(head)
            kind = "saved"
            fits = nodes[tail].kind != "op" and nodes[head].kind == "op"
            saves[tail].append(len(edges))
        elif kind == "view":
            fits = "op" not in (nodes[tail].kind, nodes[head].kind)
        else:
            fits = nodes[head].kind != "leaf" and "op" in (nodes[tail].kind, nodes[head].kind)
        if not fits:
            ends = (quoted(nodes[end].name) if nodes[end].name else "a tensor" for end in (tail, head))
            raise DotError(f"{_FOREIGN}: autograd has no such edge from {' to '.join(ends)}", offset)
        edges.append(Edge(tail, head, kind))

    for tensor, positions in saves.items():
        # torchviz declares the tensor anew with each edge, under the name of that operation's slot.
        slots = [label.name for colour, label in boxes[tensor].looks if colour == COLOURS["saved"]]
        state = boxes[tensor].looks[-1][1].state
        for position in reversed(positions):
            head = edges[position].head
            slot = slots.pop() if slots else ""
            edges[position] = Edge(tensor, head, "saved", slot="" if head in custom else slot, state=state)
    return edges, custom


def _refuse_cycles(boxes: list[_Box], edges: list[Edge]) -> None:
    sorter = TopologicalSorter[int]()
    for edge in edges:
        if edge.kind != "saved":
            sorter.add(edge.head, edge.tail)
    try:
        sorter.prepare()
    except CycleError as error:
        cause = f"{_FOREIGN}: the arrows that lead to this node run in a circle"
        raise DotError(cause, boxes[min(error.args[1])].offset) from None

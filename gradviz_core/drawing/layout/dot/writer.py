"""A diagram as DOT. Sizes are fixed, so the layout is the same with and without the text."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from graphviz.quoting import quote

from ...measures import LABEL_HEIGHT
from ..diagram import Diagram, DiagramEdge
from .ranks import arguments_of, left_to_right, spine, stacking
from .tables import fixed_label, ports

LABEL_GAP = 5  # between an edge and its label
OUTLINE_MARGIN = 8
_RANKDIR = {"down": "TB", "up": "BT", "right": "LR", "left": "RL"}
_ENTRANCE = {"down": "n", "up": "s", "right": "w", "left": "e"}
_DEFAULTS = (
    "\tnode [shape=box fixedsize=true margin=0 fontname=monospace]\n"
    "\tedge [arrowsize=0.7 fontname=monospace]\n"
)
_POINTS = 72  # to an inch
# Putting boxes in a straight column takes quadratic time. Past this many they are only packed.
_MOST_STRAIGHTENED = 600
_quoted = lru_cache(maxsize=1024, typed=True)(quote)  # typed: graphviz marks plain text by its class


class Looks(NamedTuple):
    """The attributes and the label markup of each part, for DOT that is to be read.

    They are only passed on.
    """

    boxes: Sequence[Mapping[str, str]]
    edges: Sequence[Mapping[str, str]]
    edge_labels: Sequence[str]
    outlines: Sequence[Mapping[str, str]]
    outline_labels: Sequence[str]
    footer: str


def to_dot(
    diagram: Diagram,
    direction: str,
    *,
    looks: Looks | None = None,
    simple: bool = False,
    ranks: Sequence[int] = (),
    ordered: Set[int] = frozenset(),
    with_ports: Set[int] = frozenset(),
) -> str:
    """Give the DOT of a diagram. ``simple`` is quicker and sturdier.

    Graphviz is asked to keep the arguments of the ``ordered`` boxes in order. Those ``with_ports`` take them
    at fixed places, even if edges must cross for that. ``ranks``, counted up from the outputs, fix each
    box's rank.
    """
    writer = _Writer(diagram, direction, looks, ranks, with_ports)
    return "".join(
        [
            "digraph {\n",
            _statement("graph", writer.graph_attributes(simple)),
            _DEFAULTS,
            *writer.boxes(),
            *writer.edges(),
            *_ordering(diagram, ordered, ranks),
            *_joining(diagram, ranks),
            "}\n",
        ]
    )


class _Writer:
    def __init__(
        self,
        diagram: Diagram,
        direction: str,
        looks: Looks | None,
        ranks: Sequence[int],
        with_ports: Set[int],
    ) -> None:
        self._diagram, self._direction, self._looks, self._ranks = diagram, direction, looks, ranks
        self._is_upright = direction in ("down", "up")
        self._arguments = {head: edges for head, edges in arguments_of(diagram).items() if head in with_ports}
        self._stacked = self._stacked_edges()

    def _stacked_edges(self) -> dict[int, list[int]]:
        """Give the edges that pass a point at the top of an outline, or Graphviz would lead them round it."""
        edges, ranks = self._diagram.edges, self._ranks
        stacked = stacking(self._diagram) if self._is_upright and not self._looks else {}
        if not ranks:
            return stacked
        return {
            at: [box for box in boxes if ranks[box] < ranks[edges[at].tail]]
            for at, boxes in stacked.items()
            if ranks[edges[at].tail] - ranks[edges[at].head] > 1
        }

    def graph_attributes(self, simple: bool) -> dict[str, str]:
        diagram = self._diagram
        # Graphviz gives edge labels ranks of their own, which already keeps the boxes apart.
        if any(edge.label for edge in diagram.edges):
            ranksep = "0.2" if diagram.is_compact else "0.3"
        else:
            ranksep = "0.26" if diagram.is_compact else "0.36"
        nodesep = "0.2" if diagram.is_compact else "0.25"
        attributes = {"rankdir": _RANKDIR[self._direction], "nodesep": nodesep, "ranksep": ranksep}
        if diagram.outlines:
            attributes["newrank"] = "true"
        if self._looks and self._looks.footer:
            attributes |= {"label": self._looks.footer, "fontname": "monospace"}
        if simple:
            attributes |= {"splines": "line", "nslimit": "2", "mclimit": "0.2"}
        if len(diagram.boxes) > _MOST_STRAIGHTENED:
            attributes["nslimit"] = "0"
        return attributes

    def boxes(self) -> list[str]:
        """Give the statements of the boxes, each inside its outline."""
        diagram, looks = self._diagram, self._looks
        held: dict[int | None, list[str]] = defaultdict(list)
        # Graphviz starts from the order in which the boxes are written, and keeps it if no edges cross.
        for box, edge in left_to_right(diagram):
            if edge in self._stacked:
                held[diagram.boxes[diagram.edges[edge].head].outline].append(
                    f"\tw{edge} [shape=point width=0.01]\n"
                )
            if box is not None:
                held[diagram.boxes[box].outline].append(self._box(box))
        for number, outline in reversed(list(enumerate(diagram.outlines))):
            label = fixed_label(
                (outline.label_width, LABEL_HEIGHT - 4), looks.outline_labels[number] if looks else ""
            )
            attributes = {"label": label, "labeljust": "l", "margin": str(OUTLINE_MARGIN)}
            attributes["labelloc"] = "b" if self._direction == "up" else "t"  # it turns with the picture
            if looks:
                attributes |= looks.outlines[number]
            body = "".join([_statement("graph", attributes), *held[number]])
            held[outline.parent].insert(0, f"\tsubgraph cluster{number} {{\n{body}\t}}\n")
        return held[None]

    def _box(self, number: int) -> str:
        size = self._diagram.boxes[number].size
        width, height = f"{size[0] / _POINTS:.4f}", f"{size[1] / _POINTS:.4f}"
        if self._looks:
            return _statement(f"n{number}", {"width": width, "height": height, **self._looks.boxes[number]})
        label = (
            ports(len(self._arguments[number]), size, self._is_upright) if number in self._arguments else '""'
        )
        return f"\tn{number} [width={width} height={height} label={label}]\n"

    def edges(self) -> Iterator[str]:
        entrance, is_backward, straight = (
            _ENTRANCE[self._direction],
            self._diagram.is_backward,
            spine(self._diagram),
        )
        port_of = {
            edge: f":p{at}:{entrance}" for edges in self._arguments.values() for at, edge in enumerate(edges)
        }
        for number, edge in enumerate(self._diagram.edges):
            # An arrow back is written the way that the step runs, so that it closes no cycle.
            tail, head = (edge.head, edge.tail) if edge.kind == "loop" else (edge.tail, edge.head)
            attributes = self._edge_attributes(number, edge, is_straight=number in straight)
            # With every edge at its least length, Graphviz has no better ranks to find.
            length = self._ranks[tail] - self._ranks[head] if self._ranks else 1
            if number in self._stacked:
                length -= 1
            if length > 1:
                attributes["minlen"] = str(length)
            end = f"n{head}{port_of.get(number, '')}"
            if number not in self._stacked:
                yield _statement(f"n{tail} -> {end}", attributes)
                continue
            upper = {**attributes, "dir": "back" if is_backward else "none", "weight": "30"}
            lower = {
                "id": f"f{number}",
                "dir": "none" if is_backward else "forward",
                "weight": attributes["weight"],
            }
            yield _statement(f"n{tail} -> w{number}", upper)
            yield _statement(f"w{number} -> {end}", lower)
            yield from (f"\tn{tail} -> n{below} [style=invis weight=0]\n" for below in self._stacked[number])

    def _edge_attributes(self, number: int, edge: DiagramEdge, *, is_straight: bool) -> dict[str, str]:
        diagram, looks = self._diagram, self._looks
        attributes = {"id": f"e{number}", **(looks.edges[number] if looks else {})}
        points_back = diagram.is_backward and edge.kind not in ("view", "detach")
        if edge.kind == "saved" or (edge.is_constant and diagram.is_backward):
            attributes["dir"] = "none"
        elif (edge.kind == "loop") != points_back:
            attributes["dir"] = "back"
        if edge.kind == "flow":  # saved tensors, at 1, stand aside, and an outline stays compact
            is_inside = diagram.boxes[edge.tail].outline == diagram.boxes[edge.head].outline is not None
            if is_straight:
                attributes["weight"] = "24"
            else:
                attributes["weight"] = "3" if is_inside else "2"
        if edge.label:
            size = edge.label_width + 2 * LABEL_GAP, edge.label_height
            attributes["label"] = fixed_label(size, looks.edge_labels[number] if looks else "")
        return attributes


def _statement(subject: str, attributes: Mapping[str, str]) -> str:
    listed = " ".join(f"{name}={_quoted(value)}" for name, value in sorted(attributes.items()))
    return f"\t{subject} [{listed}]\n" if listed else f"\t{subject}\n"


def _joining(diagram: Diagram, ranks: Sequence[int]) -> Iterator[str]:
    """Give unseen edges between the parts of a diagram, since Graphviz would begin each at the first rank."""
    if not ranks:
        return
    neighbours = defaultdict(set)
    for edge in diagram.edges:
        neighbours[edge.tail].add(edge.head)
        neighbours[edge.head].add(edge.tail)
    seen, by_rank = set[int](), dict[int, int]()
    for top in sorted(range(len(ranks)), key=lambda box: -ranks[box]):
        if top in seen:
            continue
        if seen:
            rank = min((rank for rank in by_rank if rank > ranks[top]), default=ranks[top])
            yield f"\tn{by_rank[rank]} -> n{top} [style=invis minlen={rank - ranks[top]}]\n"
        seen.add(top)
        part = [top]
        for box in part:
            by_rank[ranks[box]] = box
            part += sorted(neighbours[box] - seen)
            seen |= neighbours[box]


def _ordering(diagram: Diagram, heads: Set[int], ranks: Sequence[int]) -> Iterator[str]:
    """Give the DOT that keeps arguments in order.

    That is edges within their rank, or else "ordering", which may only bend them.
    """
    if not heads:
        return
    uses, arguments = (
        Counter(edge.tail for edge in diagram.edges if edge.kind == "flow"),
        arguments_of(diagram),
    )
    for head in sorted(heads):
        tails, outline = [diagram.edges[edge].tail for edge in arguments[head]], diagram.boxes[head].outline
        is_one_rank = not ranks or len({ranks[tail] for tail in tails}) == 1
        if is_one_rank and all(uses[tail] == 1 and diagram.boxes[tail].outline == outline for tail in tails):
            yield from (f"\tn{a} -> n{b} [style=invis minlen=0]\n" for a, b in pairwise(tails))
        else:
            yield f"\tn{head} [ordering=in]\n"

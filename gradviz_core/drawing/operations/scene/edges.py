"""The lines between boxes, and what is written beside them."""

from collections import Counter, defaultdict

from msgspec.structs import replace

from ....config.options import Options
from ....graph.model import Edge, Summary
from ...folding.derived import Stub
from ...folding.regions import Steps
from ...scene import value_labels
from ...scene.graph_index import GraphIndex
from ...scene.number_format import shapes_text
from ...scene.parts import Box, Label, SceneEdge
from ...scene.steps import entering, leaving
from ...scene.wording import CUTS
from ..folding.folded import Folded, FoldedEdge, FoldedNode
from .tensor_boxes import slots_text

_MOST_GRADIENTS = 3
_ALL = Steps(frozenset({0}), 1, parallel=False)  # what enters at a dot needs no word on its step


class SceneEdges:
    def __init__(self, folded: Folded, graph_index: GraphIndex, options: Options) -> None:
        self._folded, self._graph_index, self._options = folded, graph_index, options
        self.dots: list[Box] = []
        self.edges: list[SceneEdge] = []
        folded_nodes = folded.nodes
        # A tie is written in its boxes, since a line for it would run the length of the picture.
        flows = [
            folded_edge
            for folded_edge in folded.edges
            if folded_edge.kind != "saved" and not folded_edge.tied
        ]
        flows = _in_argument_order(flows)
        entering_at_dots = self._add_loops(
            [folded_edge for folded_edge in flows if folded_edge.loop is not None]
        )
        for folded_edge in flows:
            if folded_edge.loop is None and folded_edge not in entering_at_dots:
                self.edges.append(self._edge(folded_edge))
        saves: dict[tuple[int, int], list[Edge]] = defaultdict(list)
        for folded_edge in folded.edges:
            if (
                folded_edge.kind == "saved"
                and not folded_edge.tied
                and folded_nodes[folded_edge.tail].kind != "op"
            ):
                saves[folded_edge.tail, folded_edge.head] += folded_edge.members
        for (tensor, operation), edges in saves.items():
            # A result hangs below its operation, and an input above.
            is_only = len(graph_index.saves[edges[0].tail]) == 1
            below = any(edge.own for edge in edges) or (edges[0].slot.startswith("result") and is_only)
            saver = graph_index.graph.nodes[edges[0].head].name
            tooltip = f"saved by {saver} as {slots_text(edges)}" if edges[0].slot else ""
            self.edges.append(
                SceneEdge(*((operation, tensor) if below else (tensor, operation)), "saved", tooltip=tooltip)
            )

    def _add_loops(self, carried: list[FoldedEdge]) -> set[FoldedEdge]:
        """One dot and one arrow back for each carried value. Gives the edges that now enter at a dot."""
        by_value: dict[tuple[int | None, int], list[FoldedEdge]] = defaultdict(list)
        for folded_edge in carried:
            by_value[folded_edge.loop, folded_edge.tail].append(folded_edge)
        starts: dict[int, list[FoldedEdge]] = defaultdict(list)
        for folded_edge in self._folded.edges:
            is_first = folded_edge.enters and folded_edge.enters.numbers == {0}
            if is_first and folded_edge.kind == "flow" and folded_edge.loop is None and not folded_edge.tied:
                starts[folded_edge.tail].append(folded_edge)
        entering_at_dots: set[FoldedEdge] = set()
        for (outline, tail), folded_edges in by_value.items():
            dot = len(self._folded.nodes) + len(self.dots)
            self.dots.append(Box("module", (), outline=outline, role="dot"))
            heads = {folded_edge.head for folded_edge in folded_edges}
            facts = self._gradient(
                replace(
                    folded_edges[0],
                    members=tuple(edge for folded_edge in folded_edges for edge in folded_edge.members),
                    enters=None,
                )
            )
            if outline is not None and self._folded.outlines[outline].facts.fold == "dense":
                facts = [Label("to all later", "detail"), *facts]
            self.edges.append(SceneEdge(tail, dot, "loop", tuple(facts)))
            for folded_edge in folded_edges:
                words = self._entering(folded_edge)
                self.edges.append(
                    SceneEdge(
                        dot, folded_edge.head, folded_edge.kind, (Label(words, "detail"),) if words else ()
                    )
                )
            for source, found in starts.items():
                arriving = [
                    folded_edge
                    for folded_edge in found
                    if folded_edge.head in heads and folded_edge not in entering_at_dots
                ]
                if {folded_edge.head for folded_edge in arriving} == heads:
                    entering_at_dots.update(arriving)
                    edges = tuple(edge for folded_edge in arriving for edge in folded_edge.members)
                    self.edges.append(
                        replace(
                            self._edge(replace(arriving[0], members=edges, enters=_ALL)),
                            head=dot,
                            tail=source,
                        )
                    )
                    break
        return entering_at_dots

    def _edge(self, folded_edge: FoldedEdge) -> SceneEdge:
        gradient = self._gradient(folded_edge) if folded_edge.kind == "flow" else []
        lines = [Label(text, "detail") for text in self._words(folded_edge) if text]
        source = self._graph_index.graph.nodes[folded_edge.members[-1].tail]
        is_constant = source.kind == "input" and not isinstance(source, Stub)
        is_zero = any(line.style == "zero" for line in gradient)
        is_cut = all(edge.cut for edge in folded_edge.members)
        ends = folded_edge.tail, folded_edge.head
        return SceneEdge(
            *ends, folded_edge.kind, (*lines, *gradient), "", is_constant or is_cut, is_cut, is_zero
        )

    def _words(self, folded_edge: FoldedEdge) -> list[str]:
        tail, head = self._folded.nodes[folded_edge.tail], self._folded.nodes[folded_edge.head]
        if all(edge.cut for edge in folded_edge.members):
            cuts = dict.fromkeys(edge.cut for edge in folded_edge.members)
            # The reason stands where the gradient ends, and not again on the way into a frozen box.
            if "frozen" in head.marks:
                cuts = {} if "frozen" in tail.marks else {cut: None for cut in cuts if cut != "constant"}
            return [self._entering(folded_edge), *(CUTS[cut] for cut in cuts)]
        if folded_edge.kind == "detach":
            return ["detach"]
        words = [leaving(folded_edge.leaves), self._entering(folded_edge)]
        results = sorted({edge.output_nr for edge in folded_edge.members if edge.output_nr is not None})
        if len(results) > 3:
            words.append("a slice each" if folded_edge.enters else f"{len(results)} outputs")
        elif results and tail.is_plain:
            words.append(f"{'outputs' if len(results) > 1 else 'output'} {', '.join(map(str, results))}")
        # Next to a tensor's box, or its AccumulateGrad, the shape is already there to read.
        if self._graph_index.has_shapes and tail.kind == head.kind == "op" and tail.name != "AccumulateGrad":
            tensors = len({edge.tail for edge in folded_edge.members}) // len(tail.items[-1].steps)
            words.append(
                f"{tensors} tensors"
                if tensors > 1 and not folded_edge.leaves
                else self._shape(folded_edge, tail)
            )
        return words

    def _entering(self, folded_edge: FoldedEdge) -> str:
        tail, (item, *_) = self._folded.nodes[folded_edge.tail], self._folded.nodes[folded_edge.head].items
        if item.facts.count > 1:  # a closed series does not say where anything goes
            return ""
        if tail.kind == "input" and not folded_edge.enters:  # its box is in the repeat, beside its use
            heads = {edge.head for edge in folded_edge.members}
            steps = frozenset(number for number, step in enumerate(item.steps) if not heads.isdisjoint(step))
            return entering(Steps(steps, len(item.steps), parallel=False))
        return entering(folded_edge.enters)

    def _shape(self, folded_edge: FoldedEdge, tail: FoldedNode) -> str:
        """Unless the box that the edge leaves gives it, or a value or gradient is written out in full."""
        shapes = [edge.shape for edge in folded_edge.members if edge.shape is not None]
        faces = (self._graph_index.result_shapes(step[-1]) for step in tail.items[-1].steps)
        known = set() if self._folded.is_whole else {found[0] for found in faces if len(found) == 1}
        value = tail.values[0] if self._options.show_values and len(tail.values) == 1 else None
        written = value, folded_edge.grad if self._options.show_grads else None
        return (
            ""
            if known.issuperset(shapes) or any(item and item.whole for item in written)
            else shapes_text(shapes)
        )

    def _gradient(self, folded_edge: FoldedEdge) -> list[Label]:
        """A line for each tensor, which gives a range if it is there in many steps."""
        if not self._options.show_grads:
            return []
        nodes = self._graph_index.graph.nodes
        by_tail: dict[int, list[Edge]] = defaultdict(list)
        for edge in sorted(folded_edge.members, key=lambda edge: nodes[edge.head].order or 0):
            by_tail[edge.tail].append(edge)
        steps = (step for item in self._folded.nodes[folded_edge.tail].items for step in item.steps)
        place = {index: len(step) - at for step in steps for at, index in enumerate(step) if index in by_tail}
        is_closed = self._folded.nodes[folded_edge.tail].items[-1].facts.count > 1
        is_spread = bool(folded_edge.enters and len(folded_edge.enters.numbers) > 1)
        roles: dict[object, list[Summary]] = defaultdict(list)
        for tail, group in by_tail.items():
            # All the uses of a tensor add up to its total.
            total = nodes[tail].grad if len(group) == len(self._graph_index.out[tail]) > 1 else None
            where = (
                nodes[tail].name
                if is_closed and folded_edge.leaves and len(folded_edge.leaves.numbers) > 1
                else place[tail]
            )
            for number, gradient in enumerate([total] if total else [edge.grad for edge in group]):
                if gradient:
                    roles[where, 0 if is_spread else number].append(gradient)
        lines = [line for found in roles.values() for line in value_labels.gradient_labels(found, "∂", "‖∂‖")]
        return (
            lines
            if len(lines) <= _MOST_GRADIENTS
            else [*lines[:2], Label(f"and {len(lines) - 2} more", "grad")]
        )


def _in_argument_order(edges: list[FoldedEdge]) -> list[FoldedEdge]:
    """Autograd's own edges are in that order already. An input says where among them it belongs."""
    counts, ranks = Counter[int](), []
    for edge in edges:
        ranks.append(counts[edge.head] if edge.place is None else edge.place - 0.5)
        counts[edge.head] += edge.place is None
    firsts = {edge.head: number for number, edge in reversed(list(enumerate(edges)))}
    order = sorted(range(len(edges)), key=lambda number: (firsts[edges[number].head], ranks[number]))
    return [edges[number] for number in order]

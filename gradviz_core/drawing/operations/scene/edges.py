"""The edges between boxes, and what is written beside them."""

from collections import Counter, defaultdict
from collections.abc import Hashable

from msgspec.structs import replace

from ....config.options import Options
from ....graph.model import Edge
from ...facts.gradients import Gradients, are_zero, crossing_gradients
from ...facts.graph_index import GraphIndex
from ...folding.derived import Stub
from ...folding.regions import Steps
from ...scene.dims import shown_shapes
from ...scene.labels import Label
from ...scene.parts import Box, SceneEdge
from ...scene.steps import entering, leaving
from ...scene.value_labels import edge_gradient_labels
from ...scene.wording import CUTS
from ..folding.folded import Folded, FoldedEdge, FoldedNode
from .tensor_boxes import slots_text

_MOST_GRADIENTS = 3
_MOST_RESULTS = 3
_ALL = Steps(frozenset({0}), 1, parallel=False)  # what enters at a dot needs no word on its step


class SceneEdges:
    def __init__(self, folded: Folded, index: GraphIndex, options: Options) -> None:
        self._folded, self._index, self._options = folded, index, options
        self.dots: list[Box] = []
        self.edges: list[SceneEdge] = []
        # A tie is written in its boxes, since an edge for it would run the length of the picture.
        untied = [edge for edge in folded.edges if not edge.tied]
        flows = _in_argument_order([edge for edge in untied if edge.kind != "saved"])
        at_dots = self._add_loops([edge for edge in flows if edge.loop is not None])
        self.edges += (self._edge(edge) for edge in flows if edge.loop is None and edge not in at_dots)
        self._add_saves(
            [edge for edge in untied if edge.kind == "saved" and folded.nodes[edge.tail].kind != "op"]
        )

    def _add_saves(self, saving: list[FoldedEdge]) -> None:
        saves: dict[tuple[int, int], list[Edge]] = defaultdict(list)
        for edge in saving:
            saves[edge.tail, edge.head] += edge.members
        for (tensor, operation), edges in saves.items():
            first = edges[0]
            # A result hangs below its operation, and an input above.
            is_only_result = first.slot.startswith("result") and len(self._index.saves[first.tail]) == 1
            is_below = is_only_result or any(edge.own for edge in edges)
            saver = self._index.graph.nodes[first.head].name
            tooltip = f"saved by {saver} as {slots_text(edges)}" if first.slot else ""
            tail, head = (operation, tensor) if is_below else (tensor, operation)
            self.edges.append(SceneEdge(tail, head, "saved", tooltip=tooltip))

    def _add_loops(self, carried: list[FoldedEdge]) -> set[FoldedEdge]:
        """Add a dot and an arrow back for each carried value, and give the edges that now enter at a dot."""
        by_value: dict[tuple[int | None, int], list[FoldedEdge]] = defaultdict(list)
        for edge in carried:
            by_value[edge.loop, edge.tail].append(edge)
        starts: dict[int, list[FoldedEdge]] = defaultdict(list)  # by source: those into a first step
        for edge in self._folded.edges:
            is_first = edge.enters and edge.enters.numbers == {0}
            if is_first and edge.kind == "flow" and edge.loop is None and not edge.tied:
                starts[edge.tail].append(edge)
        at_dots: set[FoldedEdge] = set()
        for (outline, _), onward in by_value.items():
            dot, heads = self._add_dot(outline, onward), {edge.head for edge in onward}
            for source, edges in starts.items():
                arriving = [edge for edge in edges if edge.head in heads and edge not in at_dots]
                if {edge.head for edge in arriving} == heads:
                    at_dots.update(arriving)
                    self.edges.append(replace(self._edge(_merged(arriving, _ALL)), tail=source, head=dot))
                    break
        return at_dots

    def _add_dot(self, outline: int | None, onward: list[FoldedEdge]) -> int:
        """Add a dot with its arrow back and its edges on, and give its number."""
        dot = len(self._folded.nodes) + len(self.dots)
        self.dots.append(Box("module", (), outline=outline, role="dot"))
        labels = edge_gradient_labels(self._gradients(_merged(onward, None)), _MOST_GRADIENTS)
        if outline is not None and self._folded.outlines[outline].facts.fold == "dense":
            labels.insert(0, Label("to all later", "detail"))
        self.edges.append(SceneEdge(onward[0].tail, dot, "loop", tuple(labels)))
        for edge in onward:
            words = self._entering(edge)
            self.edges.append(
                SceneEdge(dot, edge.head, edge.kind, (Label(words, "detail"),) if words else ())
            )
        return dot

    def _edge(self, edge: FoldedEdge) -> SceneEdge:
        gradients = self._gradients(edge) if edge.kind == "flow" else []
        labels = [Label(text, "detail") for text in self._words(edge) if text]
        source = self._index.graph.nodes[edge.members[-1].tail]
        is_constant = source.kind == "input" and not isinstance(source, Stub)
        is_cut = all(member.cut for member in edge.members)
        return SceneEdge(
            edge.tail,
            edge.head,
            edge.kind,
            (*labels, *edge_gradient_labels(gradients, _MOST_GRADIENTS)),
            constant=is_constant or is_cut,
            cut=is_cut,
            dim=bool(gradients) and all(map(are_zero, gradients)),
        )

    def _words(self, edge: FoldedEdge) -> list[str]:
        tail, head = self._folded.nodes[edge.tail], self._folded.nodes[edge.head]
        if all(member.cut for member in edge.members):
            cuts = list(dict.fromkeys(member.cut for member in edge.members))
            # The reason stands where the gradient ends, and not again on the way into a frozen box.
            if "frozen" in head.marks:
                cuts = [] if "frozen" in tail.marks else [cut for cut in cuts if cut != "constant"]
            return [self._entering(edge), *(CUTS[cut] for cut in cuts)]
        if edge.kind == "detach":
            return [CUTS["detach"]]
        words = [leaving(edge.leaves), self._entering(edge)]
        results = sorted({member.output_nr for member in edge.members if member.output_nr is not None})
        if len(results) > _MOST_RESULTS:
            words.append("a slice each" if edge.enters else f"{len(results)} outputs")
        elif results and tail.is_plain:
            words.append(f"{'outputs' if len(results) > 1 else 'output'} {', '.join(map(str, results))}")
        # Next to a tensor's box, or its AccumulateGrad, the shape is already there to read.
        if self._index.has_shapes and tail.kind == head.kind == "op" and tail.name != "AccumulateGrad":
            tensors = len({member.tail for member in edge.members}) // len(tail.items[-1].steps)
            words.append(f"{tensors} tensors" if tensors > 1 and not edge.leaves else self._shape(edge, tail))
        return words

    def _entering(self, edge: FoldedEdge) -> str:
        tail, (item, *_) = self._folded.nodes[edge.tail], self._folded.nodes[edge.head].items
        if item.facts.count > 1:  # a closed series does not say where anything goes
            return ""
        if tail.kind == "input" and not edge.enters:  # its box is in the repeat, beside its use
            heads = {member.head for member in edge.members}
            steps = frozenset(number for number, step in enumerate(item.steps) if not heads.isdisjoint(step))
            return entering(Steps(steps, len(item.steps), parallel=False))
        return entering(edge.enters)

    def _shape(self, edge: FoldedEdge, tail: FoldedNode) -> str:
        """Give an edge's shape, unless its tail has it, or a value or gradient is written out."""
        shapes = [member.shape for member in edge.members if member.shape is not None]
        results = (self._index.result_shapes(step[-1]) for step in tail.items[-1].steps)
        known = set() if self._folded.is_whole else {own[0] for own in results if len(own) == 1}
        value = tail.values[0] if self._options.show_values and len(tail.values) == 1 else None
        written = value, edge.grad if self._options.show_grads else None
        if known.issuperset(shapes) or any(summary and summary.whole for summary in written):
            return ""
        return shown_shapes(shapes, self._options)

    def _gradients(self, edge: FoldedEdge) -> list[Gradients]:
        if not self._options.show_grads:
            return []
        nodes, box = self._index.graph.nodes, self._folded.nodes[edge.tail]
        # A tensor's like in each step is as far from the step's end. A closed repeat has only names to go by.
        places = {
            number: len(step) - at
            for item in box.items
            for step in item.steps
            for at, number in enumerate(step)
        }
        is_by_name = box.items[-1].facts.count > 1 and edge.leaves and len(edge.leaves.numbers) > 1
        by_tail: dict[tuple[int, Hashable], list[Edge]] = defaultdict(list)
        for member in sorted(edge.members, key=lambda member: nodes[member.head].order or 0):
            by_tail[member.tail, nodes[member.tail].name if is_by_name else places[member.tail]].append(
                member
            )
        return crossing_gradients(
            self._index, by_tail, is_spread=bool(edge.enters and len(edge.enters.numbers) > 1)
        )


def _merged(edges: list[FoldedEdge], enters: Steps | None) -> FoldedEdge:
    return replace(
        edges[0], members=tuple(member for edge in edges for member in edge.members), enters=enters
    )


def _in_argument_order(edges: list[FoldedEdge]) -> list[FoldedEdge]:
    """Give the edges with each input at its place. Autograd's own are in that order already."""
    counts, ranks = Counter[int](), list[float]()
    for edge in edges:
        if edge.place is None:
            ranks.append(counts[edge.head])
            counts[edge.head] += 1
        else:
            ranks.append(edge.place - 0.5)
    firsts = {edge.head: number for number, edge in reversed(list(enumerate(edges)))}
    order = sorted(range(len(edges)), key=lambda number: (firsts[edges[number].head], ranks[number]))
    return [edges[number] for number in order]

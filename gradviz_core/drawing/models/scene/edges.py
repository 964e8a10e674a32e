"""The lines between boxes, and their texts: a shape where it changes, and why a gradient ends."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from ....config.options import Options
from ....graph.model import Edge, Shape, Summary
from ...folding.spans import Input
from ...scene import value_labels
from ...scene.graph_index import GraphIndex
from ...scene.number_format import shapes_text
from ...scene.parts import Box, Label, SceneEdge, truncated
from ...scene.steps import entering, leaving
from ...scene.wording import CUTS
from ..folding.folded import FoldedModel, ModelBox, ModelEdge
from ..folding.loops import is_recurrence
from .headings import Headings

_TALLEST_STACK = 9
_MOST_GRADIENTS = 2


class ModelEdges:
    def __init__(
        self,
        folded: FoldedModel,
        boxes: Sequence[Box],
        headings: Headings,
        graph_index: GraphIndex,
        options: Options,
    ) -> None:
        self._folded, self._boxes, self._headings, self._graph_index = folded, boxes, headings, graph_index
        self._into: dict[int, list[ModelEdge]] = defaultdict(list)
        self._out = Counter(edge.tail for edge in folded.edges)
        for edge in folded.edges:
            self._into[edge.head].append(edge)
        self._crossing: dict[tuple[int, int], list[Edge]] = defaultdict(list)  # by the units that they join
        if options.show_grads:
            line, nodes = folded.units.sequence, graph_index.graph.nodes
            unit_of = {node: at for at, unit in enumerate(line) for node in unit.nodes}
            for one in graph_index.graph.edges:
                tail, head = unit_of.get(one.tail), unit_of.get(one.head)
                if one.kind != "flow" or tail is None or head is None:
                    continue
                if line[tail].kind != "op" or nodes[one.tail].name != "AccumulateGrad":  # a shared weight
                    self._crossing[tail, head].append(one)

    def edges(self) -> list[SceneEdge]:
        tensors: dict[object, int] = {}
        stacks: dict[int, list[int]] = {}  # by its last box
        found = []
        for edge in sorted(self._folded.edges, key=lambda edge: edge.head):
            carried, is_cut = self._carried(edge), all(map(self._folded.units.cut_of, edge.inputs))
            key = edge.tail, is_cut, edge.is_loop, carried if self._folded.boxes[edge.tail].region else None
            lines = [Label(text, "detail") for text in self._words(edge) if text] + self._gradient(edge)
            stack = stacks.get(edge.tail, [edge.tail])
            may_touch = not lines and len(stack) < _TALLEST_STACK and self._may_touch(edge, stack)
            shape = self._shape(edge, stack[0], len(carried)) if not may_touch else ""
            stacks |= {edge.head: [*stack, edge.head]} if may_touch else {}
            found.append(
                SceneEdge(
                    edge.tail,
                    edge.head,
                    "loop" if edge.is_loop else "flow",
                    (*([Label(shape, "detail")] if shape else []), *lines),
                    constant=is_cut,
                    cut=is_cut,
                    dim=any(line.style == "zero" for line in lines),
                    tensor=tensors.setdefault(key, len(tensors)),
                    may_touch=may_touch,
                    is_shape_only=not lines,
                )
            )
        return [
            replace(edge, labels=()) if edge.kind == "loop" and edge.is_shape_only else edge for edge in found
        ]

    def _carried(self, edge: ModelEdge) -> frozenset[tuple[int, int | None]]:
        """The tensors that leave the first instance of its tail."""
        tail, first = self._folded.boxes[edge.tail], min(one.source for one in edge.inputs)
        spans = (*tail.region.spans, *tail.region.extras) if tail.region else ()
        end = next((span.end for span in spans if span.start <= first < span.end), first + 1)
        return frozenset((one.source, one.result) for one in edge.inputs if one.source < end)

    def _may_touch(self, edge: ModelEdge, stack: list[int]) -> bool:
        """Layers in a plain line are stacked. A new stack begins where the shape changes most."""
        tail, head = self._boxes[edge.tail], self._boxes[edge.head]
        if self._out[edge.tail] > 1 or len(self._into[edge.head]) > 1 or edge.is_loop:
            return False
        if self._folded.boxes[edge.tail].outline != self._folded.boxes[edge.head].outline:
            return False
        looks = [set(box.variants) for box in (tail, head)]
        if any(not look & {"layer", "conv"} or look & {"sign", "stacked"} for look in looks):
            return False
        is_join = len(self._into[edge.tail]) > 1 and tail.kind == "op"
        if is_join or (any(one.cut for one in edge.inputs) and not all("frozen" in look for look in looks)):
            return False
        is_strided = head.heading and " /" in head.heading.setting and "conv" in head.variants
        is_next_layer = len(stack) > 6 and {"conv", "linear"} & set(head.variants)
        taken = edge.inputs[0]
        is_reshaped = (
            taken.shape != self._folded.units.sequence[taken.source].shape and len(taken.shape or ()) == 2
        )
        return not (
            is_strided or is_next_layer or (len(stack) > 1 and ("pool" in tail.variants or is_reshaped))
        )

    def _shapes(self, edge: ModelEdge) -> list[Shape]:
        """One for each tensor. Where the steps differ in size, only that of the step that is shown."""
        inputs = edge.inputs
        for series in self._folded.boxes[edge.head].series:
            if not series.shown.exact and series in self._folded.boxes[edge.tail].series:
                inputs = [
                    one for one in inputs if series.shown_step.start <= one.user < series.shown_step.end
                ]
        shapes = {(one.source, one.result): one.shape for one in reversed(inputs)}
        return [shape for shape in shapes.values() if shape is not None]

    def _shape(self, edge: ModelEdge, first: int, tensors: int) -> str:
        """``first`` is the top of the stack that the edge leaves."""
        tail, head = self._folded.boxes[edge.tail], self._folded.boxes[edge.head]
        shapes = self._shapes(edge)
        is_index = any(self._folded.units.sequence[one.maker].left_out == "index" for one in edge.inputs)
        if head.kind == "output" or tail.kind == "dot" or is_index:
            return ""
        if tensors > 1 and tail.region:
            return "" if edge.leaves else f"{tensors} tensors"
        is_join = self._boxes[first].kind == "op"
        known = {shape for one in self._into[first][: None if is_join else 1] for shape in self._shapes(one)}
        known |= {unit.shape for unit in tail.tensors if unit.shape is not None}
        is_readable = (
            len({len(shape) for shape in shapes}) == 1
            and sum(len(set(sizes)) > 1 for sizes in zip(*shapes, strict=True)) < 2
        )
        shape = shapes_text(shapes) if is_readable and not known.issuperset(shapes) else ""
        return " ".join(filter(None, [self._variable(edge.inputs[-1], edge.tail), shape]))

    def _variable(self, one: Input, tail: int) -> str:
        """What the author calls the result of a module, unless that is the module's own name."""
        region, heading = self._folded.boxes[tail].region, self._boxes[tail].heading
        if not region or not heading or not region.shown.start <= one.source < region.shown.end:
            return ""
        variable = (
            self._headings.variable(one.source) if one.maker < region.shown.end or not one.before else ""
        )
        is_said = variable in heading.name or variable == heading.title or ", " in variable
        return "" if is_said else truncated(variable, 20)

    def _words(self, edge: ModelEdge) -> list[str]:
        tail, head = self._folded.boxes[edge.tail], self._folded.boxes[edge.head]
        line, cuts = self._folded.units.sequence, {one.cut for one in edge.inputs}
        words = [leaving(edge.leaves) if not (edge.leaves and edge.leaves.parallel) else ""]
        entered = (steps for one, steps in edge.enters.items() if one in head.series and not steps.parallel)
        words.append(next(filter(None, map(entering, entered)), ""))
        if edge.is_loop and not is_recurrence(self._folded.units, head.series[-1].shown):
            words.append("to next step")  # whose weights are its own
        # The reason stands where the gradient ends. A hatched box or an input gives its own.
        if "" not in cuts and any(line[one.user].is_reached for one in edge.inputs):
            silent = ("constant", "frozen", "integer" if tail.kind == "input" else "")
            words += sorted(CUTS[cut] for cut in cuts if cut not in silent)
        return words

    def _gradient(self, edge: ModelEdge) -> list[Label]:
        """A line for each tensor, which gives a range if it is there in many steps."""
        tail, nodes = self._folded.boxes[edge.tail], self._graph_index.graph.nodes
        if tail.kind == "dot":  # the arrows into the dot say it
            return []
        by_tail: dict[tuple[int, object], list[Edge]] = defaultdict(list)
        for maker, user in sorted({(one.maker, one.user) for one in edge.inputs}):
            face = self._folded.units.sequence[maker].face
            for found in self._crossing.get((maker, user), ()):
                # The same tensor of each step is made at the same distance from the step's end.
                before = (nodes[face or found.tail].order or 0) - (nodes[found.tail].order or 0)
                by_tail[found.tail, (_end_of(tail, maker) - maker, before, found.output_nr)].append(found)
        is_spread = any(len(steps.numbers) > 1 for steps in edge.enters.values())
        roles: dict[object, list[Summary]] = defaultdict(list)
        for (node, role), group in by_tail.items():
            # All the uses of a tensor add up to its total.
            total = nodes[node].grad if len(group) == len(self._graph_index.out[node]) > 1 else None
            for number, gradient in enumerate([total] if total else [one.grad for one in group]):
                if gradient:
                    roles[role, 0 if is_spread else number].append(gradient)
        lines = [line for found in roles.values() for line in value_labels.gradient_labels(found, "∂", "‖∂‖")]
        return (
            lines
            if len(lines) <= _MOST_GRADIENTS
            else [lines[0], Label(f"and {len(lines) - 1} more", "grad")]
        )


def _end_of(box: ModelBox, position: int) -> int:
    """Of the step or instance that holds the unit at this position."""
    steps = box.region.steps if box.region else []
    at = bisect_right(steps, position, key=lambda step: step.start)
    return max(steps[at - 1].end if at else 0, position + 1)

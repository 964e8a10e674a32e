"""What the boxes of a picture hold, step by step."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ...graph.model import Call, Graph
from ...graph.op_names import names_of_operation
from ...graph.patterns import ThingNames
from ...graph.select import Selector
from ...graph.selection import Selection
from ..folding.derived import Stub, origins_of
from ..folding.regions import Region
from ..folding.spans import module_calls
from ..models.folding.folded import FoldedModel, ModelBox
from ..models.folding.selected import own_nodes as own_nodes_of_unit
from ..models.folding.units import Unit
from ..operations.folding.choice import own_nodes as own_nodes_of_box
from ..operations.folding.folded import Folded, FoldedNode
from ..scene.parts import Scene


@dataclass(slots=True)
class Contents:
    """What one box holds, in one step of the repeats around it."""

    box: int
    calls: set[int | None] = field(default_factory=set)  # the innermost module call of each operation
    tensors: set[str] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)
    operations: set[ThingNames] = field(default_factory=set)
    own: Sequence[int] = ()  # the module calls that the box stands for
    step: str = ""
    number: int = 0  # of that step, among the box's own
    is_drawn: bool = True  # the box's inner picture shows this step
    opens: bool = True
    is_left_out: bool = False

    def add(
        self, graph: Graph, selector: Selector | None, nodes: Iterable[int], more: Selection | None = None
    ) -> None:
        """Add the names that select these nodes, or ``more`` of the stored graph."""
        if not selector:
            self._add_own_names(graph, nodes)
            return
        origins = list(map(origins_of(graph).__getitem__, nodes))
        stored = [origin for origin in origins if isinstance(origin, int)]
        if len(stored) < len(origins):
            added = [origin for origin in origins if isinstance(origin, Selection)]
            more = Selection.union([*added, more or Selection()])
        for kind, names, _ in selector.things_at(stored, more):
            if kind == "operation":
                self.operations.add(names)
            elif kind == "variable":
                self.variables.add(names.paths[0])
            else:
                self.tensors.add(names.paths[0])

    def _add_own_names(self, graph: Graph, nodes: Iterable[int]) -> None:
        """Add the names in a layer's inner picture.

        They count only where the layer's own box has them too.
        """
        for node in map(graph.nodes.__getitem__, nodes):
            if node.kind == "op":
                self.operations.add(ThingNames(words=names_of_operation(node.name)))
            elif node.name and not isinstance(node, Stub):
                self.tensors.update(node.name.split(", "))


def calls_around(calls: Sequence[Call], innermost: Iterable[int | None]) -> tuple[list[int], set[int]]:
    """Give the calls that hold all of these, the outermost first, and then those that hold only some."""
    counts: dict[int, int] = {}
    total = 0
    for call in innermost:
        total += 1
        while call is not None:
            counts[call], call = counts.get(call, 0) + 1, calls[call].caller
    shared = sorted(call for call, count in counts.items() if count == total)
    return shared, counts.keys() - shared


def of_operations(folded: Folded, scene: Scene, selector: Selector | None) -> Iterator[Contents]:
    graph = folded.full
    for number, box in enumerate(scene.boxes):
        if box.node is None:
            continue
        steps = [[box.node]] if scene.is_unfolded else _steps(folded, folded.nodes[box.node])
        for count, members in enumerate(steps, 1):
            inside = [graph.nodes[index] for index in members]
            calls = {node.call for node in inside if node.kind == "op" and node.name != "AccumulateGrad"}
            step = f"{count} of {len(steps)}" if len(steps) > 1 else ""
            contents = Contents(number, calls, step=step, number=count - 1, is_drawn=count == len(steps))
            contents.add(graph, selector, members)
            yield contents


def _steps(folded: Folded, box: FoldedNode) -> list[list[int]]:
    own = set(own_nodes_of_box(folded, box))
    columns = zip(*(item.steps for item in box.items), strict=False)
    return [[index for step in column for index in step if index in own] for column in columns]


class ModelContents:
    def __init__(self, folded: FoldedModel, scene: Scene, selector: Selector | None) -> None:
        self._folded, self._units, self._scene, self._selector = folded, folded.units, scene, selector

    def __iter__(self) -> Iterator[Contents]:
        homes: dict[int, int] = {}  # the box of each position
        for number, box in enumerate(self._scene.boxes):
            if box.node is None:
                continue
            folded_box = self._folded.boxes[box.node]
            if folded_box.tensors:
                yield self._filled(Contents(number), folded_box.tensors)
            if folded_box.region:
                yield from self._of_region(folded_box, folded_box.region, number)
                for span in folded_box.region.all_spans:
                    homes |= dict.fromkeys(range(span.start, span.end), number)
        root, latest = self._folded.root.shown, next(iter(homes.values()), 0)
        for position in range(root.start, root.end):
            latest, unit = homes.get(position, latest), self._units.sequence[position]
            if position not in homes and unit.kind == "op" and unit.left_out not in ("", "hidden"):
                yield self._filled(Contents(latest, opens=False, is_left_out=True), [unit])

    def _of_region(self, box: ModelBox, region: Region, number: int) -> Iterator[Contents]:
        repeats = [_numbered(series) for series in (*box.series, region) if series.is_series][::-1]
        for at, span in enumerate(region.steps):
            step = ", in step ".join(words[bisect_right(starts, span.start) - 1] for starts, words in repeats)
            contents = Contents(
                number, own=module_calls([span]), step=step, number=at, is_drawn=span is region.shown_step
            )
            yield self._filled(contents, [unit for unit in self._units.within(span) if unit.kind == "op"])
        for span in region.extras:
            contents = Contents(number, opens=False, is_left_out=True)
            yield self._filled(contents, [unit for unit in self._units.within(span) if unit.kind == "op"])

    def _filled(self, contents: Contents, inside: Iterable[Unit]) -> Contents:
        units, nodes, forward_calls, tensors = self._units, list[int](), set[int](), set[int]()
        weights = {number for call in contents.own for number in units.calls[call].parameters}
        for unit in inside:
            if unit.left_out == "hidden":
                continue
            if unit.kind == "op":
                contents.calls.add(unit.call)
            if unit.forward_call is not None:
                forward_calls.add(unit.forward_call)
            nodes += own_nodes_of_unit(units, unit)
            tensors.update(unit.tensors)
            weights.update(unit.weights)
        more = Selection(forward_calls=forward_calls, tensors=tensors, parameters=weights)
        contents.add(units.graph, self._selector, nodes, more)
        return contents


def _numbered(series: Region) -> tuple[list[int], list[str]]:
    """Give where each step starts, and its number in words."""
    words = [f"{at + 1} of {len(span.children)}" for span in series.spans for at in range(len(span.children))]
    return [step.start for step in series.steps], words

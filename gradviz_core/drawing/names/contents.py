"""What the boxes of a picture hold, step by step."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ...graph.model import Call, Node
from ...graph.patterns import names_of, tails
from ..folding.regions import Region
from ..folding.spans import Span
from ..folding.stubs import Stub
from ..models.folding.folded import FoldedModel, ModelBox
from ..models.folding.units import ModelUnits
from ..models.scene.boxes import module_calls
from ..operations.folding.folded import Folded
from ..scene.parts import Scene


@dataclass(slots=True)
class Contents:
    """Of one box, in one step of the repeats around it."""

    box: int
    calls: set[int | None] = field(default_factory=set)  # the innermost one of each operation
    tensors: set[str] = field(default_factory=set)
    operations: set[tuple[str, ...]] = field(default_factory=set)  # the names of each, and each variable
    own: Sequence[int] = ()  # the module calls that the box stands for
    step: str = ""
    is_drawn: bool = True  # the box's inner picture shows this step
    opens: bool = True
    is_left_out: bool = False

    def add(self, nodes: Iterable[Node]) -> "Contents":
        for node in nodes:
            if node.kind == "op":
                self.operations.add(_operation_names(node.name))
                self.operations.update((name,) for name in node.variables if name)
            elif node.name and not isinstance(node, Stub):
                self.tensors.update(node.name.split(", "))
        return self


@lru_cache(maxsize=1024)
def _operation_names(name: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names_of(Node("op", name))))


def around(calls: Sequence[Call], innermost: Iterable[int | None]) -> tuple[list[int], set[int]]:
    """The calls that hold all of these, the outermost first. Then those that hold only some."""
    counts: dict[int, int] = {}
    total = 0
    for call in innermost:
        total += 1
        while call is not None:
            counts[call], call = counts.get(call, 0) + 1, calls[call].caller
    shared = sorted(call for call, count in counts.items() if count == total)
    return shared, counts.keys() - shared


def of_operations(folded: Folded, scene: Scene) -> Iterator[Contents]:
    nodes = folded.full.nodes
    for number, box in enumerate(scene.boxes):
        if box.node is None:
            continue
        steps = [[box.node]] if scene.is_unfolded else _steps(folded, box.node)
        for at, members in enumerate(steps, 1):
            inside = [nodes[index] for index in members]
            calls = {node.call for node in inside if node.kind == "op" and node.name != "AccumulateGrad"}
            step = f"{at} of {len(steps)}" if len(steps) > 1 else ""
            yield Contents(number, calls, step=step, is_drawn=at == len(steps)).add(inside)


def _steps(folded: Folded, node: int) -> list[list[int]]:
    columns = zip(*(item.steps for item in folded.nodes[node].items), strict=False)
    return [[index for step in column for index in step] for column in columns]


def of_model(folded: FoldedModel, scene: Scene) -> Iterator[Contents]:
    units, root = folded.units, folded.root.shown
    homes: dict[int, int] = {}  # by position
    for number, box in enumerate(scene.boxes):
        if box.node is None:
            continue
        one = folded.boxes[box.node]
        if one.tensors:
            nodes = (units.graph.nodes[index] for unit in one.tensors for index in unit.nodes)
            names = {name for unit in one.tensors for name in unit.name.split(", ") if name}
            is_stub = all(
                u.face is not None and isinstance(units.graph.nodes[u.face], Stub) for u in one.tensors
            )
            yield Contents(number, tensors=set() if is_stub else names).add(nodes)
        if one.region:
            yield from _of_region(units, one, one.region, number)
            for span in (*one.region.spans, *one.region.extras):
                homes |= dict.fromkeys(range(span.start, span.end), number)
    latest = next(iter(homes.values()), 0)
    for position in range(root.start, root.end):
        latest = homes.get(position, latest)
        if position not in homes and units.sequence[position].left_out not in ("", "hidden"):
            left_out = Contents(latest, opens=False, is_left_out=True)
            yield _filled(left_out, units, Span("unit", position, position + 1))


def _of_region(units: ModelUnits, box: ModelBox, region: Region, number: int) -> Iterator[Contents]:
    repeats = [_numbered(one) for one in (*box.series, region) if one.is_series][::-1]
    for span in region.steps:
        step = ", in step ".join(words[bisect_right(starts, span.start) - 1] for starts, words in repeats)
        contents = Contents(number, own=module_calls([span]), step=step, is_drawn=span is region.shown_step)
        yield _filled(contents, units, span)
    for span in region.extras:
        yield _filled(Contents(number, opens=False, is_left_out=True), units, span)


def _numbered(series: Region) -> tuple[list[int], list[str]]:
    """Where each step starts, and its number in words."""
    words = [f"{at + 1} of {len(one.children)}" for one in series.spans for at in range(len(one.children))]
    return [step.start for step in series.steps], words


def _filled(contents: Contents, units: ModelUnits, span: Span) -> Contents:
    weights = {one for call in contents.own for one in units.calls[call].parameters}
    for unit in units.within(span):
        if unit.kind == "op":
            contents.calls.add(unit.call)
            contents.operations.add(tuple(tails(unit.name)))
            contents.add(map(units.graph.nodes.__getitem__, unit.nodes))
            weights.update(unit.weights)
            if unit.call is not None and (call := units.calls[unit.call]).name:  # a tied weight's other path
                owned = (units.weights[one].name for one in unit.weights if one in call.parameters)
                tied = (name for name in owned if name and not name.startswith(f"{call.name}."))
                contents.tensors.update(f"{call.name}.{name.rpartition('.')[2]}" for name in tied)
    contents.tensors.update(name for one in weights for name in units.weights[one].name.split(", ") if name)
    return contents

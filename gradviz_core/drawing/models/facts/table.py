"""The facts of the table of layers: a row for each box, then rows for what no one box has.

A box in an open repeat counts for all the steps, so the rows add up to the total.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence, Set
from typing import Literal, NamedTuple

from msgspec import Struct

from ....graph.model import Flops, Shape
from ...facts.graph_index import GraphIndex
from ...flops.counting import FlopsTotal
from ...flops.sums import added, without
from ...folding.naming import listed_names, relative_name, shared_start
from ...folding.regions import Region
from ...folding.spans import Span, only_part
from ...folding.the_model import model_call
from ..folding.flops import SpanFlops
from ..folding.folded import FoldedModel
from ..folding.from_forward import is_complete
from .boxes import BoxFacts, RegionBoxes, outermost_calls
from .parameters import ParameterCount, Parameters
from .totals import share_of


class Amounts(NamedTuple):
    parameters: ParameterCount
    flops: Flops = Flops()
    kept_bytes: int = 0


class LayerRow(Struct, frozen=True, kw_only=True):
    facts: BoxFacts
    boxes: tuple[int, ...]  # none for a part that only some steps of a repeat have
    modules: Sequence[str]  # the paths of those that it is or holds
    around: Sequence[str]  # for want of those, the paths of the modules that it ran in
    instances: int
    shapes: Sequence[Shape]
    amounts: Amounts
    has_shared_weights: bool


class WeightRow(Struct, frozen=True, kw_only=True):
    """Weights with a box of their own, or in several rows, or unused. Or else all that has no box."""

    kind: Literal["leaf", "shared", "unused", "other"]
    amounts: Amounts
    names: Sequence[str] = ()
    has_more: bool = False
    shape: Shape | None = None
    boxes: tuple[int, ...] = ()
    users: Sequence[LayerRow] = ()


class TableFacts(NamedTuple):
    rows: list[LayerRow | WeightRow]
    total: Amounts


class _Layer(NamedTuple):
    region: Region
    facts: BoxFacts
    boxes: tuple[int, ...]


class TableRows:
    def __init__(
        self,
        folded: FoldedModel,
        region_boxes: RegionBoxes,
        parameters: Parameters,
        flops: SpanFlops,
        memory: GraphIndex | None,
    ) -> None:
        """Prepare the rows. With an index for ``memory``, they say what is kept for backward."""
        self._folded, self._units, self._region_boxes = folded, folded.units, region_boxes
        self._parameters, self._flops, self._memory = parameters, flops, memory
        model = model_call(self._units.calls)
        self._bases = set() if model is None else {model}
        self._prefix = "" if model is None else f"{self._units.calls[model].name}."

    def facts(self, boxes: Sequence[BoxFacts | None], counted: Set[int], all_flops: FlopsTotal) -> TableFacts:
        """Give the table of these boxes, whose total has the ``counted`` parameters."""
        flops, idle = all_flops.flops, all_flops.idle
        units, layers = self._units, list(self._layers(boxes))
        used = {tensor.parameter for tensor in units.forward.tensors}
        unused = {number for number in counted if number not in used} if is_complete(units.graph) else set()
        leaves = {number: box for number, box in self._leaves() if number in counted}
        held = self._held(layers, counted - unused, leaves.keys())
        holders: dict[int, list[int]] = defaultdict(list)
        for place, numbers in enumerate(held):
            for number in sorted(numbers):
                holders[number].append(place)
        shared = {number for number, places in holders.items() if len(places) > 1 or number in leaves}

        layer_rows = [
            self._layer_row(layer, numbers - shared, has_shared_weights=not shared.isdisjoint(numbers))
            for layer, numbers in zip(layers, held, strict=True)
        ]
        rows: list[LayerRow | WeightRow] = [
            self._weight_row("leaf", [number], (box,))
            for number, box in leaves.items()
            if number not in shared
        ]
        rows += layer_rows
        groups: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for number in sorted(shared):
            groups[tuple(holders[number])].append(number)
        for places, group in groups.items():
            users = [layer_rows[place] for place in places]
            lit = [box for user in users for box in user.boxes]
            lit += (leaves[number] for number in group if number in leaves)
            rows.append(self._weight_row("shared", group, tuple(lit), users))
        if unused or idle != Flops():
            rows.append(self._unused_row(unused, counted, idle))

        total = Amounts(self._parameters.count(counted), flops, self._kept_in_all())
        rest = Amounts(
            self._parameters.count(counted - holders.keys() - leaves.keys() - unused),
            without(flops, added(row.amounts.flops for row in rows)),
            total.kept_bytes - sum(row.amounts.kept_bytes for row in rows),
        )
        if rest != Amounts(ParameterCount()):
            rows.append(WeightRow(kind="other", amounts=rest))
        return TableFacts(rows, total)

    def _layers(self, boxes: Sequence[BoxFacts | None]) -> Iterator[_Layer]:
        for number, (box, facts) in enumerate(zip(self._folded.boxes, boxes, strict=True)):
            if not box.region or not facts:
                continue
            if not facts.sign:
                yield _Layer(box.region, facts, (number,))
            # What the step on show lacks has no box, and is no part of the layer that it follows.
            alike: dict[Hashable, list[Span]] = defaultdict(list)
            for span in sorted(box.region.extras, key=lambda span: span.start):
                alike[span.kind, span.rough].append(span)
            for spans in alike.values():
                region = Region(spans, spans[-1])
                yield _Layer(region, self._region_boxes.facts(region, (), is_shared_above=True), ())

    def _held(self, layers: Sequence[_Layer], used: Set[int], boxed: Set[int]) -> list[set[int]]:
        """Give each layer's parameters. One whose owner has no box goes with the layers that take it."""
        held = [self._parameters.of_all(layer.region) & used for layer in layers]
        if homeless := set(used).difference(boxed, *held):
            for layer, numbers in zip(layers, held, strict=True):
                for span in layer.region.spans:
                    numbers.update(homeless & self._units.weights_used(span))
        return held

    def _leaves(self) -> Iterator[tuple[int, int]]:
        """Give each parameter that has a box of its own, with that box."""
        tensors, nodes = self._units.forward.tensors, self._units.graph.nodes
        for number, box in enumerate(self._folded.boxes):
            for unit in box.tensors if box.kind == "leaf" else ():
                own = [tensors[index].parameter for index in unit.tensors]
                if unit.face is not None:
                    own.append(nodes[unit.face].parameter)
                yield from ((parameter, number) for parameter in own if parameter is not None)

    def _layer_row(self, layer: _Layer, parameters: Set[int], *, has_shared_weights: bool) -> LayerRow:
        units, spans = self._units, layer.region.spans
        calls = [call for span in spans for call in outermost_calls(span)]
        around = [] if calls else [units.sequence[_last_unit(span)].call for span in spans]
        shapes = (self._output_shape(span) for span in spans)
        return LayerRow(
            facts=layer.facts,
            boxes=layer.boxes,
            modules=self._paths(calls),
            around=self._paths([call for call in around if call is not None and call not in self._bases]),
            instances=len(spans),
            shapes=[shape for shape in shapes if shape is not None],
            amounts=Amounts(
                self._parameters.count(parameters),
                added(map(self._flops.of, spans)),
                sum(map(self._kept_bytes, spans)),
            ),
            has_shared_weights=has_shared_weights,
        )

    def _paths(self, calls: Sequence[int]) -> list[str]:
        names = (relative_name(self._units.calls, call, self._bases) for call in calls)
        return listed_names(filter(None, names))

    def _output_shape(self, span: Span) -> Shape | None:
        last = only_part(span.children[-1]) if span.is_series else span
        return self._region_boxes.shape(last, self._units.sequence[_last_unit(last)])

    def _weight_row(
        self,
        kind: Literal["leaf", "shared"],
        numbers: Sequence[int],
        boxes: tuple[int, ...],
        users: Sequence[LayerRow] = (),
    ) -> WeightRow:
        weights = [self._units.weights[number] for number in numbers]
        paths = [weight.name.removeprefix(self._prefix) for weight in weights]
        owner = ".".join(shared_start([path.split(".") for path in paths]))
        return WeightRow(
            kind=kind,
            amounts=Amounts(self._parameters.count(numbers)),
            names=[owner] if owner else listed_names(filter(None, paths)),
            shape=weights[0].shape if len(weights) == 1 else None,
            boxes=boxes,
            users=users,
        )

    def _unused_row(self, unused: Set[int], counted: Set[int], idle: Flops) -> WeightRow:
        share = share_of(self._units, "unused", sorted(unused), counted)
        amounts = Amounts(self._parameters.count(unused), idle)
        return WeightRow(kind="unused", amounts=amounts, names=share.modules, has_more=share.has_more)

    def _kept_bytes(self, span: Span) -> int:
        return self._memory.kept_bytes(self._units.nodes_of(span)) if self._memory else 0

    def _kept_in_all(self) -> int:
        root = self._folded.root.shown
        if self._memory and root.kind == "whole":
            return self._memory.kept_bytes(range(len(self._units.graph.nodes)))
        return self._kept_bytes(root)


def _last_unit(span: Span) -> int:
    """Give the position of the last unit in a span that is not left out."""
    while span.children:
        span = span.children[-1]
    return span.start

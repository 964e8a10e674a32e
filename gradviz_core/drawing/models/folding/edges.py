"""The edges between boxes, and the boxes of the tensors that go in and come out.

What passes between two boxes is one edge, which notes the steps of a repeat at which it enters and
leaves. Inside an open repeat, only what the shown step does gets an edge.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from ...folding.layer_kinds import kind_of_operation
from ...folding.naming import without_numbers
from ...folding.regions import Region, Steps
from ...folding.spans import Input, Span
from .folded import FoldedModel, ModelBox, ModelEdge
from .loops import join_steps
from .units import Unit

_LEAST_MERGED, _MOST_PARTS = 3, 4
_MOST_INPUTS = 4  # that fit side by side


class _Step(NamedTuple):
    series: Region
    instance: Span
    number: int
    is_usual: bool


class _Bundle(Struct, eq=False):
    inputs: list[Input] = []
    is_shown: bool = False
    enters: list[_Step] = []
    leaves: list[_Step] = []


class _Carry(NamedTuple):
    """The way from a step of a repeat to a later one."""

    series: Region
    skips_a_step: bool


_ByTensor = dict[tuple[int, int | None], _Bundle]


def _is_shown(tensors: _ByTensor) -> bool:
    return any(bundle.is_shown for bundle in tensors.values())


def _joined(bundles: list[_Bundle]) -> _Bundle:
    if len(bundles) == 1:
        return bundles[0]
    joined = _Bundle()
    for bundle in bundles:
        joined.inputs += bundle.inputs
        joined.enters += bundle.enters
        joined.leaves += bundle.leaves
    return joined


def add_edges(folded: FoldedModel) -> None:
    _Edges(folded).add()


class _Edges:
    def __init__(self, folded: FoldedModel) -> None:
        self._folded, self._sequence = folded, folded.units.sequence
        homes = sorted(
            (span.start, number)
            for number, box in enumerate(folded.boxes)
            if box.region
            for span in box.region.all_spans
        )
        self._starts, self._box_at = [start for start, _ in homes], [number for _, number in homes]
        self._steps, self._end = cache(self._find_steps), cache(self._find_end)
        self._has_usual_pair = cache(self._find_usual_pair)
        # An end is the number of a box, or a tensor that has none yet.
        self._bundles: dict[tuple[int | Unit, int | Unit, _Carry | None], _ByTensor] = defaultdict(dict)

    def add(self) -> None:
        folded, root = self._folded, self._folded.root.shown
        for number, box in enumerate(folded.boxes):
            assert box.region
            for span in (*box.region.steps, *box.region.extras):
                place = self._place(box, span.start)
                for taken in span.inputs:
                    # A reshape in the midst of loose operations is no part of their box.
                    self._join(
                        taken if span.kind == "statement" else taken.entering(span.start), number, place
                    )
        if root.kind == "whole":
            self._add_outputs()
        else:
            self._add_exits(root)
        for (tail, head, carried), tensors in self._between_boxes(self._tensor_boxes()).items():
            bundles = [_joined(tensors)] if carried else self._kept_apart(tensors, tail, head)
            for bundle in bundles:
                edge = ModelEdge(tail, head, bundle.inputs, between=[(tail, head)])
                if bundle.enters:
                    edge.enters = _steps([*bundle.enters, *self._steps_without(head, bundle.enters)])
                if bundle.leaves:
                    edge.leaves = next(iter(_steps(bundle.leaves).values()), None)
                if carried:
                    edge.carried, edge.skips_a_step = carried
                edge.is_part = len(bundles) > 1
                folded.edges.append(edge)
        join_steps(folded)

    def _steps_without(self, box: int, entered: list[_Step]) -> list[_Step]:
        """Give the trimmed steps in which a box does not show, if an edge enters it in all the others."""
        region, missing = self._folded.boxes[box].region, list[_Step]()
        for series in {step.series for step in entered}.intersection(self._folded.boxes[box].series):
            rest = list(set(self._steps(series)[1]).difference(entered))
            spans = [step.instance.children[step.number] for step in rest]
            if region and all(span.is_trimmed for span in spans):
                shows = (span.start <= start < span.end for span in spans for start in region.starts)
                missing += () if any(shows) else rest
        return missing

    def _add_outputs(self) -> None:
        for position, unit in enumerate(self._sequence):
            if unit.kind != "op" and not unit.left_out:
                for taken in unit.inputs:
                    self._join(taken, self._end(position, None)[0], ())

    def _between_boxes(
        self, boxes: Mapping[Unit, int]
    ) -> dict[tuple[int, int, _Carry | None], list[_Bundle]]:
        """Give a bundle for each tensor, between the boxes that are joined in the step that is shown."""
        joined: dict[tuple[int, int, _Carry | None], list[_Bundle]] = defaultdict(list)
        for (tail, head, carried), tensors in self._bundles.items():
            if _is_shown(tensors):
                tail_box, head_box = (end if isinstance(end, int) else boxes[end] for end in (tail, head))
                joined[tail_box, head_box, carried] += tensors.values()
        return joined

    def _kept_apart(self, tensors: list[_Bundle], tail: int, head: int) -> list[_Bundle]:
        """Give a bundle for each edge between two boxes.

        The parts of a tuple that has been unpacked get one each. So does what only begins an open repeat.
        """
        region, series = self._folded.boxes[tail].region, self._folded.boxes[head].series
        units = self._folded.units
        if len(tensors) == 1 or not region or (units.is_formulas and region.kind != "module"):
            return [_joined(tensors)]
        by_name: dict[str, list[_Bundle]] = defaultdict(list)
        by_start: dict[bool, list[_Bundle]] = defaultdict(list)
        for bundle in (bundle for bundle in tensors if bundle.is_shown):
            taken = bundle.inputs[0]
            by_name[self._name_of(taken, head)].append(bundle)
            steps = [step for step in bundle.enters if step.series in series and step.series.kind == "repeat"]
            by_start[bool(steps) and all(step.number == 0 for step in steps)].append(bundle)
        # Names that differ from step to step are those of one tensor.
        is_tuple = "" not in by_name and len({len(bundles) for bundles in by_name.values()}) == 1
        is_several = sum(map(len, by_name.values())) > len(region.steps) or len(region.spans) == 1
        if is_tuple and is_several and 1 < len(by_name) <= _MOST_PARTS:
            return list(map(_joined, by_name.values()))
        if len(by_start) > 1 and not region.is_series:
            return list(map(_joined, by_start.values()))
        return [_joined(tensors)]

    def _name_of(self, taken: Input, head: int) -> str:
        """Give what sets a tensor apart on its way: its variable, or its place in an attention."""
        region, user = self._folded.boxes[head].region, self._sequence[taken.user]
        if region and kind_of_operation(user.name) == "attention" and region.shown.size == 1:
            return str([given.result for given in user.inputs].index(taken.result))
        if region and region.shown.is_library:
            span = region.spans[bisect_right(region.starts, taken.user) - 1]
            results = [given.result for given in span.inputs]
            if taken.result in results and any(
                unit.name == "softmax" for unit in self._folded.units.within(span)
            ):
                return str(results.index(taken.result))
        return self._sequence[taken.source].parts.get(taken.result, "")

    def _find_steps(self, series: Region) -> tuple[list[int], list[_Step]]:
        usual = series.shown_step.variant
        steps = [
            _Step(
                series, instance, number, step.variant == usual and instance.variant == series.shown.variant
            )
            for instance in series.spans
            for number, step in enumerate(instance.children)
        ]
        return [step.start for step in series.steps], steps

    def _find_usual_pair(self, series: Region) -> bool:
        """Say whether a usual step ever follows another, to show how they are joined."""
        steps = self._steps(series)[1]
        return any(a.is_usual and b.is_usual and a.instance is b.instance for a, b in pairwise(steps))

    def _place(self, box: ModelBox, position: int) -> tuple[_Step, ...]:
        """Give the step of each series around a unit, the outermost first."""
        place, around = [], box.series
        if box.region and box.region.is_series:
            around = (*around, box.region)
        for series in around:
            starts, steps = self._steps(series)
            step = steps[bisect_right(starts, position) - 1]
            if step.instance.start <= position < step.instance.end:
                place.append(step)
        return tuple(place)

    def _find_end(self, position: int, tensor: int | None) -> tuple[int | Unit, tuple[_Step, ...]]:
        unit = self._sequence[position]
        if position < self._folded.root.shown.start:
            return Unit("input", ""), ()
        if unit.kind != "op":
            return unit, ()
        number = self._box_at[bisect_right(self._starts, position) - 1]
        return number, self._place(self._folded.boxes[number], position)

    def _join(self, taken: Input, head: int | Unit, end: tuple[_Step, ...]) -> None:
        """Add an input to the bundle between its source and ``head``, which is in the steps ``end``."""
        root = self._folded.root.shown
        if taken.source < root.start:
            outer = taken.entering(root.start)
            tail, start = self._end(outer.maker, outer.tensor)
            assert isinstance(tail, Unit)
            tail.inputs, tail.shape = [outer], outer.shape
        else:
            tail, start = self._end(taken.source, None)
        shared, depth, is_shown, carried = 0, min(len(start), len(end)), True, None
        while shared < depth and start[shared] == end[shared]:
            is_shown &= end[shared].is_usual
            shared += 1
        if shared < depth and start[shared].instance is end[shared].instance:
            series = end[shared].series
            box = self._folded.boxes[head] if isinstance(head, int) else None
            if series.kind != "repeat" or not box or series not in box.series:
                return
            carried = _Carry(series, skips_a_step=end[shared].number - start[shared].number > 1)
            is_shown &= end[shared].is_usual and (start[shared].is_usual or not self._has_usual_pair(series))
            shared += 1
        if tail != head or carried:
            bundle = self._bundles[tail, head, carried].setdefault((taken.source, taken.result), _Bundle())
            bundle.inputs.append(taken)
            if is_shown:
                bundle.is_shown = True
                bundle.enters += end[shared:]
                bundle.leaves += start[shared : shared + 1]

    def _add_exits(self, root: Span) -> None:
        """Add stubs for what leaves a part of the graph."""
        stubs: dict[tuple[int, int | None], Unit] = {}
        for taken in self._folded.units.shown_inputs:
            if root.start <= taken.source < root.end <= taken.user:
                inner = taken.entering(root.end)
                stub = stubs.setdefault(
                    (inner.maker, inner.tensor), Unit("output", "", inner.shape, inputs=[taken])
                )
                self._join(inner, stub, ())

    def _tensor_boxes(self) -> dict[Unit, int]:
        """Add the boxes of tensors, and give each tensor's.

        Like ones at like places share one, as a cache's do.
        """
        folded, neighbours = self._folded, defaultdict[Unit, set[object]](set)
        for (tail, head, _), bundles in self._bundles.items():
            for end, other in ((tail, head), (head, tail)):
                if isinstance(end, Unit) and _is_shown(bundles):
                    neighbours[end].add(other)
        if folded.root.kind == "whole":
            for unit in self._sequence:
                if unit.kind in ("leaf", "output") and not unit.left_out and unit.face is not None:
                    neighbours.setdefault(unit, set())
        alike: dict[object, list[Unit]] = defaultdict(list)
        for unit, others in neighbours.items():
            alike[unit.kind, without_numbers(unit.name), frozenset(others)].append(unit)
        groups: list[list[Unit]] = []
        for tensors in alike.values():
            is_merged = (
                len(tensors) >= _LEAST_MERGED or len({(unit.name, unit.shape) for unit in tensors}) == 1
            )
            groups += [tensors] if is_merged else [[unit] for unit in tensors]
        if sum(group[0].kind == "input" for group in groups) > _MOST_INPUTS:
            groups = _with_inputs_together(groups, neighbours)
        boxes: dict[Unit, int] = {}
        for group in groups:
            boxes |= dict.fromkeys(group, len(folded.boxes))
            assert group[0].kind != "op"
            folded.boxes.append(ModelBox(group[0].kind, tensors=group))
        return boxes


def _with_inputs_together(
    groups: list[list[Unit]], neighbours: Mapping[Unit, set[object]]
) -> list[list[Unit]]:
    """Give one group for the inputs of one shape that go to the same boxes, as a tokenizer's do."""
    together: dict[object, list[Unit]] = defaultdict(list)
    for group in groups:
        first = group[0]
        # A node needs room for its value.
        is_plain = len(group) == 1 and first.kind == "input" and first.name and first.face is None
        together[(first.shape, frozenset(neighbours[first])) if is_plain else first] += group
    return list(together.values())


def _steps(steps: Iterable[_Step]) -> dict[Region, Steps]:
    numbers: dict[Region, set[int]] = defaultdict(set)
    for step in steps:
        if step.instance.variant == step.series.shown.variant:
            numbers[step.series].add(step.number)
    return {
        series: Steps(frozenset(own), series.count, series.kind == "parallel")
        for series, own in numbers.items()
    }

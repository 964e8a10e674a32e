"""What becomes of the edges from one step of an open repeat to the next.

In a stack of layers, the way in and the way out say it all, so they are dropped. Otherwise each step begins
at a dot. A true recurrence has an arrow back to that, and so has a tensor that only the next step takes.
"""

from collections import defaultdict
from dataclasses import replace

from ...folding.regions import Region
from ...folding.spans import Span
from .folded import FoldedModel, ModelBox, ModelEdge
from .units import ModelUnits


def is_recurrence(units: ModelUnits, series: Span) -> bool:
    """Say whether the same code runs again on its own result, with no new weights."""
    first, *rest = series.children

    def names(step: Span) -> list[str]:
        return [call.name for call in map(units.module_of, step.children) if call]

    weights, modules = units.weights_used(first), names(first)
    return series.kind == "repeat" and all(
        names(step) == modules and units.weights_used(step) <= weights for step in rest
    )


def join_steps(folded: FoldedModel) -> None:
    """Replace each edge to a later step. Inner repeats go first, so that the outer find their dots."""
    for number, outline in reversed(list(enumerate(folded.outlines))):
        series = outline.region
        for tail in dict.fromkeys(edge.tail for edge in folded.edges if edge.carried is series):
            onward = [edge for edge in folded.edges if edge.carried is series and edge.tail == tail]
            folded.edges = [edge for edge in folded.edges if edge not in onward]
            _join(folded, number, tail, onward)


def _entries(folded: FoldedModel, series: Region, heads: set[int]) -> list[list[ModelEdge]]:
    """Give the edges that bring the first step what the later ones get from the step before, by source."""
    is_odd = series.shown.children[0].variant != series.shown_step.variant
    by_source: dict[tuple[int, Region | None], list[ModelEdge]] = defaultdict(list)
    for edge in (edge for edge in folded.edges if series in edge.enters):
        numbers = edge.enters[series].numbers
        is_at_head = edge.head in heads and numbers == {0}
        is_elsewhere = is_odd and numbers == {0}  # where a first step that differs takes its input
        if is_at_head or is_elsewhere:
            by_source[edge.tail, edge.carried].append(edge)
    # Inside another repeat, one comes from outside that too, and one from its step before.
    best: dict[Region | None, list[ModelEdge]] = {}
    for (_, carried), edges in sorted(
        by_source.items(), key=lambda item: -sum(edge.head in heads for edge in item[1])
    ):
        best.setdefault(carried, edges)
    return list(best.values())


def _join(folded: FoldedModel, outline: int, tail: int, onward: list[ModelEdge]) -> None:
    series, heads = folded.outlines[outline].region, {edge.head: edge for edge in onward}
    is_recurrent = is_recurrence(folded.units, series.shown)
    entries = _entries(folded, series, set(heads))
    arriving = [edge for edges in entries for edge in edges]
    exits = (edge for edge in folded.edges if edge.tail == tail and not edge.is_loop)
    is_total = set(heads) == {tail} and not entries  # a running sum, which nothing else would explain
    is_dead_end = not any(edge.carried or series not in folded.boxes[edge.head].series for edge in exits)
    has_arrow = is_recurrent or is_total or is_dead_end
    # No gradient may go back to the input, though one goes back from each step to the one before.
    cuts = {all(map(folded.units.cut_of, edge.inputs)) for edge in (*arriving, *onward)}
    is_alike = entries and all({edge.head for edge in edges} == heads.keys() for edges in entries)
    if is_alike and not has_arrow and (len(cuts) == 1 or len(heads) == 1):
        for edge in arriving:
            del edge.enters[series]
            edge.between += heads[edge.head].between
        return
    dot, around = len(folded.boxes), folded.boxes[tail].series
    folded.boxes.append(ModelBox("dot", outline=outline, series=around[: around.index(series) + 1]))
    folded.edges = [edge for edge in folded.edges if edge not in arriving]
    folded.edges += (replace(edge, tail=dot, leaves=None, carried=None) for edge in onward)
    if has_arrow:
        folded.edges.append(replace(_merged(dot, onward), enters={}, carried=None, is_loop=True))
    for edges in entries:
        outer = {
            other: steps for other, steps in edges[0].enters.items() if other in folded.boxes[dot].series[:-1]
        }
        folded.edges.append(replace(_merged(dot, edges), enters=outer))


def _merged(head: int, edges: list[ModelEdge]) -> ModelEdge:
    inputs = [taken for edge in edges for taken in edge.inputs]
    return replace(
        edges[0], head=head, inputs=inputs, between=[pair for edge in edges for pair in edge.between]
    )

"""What becomes of the edges from one step of an open repeat to the next.

In a stack of layers, the way in and the way out say it all, so they are dropped. Otherwise each step begins
at a dot. A true recurrence has an arrow back to that, and so has a tensor that only the next step takes.
What a step reads from two steps back has a second dot, to which the first hands it on.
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
        tails = dict.fromkeys(edge.tail for edge in folded.edges if edge.carried is series)
        # Beside an arrow back, a tensor with none would seem to enter every step.
        has_arrows = any(_needs_arrow(folded, series, tail) for tail in tails)
        for tail in tails:
            onward = [edge for edge in folded.edges if edge.carried is series and edge.tail == tail]
            folded.edges = [edge for edge in folded.edges if edge not in onward]
            near = [edge for edge in onward if not edge.skips_a_step]
            if near and (far := [edge for edge in onward if edge.skips_a_step]):
                _join_two_back(folded, number, near, far)
            else:
                _join(folded, number, onward, has_arrow=has_arrows)


def _entries(folded: FoldedModel, series: Region, heads: set[int]) -> list[list[ModelEdge]]:
    """Give the edges that bring the first step what the later ones get from the step before, by source."""
    is_odd = series.shown.children[0].variant != series.shown_step.variant
    waiting = {edge.head for edge in folded.edges if edge.carried is series}  # for another tensor's entry
    by_source: dict[tuple[int, Region | None], list[ModelEdge]] = defaultdict(list)
    for edge in (edge for edge in folded.edges if series in edge.enters):
        numbers = edge.enters[series].numbers
        is_at_head = edge.head in heads and numbers == {0}
        # A first step that differs may take its input at another box.
        is_elsewhere = is_odd and numbers == {0} and edge.head not in waiting
        if is_at_head or is_elsewhere:
            by_source[edge.tail, edge.carried].append(edge)
    # Inside another repeat, one comes from outside that too, and one from its step before.
    best: dict[Region | None, list[ModelEdge]] = {}
    for (_, carried), edges in sorted(
        by_source.items(), key=lambda item: -sum(edge.head in heads for edge in item[1])
    ):
        best.setdefault(carried, edges)
    return list(best.values())


def _needs_arrow(folded: FoldedModel, series: Region, tail: int) -> bool:
    """Say whether the way in and the way out would not tell that a box's result goes to the next step."""
    leaving = [edge for edge in folded.edges if edge.tail == tail and not edge.is_loop]
    onward = [edge for edge in leaving if edge.carried is series]
    heads = {edge.head for edge in onward}
    is_total = heads == {tail} and not _entries(folded, series, heads)  # a running sum
    exits = (edge for edge in leaving if edge not in onward)
    is_dead_end = not any(edge.carried or series not in folded.boxes[edge.head].series for edge in exits)
    is_detached = all(taken.cut == "detach" for edge in onward for taken in edge.inputs)
    return is_recurrence(folded.units, series.shown) or is_total or is_dead_end or is_detached


def _join(folded: FoldedModel, outline: int, onward: list[ModelEdge], *, has_arrow: bool) -> None:
    series, heads = folded.outlines[outline].region, {edge.head: edge for edge in onward}
    entries = _entries(folded, series, set(heads))
    arriving = [edge for edges in entries for edge in edges]
    # No gradient may go back to the input, though one goes back from each step to the one before.
    cuts = {all(map(folded.units.cut_of, edge.inputs)) for edge in (*arriving, *onward)}
    is_alike = entries and all({edge.head for edge in edges} == heads.keys() for edges in entries)
    if is_alike and not has_arrow and (len(cuts) == 1 or len(heads) == 1):
        for edge in arriving:
            del edge.enters[series]
            edge.begins += (outline,)
            edge.between += heads[edge.head].between
        return
    dot = _add_dot(folded, outline, onward, entries)
    if has_arrow:
        folded.edges.append(replace(_merged(dot, onward), enters={}, carried=None, is_loop=True))


def _join_two_back(folded: FoldedModel, outline: int, near: list[ModelEdge], far: list[ModelEdge]) -> None:
    """Join steps that each read a result of the two before them."""
    series = folded.outlines[outline].region
    near_heads, far_heads = ({edge.head for edge in edges} for edges in (near, far))
    early = {
        edge: edge.enters[series].numbers
        for edge in folded.edges
        if series in edge.enters and edge.enters[series].numbers <= {0, 1}
    }
    # What the first step gets as the latest result, the second gets as the one before.
    again = [edge for edge, steps in early.items() if edge.head in far_heads and 1 in steps]
    latest = {edge.tail for edge in again}
    starting = [edge for edge in early if edge.head in near_heads and edge.tail in latest]
    earlier = [edge for edge in early if edge.head in far_heads and 0 in early[edge] and edge not in starting]
    handed_on = [edge for edge in again if early[edge] == {1} and edge.tail in {own.tail for own in starting}]
    folded.edges = [edge for edge in folded.edges if edge not in handed_on]
    dot = _add_dot(folded, outline, near, _by_tail(starting))
    second = _add_dot(folded, outline, far, _by_tail(earlier))
    folded.edges.append(replace(_merged(dot, near), enters={}, carried=None, is_loop=True))
    delay = _merged(second, [*far, *handed_on])
    folded.edges.append(replace(delay, tail=dot, enters={}, leaves=None, carried=None))


def _by_tail(edges: list[ModelEdge]) -> list[list[ModelEdge]]:
    tails = dict.fromkeys((edge.tail, edge.carried) for edge in edges)
    return [[edge for edge in edges if (edge.tail, edge.carried) == tail] for tail in tails]


def _add_dot(
    folded: FoldedModel, outline: int, onward: list[ModelEdge], entries: list[list[ModelEdge]]
) -> int:
    """Add a dot that the ``entries`` now end at and the ``onward`` edges start from, and give its number."""
    series, arriving = folded.outlines[outline].region, [edge for edges in entries for edge in edges]
    dot, around = len(folded.boxes), folded.boxes[onward[0].tail].series
    folded.boxes.append(ModelBox("dot", outline=outline, series=around[: around.index(series) + 1]))
    folded.edges = [edge for edge in folded.edges if edge not in arriving]
    folded.edges += (replace(edge, tail=dot, leaves=None, carried=None) for edge in onward)
    for edges in entries:
        outer = {
            other: steps for other, steps in edges[0].enters.items() if other in folded.boxes[dot].series[:-1]
        }
        folded.edges.append(replace(_merged(dot, edges), enters=outer))
    return dot


def _merged(head: int, edges: list[ModelEdge]) -> ModelEdge:
    inputs = [taken for edge in edges for taken in edge.inputs]
    return replace(
        edges[0], head=head, inputs=inputs, between=[pair for edge in edges for pair in edge.between]
    )

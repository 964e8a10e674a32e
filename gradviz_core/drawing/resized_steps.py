"""The steps of a repeat whose sizes are not those that its box shows, as in a DenseNet."""

from collections.abc import Iterable, Iterator, Sequence

from ..graph.model import Call
from .folding.spans import Span
from .models.folding.detail import ModelChoice
from .models.folding.units import ModelUnits
from .operations.folding.choice import Choice

_Step = tuple[frozenset[str], object]  # its modules' paths, and its sizes


def resized_steps(choice: Choice | ModelChoice, box: int) -> Iterator[int]:
    """Give the numbers of such steps. Of those that call the same modules, a reader can name only one."""
    if isinstance(choice, ModelChoice):
        region = choice.folded.boxes[box].region
        if not region or len(region.steps) < 2:
            return
        drawn, *steps = (_of_span(choice.folded.units, span) for span in (region.shown_step, *region.steps))
    else:
        graph = choice.folded.full
        columns = zip(*(item.steps for item in choice.folded.nodes[box].items), strict=False)
        members = ([graph.nodes[index] for part in column for index in part] for column in columns)
        steps = [
            (_paths(graph.calls or (), (node.call for node in nodes)), [node.shape for node in nodes])
            for nodes in members
        ]
        drawn = steps[-1]
    seen = {drawn[0]}
    for number, (paths, sizes) in enumerate(steps):
        if paths not in seen and sizes != drawn[1]:
            yield number
        seen.add(paths)


def _of_span(units: ModelUnits, span: Span) -> _Step:
    inside = [unit for unit in units.within(span) if unit.kind == "op"]
    sizes = {
        (
            unit.shape,
            *(taken.shape for taken in unit.inputs),
            *(units.weights[at].shape for at in unit.weights),
        )
        for unit in inside
        if not unit.left_out
    }
    return _paths(units.calls, (unit.call for unit in inside)), sizes


def _paths(calls: Sequence[Call], numbers: Iterable[int | None]) -> frozenset[str]:
    return frozenset(calls[number].name for number in numbers if number is not None)
